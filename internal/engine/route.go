package engine

import (
	"fmt"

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
	// peers are the other engines where it has stops, until it is sealed.
	peers []*peer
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
	case e.bus != nil && e.isAbroad(d):
		w.reachAbroad(d)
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
	} else if _, stays := w.follow(q.routes); stays && q.home != nil {
		w.forward(q.home, stopAt(q.destination))
	} else if stays {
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
	bound := w.enterBound(t)
	routed, _ := w.follow(t.routes)
	if len(t.peers) > 0 {
		w.publishAbroad(t, bound || routed)
	} else if !bound && !routed {
		w.unmatched = append(w.unmatched, t)
	}
}

// enterBound enters the queues whose bindings match, and reports whether any did.
func (w *walk) enterBound(t *topic) bool {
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
	return end > start
}
