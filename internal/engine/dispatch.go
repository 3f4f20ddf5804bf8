package engine

import (
	"math"
	"slices"

	"github.com/tidings-mq/tidings/internal/message"
)

// A seat is a consumer's place at one queue. A consumer of a pattern has several.
type seat struct {
	consumer *Consumer
	queue    *queue
	view     *view
	// groups are those it owns, and heads their messages on offer.
	groups map[*group]struct{}
	heads  lane[state]
	// barred are the keys of messages that the consumer never wants again.
	barred map[uint64]bool
	// inTurns and resting say whether it is in queue.turns and view.resting.
	inTurns, resting bool
	left             bool
}

func (q *queue) seat(k *Consumer) {
	s := &seat{consumer: k, queue: q, view: q.openView(k)}
	k.seats = append(k.seats, s)
	q.seats = append(q.seats, s)
	for q.refused.size > 0 {
		it := *q.refused.first()
		q.refused.remove(it.key)
		q.offer(entry{it.key, it.value}, nil)
	}
	if k.spec.Exclusive {
		q.electExclusive()
	}
	q.shareGroups()
	s.wake()
}

func (s *seat) leave() {
	q := s.queue
	s.left = true
	is := func(other *seat) bool { return other == s }
	q.seats = slices.DeleteFunc(q.seats, is)
	q.turns = slices.DeleteFunc(q.turns, is)
	s.view.resting = slices.DeleteFunc(s.view.resting, is)
	q.closeView(s.view)
	q.restHorizon()
	for g := range s.groups {
		g.leave()
	}
	if q.exclusive == s {
		q.exclusive = nil
		q.electExclusive()
		q.wakeAll()
	}
}

// electExclusive gives the queue to its best exclusive consumer, if it has one. A
// sitting one yields only to a higher priority.
func (q *queue) electExclusive() {
	sitting := q.exclusive
	for _, s := range q.seats {
		spec := &s.consumer.spec
		if spec.Exclusive && (q.exclusive == nil || spec.Priority > q.exclusive.consumer.spec.Priority) {
			q.exclusive = s
		}
	}
	if q.exclusive != sitting {
		for _, g := range q.groups {
			if g.owner != nil {
				g.leave()
			}
		}
	}
}

func (q *queue) wakeAll() {
	for _, s := range q.seats {
		s.wake()
	}
}

// wake gives the seat a turn, behind those of its priority.
func (s *seat) wake() {
	q := s.queue
	if !s.inTurns && !s.left {
		s.inTurns = true
		at := len(q.turns)
		for at > 0 && q.turns[at-1].consumer.spec.Priority < s.consumer.spec.Priority {
			at--
		}
		q.turns = slices.Insert(q.turns, at, s)
	}
	q.stir()
}

// stir has the queue dispatched before the current call ends.
func (q *queue) stir() {
	if !q.restless && len(q.turns) > 0 {
		q.restless = true
		q.engine.restless = append(q.engine.restless, q)
	}
}

func (e *Engine) dispatch() {
	for i := 0; i < len(e.restless); i++ {
		q := e.restless[i]
		q.dispatch()
		q.restless = false
	}
	e.restless = reset(e.restless)
}

// dispatch deals messages to seats in turn. A seat that can take nothing drops out
// until credit or a message wakes it, so idle consumers cost nothing.
func (q *queue) dispatch() {
	for len(q.turns) > 0 && q.offered.size+q.grouped.size > 0 && q.flowing() {
		s := q.turns[0]
		q.dropTurn()
		s.inTurns = false
		if !s.consumer.ready() || q.exclusive != nil && q.exclusive != s {
			continue
		}
		if key, ok := s.next(); ok {
			f, _ := q.take(key)
			if s.deliver(f); q.horizon.reached && !s.inTurns {
				s.inTurns, q.turns = true, slices.Insert(q.turns, 0, s) // It keeps its turn.
			}
			s.wake()
		} else if !s.resting {
			s.resting = true
			s.view.resting = append(s.view.resting, s)
		}
	}
}

// dropTurn ends the first turn. Moving a few up saves allocating; moving many would be slow.
func (q *queue) dropTurn() {
	if len(q.turns) <= 32 {
		q.turns = slices.Delete(q.turns, 0, 1)
	} else {
		q.turns[0], q.turns = nil, q.turns[1:]
	}
}

func (q *queue) flowing() bool {
	return !q.paused && !q.heldUp() && q.engine.stopped == nil &&
		(q.process == nil || q.process.loading < batchSize)
}

// heldUp reports whether deliveries wait for work of the engine's own.
func (q *queue) heldUp() bool {
	return q.horizon.reached || q.stalled || q.reroute != nil || q.returned.size > 0 ||
		q.process != nil && q.process.regrouping != nil
}

// next returns the key of the best message that the seat may take.
func (s *seat) next() (uint64, bool) {
	q := s.queue
	best := q.firstInView(s.view, 0)
	for s.barred[best] {
		if !slices.ContainsFunc(q.seats, func(other *seat) bool { return !other.barred[best] }) {
			state, _ := q.offered.remove(best)
			q.refused.put(best, state)
		}
		best = q.firstInView(s.view, best+1)
	}
	if own := s.heads.first(); own != nil {
		best = min(best, own.key)
	}
	return best, best != math.MaxUint64
}

// wants reports whether the seat is known to accept a message of a group it owns.
func (s *seat) wants(key uint64, m *message.Message) bool {
	if s.barred[key] {
		return false
	}
	if s.view.selector == nil {
		return true
	}
	if m == nil {
		m = s.queue.engine.journal.Cached(idOf(key))
	}
	return m != nil && s.view.selector.Matches(m)
}

func (s *seat) deliver(f flight) {
	q, k := s.queue, s.consumer
	if f.expired(q.engine.now) {
		f.expire()
		return
	}
	if q.exhausts(f.entry) {
		f.deadLetter(f.exhausted())
		return
	}
	if f.is(durable) && !q.mayDeliver(f.id()) {
		f.putBack(0)
		return
	}
	ev := Event{
		Kind: Delivered, Consumer: k, MessageID: uint64(f.id()),
		Failures: f.failures(), Managed: f.is(retried), Destination: q.destination,
	}
	if f.is(doubted) {
		ev.Failures, ev.Managed = ev.Failures+1, true
	}
	if q.process != nil {
		if !q.process.begin(&f) {
			return
		}
		ev.extra = f.step.properties()
	} else if g := f.group; g != nil {
		ev.FirstOfGroup = g.assign(s)
		g.leaving = f.is(endsGroup)
		g.advance(nil)
	}
	f.seat = s
	ev.Tag = k.hand(f)
	q.note(Dispatched, f.entry, k)
	k.conn.emit(ev)
}
