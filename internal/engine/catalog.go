package engine

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// maxNameBytes bounds the name of a destination or a subscription.
const maxNameBytes = 4096

// SubscriptionPrefix makes a configured subscription's name into a queue's.
const SubscriptionPrefix = "Subscription."

// catalog is the engine's register of destinations.
type catalog struct {
	// queues has every queue and subscription, by address.
	queues map[string]*queue
	// named has those that clients can address as a destination.
	named       map[message.Destination]*queue
	topics      map[message.Destination]*topic
	patterns    []*topic
	temporaries map[message.Destination]*temporary
	lingering   map[lingerKey][]*queue
	// durables has the durable subscriptions that have a client id, by that.
	durables  map[string]map[*subscription]bool
	scheduler *queue
	// busyJobs are the scheduled jobs whose bodies are being read.
	busyJobs    map[journal.ID]placement
	lastQueueID journal.QueueID
	// layout changes whenever the topics' cached patterns and routes go stale.
	layout uint64
}

func newCatalog() catalog {
	return catalog{
		queues: map[string]*queue{}, named: map[message.Destination]*queue{},
		topics: map[message.Destination]*topic{}, temporaries: map[message.Destination]*temporary{},
		lingering: map[lingerKey][]*queue{}, busyJobs: map[journal.ID]placement{}, layout: 1,
		durables: map[string]map[*subscription]bool{},
	}
}

// A temporary is a queue or topic that ends with its connection (JMS 6.2.2).
type temporary struct {
	destination message.Destination
	owner       *Conn
}

func queueNamed(name string) message.Destination {
	return message.Destination{Kind: message.Queue, Name: name}
}

func topicNamed(name string) message.Destination {
	return message.Destination{Kind: message.Topic, Name: name}
}

func (e *Engine) newQueueID() journal.QueueID {
	e.lastQueueID++
	return e.lastQueueID
}

func (e *Engine) newQueue(id journal.QueueID, durable bool) *queue {
	q := &queue{engine: e, id: id, durable: durable}
	q.dueTimer.fire, q.expiryTimer.fire = q.releaseDue, q.sweepExpired
	return q
}

// name makes a queue the one that a destination stands for.
func (q *queue) name(d message.Destination) {
	e := q.engine
	q.destination, q.address = d, d.String()
	e.queues[q.address], e.named[d] = q, q
	if d == queueNamed(SchedulerQueue) {
		e.scheduler = q
	}
	q.configure()
}

// sortedQueues returns every queue, oldest first.
func (e *Engine) sortedQueues() []*queue {
	return slices.SortedFunc(maps.Values(e.queues), func(a, b *queue) int { return cmp.Compare(a.id, b.id) })
}

// ensureQueue returns the named queue, creating it in the current record if need be.
func (e *Engine) ensureQueue(name string) *queue {
	d := queueNamed(name)
	if q := e.named[d]; q != nil {
		return q
	}
	q := e.newQueue(e.newQueueID(), true)
	q.name(d)
	q.legs = q.presentLegs()
	q.save()
	for k := range e.patternConsumers {
		if k.covers(q) {
			q.seat(k)
		}
	}
	return q
}

// queueFor returns a queue that a client names, creating it if the client may.
func (c *Conn) queueFor(d message.Destination) (*queue, error) {
	e := c.engine
	q := e.named[d]
	switch {
	case d.Name == SchedulerQueue:
		return nil, Refuse(ErrBadDestination, "%s belongs to the broker's scheduler", d)
	case q != nil:
		return q, nil
	case d.Kind.IsTemporary():
		return nil, errNoTemporary(d)
	}
	if err := cmp.Or(c.checkHome(d), c.mayCreate(d)); err != nil {
		return nil, err
	}
	return e.ensureQueue(d.Name), nil
}

func errNoTemporary(d message.Destination) error {
	return Refuse(ErrNotFound, "%s does not exist: it was deleted, or its connection closed", d)
}

