//go:build unix

package gateway

import (
	"net"
	"syscall"
)

// A directWriter writes to a socket without ever waiting, which saves an answer
// its hand-off to the writer goroutine.
type directWriter struct {
	raw     syscall.RawConn
	attempt func(descriptor uintptr) bool // made once, so that a write allocates nothing
	data    []byte
	written int
}

func newDirectWriter(conn net.Conn) *directWriter {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{raw: raw}
	w.attempt = func(descriptor uintptr) bool {
		w.written, _ = syscall.Write(int(descriptor), w.data)
		return true
	}
	return w
}

// write returns how much the kernel took. Errors are left for the writer
// goroutine, which meets them again with the rest.
func (w *directWriter) write(data []byte) int {
	w.data, w.written = data, 0
	_ = w.raw.Write(w.attempt)
	w.data = nil
	return max(w.written, 0)
}
