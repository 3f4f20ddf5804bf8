// Package trust tries the real binary on its worst day: huge messages, limits, ten
// times the usual sizes, and bad neighbours. docs/guarantees.md has the figures.
package trust
