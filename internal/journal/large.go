package journal

import "github.com/tidings-mq/tidings/internal/message"

// IsLarge reports whether writing a body in one go would keep commits waiting.
func IsLarge(m *message.Message) bool { return len(m.Data) > 2*appendBytes }

// WriteAhead writes a large body in turns with other callers' commits, and returns
// when it is synced. Until release is called, a durable Put of m finds it written.
// The body gets its ID now, so it sorts before those that are put meanwhile.
func (j *Journal) WriteAhead(m *message.Message) (release func(), err error) {
	if err := j.RoomFor(len(m.Data)); err != nil {
		return nil, err
	}
	defer j.room.reserve(int64(weigh(m)))()
	j.mu.Lock()
	id := j.allot(m, true)
	j.mu.Unlock()

	out := j.background(nil)
	out.flushBytes, out.buffer = appendBytes, make([]byte, 0, appendBytes+out.batchBytes)
	out.body(id, m)
	if err := out.flush(); err != nil {
		return nil, err
	}
	j.ledger.settle(&group{bodies: []body{{id, m}}})

	j.ahead.Store(m, id)
	return func() {
		j.ahead.Delete(m)
		j.Release(id)
	}, nil
}

// holdWritten takes a hold on a body that WriteAhead has written, or returns zero.
func (j *Journal) holdWritten(m *message.Message) ID {
	written, _ := j.ahead.Load(m)
	id, found := written.(ID)
	if found {
		j.Hold(id)
	}
	return id
}

// Size estimates a body's bytes without reading it. It is zero for one that is gone.
func (j *Journal) Size(id ID) int {
	if m := j.Cached(id); m != nil {
		return len(m.Data)
	}
	s := &j.transients.shelf
	if id.durable() {
		s = &j.ledger.shelf
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, size := s.index.extent(id)
	return int(size)
}
