package stomp

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// WebSocket returns a handler that upgrades a request and passes the stream to serve,
// which must close it. A browser is let in only if its page comes from the host that
// it dials, or from one that matches a pattern in origins, such as *.example.com.
func WebSocket(serve func(net.Conn), origins []string) http.Handler {
	accept := websocket.AcceptOptions{Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}, OriginPatterns: origins}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &accept)
		if err != nil {
			return // Accept has sent the reason.
		}
		ctx, abort := context.WithCancel(context.Background())
		defer abort()
		serve(&webStream{Conn: websocket.NetConn(ctx, conn, websocket.MessageText), web: conn, ctx: ctx, abort: abort})
	})
}

// A webStream presents WebSocket messages as a byte stream. Unlike the library's
// own, it reads both text and binary messages, and writes a message per frame, as
// browsers' clients expect.
type webStream struct {
	net.Conn
	web *websocket.Conn
	// ctx ends all reads and writes when abort is called.
	ctx   context.Context
	abort context.CancelFunc
	// message is the one being read, if any.
	message io.Reader

	mu       sync.Mutex
	deadline *time.Timer
}

func (s *webStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			if _, s.message, err = s.web.Reader(s.ctx); err != nil {
				return 0, io.EOF // however it ended, the client is gone
			}
		}
		if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
	}
	return n, err
}

// Write is given whole frames and heart-beats.
func (s *webStream) Write(p []byte) (written int, err error) {
	splitter := wire.Parser{MaxHeaderBytes: math.MaxInt, MaxBodyBytes: math.MaxInt}
	for written < len(p) {
		size := 1
		if p[written] != '\n' {
			if _, size, err = splitter.Next(p[written:]); size == 0 {
				return written, errors.Join(err, io.ErrShortWrite)
			}
		}
		frame := p[written : written+size]
		if err := s.web.Write(s.ctx, kindOf(frame), frame); err != nil {
			return written, err
		}
		written += size
	}
	return written, nil
}

// Stream sends a large frame, and any small ones beside it, as one message.
func (s *webStream) Stream(frames []byte) (io.WriteCloser, error) {
	return s.web.Writer(s.ctx, kindOf(frames))
}

func kindOf(data []byte) websocket.MessageType {
	if utf8.Valid(data) {
		return websocket.MessageText
	}
	return websocket.MessageBinary
}

// SetDeadline closes the connection at the given time, which must not be zero.
func (s *webStream) SetDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline != nil {
		s.deadline.Stop()
	}
	s.deadline = time.AfterFunc(time.Until(t), s.abort)
	return nil
}
