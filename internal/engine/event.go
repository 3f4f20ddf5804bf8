package engine

import (
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// An EventKind says what an [Event] reports.
type EventKind uint8

// The kinds of event.
const (
	// Delivered hands a message to a consumer; [Conn.Load] gets it.
	Delivered EventKind = iota + 1
	// Drained answers [Consumer.Drain].
	Drained
	// BrowseEnded follows a browser's last message.
	BrowseEnded
	// ConsumerClosed means that the engine closed a consumer.
	ConsumerClosed
	// Confirmed answers [Conn.Confirm] and [Conn.ConfirmAcks].
	Confirmed
	TemporaryAdded
	TemporaryRemoved
	// Closed means that the engine closed the connection. No event follows.
	Closed
)

// An Event is something that a connection must pass on to its client.
type Event struct {
	Kind EventKind
	// FirstOfGroup marks the first message that a consumer gets of a group.
	FirstOfGroup bool
	// Managed marks a message whose count is no reason for a client to give it up: it has
	// waited out a retry delay, or the broker stopped when it may have been in flight.
	Managed bool
	// Consumer may have been closed since the event was queued.
	Consumer *Consumer
	// Tag numbers a consumer's deliveries from 1. For Drained it is the last tag
	// delivered, and for Confirmed the caller's token.
	Tag uint64
	// MessageID is the journal's number for the message.
	MessageID uint64
	// Failures counts earlier deliveries that came to nothing: JMSXDeliveryCount less one.
	Failures int
	// Destination is the queue that a message is consumed from, and zero for a
	// subscription; or the temporary destination that was added or removed.
	Destination message.Destination
	// Err says why a consumer or the connection was closed.
	Err error

	// extra is what a process step adds to its message.
	extra []message.Property
}

// maxPendingEvents pauses deliveries to a connection that is not taking them, so
// that other consumers get the messages.
const maxPendingEvents = 4096

func (c *Conn) emit(ev Event) {
	if c.evicted {
		return
	}
	if len(c.events) == 0 && c.client.Wake != nil {
		c.engine.waking = append(c.engine.waking, c)
	}
	c.events = append(c.events, ev)
}

// Events takes the pending events. It reuses the storage of spare.
func (c *Conn) Events(spare []Event) []Event {
	clear(spare)
	e := c.engine
	e.mu.Lock()
	events, congested := c.events, c.congested
	c.events = spare[:0]
	e.mu.Unlock()
	if congested {
		e.lock()
		defer e.unlock()
		c.congested = false
		for k := range c.consumers {
			k.wake()
		}
	}
	return events
}

// Size estimates the bytes of an event's message, if it has one, without reading it.
func (c *Conn) Size(ev *Event) int {
	if ev.Kind != Delivered {
		return 0
	}
	return c.engine.journal.Size(journal.ID(ev.MessageID))
}

var errPostponed = Refuse(ErrNotFound, "the message has gone back to its queue")

// Load returns the message of a delivery, reading the disk if it must. After an
// error the delivery is void, and the gateway skips it.
func (c *Conn) Load(ev *Event) (*message.Message, error) {
	e := c.engine
	if ev.Tag <= ev.Consumer.voided.Load() {
		return nil, errPostponed
	}
	m, err := e.journal.Read(journal.ID(ev.MessageID))
	passing := isPassing(err)
	if err == nil && ev.extra != nil {
		m, err = m.Amend(&message.Amendment{Envelope: m.Envelope, Set: ev.extra, Reissue: true})
	}
	if err == nil {
		return m, nil
	}
	e.lock()
	defer e.unlock()
	if passing {
		ev.Consumer.postpone(ev.Tag, err)
		return nil, errPostponed
	}
	if f, ok := ev.Consumer.flights.remove(ev.Tag); ok {
		f.abandon(err)
	}
	return nil, Refuse(ErrNotFound, "the message is no longer available: %v", err)
}

// A Fate is one thing that happened to a message.
type Fate struct {
	Kind FateKind
	// Time is in Unix milliseconds.
	Time int64
	// MessageID is the journal's number for the message.
	MessageID uint64
	// Message is set for Sent alone, which precedes a message's other fates.
	Message *message.Message
	// Queue is the [QueueInfo.Address] of the queue or subscription.
	Queue string
	// Consumer names the consumer's connection, if a consumer had a part.
	Consumer string
	Failures int
}

// A FateKind says what happened to a message.
type FateKind uint8

// The fates. A message that is Sent and never Enqueued reached nobody.
const (
	Sent FateKind = iota + 1
	Enqueued
	Dispatched
	Acknowledged
	Failed
	DeadLettered
	Expired
	Removed
)

// Observe has the engine report every fate, or none if observer is nil. The
// observer runs under the engine's lock, so it must be quick and must not call back.
func (e *Engine) Observe(observer func(Fate)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observer = observer
}

// note counts a fate and reports it. One in an outbox is for the other engine to count.
func (q *queue) note(kind FateKind, n entry, k *Consumer) {
	if q.outbox == nil {
		q.counts[kind]++
		q.engine.counts[kind]++
	}
	if e := q.engine; e.observer != nil {
		fate := Fate{Kind: kind, Time: e.now, MessageID: uint64(n.id()), Queue: q.address, Failures: n.failures()}
		if k != nil {
			fate.Consumer = k.conn.label
		}
		e.observer(fate)
	}
}
