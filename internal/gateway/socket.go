// Package gateway is the socket plumbing that the protocols share. Each
// sub-package translates one protocol's frames to engine calls by implementing
// [Session]; a [Socket] does its reading, writing, timing and bounding.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
)

// How long a socket that has ended may take to send its last frames and see the
// client hang up. Closing sooner could reset the connection and lose those frames.
const (
	closeGrace    = 5 * time.Second
	shutdownGrace = 200 * time.Millisecond
)

// A Session speaks one protocol with one client. Its Socket calls it one call at
// a time, so it needs no locks. An error from Receive or Handle sends what is in
// [Socket.Out] and closes the socket; [io.EOF] does so without a warning in the log.
type Session interface {
	// Receive consumes whole frames. The rest comes again with more behind it,
	// once per read, and data is reused afterwards.
	Receive(data []byte) (used int, err error)
	// Handle translates an event, which is reused afterwards. The socket closes
	// after [engine.Closed].
	Handle(event *engine.Event) error
	// Close is the last call. The Socket then closes the engine connection as lost,
	// which does nothing after a clean close.
	Close()
}

// A Socket connects a Session to its client and to the engine. Its methods are
// for the Session to call from within its own calls.
//
// Two goroutines serve it. The reader never waits for a write, so a client that
// is itself blocked in writing cannot deadlock with it; it answers directly when
// the kernel takes the bytes at once. The writer does all other writing, and
// handles the events that arrive between reads.
type Socket struct {
	// Out holds the frames to send. A Session appends to it, and the Socket sends
	// it after each batch of calls.
	Out []byte

	conn    net.Conn
	broker  *broker.Broker
	visitor *broker.Visitor
	ctx     context.Context // ends when the server stops
	opened  time.Time
	work    chan struct{} // wakes the writer

	news      atomic.Bool // the engine has events
	receiving atomic.Bool // the reader is in a turn, and will see news by itself

	mu         sync.Mutex // held during every Session call; guards Out and all below
	drained    sync.Cond  // the output has moved on, memory was granted, or the socket has ended
	session    Session
	connection *engine.Conn
	events     eventQueue
	output     output
	large      large
	timers     map[*time.Timer]struct{}
	login      loginWatch
	keepAlive  keepAlive
	handover   handover
	ending     error // why the socket must close; no Receive or Handle follows
	ended      bool  // the Session has been closed
}

// Serve runs a session on conn until either side ends it or ctx does, and closes conn.
func Serve(ctx context.Context, conn net.Conn, b *broker.Broker, l broker.Listener, newSession func(*Socket) Session) {
	serve(ctx, conn, b, broker.Passport{Listener: l, Address: conn.RemoteAddr().String()}, newSession, handover{recording: b.OnBus()})
}

func serve(ctx context.Context, conn net.Conn, b *broker.Broker, p broker.Passport, newSession func(*Socket) Session, h handover) {
	defer conn.Close()
	s := &Socket{conn: conn, broker: b, ctx: ctx, handover: h, opened: time.Now(), work: make(chan struct{}, 1)}
	s.drained.L = &s.mu
	s.output.direct = newDirectWriter(conn)

	var err error
	if s.visitor, err = b.Admit(p, s.evict); err != nil {
		return
	}
	defer s.visitor.Leave()
	if err := s.shakeHands(ctx); err != nil {
		s.logEnding(err)
		return
	}

	var writer sync.WaitGroup
	writer.Go(s.writeLoop)
	s.call(func() {
		s.watchLogin()
		s.session = newSession(s)
	})
	defer context.AfterFunc(ctx, s.shutDown)()
	s.readLoop()
	writer.Wait()
	if s.handover.relay != nil {
		s.handover.relay(ctx, conn, s.handover.said)
	}
}

// Broker returns the broker that the client has reached.
func (s *Socket) Broker() *broker.Broker { return s.broker }

// Visitor returns the client's standing with the broker.
func (s *Socket) Visitor() *broker.Visitor { return s.visitor }

// StoreID is [broker.Visitor.StoreID].
func (s *Socket) StoreID() (string, error) { return s.visitor.StoreID(s.ctx) }

// Log returns a logger that names the client.
func (s *Socket) Log() *slog.Logger { return s.visitor.Log() }

// End closes the socket as an error from Receive would. It is for the callbacks
// of [Socket.After] and [Socket.KeepAlive], which return none.
func (s *Socket) End(cause error) {
	if s.ending == nil {
		s.ending = cause
	}
}

// shakeHands completes TLS, if conn has it, and notes the client's certificate.
func (s *Socket) shakeHands(ctx context.Context) error {
	secure, ok := s.conn.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.broker.Limits().LoginTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	state := secure.ConnectionState()
	s.visitor.Present(&state)
	return nil
}

// call runs f like a Session call, from any goroutine, and sends what it wrote.
func (s *Socket) call(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.turn(f)
		s.flush()
	}
}

// turn runs f, which calls the Session, and closes the Session if that ended it.
func (s *Socket) turn(f func()) {
	s.borrowOut()
	s.protect(f)
	if s.ending != nil && !s.ended {
		s.finish()
	}
}

// protect makes a panic cost one connection instead of the broker.
func (s *Socket) protect(f func()) {
	whole := len(s.Out)
	defer func() {
		if cause := recover(); cause != nil {
			s.Log().Error("internal error in a session; please report it", "panic", cause, "stack", string(debug.Stack()))
			s.Out = s.Out[:min(whole, len(s.Out))]
			s.End(errors.New("internal error"))
		}
	}()
	f()
}

// finish releases all that the client holds, and leaves the last frames to the writer.
func (s *Socket) finish() {
	s.ended = true
	for timer := range s.timers {
		timer.Stop()
	}
	s.large.in.release()
	s.large.out.release()
	if s.session != nil {
		s.protect(s.session.Close)
	}
	if s.connection != nil {
		s.connection.Close(engine.Lost)
	}
	s.logEnding(s.ending)
	if s.handover.relay == nil {
		s.hangUpWithin(closeGrace)
	}
	s.drained.Signal()
	s.wakeWriter()
}

func (s *Socket) hangUpWithin(grace time.Duration) {
	if s.conn.SetDeadline(time.Now().Add(grace)) != nil {
		_ = s.conn.Close() // nothing else would release the two goroutines
	}
}

func (s *Socket) logEnding(cause error) {
	var network *net.OpError
	level := slog.LevelWarn
	if errors.Is(cause, io.EOF) || errors.Is(cause, engine.ErrUnavailable) || errors.As(cause, &network) && network.Op == "read" {
		level = slog.LevelDebug
	}
	s.visitor.Report(level, "connection closed", cause)
}

// evict ends the socket from outside. It does not wait for a Session call to return.
func (s *Socket) evict(cause error) {
	if errors.Is(cause, broker.ErrStopping) {
		go s.shutDown()
		return
	}
	go s.call(func() { s.dismiss(cause) })
}

func (s *Socket) shutDown() {
	s.call(func() {
		s.handleEvents()
		s.dismiss(broker.ErrStopping)
	})
	s.hangUpWithin(shutdownGrace)
}

// dismiss lets a Session that has logged in tell its client why it must go.
func (s *Socket) dismiss(cause error) {
	if s.connection != nil && s.ending == nil {
		s.handle(&engine.Event{Kind: engine.Closed, Err: cause})
	}
	s.End(cause)
}
