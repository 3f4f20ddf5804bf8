package gateway

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// idleInputBytes is what a connection keeps for itself. It fits a usual request.
	idleInputBytes = 2 << 10
	// busyInputBytes is what it borrows while more than that is arriving.
	busyInputBytes = 64 << 10
	// maxReadBytes keeps what follows a large frame small, so that its claim ends with it.
	maxReadBytes = largeBytes / 2
	// framingBytes allows for what a protocol wraps around a message and its headers.
	framingBytes = 64 << 10
)

var inputPool = sync.Pool{New: func() any { return &buffer{make([]byte, 0, busyInputBytes)} }}

// An input holds the bytes that a Session has not used yet. The reader owns it.
type input struct {
	data     []byte  // in own, or in borrowed
	borrowed *buffer // nil while own is enough
	own      [idleInputBytes]byte
}

func (s *Socket) readLoop() {
	in := new(input)
	in.data = in.own[:0]
	defer in.giveBack()
	for {
		n, err := s.conn.Read(in.data[len(in.data):min(cap(in.data), len(in.data)+maxReadBytes)])
		in.data = in.data[:len(in.data)+n]
		used, open := 0, true
		if n > 0 {
			used, open = s.receive(in.data)
		}
		if err != nil {
			s.call(func() { s.endAfterWrite(err) })
			return
		}
		if !open {
			if in.data = nil; s.handover.relay == nil {
				_, _ = io.Copy(io.Discard, s.conn) // until the client hangs up or its grace ends
			}
			return
		}
		in.advance(used, s.frameLimit())
	}
}

// receive gives data to the Session and sends its answers. It returns once the
// client may be read again.
func (s *Socket) receive(data []byte) (used int, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return 0, false
	}
	s.receiving.Store(true)
	s.turn(func() {
		before := len(s.Out)
		var err error
		used, err = s.session.Receive(data)
		s.End(err)
		s.End(s.record(data, used))
		s.End(s.checkInput(used, len(data)-used))
		s.noteAnswers(used, len(s.Out)-before)
		if !s.output.busy {
			s.handleEvents()
		}
	})
	s.receiving.Store(false)
	s.flush()
	s.awaitRoom(len(data) - used)
	s.keepAlive.lastRead = time.Since(s.opened)
	for s.tooManyAnswers() && !s.ended && !s.output.broken {
		s.drained.Wait()
	}
	return used, !s.ended
}

// checkInput applies the limits that hold whatever the protocol. A Session
// usually refuses sooner, since a frame announces its length.
func (s *Socket) checkInput(used, unused int) error {
	if limit := s.frameLimit(); unused >= limit {
		return fmt.Errorf("a frame is longer than %d bytes; send less or raise limits.message-size", limit)
	}
	return s.checkLogin(used, unused)
}

func (s *Socket) frameLimit() int {
	limits := s.broker.Limits()
	return limits.MessageBytes + limits.HeaderBytes + framingBytes
}

// advance drops the used bytes and makes room for the next read. The buffer at
// most doubles, and only when full, so its size follows the bytes that have
// arrived and never a length that a frame claims.
func (in *input) advance(used, limit int) {
	rest := in.data[used:]
	moreIsWaiting := len(in.data) == cap(in.data)
	switch {
	case len(rest) == 0 && !moreIsWaiting:
		recycle(in.data)
		in.data = in.own[:0]
		in.giveBack()
	case in.borrowed == nil && moreIsWaiting:
		in.borrowed, _ = inputPool.Get().(*buffer)
		in.data = in.borrowed.fill(rest)
	case len(rest) == cap(in.data):
		in.data = regrow(rest, max(min(2*len(rest), limit), len(rest)+1))
		in.borrowed.keep(in.data)
	case used > 0 && cap(in.data) > maxPooledBytes && len(rest) < cap(in.borrowed.bytes):
		defer recycle(in.data)
		in.data = in.borrowed.fill(rest)
	case used > 0:
		in.data = append(in.data[:0], rest...)
	}
}

func (in *input) giveBack() {
	if in.borrowed != nil {
		inputPool.Put(in.borrowed)
		in.borrowed = nil
	}
}
