// Package processes tests correlated processes against the real binary, with the
// workers and the broker killed under load.
package processes
