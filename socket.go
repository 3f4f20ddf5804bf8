package tidings

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

const (
	// maxFrameBytes leaves room for the broker's echo of any subscription.
	maxFrameBytes   = 1 << 20
	readBufferBytes = 256 << 10
	// What can wait is written after lazyDelay, or once there are lazyBytes of it.
	lazyDelay = time.Millisecond
	lazyBytes = 64 << 10
	// A write buffer that has grown past keptBufferBytes is not used again.
	keptBufferBytes = 4 << 20
)

// A socket is one TCP connection with one AMQP session. Callers append frames to
// out and a writer goroutine sends whatever has gathered, so writes coalesce.
type socket struct {
	conn   *Conn
	stream net.Conn
	opened time.Time
	broker *amqp.Open
	wake   chan struct{}

	// The reading goroutine owns these.
	buffer, unread []byte
	parser         amqp.Parser

	// The connection's lock guards the rest.
	session *amqp.Session
	out     []byte
	// accepted holds the ids of acknowledged deliveries, to be written as ranges.
	accepted  []uint32
	lazyTimer *time.Timer
	lazy      bool // the timer is running
	// unsettled holds the written sends by delivery id, from firstUnsettled, with
	// nil for those that the broker has answered out of turn.
	unsettled      []*Confirmation
	firstUnsettled uint32
	linksByName    map[string]*link
	linksByHandle  map[uint32]*link // by the broker's handle
	freeHandles    []uint32
	closedCleanly  bool
}

func newSocket(c *Conn, stream net.Conn) *socket {
	s := &socket{
		conn: c, stream: stream, opened: time.Now(), wake: make(chan struct{}, 1), buffer: make([]byte, readBufferBytes),
		linksByName: map[string]*link{}, linksByHandle: map[uint32]*link{},
	}
	s.lazyTimer = time.AfterFunc(lazyDelay, s.flush)
	return s
}

func (s *socket) offers(capability amqp.Symbol) bool {
	return slices.Contains(s.broker.OfferedCapabilities, capability)
}

// run reads and writes until the socket breaks or ctx ends, and returns the cause.
func (s *socket) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var writer sync.WaitGroup
	writer.Go(func() { cancel(s.writeAll(ctx)) })
	context.AfterFunc(ctx, func() { _ = s.stream.Close() })
	cancel(s.readAll())
	writer.Wait()
	return context.Cause(ctx)
}

// write sends a performative, after the acknowledgements made so far.
func (s *socket) write(p amqp.Performative) {
	s.appendAccepted()
	s.out = s.session.Append(s.out, p)
	s.flush()
}

// flush wakes the writer. It needs no lock.
func (s *socket) flush() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// flushSoon lets more frames gather first.
func (s *socket) flushSoon() {
	if len(s.out) >= lazyBytes {
		s.flush()
	} else if !s.lazy {
		s.lazy = true
		s.lazyTimer.Reset(lazyDelay)
	}
}

func (s *socket) appendAccepted() {
	s.appendRanges(s.accepted, amqp.State{Outcome: amqp.Accepted})
	s.accepted = s.accepted[:0]
}

// appendRanges settles deliveries, with one frame for each run of ids.
func (s *socket) appendRanges(ids []uint32, state amqp.State) {
	slices.Sort(ids)
	for len(ids) > 0 {
		run := 1
		for run < len(ids) && ids[run] == ids[run-1]+1 {
			run++
		}
		s.out = s.session.AppendDisposition(s.out, amqp.Disposition{Role: amqp.Receiver, First: ids[0], Last: ids[run-1], Settled: true, State: state})
		ids = ids[run:]
	}
}

func (s *socket) writeAll(ctx context.Context) error {
	var heartbeats <-chan time.Time
	if s.broker.IdleTimeout > 0 {
		heartbeats = time.Tick(time.Duration(s.broker.IdleTimeout) * time.Millisecond / 2)
	}
	var batch []byte
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeats:
			batch = append(batch[:0], amqp.Heartbeat...)
		case <-s.wake:
			batch = s.takeOut(batch[:0])
		}
		if len(batch) == 0 {
			continue
		}
		if _, err := s.stream.Write(batch); err != nil {
			return err
		}
		if cap(batch) > keptBufferBytes {
			batch = nil
		}
	}
}

func (s *socket) takeOut(spare []byte) (out []byte) {
	s.conn.mutex.Lock()
	defer s.conn.mutex.Unlock()
	if s.lazy {
		s.lazy = false
		s.lazyTimer.Stop()
	}
	s.appendAccepted()
	out, s.out = s.out, spare
	return out
}

func (s *socket) readAll() error {
	for {
		if err := s.handleUnread(); err != nil {
			return err
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// fill reads more bytes, after the part of a frame that is left.
func (s *socket) fill() error {
	if err := s.stream.SetReadDeadline(time.Now().Add(s.conn.dialer.Timeout)); err != nil {
		return err
	}
	if len(s.unread) == len(s.buffer) {
		s.buffer = make([]byte, maxFrameBytes)
	}
	kept := copy(s.buffer, s.unread)
	n, err := s.stream.Read(s.buffer[kept:])
	if s.unread = s.buffer[:kept+n]; n > 0 {
		return nil
	}
	return err
}

// next returns the next performative that has arrived whole, or nil.
func (s *socket) next() (amqp.Performative, error) {
	for {
		frame, size, err := amqp.ReadFrame(s.unread, maxFrameBytes)
		if size == 0 {
			return nil, err
		}
		if s.unread = s.unread[size:]; len(frame.Body) > 0 {
			return s.parser.Parse(frame.Body)
		}
	}
}

func (s *socket) handleUnread() error {
	s.conn.mutex.Lock()
	defer s.conn.mutex.Unlock()
	for {
		p, err := s.next()
		if p == nil {
			if len(s.out) > 0 {
				s.flush()
			}
			return err
		}
		if err := s.handle(p); err != nil {
			return err
		}
	}
}

// isShutdown reports whether a refusal is only that of a broker that is going down,
// so that the same request will do on the next socket.
func isShutdown(e *amqp.Error) bool { return e != nil && e.Condition == amqp.ConnectionForced }

func (s *socket) handle(p amqp.Performative) error {
	switch p := p.(type) {
	case *amqp.Transfer:
		s.out = s.session.OnTransfer(s.out)
		if l := s.linksByHandle[p.Handle]; l != nil && l.consumer != nil {
			return l.consumer.onTransfer(l, p)
		}
	case *amqp.Disposition:
		if isShutdown(p.State.Error) {
			return refusal(p.State.Error, "")
		}
		if p.Role == amqp.Receiver {
			s.onOutcome(p)
		}
	case *amqp.Flow:
		s.out = s.session.OnFlow(s.out, p)
		if l := s.linksByHandle[p.Handle.Value]; l != nil && p.Handle.Set {
			l.onFlow(p)
		}
	case *amqp.Attach:
		return s.onAttach(p)
	case *amqp.Detach:
		if isShutdown(p.Error) {
			return refusal(p.Error, "")
		}
		s.onDetach(p)
	case *amqp.End:
		return refusal(p.Error, "ended the session")
	case *amqp.Close:
		s.closedCleanly = p.Error == nil
		return refusal(p.Error, "closed the connection")
	default:
		return fmt.Errorf("the broker sent an unexpected %T", p)
	}
	return nil
}
