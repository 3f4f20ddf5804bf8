// Package goclient tests the Go client, its container and `tidings forward` against
// real broker processes: Tidings, and Artemis for all that is standard.
package goclient
