package engine

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A subscription is what makes a queue a topic's: its identity, its lifetime and
// who may consume from it.
type subscription struct {
	identity
	terms
	shared     bool
	configured bool
	// user is who made it. Nobody else gets it by naming it.
	user string
	// connID is the connection whose own messages noLocal leaves out.
	connID string
	// idleSince is the steady time when its last consumer left, and lapse ends it if none comes.
	idleSince int64
	lapse     timer
	linger    *lingerKey
}

// An identity tells named subscriptions apart. The topic is no part of it, and
// durable and non-durable ones have separate name spaces (JMS 8.3.1 to 8.3.4).
type identity struct {
	clientID, name, instance string
	durable                  bool
}

// terms are what a subscription collects.
type terms struct {
	topic    message.Destination
	selector selectorText
	noLocal  bool
}

var addressEscaper = strings.NewReplacer("@", "%40", "~", "%7E")

// address is [CLIENT-ID/]NAME[@INSTANCE], after a ~ unless it is durable.
func (id identity) address() string {
	escape := func(part string) string { return addressEscaper.Replace(url.PathEscape(part)) }
	address := escape(id.name)
	if id.clientID != "" {
		address = escape(id.clientID) + "/" + address
	}
	if id.instance != "" {
		address += "@" + escape(id.instance)
	}
	if !id.durable {
		address = "~" + address
	}
	return addressPrefix + address
}

const addressPrefix = "subscription:"

func isSubscriptionAddress(address string) bool { return strings.HasPrefix(address, addressPrefix) }

// isLocal reports whether noLocal keeps a sender's messages out (JMS 8.3.1, 8.3.3).
func (s *subscription) isLocal(sender *Conn) bool {
	switch {
	case !s.noLocal || sender == nil:
		return false
	case s.durable && s.clientID != "":
		return s.clientID == sender.client.ClientID
	}
	return s.connID == sender.client.ID
}

// subscribe makes a queue the given subscription.
func (q *queue) subscribe(s *subscription, filter *selector.Selector) {
	e := q.engine
	q.subscription, q.address = s, s.address()
	if s.name == "" {
		q.address = fmt.Sprintf("%s~~%d", addressPrefix, q.id)
	}
	e.queues[q.address] = q
	if s.durable && s.clientID != "" {
		if e.durables[s.clientID] == nil {
			e.durables[s.clientID] = map[*subscription]bool{}
		}
		e.durables[s.clientID][s] = true
	}
	s.lapse.fire = q.lapse
	q.bindTerms(filter)
	q.configure()
}

func (q *queue) bindTerms(filter *selector.Selector) {
	q.unbind()
	for _, d := range q.subscription.topic.Members(nil) {
		q.bind(d, filter)
	}
}

// subscription finds or makes the queue for a consumer of topics.
func (c *Conn) subscription(spec *Subscribe, topics []message.Destination, filter *selector.Selector) (*queue, error) {
	e := c.engine
	s := &subscription{user: c.client.User, connID: c.client.ID}
	s.terms = terms{spec.Destination, selectorText{filter.String(), spec.CoerceStrings && filter != nil}, spec.NoLocal}
	if len(topics) == 1 {
		s.topic = topics[0]
	}

	var q *queue
	if spec.Name == "" {
		if spec.Durable || spec.Shared {
			return nil, Refuse(ErrIllegalState, "a durable or shared subscription to %s needs a name", s.topic)
		}
		q = c.resumeLingering(s.terms)
	} else {
		var err error
		if q, err = c.claimNamed(spec, s); err != nil {
			return nil, err
		}
	}

	if q == nil {
		if err := c.mayCreate(topicNamed(s.topic.Name)); err != nil {
			return nil, err
		}
		if s.durable && slices.ContainsFunc(topics, func(d message.Destination) bool { return d.Kind.IsTemporary() }) {
			return nil, Refuse(ErrBadDestination, "a durable subscription cannot be made to %s", s.topic)
		}
		if err := c.clearSubscription(s); err != nil {
			return nil, err
		}
		q = e.newQueue(e.newQueueID(), s.durable)
		q.subscribe(s, filter)
		q.save()
		q.noteReturn(c)
	}
	q.stopLingering()
	q.subscription.connID = c.client.ID
	q.subscription.idleSince = 0
	return q, nil
}

