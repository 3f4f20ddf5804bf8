package engine

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// commits tracks changes on their way to the disk.
type commits struct {
	// record is the change that the current call is making.
	record journal.Record
	// releases are holds on bodies to give up once the record refers to them.
	releases []journal.ID
	// arrivals are messages that wait for a sync, in ticket order. Those from
	// ticketed on belong to the current record.
	arrivals []arrival
	ticketed int
	confirms []confirm
	// lastAwaited is the newest ticket that a client waits for.
	last, lastAwaited, synced journal.Ticket
	// lastDeclared is the newest ticket that defines a queue; declaring is set while
	// the current record does.
	lastDeclared journal.Ticket
	declaring    bool
	lastID       journal.ID
}

type arrival struct {
	placement
	queue   *queue
	message *message.Message
	ticket  journal.Ticket
}

// A confirm tells a connection, a function or an operator's channel once its ticket is synced.
type confirm struct {
	ticket journal.Ticket
	conn   *Conn
	token  uint64
	then   func()
	done   chan<- error
}

// commit hands the current record to the journal. If a connection will wait for
// it, it is synced at once; otherwise it rides with the next batch.
func (e *Engine) commit(waiter *Conn) {
	var ticket journal.Ticket
	if !e.record.Empty() {
		e.recordProducers()
		e.last = e.journal.Commit(&e.record, waiter != nil)
		e.record.Reset()
		ticket = e.last
		if e.declaring {
			e.lastDeclared, e.declaring = ticket, false
		}
		if waiter != nil {
			e.lastAwaited, waiter.awaited = ticket, ticket
		}
	} else if waiter != nil && waiter.awaited > e.synced && len(e.arrivals) > e.ticketed {
		// Unlogged messages must not overtake the sender's logged ones.
		ticket = e.last
		waiter.awaited = ticket
		e.journal.Hurry()
	}
	e.unrecorded = reset(e.unrecorded)
	for _, id := range e.releases {
		e.journal.Release(id)
	}
	e.releases = reset(e.releases)

	fresh := e.arrivals[e.ticketed:]
	if ticket == 0 {
		admit(fresh)
		e.arrivals = e.arrivals[:e.ticketed]
		return
	}
	for i := range fresh {
		fresh[i].ticket = ticket
	}
	e.ticketed = len(e.arrivals)
}

func admit(arrivals []arrival) {
	for i := range arrivals {
		if a := &arrivals[i]; a.queue != nil {
			a.queue.admit(a.placement, a.message)
		}
	}
	clear(arrivals)
}

// Synced tells the engine that the journal is durable up to a ticket.
// [Engine.Run] arranges that; a deterministic test calls it instead of Run.
func (e *Engine) Synced(ticket journal.Ticket) {
	e.lock()
	defer e.unlock()
	e.synced = max(e.synced, ticket)
	e.confirms = slices.DeleteFunc(e.confirms, func(c confirm) bool {
		switch {
		case c.ticket > ticket:
			return false
		case c.conn != nil:
			c.conn.emit(Event{Kind: Confirmed, Tag: c.token})
		case c.then != nil:
			c.then()
		default:
			c.done <- nil
		}
		return true
	})

	ready := 0
	for ready < len(e.arrivals) && e.arrivals[ready].ticket <= ticket {
		ready++
	}
	admit(e.arrivals[:ready])
	if ready == len(e.arrivals) {
		e.arrivals = reset(e.arrivals)
	} else {
		e.arrivals = slices.Delete(e.arrivals, 0, ready)
	}
	e.ticketed = len(e.arrivals)
}

// Confirm asks for a [Confirmed] event once the connection's sends, commits and
// changes to subscriptions so far are durable. The events come in call order.
func (c *Conn) Confirm(token uint64) {
	c.engine.lock()
	defer c.engine.unlock()
	c.confirm(token)
}

// ConfirmAcks is like [Conn.Confirm], and also waits for acknowledgements made
// outside transactions.
func (c *Conn) ConfirmAcks(token uint64) {
	e := c.engine
	e.lock()
	defer e.unlock()
	if c.settled > max(c.awaited, e.synced) {
		c.awaited = c.settled
		e.journal.Hurry()
	}
	c.confirm(token)
}

func (c *Conn) confirm(token uint64) {
	if e := c.engine; c.awaited > e.synced {
		e.confirms = append(e.confirms, confirm{ticket: c.awaited, conn: c, token: token})
		return
	}
	c.emit(Event{Kind: Confirmed, Tag: token})
}

// awaitOthers makes the connection's next confirmation wait for changes that other
// connections asked for, when its answer depends on one of them.
func (c *Conn) awaitOthers() { c.awaited = max(c.awaited, c.engine.lastAwaited) }

// commitSettled commits what a connection has acknowledged, without haste.
func (c *Conn) commitSettled() {
	if e := c.engine; !e.record.Empty() {
		e.commit(nil)
		c.settled = e.last
	}
}
