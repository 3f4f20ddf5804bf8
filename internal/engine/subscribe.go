package engine

import (
	"cmp"
	"slices"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// Subscribe describes a consumer.
type Subscribe struct {
	// Destination may be composite or a pattern.
	Destination message.Destination
	Selector    string
	// CoerceStrings lets the selector compare a string as a number or a boolean.
	CoerceStrings bool
	// Name names a subscription to a topic. Unless Global is set, the connection's
	// client id is part of its identity (JMS 8.3).
	Name                    string
	Durable, Shared, Global bool
	// Scope and Instance override the factory's and the connection's.
	Scope    Scope
	Instance string

	NoLocal, Exclusive, Browse bool
	Priority                   int
	// Context is the caller's own; see [Consumer.Context].
	Context any
}

// Subscribe opens a consumer, with no credit yet. What it creates is durable once
// the connection is next confirmed.
func (c *Conn) Subscribe(spec Subscribe) (*Consumer, error) {
	filter, err := selectorText{spec.Selector, spec.CoerceStrings}.parse(c.engine.fromClient())
	if err != nil {
		return nil, err
	}
	all, err := members(spec.Destination, nil)
	if err != nil {
		return nil, err
	}
	k := &Consumer{conn: c, spec: spec}
	if err := c.change(func() error { return k.open(all, filter) }); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *Consumer) open(all []message.Destination, filter *selector.Selector) error {
	c, e := k.conn, k.conn.engine
	if limit := e.settings.Limits.Consumers; e.consumers >= limit {
		return Refuse(ErrLimit, "the broker has its limit of %d consumers; close some or raise limits.consumers", limit)
	}
	topics := 0
	for _, d := range all {
		if err := cmp.Or(c.checkHome(d), c.mayConsume(d)); err != nil {
			return err
		}
		if d.Kind.IsTopic() {
			topics++
		}
	}

	var queues []*queue
	var err error
	switch {
	case topics == 0:
		k.filter = filter
		queues, err = k.findQueues(all)
	case topics < len(all):
		err = Refuse(ErrBadDestination, "%s mixes queues and topics; use a consumer for each kind", k.spec.Destination)
	case k.spec.Browse:
		err = Refuse(ErrBadDestination, "cannot browse %s: a topic holds no messages", k.spec.Destination)
	default:
		queues = make([]*queue, 1)
		queues[0], err = c.subscription(&k.spec, all, filter)
	}
	if err != nil {
		return err
	}

	e.consumers++
	c.consumers[k] = true
	// Another connection may have created the queue just now.
	if slices.ContainsFunc(queues, func(q *queue) bool { return q.durable }) {
		c.awaited = max(c.awaited, e.lastDeclared)
	}
	if k.spec.Browse {
		k.browser = &browser{queues: queues, newest: e.lastID}
		k.browse()
		return nil
	}
	if len(k.patterns) > 0 {
		e.patternConsumers[k] = true
	}
	for _, q := range queues {
		q.rememberSelector(k)
		q.seat(k)
	}
	return nil
}

// mayConsume checks one member of a consumer's destination.
func (c *Conn) mayConsume(d message.Destination) error {
	e := c.engine
	if d.Kind.IsTemporary() {
		if e.temporaries[d] == nil {
			return errNoTemporary(d)
		}
		return c.mustOwn(e.temporaries[d])
	}
	if q := e.named[d]; q != nil {
		return q.mayConsume(&c.client)
	}
	if e.isQueuePattern(d) {
		return nil // Each queue is checked as the pattern comes to cover it.
	}
	if _, source, ok := e.virtualTopicOf(d); ok {
		if err := c.client.permit(ActionConsume, source); err != nil {
			return err
		}
	}
	return c.client.permit(ActionConsume, d)
}

// mayConsume checks a queue and the topics that feed it. A configured subscription has
// no owner, so it counts as the queue of its name, lest any reader of the topic drain it.
func (q *queue) mayConsume(c *Client) error {
	for _, b := range q.bindings {
		if err := c.permit(ActionConsume, b.topic.destination); err != nil {
			return err
		}
	}
	switch s := q.subscription; {
	case s == nil:
		return c.permit(ActionConsume, q.destination)
	case s.configured:
		return c.permit(ActionConsume, queueNamed(SubscriptionPrefix+s.name))
	}
	return nil
}

// isQueuePattern reports whether a name stands for many queues. A name such as
// `Consumer.A.VirtualTopic.>` does not: it is one queue that copies many topics.
func (e *Engine) isQueuePattern(d message.Destination) bool {
	if d.Kind != message.Queue || !message.IsPattern(d.Name) {
		return false
	}
	_, _, virtual := e.virtualTopicOf(d)
	return !virtual
}

func (k *Consumer) findQueues(all []message.Destination) ([]*queue, error) {
	e := k.conn.engine
	var queues []*queue
	for _, d := range all {
		if e.isQueuePattern(d) {
			k.patterns = append(k.patterns, d.Name)
			continue
		}
		if k.spec.Browse && e.named[d] == nil {
			continue
		}
		if err := k.conn.clearVirtualTopic(d); err != nil {
			return nil, err
		}
		q, err := k.conn.queueFor(d)
		if err != nil {
			return nil, err
		}
		queues = append(queues, q)
	}
	if len(k.patterns) == 0 {
		return queues, nil
	}
	queues = slices.DeleteFunc(queues, k.covers)
	for _, q := range e.sortedQueues() {
		if k.covers(q) {
			queues = append(queues, q)
		}
	}
	return queues, nil
}

// covers reports whether one of the consumer's patterns takes in a queue.
func (k *Consumer) covers(q *queue) bool {
	d := q.destination
	return !d.IsZero() && d.Kind == message.Queue && d.Name != SchedulerQueue && q.home == nil &&
		slices.ContainsFunc(k.patterns, func(pattern string) bool { return message.Match(pattern, d.Name) }) &&
		q.mayConsume(&k.conn.client) == nil
}