// claimNamed completes a named subscription's identity. It returns the queue that
// already has it, or nil if a new one is due.
func (c *Conn) claimNamed(spec *Subscribe, s *subscription) (*queue, error) {
	if len(spec.Name) > maxNameBytes {
		return nil, Refuse(ErrLimit, "a subscription name of %d bytes is over the limit of %d", len(spec.Name), maxNameBytes)
	}
	s.identity = c.identify(spec)
	s.shared = spec.Shared || c.scope(spec) != ""
	if s.clientID == "" && !s.shared && !c.client.Factory.sharing(s.durable).admitsOthers() {
		return nil, Refuse(ErrIllegalState, "the unshared subscription %q needs a client id", s.name)
	}
	q := c.engine.queues[s.address()]
	if q == nil {
		return nil, nil
	}
	old := q.subscription
	if err := c.mayUse(q); err != nil {
		return nil, err
	}
	if err := c.mayShare(q, s.shared); err != nil {
		return nil, err
	}
	if old.configured && s.selector.text == "" {
		s.selector = old.selector
	}
	switch {
	case old.topic == s.topic && old.selector.text == s.selector.text && old.noLocal == s.noLocal:
		if old.user == "" && s.user != "" && !old.configured {
			old.user = s.user
			q.save()
		}
		return q, nil
	case old.configured || len(q.seats) > 0 || q.inFlight > 0:
		return nil, Refuse(ErrInUse, "%s is in use for %s with selector %q, so it cannot change to %s with selector %q",
			q, old.topic, old.selector.text, s.topic, s.selector.text)
	}
	if err := c.clearSubscription(s); err != nil {
		return nil, err
	}
	q.setAside()
	return nil, nil
}

func (c *Conn) mayUse(q *queue) error {
	s := q.subscription
	if s.configured {
		return q.mayConsume(&c.client)
	}
	if s.isOpenTo(&c.client) {
		return nil
	}
	return Refuse(ErrForbidden, "%s belongs to another user", q)
}

func (s *subscription) isOpenTo(c *Client) bool {
	return s.user == "" || s.user == c.User || c.permit(ActionManage, s.topic) == nil
}

// mayHoldClientID keeps a client id for the owner of a durable subscription under it,
// who would be locked out. Where several users own one, each may have it.
func (e *Engine) mayHoldClientID(c *Client) (err error) {
	for s := range e.durables[c.ClientID] {
		if s.user != "" && s.user == c.User {
			return nil
		}
		if err == nil && !s.isOpenTo(c) {
			err = Refuse(ErrClientID, "client id %q has a durable subscription of another user; choose another id", c.ClientID)
		}
	}
	return err
}

// setAside ends a subscription whose terms have changed. JMS has the new one start
// empty (JMS 8.3.3), so a durable backlog is kept as a plain queue.
func (q *queue) setAside() {
	e, s := q.engine, q.subscription
	if !s.durable || q.depth == 0 || q.process != nil {
		q.endSubscription()
		return
	}
	address := q.address
	plain := strings.NewReplacer(",", "_", "*", "_", ">", "_").Replace(s.name)
	name := fmt.Sprintf("SetAside.%s.%d", plain, q.id)
	for e.named[queueNamed(name)] != nil {
		name += "_"
	}
	q.becomePlain(queueNamed(name))
	e.log.Warn("a durable subscription was reopened with another topic, selector or noLocal; its messages are set aside",
		"subscription", address, "messages", q.depth, "queue", name)
}

// becomePlain makes a queue of a subscription that has no consumers.
func (q *queue) becomePlain(d message.Destination) {
	q.unbind()
	q.unname()
	q.subscription = nil
	q.name(d)
	q.save()
}

// endSubscription deletes a subscription, and counts what goes with it.
func (q *queue) endSubscription() {
	if len(q.bindings) > 0 {
		q.bindings[0].topic.discarded += uint64(q.depth)
	}
	q.engine.deleteQueue(q)
}

func (c *Conn) findDurable(wanted Subscribe) (*queue, error) {
	wanted.Durable = true
	id := c.identify(&wanted)
	q := c.engine.queues[id.address()]
	if q == nil && wanted.Scope == "" && c.client.Instance != "" {
		// It may have asked for instance scope itself.
		id.instance = c.client.Instance
		q = c.engine.queues[id.address()]
	}
	if q == nil {
		id = c.identify(&wanted)
		if home := c.engine.bus.sayer(id.subject()); home != nil {
			return nil, c.errStoredOn(home.name, id.address())
		}
		return nil, Refuse(ErrNotFound, "there is no durable %s", id.address())
	}
	return q, cmp.Or(c.mayUse(q), q.mayConsume(&c.client))
}

// FindSubscription describes the durable subscription that wanted identifies, by
// its Name, Global, Scope and Instance.
func (c *Conn) FindSubscription(wanted Subscribe) (spec Subscribe, err error) {
	err = c.change(func() error {
		q, err := c.findDurable(wanted)
		if err == nil {
			s := q.subscription
			spec = Subscribe{
				Destination: s.topic, Selector: s.selector.text, CoerceStrings: s.selector.coerce,
				Name: s.name, Durable: true, Shared: s.shared, Global: wanted.Global, NoLocal: s.noLocal,
				Scope: wanted.Scope, Instance: s.instance,
			}
			if s.instance != "" {
				spec.Scope = ScopeInstance
			}
		}
		return err
	})
	return spec, err
}

// Unsubscribe deletes a durable subscription that nobody is using (JMS 8.3.3). It
// is identified as for [Conn.FindSubscription].
func (c *Conn) Unsubscribe(wanted Subscribe) error {
	return c.change(func() error {
		q, err := c.findDurable(wanted)
		if err != nil {
			return err
		}
		if len(q.seats) > 0 || q.inFlight > 0 {
			return Refuse(ErrInUse, "cannot delete %s: it has a consumer, or a message in an open transaction", q)
		}
		return c.engine.removeQueue(q)
	})
}
