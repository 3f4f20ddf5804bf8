//go:build !unix

package gateway

import "net"

// A directWriter needs non-blocking sockets. Without them the writer goroutine
// does all the writing.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) write([]byte) int { return 0 }
