package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A Verdict says whether a message would pass from one place to another, and why.
type Verdict struct {
	// From and To are addresses. From is empty for the place it is sent to.
	From, To string
	Passes   bool
	// Stays is set if To is a queue or subscription that would keep the message.
	Stays  bool
	Reason string
}

// Explain says where a message would go and where not, without sending it.
func (e *Engine) Explain(m *message.Message) []Verdict {
	e.lock()
	defer e.unlock()
	x := explanation{engine: e, message: m, seen: map[string]bool{}}
	for _, d := range m.Destination.Members(nil) {
		x.reach("", d, "it is sent here")
	}
	return x.verdicts
}

// An explanation goes the way of a [walk], and also looks at what a walk skips.
type explanation struct {
	engine   *Engine
	message  *message.Message
	seen     map[string]bool
	verdicts []Verdict
}

func (x *explanation) reach(from string, d message.Destination, reason string) {
	if q := x.engine.named[d]; q != nil {
		x.enter(from, q.address, q.routes, reason)
		return
	}
	if home := x.engine.homeOf(d); home != nil {
		x.enter(from, d.String(), x.engine.routesFrom(d), reason+"; its home is the engine "+home.name)
		return
	}
	if !d.Kind.IsTopic() {
		x.enter(from, d.String(), x.engine.routesFrom(d), reason+"; the queue would be created")
		return
	}
	if !x.arrive(from, d.String(), reason) {
		return
	}
	var bindings []*binding
	for _, t := range append([]*topic{x.engine.topics[d]}, x.engine.patterns...) {
		if t != nil && message.Match(t.destination.Name, d.Name) {
			bindings = slices.AppendSeq(bindings, maps.Keys(t.bindings))
		}
	}
	slices.SortFunc(bindings, func(a, b *binding) int { return int(a.queue.id) - int(b.queue.id) })
	for _, b := range bindings {
		x.bound(d.String(), b)
	}
	if b := x.engine.bus; b != nil && d.Kind == message.Topic {
		for _, p := range b.wanting(d) {
			x.arrive(d.String(), "engine:"+p.name, "it wants the topic; ask that engine about its subscriptions")
		}
	}
	x.follow(d.String(), x.engine.routesFrom(d))
}

func (x *explanation) bound(from string, b *binding) {
	reason := "it subscribes to " + b.topic.destination.String()
	switch {
	case b.selector == nil:
	case b.selector.Matches(x.message):
		reason += fmt.Sprintf(" where %s", b.selector)
	default:
		x.verdicts = append(x.verdicts, Verdict{From: from, To: b.queue.address, Reason: "its " + x.mismatch(b.selector)})
		return
	}
	if len(b.queue.seats) == 0 {
		reason += "; it has no consumer now, so the message would wait"
	}
	x.enter(from, b.queue.address, b.queue.routes, reason)
}

func (x *explanation) mismatch(s *selector.Selector) string {
	reason := fmt.Sprintf("selector %s does not match", s)
	if evidence := s.Evidence(x.message); len(evidence) > 0 {
		reason += ": " + strings.Join(evidence, ", ")
	}
	return reason
}

func (x *explanation) arrive(from, to, reason string) (first bool) {
	if first = !x.seen[to]; !first {
		reason += ", but it already has its one copy"
	}
	x.seen[to] = true
	x.verdicts = append(x.verdicts, Verdict{From: from, To: to, Passes: first, Reason: reason})
	return first
}

func (x *explanation) enter(from, address string, routes []*route, reason string) {
	if at := len(x.verdicts); x.arrive(from, address, reason) {
		stays := x.follow(address, routes)
		x.verdicts[at].Stays = stays
	}
}

func (x *explanation) follow(from string, routes []*route) (stays bool) {
	var taken []*route
	_, stays = takeRoutes(routes, x.message, func(r *route) { taken = append(taken, r) })
	for _, r := range routes {
		for _, to := range r.To {
			if slices.Contains(taken, r) {
				x.reach(from, to, "by the route from "+r.String())
				continue
			}
			x.verdicts = append(x.verdicts, Verdict{From: from, To: to.String(), Reason: "the route's " + x.mismatch(r.selector)})
		}
	}
	return stays
}
