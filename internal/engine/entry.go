package engine

import (
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// An entry is a queue's reference to a message, in 16 bytes.
type entry struct {
	// key orders a queue: the inverted priority, then the message's ID.
	key uint64
	state
}

const idBits = 56

// A state packs, from the low bits up, an entry's flags, how often it was
// released, how often it failed, and when it expires.
type state uint64

// The flags of a state.
const (
	// durable: the journal has an entry for it. Otherwise the entry holds the body.
	durable state = 1 << iota
	endsGroup
	// retried: it has waited out a retry delay.
	retried
	grouped
	// suspect: its consumer's connection broke while it was in flight.
	suspect
	// doubted: it may have been delivered before the broker stopped. See [horizon].
	doubted

	storedFlags = endsGroup | retried | doubted
)

const (
	releasesShift = 6
	maxReleases   = 1<<2 - 1
	failuresShift = 8
	maxFailures   = 1<<14 - 1
	expiresShift  = 22
	maxExpires    = 1<<42 - 1
)

func newEntry(id journal.ID, priority uint8, expires int64) entry {
	rank := uint64(message.MaxPriority - min(priority, message.MaxPriority))
	if expires != 0 {
		expires = min(max(expires, 1), maxExpires)
	}
	return entry{rank<<idBits | uint64(id), state(expires) << expiresShift}
}

func idOf(key uint64) journal.ID { return journal.ID(key & (1<<idBits - 1)) }

func (n entry) id() journal.ID { return idOf(n.key) }

func (s state) is(flag state) bool { return s&flag != 0 }
func (s state) releases() int      { return int(s >> releasesShift & maxReleases) }
func (s state) failures() int      { return int(s >> failuresShift & maxFailures) }
func (s state) expires() int64     { return int64(s >> expiresShift) }

func (s state) expired(now int64) bool { return s.expires() != 0 && s.expires() <= now }

func (s *state) countRelease() { *s += 1 << releasesShift }

func (s *state) setFailures(n int) {
	*s = *s&^(maxFailures<<failuresShift) | state(min(n, maxFailures))<<failuresShift
}

// A placement is an entry with what a queue must know to line it up.
type placement struct {
	entry
	// group is the hash of the message's group, or zero. Two groups that collide
	// are merely kept in order as one.
	group uint64
	due   int64
}

func (p placement) stored() journal.Entry {
	return journal.Entry{
		ID: p.id(), Group: p.group, Expires: p.expires(), Due: p.due,
		Deliveries: uint16(p.failures()),
		Priority:   message.MaxPriority - uint8(p.key>>idBits),
		Flags:      uint8(p.state & storedFlags),
	}
}

func restoredPlacement(stored journal.Entry) placement {
	n := newEntry(stored.ID, stored.Priority, stored.Expires)
	n.state |= durable | state(stored.Flags)&storedFlags
	n.setFailures(int(stored.Deliveries))
	return placement{n, stored.Group, stored.Due}
}
