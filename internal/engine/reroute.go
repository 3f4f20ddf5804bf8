package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// routing is what a queue knows of the routes that start from it.
type routing struct {
	routes []*route
	// legs are what its backlog has been through, or is going through.
	legs    []leg
	reroute *reroute
	// stragglers are the messages that a reroute could not reach, each with the legs that
	// it has had. Those in returned are in the queue by now, and hold up its deliveries.
	stragglers map[journal.ID][]string
	returned   lane[placement]
}

// A leg is one target of one route.
type leg struct {
	signature string
	// done is the newest message that has been through it. It counts during a reroute only.
	done journal.ID
}

// signature names one leg of a route, in a form that is stored.
func (r Route) signature(to message.Destination) string {
	return fmt.Sprintf("%s\x00%s\x00%s", r.From, r.Selector, to)
}

// presentLegs returns the legs of the queue's routes. A new one has done nothing.
func (q *queue) presentLegs() (legs []leg) {
	add := func(signature string) {
		l := leg{signature: signature}
		if i := slices.IndexFunc(q.legs, func(old leg) bool { return old.signature == signature }); i >= 0 {
			l = q.legs[i]
		}
		legs = append(legs, l)
	}
	for _, r := range q.routes {
		for _, to := range r.To {
			add(r.signature(to))
		}
	}
	if q.home != nil {
		add(homeLeg)
	}
	return legs
}

// A reroute is a pass over a queue's backlog, oldest first, for routes that were
// added after it built up. The queue delivers nothing meanwhile, and new messages
// line up behind the backlog without taking any route.
type reroute struct {
	// delayed has the queue's delayed messages by ID. They may have come due since.
	delayed lane[placement]
}

// legsHad names the legs that a message has been through.
func (q *queue) legsHad(id journal.ID) []string {
	had, straggles := q.stragglers[id]
	for _, l := range q.legs {
		if !straggles && (q.reroute == nil || id <= l.done) {
			had = append(had, l.signature)
		}
	}
	return had
}

// routesOwed returns the queue's routes without the targets that a message has had.
func (q *queue) routesOwed(id journal.ID) (routes []*route) {
	had := q.legsHad(id)
	for _, r := range q.routes {
		rest := *r
		rest.To = slices.DeleteFunc(slices.Clone(r.To), func(to message.Destination) bool {
			return slices.Contains(had, r.signature(to))
		})
		if len(rest.To) > 0 {
			routes = append(routes, &rest)
		}
	}
	return routes
}

// applyRoutes starts a reroute if the queue needs one. It replaces any that is running.
func (q *queue) applyRoutes() {
	legs := q.presentLegs()
	if q.deleted || q.reroute == nil && len(q.stragglers) == 0 && slices.Equal(q.legs, legs) {
		return
	}
	if q.reroute == nil {
		q.noteStragglers()
		for i := range q.legs {
			q.legs[i].done = q.engine.lastID
		}
	}
	q.legs, q.reroute = q.presentLegs(), &reroute{}
	for _, p := range q.delayedMessages() {
		q.reroute.delayed.put(uint64(p.id()), p)
	}
	q.save()
	q.rerouteBatch(q.reroute)
}

// nextToReroute returns the oldest messages that have yet to go through a leg.
func (q *queue) nextToReroute() (batch []placement) {
	from := endless
	for _, l := range q.legs {
		from = min(from, l.done+1)
	}
	gather := func(l *lane[placement], from uint64) {
		for it, n := l.from(from), 0; it != nil && n < batchSize; it, n = l.from(it.key+1), n+1 {
			batch = append(batch, it.value)
		}
	}
	gather(&q.returned, 0)
	gather(&q.reroute.delayed, uint64(from))
	for rank := range uint64(message.MaxPriority + 1) {
		for _, key := range q.waiting(nil, rank<<idBits|uint64(from), batchSize) {
			if key>>idBits == rank {
				batch = append(batch, placement{entry: entry{key: key}})
			}
		}
	}
	slices.SortStableFunc(batch, func(a, b placement) int { return cmp.Compare(a.id(), b.id()) })
	batch = slices.CompactFunc(batch, func(a, b placement) bool { return a.id() == b.id() })
	return batch[:min(len(batch), batchSize)]
}

func (q *queue) rerouteBatch(pass *reroute) {
	if q.reroute != pass {
		return
	}
	e := q.engine
	switch batch := q.nextToReroute(); {
	case q.mustAwaitSync(batch):
		e.startTimer(&timer{fire: func() { q.rerouteBatch(pass) }}, syncPause)
	case len(batch) == 0:
		q.endReroute()
	default:
		e.later(func() {
			for _, p := range batch {
				if !q.rerouteStored(pass, p) {
					return
				}
				e.journal.Throttle()
			}
			e.lock()
			defer e.unlock()
			q.rerouteBatch(pass)
		})
	}
}

// syncPause is how long a reroute gives the journal before it looks again.
const syncPause = 5 * time.Millisecond

// mustAwaitSync reports whether a message that waits for its sync is older than
// some of the batch, or would need its body read by endReroute.
func (q *queue) mustAwaitSync(batch []placement) bool {
	return slices.ContainsFunc(q.engine.arrivals, func(a arrival) bool {
		if len(batch) == 0 {
			return a.queue == q && a.message == nil
		}
		return a.queue == q && a.id() < batch[len(batch)-1].id()
	})
}

// rerouteStored reads a message of the backlog, without the lock, and reroutes it.
// It reports whether the batch goes on.
func (q *queue) rerouteStored(pass *reroute, p placement) bool {
	e := q.engine
	m, err := e.journal.Read(p.id())
	e.lock()
	defer e.unlock()
	if q.reroute != pass {
		return false
	}
	if isPassing(err) {
		e.rereadLater(err, func() { q.rerouteBatch(pass) })
		return false
	}
	f, ok := q.take(p.key)
	if !ok {
		f, ok = q.takeDelayed(p)
	}
	leaves := ok && err == nil && q.rerouteOne(p.id(), m)
	if ok {
		q.forgetStraggler(p.id())
	}
	q.returned.remove(uint64(p.id()))
	for i := range q.legs {
		q.legs[i].done = max(q.legs[i].done, p.id())
	}
	if leaves {
		f.finish(Removed)
	} else if ok {
		f.putBack(p.due)
	}
	q.save()
	return true
}

// rerouteOne sends a message of the backlog on, and reports whether it leaves.
func (q *queue) rerouteOne(id journal.ID, m *message.Message) (leaves bool) {
	w := q.engine.newWalk(m, nil)
	q.visit = w.visit
	matched, _ := w.follow(q.routesOwed(id))
	if !matched && q.home == nil {
		return false
	}
	_, stays := takeRoutes(q.routes, m, func(*route) {})
	if q.home != nil && (stays || !matched) {
		w.forward(q.home, stopAt(q.destination))
	}
	q.engine.post(w)
	return !stays || q.home != nil
}

// endReroute deals with the few messages that still wait for their sync, and lets
// later sends take the routes directly.
func (q *queue) endReroute() {
	e := q.engine
	for i := range e.ticketed {
		if a := e.arrivals[i]; a.queue == q && q.rerouteOne(a.id(), a.message) {
			q.note(Removed, a.entry, nil)
			q.discard(a.entry)
			e.arrivals[i].queue = nil
		}
	}
	q.reroute = nil
	q.pruneStragglers()
	q.save()
	q.wakeAll()
}
