// Package interop tests the real broker binary through other people's clients.
//
// The Java cases live in java/ and appear as subtests:
//
//	go test ./interop -run TestOpenWire/tight/Queue
//
// Heavy cases are scaled down unless -full is given.
package interop
