package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
)

// Home returns the engine that stores a queue: that of the most specific pattern, or
// else main. A configured subscription goes by its name as a queue.
func (s *Settings) Home(queue string) string {
	home, best := MainEngine, ""
	for _, rule := range s.Engines {
		for _, pattern := range rule.Queues {
			if message.Match(pattern, queue) && (best == "" || message.CompareSpecificity(pattern, best) > 0) {
				home, best = rule.Name, pattern
			}
		}
	}
	return home
}

func (r SubscriptionRule) address() string { return identity{name: r.Name, durable: true}.address() }

// configures reports whether a subscription is in the settings, which then decide its home.
func (s *Settings) configures(address string) bool {
	return slices.ContainsFunc(s.Subscriptions, func(rule SubscriptionRule) bool { return rule.address() == address })
}

// homeOf returns the peer that is a queue's home, or nil if this engine is. Each
// engine has a scheduler of its own.
func (e *Engine) homeOf(d message.Destination) *peer {
	if e.bus == nil || d.Kind != message.Queue || d.Name == SchedulerQueue {
		return nil
	}
	if home := e.settings.Home(d.Name); home != e.bus.name {
		return e.bus.peer(home)
	}
	return nil
}

// isAbroad reports whether a queue or temporary destination belongs on another engine.
func (e *Engine) isAbroad(d message.Destination) bool {
	if d.Kind.IsTemporary() {
		return e.temporaries[d] == nil && e.bus.holder(d) != nil
	}
	return e.named[d] == nil && e.homeOf(d) != nil
}

// checkHome refuses a queue, a pattern of queues or a temporary destination that
// belongs on another engine.
func (c *Conn) checkHome(d message.Destination) error {
	if d.Kind.IsTemporary() && c.engine.isAbroad(d) {
		return Refuse(ErrBadDestination, "%s belongs to another connection", d)
	}
	home := c.engine.homeOf(d)
	if home == nil {
		return nil
	}
	return c.errWrongEngine(d.String(), home.name, fmt.Sprintf("set factories.%s.target.engine to %s, or list the queue in engines.%s.queues",
		c.client.Factory.label(), home.name, c.engine.bus.name))
}

// checkSubscriptionHome refuses a named subscription that the settings put on another engine.
func (c *Conn) checkSubscriptionHome(s *subscription) error {
	e, f := c.engine, &c.client.Factory
	home := f.SubscriptionHome
	if e.settings.configures(s.address()) {
		home = e.settings.Home(SubscriptionPrefix + s.name)
	}
	if home == "" || home == e.bus.name {
		return nil
	}
	return c.errWrongEngine(s.describe(), home,
		fmt.Sprintf("set factories.%s.target to {engine: %s, significance: required}", f.label(), home))
}

func (s *subscription) describe() string { return fmt.Sprintf("%s to %s", s.address(), s.topic) }

// errStoredOn refuses a subscription that exists on another engine.
func (c *Conn) errStoredOn(home, subscription string) error {
	return c.errWrongEngine(subscription, home, fmt.Sprintf("set factories.%s.subscription-home to %s, or delete the subscription there",
		c.client.Factory.label(), home))
}

func (c *Conn) errWrongEngine(what, home, remedy string) error {
	return Refuse(ErrWrongEngine, "%s has its home on the engine %s, and this connection is on the engine %s; %s",
		what, home, c.engine.bus.name, remedy)
}

// place works out where on the bus a queue belongs, and tells the others of it.
func (q *queue) place() {
	b := q.engine.bus
	delete(b.away, q)
	q.home = nil
	if q.subscription != nil {
		q.advertise(q.subscription.notices())
		return
	}
	if q.destination.Kind != message.Queue || q == q.engine.scheduler {
		return
	}
	q.advertise([]notice{noticeOf(q.destination)})
	if q.home = q.engine.homeOf(q.destination); q.home == nil {
		return
	}
	b.away[q] = true
	for _, s := range slices.Clone(q.seats) {
		s.consumer.dismiss(Clean, s.consumer.conn.checkHome(q.destination))
	}
}

// homeLeg is the signature of the leg by which a reroute takes a backlog to its new home.
const homeLeg = "home"

// isSucceeded reports whether a queue's new home has made its own.
func (q *queue) isSucceeded() bool {
	return q.home != nil && q.home.says(noticeOf(q.destination).subject)
}

// vacateQueues empties the queues whose home has moved, and then deletes them.
func (b *bus) vacateQueues(staged map[*queue]bool) {
	for q := range b.away {
		if q.depth > q.inFlight && q.reroute == nil {
			// These came after the last pass, from a transaction or an engine with other settings.
			q.legs = slices.DeleteFunc(q.legs, func(l leg) bool { return l.signature == homeLeg })
			q.applyRoutes()
		} else if q.depth == 0 && q.isSucceeded() && !staged[q] {
			b.engine.deleteQueue(q)
		}
	}
}

// hearOfQueue takes over a queue whose home has moved here, or lets go of one that
// has been taken over. A virtual topic's queue collects only while it exists.
func (b *bus) hearOfQueue(d message.Destination) {
	e := b.engine
	if q := e.named[d]; q == nil && e.homeOf(d) == nil {
		e.ensureQueue(d.Name)
	} else if q != nil && q.isSucceeded() {
		q.unbind()
	}
	if strings.HasPrefix(d.Name, SubscriptionPrefix) {
		b.yieldSubscriptions()
	}
}

// yieldSubscriptions lets go of the configured subscriptions whose new home has begun
// to collect. Each becomes the plain queue of its name, and so follows its home. A
// process only stops collecting, as its instances cannot be forwarded.
func (b *bus) yieldSubscriptions() {
	e := b.engine
	for _, rule := range e.settings.Subscriptions {
		q, alias := e.queues[rule.address()], queueNamed(SubscriptionPrefix+rule.Name)
		if home := e.homeOf(alias); q == nil || home == nil || !home.says(noticeOf(alias).subject) {
			continue
		}
		// A queue of that name is on its way out too, and must go first.
		if q.unbind(); q.process != nil || e.named[alias] != nil {
			continue
		}
		for _, s := range slices.Clone(q.seats) {
			s.consumer.dismiss(Clean, s.consumer.conn.checkSubscriptionHome(q.subscription))
		}
		q.becomePlain(alias)
		q.applyRoutes()
	}
}
