package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
)

// reconnectLinger is how long a non-durable subscription waits for a named or
// failover consumer whose socket broke.
const reconnectLinger = 30 * time.Second

// A lingerKey says who may resume an unnamed subscription.
type lingerKey struct {
	user, owner string
	terms
}

// self names a client across its reconnections.
func (c *Client) self() string {
	if c.Failover || c.ClientID == "" {
		return c.ID
	}
	return c.ClientID
}

// lineage names the connections of one client-side factory. JMS clients generate
// ids as `ID:factory:n`, and a container that caches nothing takes a new one for
// each receive.
func (c *Client) lineage() string {
	id := cmp.Or(c.ClientID, c.ID)
	if cut := strings.LastIndexByte(id, ':'); strings.HasPrefix(id, "ID:") && cut > len("ID:") {
		return id[:cut]
	}
	return id
}

func (c *Client) lingerKey(t terms) lingerKey {
	if c.Factory.Linger > 0 {
		return lingerKey{c.User, c.lineage(), t}
	}
	return lingerKey{c.User, c.self(), t}
}

// vacate decides what becomes of a subscription whose last consumer has left.
func (q *queue) vacate(last *Conn, how Ending) {
	e, s := q.engine, q.subscription
	s.idleSince = e.steady()
	if s.durable {
		q.watchIdle()
		return
	}
	linger := last.client.Factory.Linger
	if how == Lost && (s.name != "" || last.client.Failover) {
		linger = max(linger, reconnectLinger)
	}
	if linger == 0 || s.topic.Kind.IsTemporary() {
		q.noteDeparture(last)
		q.endSubscription()
		return
	}
	if s.name == "" {
		key := last.client.lingerKey(s.terms)
		s.linger, e.lingering[key] = &key, append(e.lingering[key], q)
	}
	e.startTimer(&s.lapse, linger)
}

// resumeLingering returns the connection's own lingering subscription if it has
// one, else the one of its kin that has waited longest, else nil.
func (c *Conn) resumeLingering(t terms) *queue {
	waiting := c.engine.lingering[c.client.lingerKey(t)]
	if len(waiting) == 0 {
		return nil
	}
	own := slices.IndexFunc(waiting, func(q *queue) bool { return q.subscription.connID == c.client.ID })
	return waiting[max(own, 0)]
}

func (q *queue) stopLingering() {
	e, s := q.engine, q.subscription
	e.stopTimer(&s.lapse)
	if s.linger == nil {
		return
	}
	key := *s.linger
	s.linger = nil
	e.lingering[key] = slices.DeleteFunc(e.lingering[key], func(other *queue) bool { return other == q })
	if len(e.lingering[key]) == 0 {
		delete(e.lingering, key)
	}
}

// watchIdle sets or clears the expiry of a durable subscription.
func (q *queue) watchIdle() {
	e, s := q.engine, q.subscription
	e.stopTimer(&s.lapse)
	if expiry := e.settings.SubscriptionExpiry; expiry > 0 && len(q.seats) == 0 && !s.configured {
		// Time in which the broker was down, or the setting absent, is not held against it.
		e.setSteadyTimer(&s.lapse, max(s.idleSince, e.expiringSince)+expiry.Milliseconds())
	}
}

func (q *queue) lapse() {
	if q.subscription.durable {
		q.engine.log.Warn("an abandoned durable subscription reached its idle expiry and was deleted",
			"subscription", q.address, "messages", q.depth)
	}
	q.endSubscription()
}

// gaps watches a topic for consumers that keep resubscribing and miss events.
type gaps struct {
	// departures maps a consumer's lineage to where it left off.
	departures map[string]departure
	// missed counts resubscriptions that came too late for an event.
	missed   uint64
	warnedAt int64
}

type departure struct {
	at        int64
	published uint64
	gaps      int
	present   bool
}

func (q *queue) watchedTopic() *topic {
	if q.durable || len(q.bindings) != 1 || q.bindings[0].topic.destination.Kind != message.Topic {
		return nil
	}
	return q.bindings[0].topic
}

func (q *queue) noteDeparture(c *Conn) {
	const mostWatched = 256
	t := q.watchedTopic()
	if t == nil {
		return
	}
	if t.departures == nil || len(t.departures) >= mostWatched {
		t.departures = map[string]departure{}
	}
	who := c.client.lineage()
	t.departures[who] = departure{at: q.engine.now, published: t.published - uint64(q.depth), gaps: t.departures[who].gaps}
}

func (q *queue) noteReturn(c *Conn) {
	const (
		soon         = time.Minute
		gapsToWarn   = 3
		warningPause = 10 * time.Minute
	)
	e, t, who := q.engine, q.watchedTopic(), c.client.lineage()
	if t == nil {
		return
	}
	d, ok := t.departures[who]
	if !ok || d.present || e.now-d.at > soon.Milliseconds() || d.published == t.published {
		return
	}
	d.gaps, d.present = d.gaps+1, true
	t.departures[who] = d
	t.missed++
	if d.gaps >= gapsToWarn && e.now-t.warnedAt >= warningPause.Milliseconds() {
		t.warnedAt = e.now
		e.log.Warn("a consumer keeps resubscribing and misses the events in between; "+
			"cache the consumer, make it durable, or set factories."+c.client.Factory.label()+".linger",
			"topic", t.destination.Name, "consumer", c.label)
	}
}
