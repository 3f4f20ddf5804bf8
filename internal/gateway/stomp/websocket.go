package stomp

import (
	"bytes"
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
		serve(&webStream{
			Conn: websocket.NetConn(ctx, conn, websocket.MessageText), web: conn, ctx: ctx, abort: abort,
			splitter: wire.Parser{MaxHeaderBytes: math.MaxInt, MaxBodyBytes: math.MaxInt},
		})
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
	// unsent is the part of a frame that has been written.
	unsent   []byte
	splitter wire.Parser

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

// Write keeps the start of a frame until the rest follows, as it does from a relay.
func (s *webStream) Write(p []byte) (int, error) {
	rest := p
	if len(s.unsent) > 0 {
		s.unsent = append(s.unsent, p...)
		rest = s.unsent
	}
	for len(rest) > 0 {
		size, err := 1, error(nil)
		if rest[0] != '\n' {
			if _, size, err = s.splitter.Next(rest); err != nil {
				return 0, err
			} else if size == 0 {
				break
			}
		}
		if err := s.web.Write(s.ctx, kindOf(rest[:size]), rest[:size]); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	if len(rest) != len(s.unsent) {
		s.unsent = bytes.Clone(rest)
	}
	return len(p), nil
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
