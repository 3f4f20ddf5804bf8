package gateway

import (
	"sync"
	"time"
)

// batchBytes is how much output is gathered from events for one write.
const batchBytes = 128 << 10

var outputPool = sync.Pool{New: func() any { return new(buffer) }}

// output is the state of a Socket's sending side.
//
// Invariant: bytes leave in the order in which they were appended to Out, as
// only the writer writes while busy is set.
type output struct {
	direct   *directWriter // nil if the connection cannot be written without waiting
	borrowed *buffer       // the storage of Out
	sent     int           // how much of Out a direct write has taken
	busy     bool          // the writer has bytes that the kernel has not taken yet
	broken   bool          // a write has failed, and output is discarded
	waiters  []func()      // to call when Out is written
	hungUp   error         // why reading has ended, if a write was under way
	answers  int           // bytes that Receive has added to Out
}

func (s *Socket) borrowOut() {
	if s.output.borrowed == nil {
		s.output.borrowed, _ = outputPool.Get().(*buffer)
		s.Out = s.output.borrowed.bytes[:0]
	}
}

// WhenWritten runs f like a Session call once the connection has taken all that
// is in Out now. Such calls come in order, and not after a failed write or the
// Session's end. The client's reaction to the bytes may be received before f runs.
func (s *Socket) WhenWritten(f func()) { s.output.waiters = append(s.output.waiters, f) }

// endAfterWrite ends the socket once the writer knows the outcome of its write. A
// client can read a frame and hang up before that, and has the frame all the same.
func (s *Socket) endAfterWrite(cause error) {
	if !s.output.busy || s.output.broken {
		s.End(cause)
		return
	}
	s.output.hungUp = cause
	s.hangUpWithin(closeGrace)
}

// A batch is output that has been detached from Out.
type batch struct {
	storage *buffer
	unsent  []byte
	waiters []func()
}

// takeOut starts a new Out. The caller passes the old one to retire once it is written.
func (s *Socket) takeOut() batch {
	b := batch{s.output.borrowed, s.Out[s.output.sent:], s.output.waiters}
	if b.storage != nil {
		b.storage.keep(s.Out)
	}
	if len(s.Out) > 0 {
		s.keepAlive.lastWrite = time.Since(s.opened)
	}
	s.Out, s.output.borrowed, s.output.waiters = nil, nil, nil
	s.output.sent, s.output.answers = 0, 0
	return b
}

func (s *Socket) retire(b batch) {
	if b.storage != nil {
		outputPool.Put(b.storage)
	}
	for _, f := range b.waiters {
		if !s.ended && !s.output.broken {
			s.turn(f)
		}
	}
}

// hasOutput also counts an empty Out that has storage to return.
func (s *Socket) hasOutput() bool { return s.output.borrowed != nil }

// flush sends as much of Out as the kernel takes at once, and leaves the rest
// and any waiting events to the writer. It never waits for the client.
func (s *Socket) flush() {
	for s.hasOutput() && !s.output.busy {
		if s.output.direct != nil && len(s.Out) > s.output.sent {
			s.output.sent += s.output.direct.write(s.Out[s.output.sent:])
		}
		if len(s.Out) > s.output.sent {
			s.output.busy = true
			s.wakeWriter()
			return
		}
		s.retire(s.takeOut())
	}
	// A busy writer looks for events by itself when its write returns.
	if !s.output.busy && s.hasEvents() {
		s.wakeWriter()
	}
}

func (s *Socket) wakeWriter() {
	select {
	case s.work <- struct{}{}:
	default:
	}
}

func (s *Socket) writeLoop() {
	for range s.work {
		if ended := s.writeAll(); ended {
			break
		}
	}
	if s.handover.relay != nil {
		return
	}
	// The reader sees the client hang up in turn, or its deadline pass.
	if half, ok := s.conn.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		_ = s.conn.Close()
	}
}

// writeAll handles events and writes until neither is left to do.
func (s *Socket) writeAll() (ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if !s.ended {
			s.turn(s.handleEvents)
		}
		b := s.takeOut()
		s.drained.Signal()
		if len(b.unsent) > 0 && !s.output.broken && !s.handover.replaying {
			s.write(&b)
		}
		s.retire(b)
		if s.output.hungUp != nil && !s.ended {
			s.turn(func() { s.End(s.output.hungUp) })
		}
		if !s.hasOutput() && !s.hasEvents() {
			s.output.busy = false
			return s.ended
		}
	}
}

// write waits for the client without the lock. A failure does not end the socket
// at once, because what the client sent before it left has yet to be read.
func (s *Socket) write(b *batch) {
	s.output.busy = true
	var err error
	if s.large.out.claim == nil || s.large.out.waits() {
		s.mu.Unlock()
		_, err = s.conn.Write(b.unsent)
		s.mu.Lock()
	} else {
		p := &parcel{storage: b.unsent, unread: b.unsent}
		defer p.close()
		b.unsent, s.large.parcel = nil, p
		s.mu.Unlock()
		err = p.send(s.conn)
		s.mu.Lock()
		s.large.parcel = nil
	}
	if err != nil {
		s.output.broken = true
		s.drained.Signal()
		if !s.ended {
			s.hangUpWithin(closeGrace)
		}
	}
}
