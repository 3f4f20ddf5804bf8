// Package engines tests a bus of several messaging engines with real clients, and
// measures what forwarding costs.
package engines
