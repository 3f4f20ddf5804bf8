package engine

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// A posting is a stored message and the queues that it is to enter.
type posting struct {
	entry
	persistent bool
	due        int64
	targets    []target
	// message is nil once a transaction has let go of it to save memory.
	message *message.Message
}

type target struct {
	queue *queue
	group uint64
}

// Send passes a message to its destination: now, or when tx commits. A message
// that was sent before is dropped without an error. A failure dooms tx.
func (c *Conn) Send(m *message.Message, from Origin, tx *Tx) error {
	s, err := newSend(m, from)
	if err == nil && m.Persistent && journal.IsLarge(m) && s.schedule == nil {
		if release, err := c.writeAhead(m, tx); err == nil { // otherwise the send meets the same refusal
			defer release()
			s.written = true
		}
	}
	defer c.engine.journal.Throttle()
	defer c.engine.unlock()
	if closed := c.enter(); closed != nil {
		err = closed
	}
	if err == nil {
		err = c.send(s, tx)
	}
	if err != nil && tx != nil {
		tx.doom(err)
	}
	c.engine.commit(c)
	return err
}

// writeAhead stores a large body before its send, while other clients' commits go on.
func (c *Conn) writeAhead(m *message.Message, tx *Tx) (release func(), err error) {
	if err = c.CheckSend(m.Destination); err == nil && tx != nil {
		err = c.change(tx.stageEarlier)
	}
	if err != nil {
		return nil, err
	}
	return c.engine.journal.WriteAhead(m)
}

// A send is a message with the directives that it carries.
type send struct {
	message  *message.Message
	origin   Origin
	key      string
	schedule *schedule
	sender   *Conn
	// written is set if the body is in the journal already, and needs no more room.
	written bool
}

func newSend(m *message.Message, from Origin) (s send, err error) {
	s = send{message: m, origin: from}
	if m.Directives {
		s.key = duplicateKey(m)
		s.schedule, err = parseSchedule(m)
	}
	return s, err
}

func (c *Conn) send(s send, tx *Tx) error {
	e, m := c.engine, s.message
	s.sender = c
	if p := e.processControlledBy(m.Destination); p != nil {
		return p.control(c, m, tx)
	}
	if err := c.checkSend(m.Destination); err != nil {
		return err
	}
	if m.Destination == schedulerManagement {
		return c.manageJobs(m)
	}
	if e.isDuplicate(s) {
		c.awaitOthers()
		return nil
	}
	if err := e.roomFor(m); err != nil && !s.written {
		return Refuse(ErrLimit, "cannot send to %s: %v", m.Destination, err)
	}
	if tx != nil {
		return tx.add(s)
	}
	p, err := e.stage(s)
	if err == nil {
		e.remember(s)
		e.activate(p)
	}
	return err
}

func (e *Engine) roomFor(m *message.Message) error {
	if m.Persistent {
		return e.journal.RoomFor(len(m.Data))
	}
	return e.journal.Room()
}

// CheckSend reports whether the connection may send to a destination, and creates
// the queues that it names.
func (c *Conn) CheckSend(d message.Destination) error {
	return c.change(func() error {
		if p := c.engine.processControlledBy(d); p != nil {
			return p.queue.mayConsume(&c.client)
		}
		return c.checkSend(d)
	})
}

func (c *Conn) checkSend(d message.Destination) error {
	e := c.engine
	var few [4]message.Destination
	all, err := members(d, few[:0])
	for _, member := range all {
		if message.IsPattern(member.Name) && !member.Kind.IsTemporary() {
			return Refuse(ErrBadDestination, "cannot send to %s: a name with a wildcard can only be consumed from", member)
		}
		if err := c.client.permit(ActionSend, member); err != nil {
			return err
		}
		switch {
		case e.bus != nil && e.isAbroad(member):
			if e.bus.holder(member) == nil {
				err = c.mayCreate(member)
			}
		case !member.Kind.IsTopic():
			_, err = c.queueFor(member)
		case e.topics[member] != nil:
		case member.Kind.IsTemporary():
			err = errNoTemporary(member)
		default:
			err = c.mayCreate(member)
		}
		if err != nil {
			break
		}
	}
	return err
}

// stage routes a client's message and stores it. The posting's targets are good
// until the next walk.
func (e *Engine) stage(s send) (posting, error) {
	if s.schedule != nil {
		return e.stageJob(s), nil
	}
	w := e.newWalk(s.message, s.sender).from(s.message.Destination)
	if len(w.peers) > 0 {
		if err := w.sealSend(); err != nil {
			return posting{}, err
		}
	}
	for _, q := range w.queues {
		if q.isFull() {
			return posting{}, Refuse(ErrLimit, "cannot send to %s: %s holds its limit of %d messages; "+
				"add consumers or raise max-messages", s.message.Destination, q, q.policy.MaxMessages)
		}
	}
	return e.store(w), nil
}

// store puts a walk's message in the journal, once for all its queues.
func (e *Engine) store(w *walk) posting {
	m := w.message
	if len(w.peers) > 0 {
		w.seal()
	}
	for _, t := range w.topics {
		t.published++
	}
	for _, t := range w.unmatched {
		t.unmatched++
		e.unmatched++
	}
	var id journal.ID
	if len(w.queues) > 0 {
		logged := m.Persistent && slices.ContainsFunc(w.queues, func(q *queue) bool { return q.durable })
		id = e.journal.Put(m, logged)
	}
	if e.observer != nil {
		e.observer(Fate{Kind: Sent, Time: e.now, MessageID: uint64(id), Message: m})
	}
	e.targets = e.targets[:0]
	for _, q := range w.queues {
		e.targets = append(e.targets, target{q, q.groupOf(m)})
	}
	p := posting{
		entry: newEntry(id, m.Priority, m.Expires), persistent: m.Persistent,
		targets: e.targets, message: m,
	}
	if m.DeliverAt > e.now {
		p.due = m.DeliverAt
	}
	if m.EndsGroup {
		p.state |= endsGroup
	}
	w.message, w.sender = nil, nil
	return p
}

// activate puts a posting in its queues, all in the current record.
func (e *Engine) activate(p posting) {
	for _, t := range p.targets {
		if !t.queue.deleted {
			t.queue.enqueue(placement{p.entry, t.group, p.due}, p.message, p.persistent)
		}
	}
	e.unstage(p)
}

func (e *Engine) unstage(p posting) {
	if p.id() != 0 {
		e.releases = append(e.releases, p.id())
	}
}

// post sends a message of the broker's own, which no limit refuses.
func (e *Engine) post(w *walk) { e.activate(e.store(w)) }

// storeFor stores a message for one queue, past any routes from it.
func (e *Engine) storeFor(q *queue, m *message.Message) posting {
	w := e.newWalk(m, nil)
	w.queues = append(w.queues, q)
	return e.store(w)
}
