package journal

import (
	"sync/atomic"
)

// unwrittenBytes is how far callers may run ahead of the disk before Throttle blocks.
const unwrittenBytes = 16 << 20

// room tracks the space in the log between two measurements, without a lock.
type room struct {
	// accepted and written are running totals of what callers handed over.
	accepted, written atomic.Int64
	// ahead is the part of their difference that goes past the writer.
	ahead atomic.Int64
	limit atomic.Pointer[limit]
}

// reserve takes space for a write that its caller waits for, so that nobody else need.
func (r *room) reserve(bytes int64) (written func()) {
	r.ahead.Add(bytes)
	r.accepted.Add(bytes)
	return func() {
		r.written.Add(bytes)
		r.ahead.Add(-bytes)
	}
}

// A limit is the value of room.accepted at which the space measured last is spent.
type limit struct {
	accepted int64
	space    Space
}

// measure brings Room up to date.
func (j *Journal) measure() (Space, error) {
	written := j.room.written.Load()
	space, err := j.log.Space()
	if err == nil {
		j.room.limit.Store(&limit{written + space.FreeBytes, space})
	}
	return space, err
}

// Room returns nil, or why new messages must be refused: an error that matches
// [ErrFull], or the failure that stopped the journal. Commits are always taken, so
// that a full store can be drained. It takes no lock.
func (j *Journal) Room() error { return j.RoomFor(0) }

// RoomFor is like Room, and also refuses if a durable body of this size would not fit.
func (j *Journal) RoomFor(bytes int) error {
	if err := j.failure(); err != nil {
		return err
	}
	if limit := j.room.limit.Load(); j.room.accepted.Load()+int64(bytes) >= limit.accepted {
		return limit.space.Full
	}
	return j.transients.room()
}

// Throttle blocks while too much waits to be written or spilled. Before Start it never does.
func (j *Journal) Throttle() {
	if !j.behind() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.started && j.behind() && j.failure() == nil {
		j.relief.Wait()
	}
}

func (j *Journal) behind() bool {
	return j.room.accepted.Load()-j.room.written.Load()-j.room.ahead.Load() > unwrittenBytes || j.transients.behind()
}

func (j *Journal) relieve() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.relief.Broadcast()
}
