package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

type route struct {
	Route
	selector *selector.Selector
}

func (r Route) String() string {
	if r.Selector == "" {
		return fmt.Sprintf("%s to %s", r.From, r.To)
	}
	return fmt.Sprintf("%s where %s to %s", r.From, r.Selector, r.To)
}

func (r Route) startsAt(d message.Destination) bool {
	return r.From.Kind == d.Kind && message.Match(r.From.Name, d.Name)
}

// signature names one leg of a route, in a form that is stored.
func (r Route) signature(to message.Destination) string {
	return fmt.Sprintf("%s\x00%s\x00%s", r.From, r.Selector, to)
}

func signatures(routes []*route) []string {
	var all []string
	for _, r := range routes {
		for _, to := range r.To {
			all = append(all, r.signature(to))
		}
	}
	return all
}

func (e *Engine) routesFrom(d message.Destination) []*route {
	var from []*route
	for _, r := range e.routes {
		if r.startsAt(d) {
			from = append(from, r)
		}
	}
	return from
}

// A walk follows one message along bindings and routes, and gathers its queues.
type walk struct {
	engine  *Engine
	message *message.Message
	// sender is nil for a message of the broker's own.
	sender *Conn
	visit  uint64
	queues []*queue
	// topics are those it passed, and unmatched those where it reached nothing.
	topics, unmatched []*topic
	matches           []*binding
}

// newWalk returns the engine's one walk, started afresh.
func (e *Engine) newWalk(m *message.Message, sender *Conn) *walk {
	w := &e.walk
	w.engine, w.message, w.sender, w.visit = e, m, sender, e.next()
	w.queues, w.topics, w.unmatched = w.queues[:0], w.topics[:0], w.unmatched[:0]
	return w
}

// from starts at each member of a destination.
func (w *walk) from(d message.Destination) *walk {
	var few [4]message.Destination
	for _, member := range d.Members(few[:0]) {
		w.reach(member)
	}
	return w
}

func (w *walk) reach(d message.Destination) {
	e := w.engine
	switch q := e.named[d]; {
	case q != nil:
		w.enter(q)
	case d.Kind == message.Queue:
		w.enter(e.ensureQueue(d.Name))
	case d.Kind == message.Topic || e.temporaries[d] != nil:
		w.publish(e.topic(d))
	}
}

func (w *walk) enter(q *queue) {
	if q.visit == w.visit {
		return
	}
	q.visit = w.visit
	// While a backlog is being rerouted, new messages line up behind it.
	if q.reroute != nil {
		w.queues = append(w.queues, q)
	} else if _, stays := w.follow(q.routes); stays {
		w.queues = append(w.queues, q)
	}
}

// takeRoutes calls take for every route that matches. It reports whether any did,
// and whether the message also stays where they start.
func takeRoutes(routes []*route, m *message.Message, take func(*route)) (matched, stays bool) {
	for _, r := range routes {
		if r.selector.Matches(m) {
			matched, stays = true, stays || r.Keep
			take(r)
		}
	}
	return matched, stays || !matched
}

func (w *walk) follow(routes []*route) (matched, stays bool) {
	return takeRoutes(routes, w.message, func(r *route) {
		for _, to := range r.To {
			w.reach(to)
		}
	})
}

func (w *walk) publish(t *topic) {
	if t.visit == w.visit {
		return
	}
	t.visit = w.visit
	t.refresh(w.engine)
	w.topics = append(w.topics, t)

	// Entering a queue can lead to another topic, which stacks its matches on these.
	start := len(w.matches)
	w.matches = t.index.Match(w.message, w.matches)
	for _, pattern := range t.patterns {
		w.matches = pattern.index.Match(w.message, w.matches)
	}
	end := len(w.matches)
	for i := start; i < end; i++ {
		if q := w.matches[i].queue; q.subscription == nil || !q.subscription.isLocal(w.sender) {
			w.enter(q)
		}
	}
	w.matches = w.matches[:start]
	if routed, _ := w.follow(t.routes); !routed && start == end {
		w.unmatched = append(w.unmatched, t)
	}
}