func (c *Conn) mayCreate(d message.Destination) error {
	e := c.engine
	if len(d.Name) > maxNameBytes {
		return Refuse(ErrBadDestination, "a name of %d bytes is over the limit of %d", len(d.Name), maxNameBytes)
	}
	if limit := e.settings.Limits.Destinations; len(e.queues)+len(e.topics) >= limit {
		return Refuse(ErrLimit, "cannot create %s: the broker has its limit of %d destinations and subscriptions; "+
			"delete some or raise limits.destinations", d, limit)
	}
	if d.Kind.IsTopic() {
		return nil // A topic holds nothing, so using one creates nothing.
	}
	return c.client.permit(ActionCreate, d)
}

// deleteQueue drops a queue with its messages, and closes the consumers that
// name it. Those of a pattern go on with their other queues.
func (e *Engine) deleteQueue(q *queue) {
	q.deleted = true
	for _, s := range slices.Clone(q.seats) {
		if k := s.consumer; k.covers(q) {
			s.leave()
			k.seats = slices.DeleteFunc(k.seats, func(other *seat) bool { return other == s })
		} else {
			k.dismiss(Clean, Refuse(ErrNotFound, "%s was deleted", q))
		}
	}
	q.unbind()
	if q.process != nil {
		q.process.close()
	}
	for _, l := range [...]*lane[state]{&q.offered, &q.refused} {
		for key, s := range l.all() {
			if !s.is(grouped) {
				q.discard(entry{key, s})
			}
		}
	}
	for key, m := range q.grouped.all() {
		q.discard(entry{key, m.state})
	}
	for _, p := range q.delayedMessages() {
		q.discard(p.entry)
	}
	for _, g := range q.groups {
		g.waiting, g.head = lane[uint64]{}, 0
	}
	q.offered, q.refused, q.grouped, q.delayed, q.reroute = lane[state]{}, lane[state]{}, lane[member]{}, nil, nil
	e.stopTimer(&q.dueTimer)
	e.stopTimer(&q.expiryTimer)
	for _, v := range q.views {
		e.stopTimer(&v.expiry)
	}
	q.unname()
	if q.durable {
		e.record.DropQueue(q.id)
		e.record.Delete(queuesTable, queueKey(q.id))
		q.saveHorizon()
		q.pruneStragglers()
	}
}

func (q *queue) unname() {
	e := q.engine
	delete(e.queues, q.address)
	delete(e.named, q.destination)
	if e.bus != nil {
		q.advertise(nil)
		delete(e.bus.away, q)
	}
	if s := q.subscription; s != nil {
		q.stopLingering()
		if delete(e.durables[s.clientID], s); len(e.durables[s.clientID]) == 0 {
			delete(e.durables, s.clientID)
		}
		if s.configured {
			delete(e.named, queueNamed(SubscriptionPrefix+s.name))
		}
	}
}

// members expands a destination that a client gave.
func members(d message.Destination, into []message.Destination) ([]message.Destination, error) {
	if len(d.Name) > 16*maxNameBytes {
		return nil, Refuse(ErrBadDestination, "a name of %d bytes is over the limit of %d", len(d.Name), maxNameBytes)
	}
	if into = d.Members(into); len(into) == 0 {
		return nil, Refuse(ErrBadDestination, "the destination has no name")
	}
	return into, nil
}

// Resolve finds the destination for an address that has no kind beside it: by its
// prefix, else by what exists, else a queue.
func (c *Conn) Resolve(address string) message.Destination {
	d := message.ParseDestination(address, message.Queue)
	if d == message.ParseDestination(address, message.Topic) {
		return d
	}
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.named[d] != nil || e.bus.holder(d) != nil {
		return d
	}
	for _, kind := range [...]message.Kind{message.TempQueue, message.TempTopic, message.Topic} {
		if other := (message.Destination{Kind: kind, Name: d.Name}); e.temporaries[other] != nil || e.topics[other] != nil || e.bus.holder(other) != nil {
			return other
		}
	}
	isVirtual := func(v VirtualTopic) bool { return v.Topics != ">" && message.Match(v.Topics, d.Name) }
	if slices.ContainsFunc(e.settings.VirtualTopics, isVirtual) {
		return topicNamed(d.Name)
	}
	return d
}

// CreateTemporary makes a temporary destination. An empty name is generated.
func (c *Conn) CreateTemporary(d message.Destination) (message.Destination, error) {
	if d.Name == "" {
		d.Name = "temp-" + strings.ToLower(rand.Text())
	}
	return d, c.CreateDestination(d)
}

