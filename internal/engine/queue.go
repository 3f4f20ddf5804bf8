package engine

import (
	"math"

	"github.com/tidwall/btree"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A queue holds messages until consumers settle them. It is the only thing that
// does: a subscription is a queue too.
//
// Invariant: each message that depth counts is in exactly one place. It is
// arriving (waiting for its sync), delayed, waiting (in offered or refused if it
// has no group, else in grouped), or in a flight.
type queue struct {
	engine *Engine
	id     journal.QueueID
	// destination is zero for a subscription.
	destination message.Destination
	address     string
	durable     bool
	deleted     bool
	paused      bool
	// stalled is set for a while after a delivery could not be read.
	stalled bool
	policy  QueuePolicy

	// At most one of these says what else the queue is.
	subscription *subscription
	owner        *Conn // of a temporary queue
	process      *process
	outbox       *outbox

	// home is set if the settings have moved the queue to another engine, and notices
	// are what the other engines are told of it.
	home    *peer
	notices []notice

	bindings []*binding
	// remembered are the selectors of a selector-aware virtual topic's consumers.
	remembered []selectorText
	routing
	horizon horizon

	// offered is what any consumer may take: messages with no group, and the first
	// message of each group that has no owner.
	offered lane[state]
	// refused holds offered messages that every present consumer has turned down.
	refused lane[state]
	grouped lane[member]
	groups  map[uint64]*group
	// idleGroups counts groups that are remembered only for their owner.
	idleGroups int
	delayed    *btree.BTreeG[placement]

	seats []*seat
	// turns are the seats that may be able to take a message, best first.
	turns     []*seat
	exclusive *seat
	// everything is the view of the seats that have no selector.
	everything view
	views      map[selectorText]*view
	viewIndex  selector.Index[*view]

	dueTimer, expiryTimer timer
	depth, inFlight       int
	counts                [Removed + 1]uint64
	restless              bool
	// visit is the last walk over the routes that reached the queue.
	visit uint64
}

func (q *queue) String() string { return q.address }

func (q *queue) isFull() bool { return q.policy.MaxMessages > 0 && q.depth >= q.policy.MaxMessages }

// enqueue adds a message to the current record. Consumers see it after the sync.
func (q *queue) enqueue(p placement, m *message.Message, persistent bool) {
	e := q.engine
	if q.outbox != nil {
		p = q.outbox.number(p)
	}
	if persistent && q.durable {
		p.state |= durable
		e.record.Enqueue(q.id, p.stored())
	} else {
		e.journal.Hold(p.id())
	}
	q.depth++
	e.lastID = max(e.lastID, p.id())
	q.note(Enqueued, p.entry, nil)
	if q.counts[Enqueued]%horizonMessages == 0 {
		q.narrowHorizon()
	}
	e.arrivals = append(e.arrivals, arrival{placement: p, queue: q, message: m})
}

// admit lines up a message. Its body is m, or nil if that is not at hand.
func (q *queue) admit(p placement, m *message.Message) {
	if len(q.stragglers) > 0 {
		q.catchStraggler(p)
	}
	switch {
	case q.deleted:
		q.discard(p.entry)
	case q.outbox != nil:
		q.release(p)
	case p.due > q.engine.now || q == q.engine.scheduler:
		q.delay(p)
	case p.group != 0:
		q.watchExpiry(p.entry)
		q.group(p.group).add(p.entry, m)
	default:
		q.watchExpiry(p.entry)
		q.offer(p.entry, m)
	}
}

// discard ends the queue's reference to a message that is in no lane.
func (q *queue) discard(n entry) {
	q.depth--
	if !n.is(durable) {
		q.engine.journal.Release(n.id())
	} else if !q.deleted {
		q.engine.record.Remove(q.id, n.id())
	}
}

// update records a change in an entry's count or due time.
func (q *queue) update(p placement) {
	if p.is(durable) && !q.deleted {
		q.engine.record.Enqueue(q.id, p.stored())
	}
}

func (q *queue) offer(n entry, m *message.Message) {
	q.offered.put(n.key, n.state)
	q.everything.wake()
	if len(q.views) > 0 {
		q.showViews(n.key, m)
	}
	q.stir()
}

// waitingFrom returns the first waiting message whose key is not below the given one.
func (q *queue) waitingFrom(key uint64) (entry, bool) {
	best := entry{key: math.MaxUint64}
	for _, it := range [...]*item[state]{q.offered.from(key), q.refused.from(key)} {
		if it != nil && it.key < best.key {
			best = entry{it.key, it.value}
		}
	}
	if it := q.grouped.from(key); it != nil && it.key < best.key {
		best = entry{it.key, it.value.state}
	}
	return best, best.key != math.MaxUint64
}

// waiting appends the keys of up to limit waiting messages, from the given key on.
func (q *queue) waiting(keys []uint64, from uint64, limit int) []uint64 {
	for len(keys) < limit {
		n, ok := q.waitingFrom(from)
		if !ok {
			break
		}
		keys, from = append(keys, n.key), n.key+1
	}
	return keys
}

// take starts a flight for a waiting message, and reports whether it was waiting.
func (q *queue) take(key uint64) (flight, bool) {
	f := flight{entry: entry{key: key}, queue: q}
	var found bool
	if q.grouped.size > 0 {
		var m member
		if m, found = q.grouped.remove(key); found {
			f.state, f.group = m.state, m.group
			f.group.take(key)
		}
	}
	if !found {
		f.state, found = q.offered.remove(key)
	}
	if !found {
		f.state, found = q.refused.remove(key)
	}
	if found {
		q.inFlight++
	}
	return f, found
}

// delay keeps a message back until it is due. A retried one holds up its group.
func (q *queue) delay(p placement) {
	if q.delayed == nil {
		q.delayed = btree.NewBTreeGOptions(func(a, b placement) bool {
			return a.due < b.due || a.due == b.due && a.id() < b.id()
		}, btree.Options{NoLocks: true})
	}
	q.delayed.Set(p)
	if q.reroute != nil {
		q.reroute.delayed.put(uint64(p.id()), p)
	}
	if p.group != 0 && p.is(retried) {
		q.group(p.group).hold()
	}
	q.engine.advanceTimer(&q.dueTimer, p.due)
}

// takeDelayed starts a flight for a delayed message, if it is still delayed.
func (q *queue) takeDelayed(p placement) (flight, bool) {
	if q.delayed == nil {
		return flight{}, false
	}
	p, found := q.delayed.Delete(p)
	if !found {
		return flight{}, false
	}
	f := q.fly(p)
	if f.group != nil && p.is(retried) {
		f.group.unhold()
	}
	return f, true
}

// fly starts a flight for a message that is in no lane.
func (q *queue) fly(p placement) flight {
	f := flight{entry: p.entry, queue: q}
	q.inFlight++
	if p.group != 0 {
		f.group = q.group(p.group)
		f.group.inFlight++
	}
	return f
}

func (q *queue) delayedMessages() []placement {
	if q.delayed == nil {
		return nil
	}
	return q.delayed.Items()
}

func (q *queue) releaseDue() {
	for range batchSize {
		p, ok := q.delayed.Min()
		if !ok || p.due > q.engine.now {
			break
		}
		if f, _ := q.takeDelayed(p); q == q.engine.scheduler {
			q.engine.runJob(f, p.due)
		} else {
			f.putBack(0)
		}
	}
	if p, ok := q.delayed.Min(); ok {
		q.engine.setTimer(&q.dueTimer, p.due)
	}
}

func (q *queue) watchExpiry(n entry) {
	// Rounding to the next second gathers many messages into one sweep.
	if at := n.expires(); at != 0 {
		q.engine.advanceTimer(&q.expiryTimer, max(at, q.engine.now)/1000*1000+1000)
	}
}

// sweepExpired expires waiting messages that no consumer has come for.
func (q *queue) sweepExpired() {
	const mostAtOnce = 50_000
	now := q.engine.now
	var expired []uint64
	next := int64(math.MaxInt64)
	check := func(key uint64, s state) {
		if s.expired(now) && len(expired) < mostAtOnce {
			expired = append(expired, key)
		} else if at := s.expires(); at != 0 {
			next = min(next, at)
		}
	}
	for _, l := range [...]*lane[state]{&q.offered, &q.refused} {
		for key, s := range l.all() {
			check(key, s)
		}
	}
	for key, m := range q.grouped.all() {
		check(key, m.state)
	}
	for _, key := range expired {
		if f, ok := q.take(key); ok {
			f.expire()
		}
	}
	if next != math.MaxInt64 {
		// A long queue is swept less often, as each sweep reads all of it.
		q.engine.setTimer(&q.expiryTimer, max(next, now+1000+int64(q.depth/5000)))
	}
}