// routing is what a queue knows of the routes that start from it.
type routing struct {
	routes []*route
	// applied are the signatures of the routes that its backlog has been through.
	applied []string
	reroute *reroute
}

// A reroute is a pass over a queue's backlog, oldest first, for routes that were
// added after it built up. The queue delivers nothing meanwhile.
type reroute struct {
	// Messages up to done have been through the pass. Those after newest came
	// during it, and have been through no route.
	done, newest journal.ID
	// delayed has the queue's delayed messages by ID. They may have come due since.
	delayed lane[placement]
	running bool
}

// newRoutes returns the queue's routes without the targets that its backlog has had.
func (q *queue) newRoutes() (routes []*route) {
	for _, r := range q.routes {
		rest := *r
		rest.To = slices.DeleteFunc(slices.Clone(r.To), func(to message.Destination) bool {
			return slices.Contains(q.applied, r.signature(to))
		})
		if len(rest.To) > 0 {
			routes = append(routes, &rest)
		}
	}
	return routes
}

// applyRoutes starts or resumes a reroute if the queue's routes have changed.
func (q *queue) applyRoutes() {
	if q.reroute == nil && slices.Equal(q.applied, signatures(q.routes)) {
		return
	}
	if q.reroute == nil {
		q.reroute = &reroute{newest: q.engine.lastID}
		for _, p := range q.delayedMessages() {
			q.reroute.delayed.put(uint64(p.id()), p)
		}
		q.save()
	}
	if !q.reroute.running {
		q.reroute.running = true
		q.rerouteBatch()
	}
}

// oldestAfter returns the oldest messages of the backlog after an ID.
func (q *queue) oldestAfter(id journal.ID) []placement {
	var batch []placement
	delayed := &q.reroute.delayed
	for it := delayed.from(uint64(id + 1)); it != nil && len(batch) < batchSize; it = delayed.from(it.key + 1) {
		batch = append(batch, it.value)
	}
	for rank := range uint64(message.MaxPriority + 1) {
		for _, key := range q.waiting(nil, rank<<idBits|uint64(id+1), batchSize) {
			if key>>idBits == rank && delayed.get(uint64(idOf(key))) == nil {
				batch = append(batch, placement{entry: entry{key: key}})
			}
		}
	}
	slices.SortFunc(batch, func(a, b placement) int { return cmp.Compare(a.id(), b.id()) })
	return batch[:min(len(batch), batchSize)]
}

func (q *queue) rerouteBatch() {
	if q.deleted {
		return
	}
	e := q.engine
	batch := q.oldestAfter(q.reroute.done)
	if q.mustAwaitSync(batch) {
		e.startTimer(&timer{fire: q.rerouteBatch}, syncPause)
		return
	}
	if len(batch) == 0 {
		q.endReroute()
		return
	}
	e.later(func() {
		for _, p := range batch {
			q.rerouteStored(p)
			e.journal.Throttle()
		}
		e.lock()
		defer e.unlock()
		q.rerouteBatch()
	})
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
func (q *queue) rerouteStored(p placement) {
	e := q.engine
	m, err := e.journal.Read(p.id())
	e.lock()
	defer e.unlock()
	if q.deleted {
		return
	}
	q.reroute.done = p.id()
	f, ok := q.take(p.key)
	if !ok {
		f, ok = q.takeDelayed(p)
	}
	switch {
	case !ok:
	case err == nil && q.rerouteOne(f.id(), m):
		f.finish(Removed)
	default:
		f.putBack(p.due)
	}
	q.save()
}

// rerouteOne sends a message of the backlog on, and reports whether it leaves.
func (q *queue) rerouteOne(id journal.ID, m *message.Message) (leaves bool) {
	routes := q.routes
	if id <= q.reroute.newest {
		routes = q.newRoutes()
	}
	w := q.engine.newWalk(m, nil)
	q.visit = w.visit
	_, stays := w.follow(routes)
	q.engine.post(w)
	return !stays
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
	q.reroute, q.applied = nil, signatures(q.routes)
	q.save()
	q.wakeAll()
}