// CreateDestination makes a destination, unless it exists.
func (c *Conn) CreateDestination(d message.Destination) error {
	return c.change(func() error {
		if d.Kind.IsTemporary() {
			return c.createTemporary(d)
		}
		all, err := members(d, nil)
		for _, member := range all {
			if err == nil && member.Kind == message.Queue && !message.IsPattern(member.Name) {
				_, err = c.queueFor(member)
			}
		}
		return err
	})
}

func (c *Conn) createTemporary(d message.Destination) error {
	e := c.engine
	if t := e.temporaries[d]; t != nil {
		return c.mustOwn(t)
	}
	if err := c.mayCreate(d); err != nil {
		return err
	}
	if e.bus != nil {
		// Any engine may be given it as a replyTo, so they hear of it first.
		if err := e.bus.require("create "+d.String(), noticeOf(d)); err != nil {
			return err
		}
		e.bus.post(noticeOf(d))
	}
	t := &temporary{d, c}
	if c.temporaries == nil {
		c.temporaries = map[*temporary]bool{}
	}
	e.temporaries[d], c.temporaries[t] = t, true
	if d.Kind.IsTopic() {
		e.topic(d)
	} else {
		q := e.newQueue(e.newQueueID(), false)
		q.owner = c
		q.name(d)
	}
	e.announce(TemporaryAdded, d)
	return nil
}

func (c *Conn) mustOwn(t *temporary) error {
	if t.owner != c {
		return Refuse(ErrBadDestination, "%s belongs to another connection", t.destination)
	}
	return nil
}

// DeleteDestination deletes a destination that has no consumers.
func (c *Conn) DeleteDestination(d message.Destination) error {
	return c.change(func() error {
		e := c.engine
		t, q := e.temporaries[d], e.named[d]
		if err := cmp.Or(c.client.permit(ActionManage, d), c.checkHome(d)); err != nil {
			return err
		}
		if t != nil && t.owner != c {
			return c.mustOwn(t)
		}
		if q != nil && len(q.seats) > 0 || e.topics[d] != nil && len(e.topics[d].bindings) > 0 {
			return Refuse(ErrInUse, "cannot delete %s: it has consumers or subscriptions", d)
		}
		switch {
		case t != nil:
			e.deleteTemporary(t)
		case q != nil:
			return e.removeQueue(q)
		}
		return nil
	})
}

// removeQueue deletes a queue on request, unless the broker needs it.
func (e *Engine) removeQueue(q *queue) error {
	switch {
	case q == e.scheduler:
		return Refuse(ErrInUse, "%s belongs to the broker's scheduler; purge it instead", q)
	case q.subscription != nil && q.subscription.configured:
		return Refuse(ErrInUse, "%s is in the configuration; remove it there first", q)
	case q.owner != nil:
		e.deleteTemporary(e.temporaries[q.destination])
	default:
		e.deleteQueue(q)
	}
	return nil
}

func (e *Engine) deleteTemporary(t *temporary) {
	d := t.destination
	if q := e.named[d]; q != nil {
		e.deleteQueue(q)
	}
	if topic := e.topics[d]; topic != nil {
		for b := range topic.bindings {
			e.deleteQueue(b.queue)
		}
		delete(e.topics, d)
	}
	delete(e.temporaries, d)
	delete(t.owner.temporaries, t)
	e.announce(TemporaryRemoved, d)
	if e.bus != nil {
		e.bus.withdraw(noticeOf(d))
	}
}

// WatchTemporaries emits [TemporaryAdded] for every temporary destination, and
// reports later changes as they happen.
func (c *Conn) WatchTemporaries() {
	e := c.engine
	defer e.unlock()
	if c.enter() != nil {
		return
	}
	e.watchers[c] = true
	for d := range e.temporaries {
		c.emit(Event{Kind: TemporaryAdded, Destination: d})
	}
	if e.bus != nil {
		e.bus.eachTemporary(func(d message.Destination) { c.emit(Event{Kind: TemporaryAdded, Destination: d}) })
	}
}

func (e *Engine) announce(kind EventKind, d message.Destination) {
	for c := range e.watchers {
		c.emit(Event{Kind: kind, Destination: d})
	}
}
