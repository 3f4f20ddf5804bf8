package engine

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/tidings-mq/tidings/internal/message"
)

// maxIdleGroups bounds how many empty groups a queue keeps with their consumers.
// Forgetting one costs its stickiness, never its order.
const maxIdleGroups = 1 << 16

// A group is the messages of one queue that must be handled in order. Only its
// first message is on offer, so no group blocks another.
//
// Invariant: all of a group's messages that consumers hold are with its owner.
type group struct {
	queue *queue
	hash  uint64
	// waiting maps the IDs of waiting messages to their keys, since priority must
	// not reorder a group.
	waiting lane[uint64]
	owner   *seat
	// head is the key on offer, or zero. It is in the owner's heads if there is an
	// owner, else in the queue's offered or refused.
	head     uint64
	inFlight int
	// holds counts reasons to offer nothing, such as a message in a retry delay.
	holds int
	// leaving makes the owner give the group up once nothing is in flight.
	leaving bool
	idle    bool
}

type member struct {
	state
	group *group
}

// groupOf returns the hash of a message's group in this queue, or zero for none.
func (q *queue) groupOf(m *message.Message) uint64 {
	if q.process != nil {
		return q.process.groupOf(m)
	}
	if name := groupName(m, q.policy.GroupBy); name != "" {
		return groupHash(name)
	}
	return 0
}

func groupName(m *message.Message, property string) string {
	if property != "" {
		if value := m.Field(property); value != nil {
			return fmt.Sprint(value)
		}
	}
	return m.Group
}

// groupNamer returns what names a message's group, for use without the lock.
func (q *queue) groupNamer() func(*message.Message) string {
	if p := q.process; p != nil && p.key != nil {
		key := p.key
		return func(m *message.Message) string {
			name, _ := key.Of(m)
			return name
		}
	}
	property := q.policy.GroupBy
	return func(m *message.Message) string { return groupName(m, property) }
}

// groupHash is stored with each entry, so it must never change.
func groupHash(name string) uint64 { return max(xxhash.Sum64String(name), 1) }

func (q *queue) group(hash uint64) *group {
	g := q.groups[hash]
	if g == nil {
		if q.groups == nil {
			q.groups = map[uint64]*group{}
		}
		g = &group{queue: q, hash: hash}
		q.groups[hash] = g
	}
	if g.idle {
		g.idle = false
		q.idleGroups--
	}
	return g
}

// serial reports whether a group has at most one message in flight. A failed
// message can keep its place through a retry delay only if none has followed it.
func (q *queue) serial() bool { return q.process != nil || len(q.policy.RetryDelays) > 0 }

func (g *group) add(n entry, m *message.Message) {
	g.queue.grouped.put(n.key, member{n.state | grouped, g})
	g.waiting.put(uint64(n.id()), n.key)
	if g.waiting.first().value == n.key {
		g.withdraw()
		g.advance(m)
	}
}

func (g *group) take(key uint64) {
	if g.head == key {
		g.withdraw()
	}
	g.waiting.remove(uint64(idOf(key)))
	g.inFlight++
}

func (g *group) hold() {
	g.holds++
	g.withdraw()
}

func (g *group) unhold() {
	g.holds--
	g.advance(nil)
}

func (g *group) withdraw() {
	switch {
	case g.head == 0:
	case g.owner != nil:
		g.owner.heads.remove(g.head)
	default:
		if _, ok := g.queue.offered.remove(g.head); !ok {
			g.queue.refused.remove(g.head)
		}
	}
	g.head = 0
}

// assign makes a seat the owner, and reports whether that is a change.
func (g *group) assign(s *seat) bool {
	if g.owner == s {
		return false
	}
	g.withdraw()
	if g.owner != nil {
		delete(g.owner.groups, g)
	}
	g.owner, g.leaving = s, false
	if s != nil {
		if s.groups == nil {
			s.groups = map[*group]struct{}{}
		}
		s.groups[g] = struct{}{}
	}
	return true
}

// leave parts the group from its owner as soon as nothing is in flight.
func (g *group) leave() {
	g.withdraw()
	g.leaving = true
	g.advance(nil)
}

// advance offers the first message if it may go now, or tidies up an empty group.
// The first message's body is m, or nil if that is not at hand.
func (g *group) advance(m *message.Message) {
	q := g.queue
	if g.head != 0 || g.holds > 0 {
		return
	}
	if g.inFlight > 0 && (g.leaving || q.serial()) {
		return
	}
	if g.leaving {
		g.assign(nil)
		g.leaving = false
	}
	first := g.waiting.first()
	if first == nil {
		g.retire()
		return
	}
	key := first.value
	if g.owner != nil && !g.owner.wants(key, m) {
		if g.inFlight > 0 {
			return
		}
		g.assign(nil)
	}
	g.head = key
	if s := q.grouped.get(key).state; g.owner == nil {
		q.offer(entry{key, s}, m)
	} else {
		g.owner.heads.put(key, s)
		g.owner.wake()
	}
}

func (g *group) retire() {
	q := g.queue
	switch {
	case g.inFlight > 0:
	case g.owner == nil || !g.idle && q.idleGroups >= maxIdleGroups:
		g.assign(nil)
		if g.idle {
			q.idleGroups--
		}
		delete(q.groups, g.hash)
	case !g.idle:
		g.idle = true
		q.idleGroups++
	}
}

// shareGroups frees the groups that have nothing in flight, so that they are dealt
// again and a newcomer gets its share.
func (q *queue) shareGroups() {
	if len(q.groups) == 0 {
		return
	}
	for _, s := range q.seats {
		for g := range s.groups {
			if g.inFlight == 0 {
				g.leave()
			}
		}
	}
}
