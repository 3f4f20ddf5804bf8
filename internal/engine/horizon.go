package engine

import (
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

const (
	// horizonMessages is about how far into a backlog the horizon runs ahead.
	horizonMessages = 4096
	// horizonRest is how long it stays open for the next consumer.
	horizonRest = time.Second
	endless     = journal.ID(1<<idBits - 1)
)

// A horizon bounds which of a queue's messages a consumer may have seen. It is stored
// ahead of the deliveries, so that after a crash all those within it can be marked as
// redelivered (JMS 3.4.7), though no delivery was recorded. It is endless while the
// consumers keep up, and closes when the last has gone.
//
// Invariant: no durable message beyond the synced horizon is in flight.
type horizon struct {
	// asked is the horizon that ticket stores, and granted the one known to be synced.
	asked, granted journal.ID
	ticket         journal.Ticket
	// furthest is the newest message delivered. Passing renewAt moves the horizon on.
	furthest, renewAt journal.ID
	// inherited is the horizon that an earlier run left.
	inherited journal.ID
	// reached is set while deliveries wait for the sync.
	reached bool
	rest    timer
}

// mayDeliver reports whether a durable message is within the horizon. If not, the
// queue stops until it is.
func (q *queue) mayDeliver(id journal.ID) bool {
	h := &q.horizon
	if id > h.renewAt {
		q.extendHorizon(id)
	}
	if h.reached = id > h.granted; !h.reached {
		h.furthest = max(h.furthest, id)
	}
	return !h.reached
}

func (q *queue) extendHorizon(from journal.ID) {
	e, h := q.engine, &q.horizon
	q.setHorizon(max(h.asked, q.horizonFrom(from)), from)
	e.commit(nil)
	e.journal.Hurry()
	ticket := e.last
	h.ticket = ticket
	e.confirms = append(e.confirms, confirm{ticket: ticket, then: func() {
		if h.ticket == ticket {
			h.granted = h.asked
		}
		h.reached = false
		q.stir()
	}})
}

// horizonFrom estimates how far the next horizonMessages reach, as if the backlog's IDs
// were evenly spread.
func (q *queue) horizonFrom(id journal.ID) journal.ID {
	waiting := journal.ID(q.depth - q.inFlight)
	if waiting <= 2*horizonMessages {
		return endless
	}
	return id + max((q.engine.lastID-id)/waiting, 1)*horizonMessages
}

func (q *queue) setHorizon(to, from journal.ID) {
	h := &q.horizon
	h.asked, h.granted, h.renewAt = to, min(h.granted, to), from+(to-from)/2
	if to == endless {
		h.renewAt = endless
	}
	q.saveHorizon()
}

// narrowHorizon ends an endless horizon if the consumers have fallen behind.
func (q *queue) narrowHorizon() {
	h := &q.horizon
	if to := q.horizonFrom(h.furthest); h.granted == endless && to < endless {
		q.setHorizon(to, h.furthest)
	}
}

// restHorizon closes the horizon soon, if the queue is still unused then. Closing it at
// once would cost a sync to each consumer that lives for one receive.
func (q *queue) restHorizon() {
	e, h := q.engine, &q.horizon
	if len(q.seats) > 0 || h.asked == 0 {
		return
	}
	h.rest.fire = func() {
		if len(q.seats) == 0 && q.inFlight == 0 {
			q.closeHorizon()
		}
		q.restHorizon()
	}
	e.startTimer(&h.rest, horizonRest)
}

// closeHorizon leaves only what is in flight to be marked after a restart.
func (q *queue) closeHorizon() {
	h := &q.horizon
	if h.asked == 0 {
		return
	}
	if q.inFlight > 0 {
		h.inherited = max(h.inherited, h.furthest)
	}
	h.furthest = 0
	q.setHorizon(0, 0)
}

func (q *queue) saveHorizon() {
	record, key := &q.engine.record, queueKey(q.id)
	if id := max(q.horizon.asked, q.horizon.inherited); id > 0 && !q.deleted {
		record.Set(horizonsTable, key, pack.Writer(nil).Uint(uint64(q.id)).Uint(uint64(id)))
	} else {
		record.Delete(horizonsTable, key)
	}
}

// doubt marks a restored message that may have been seen, unless its failures say so already.
func (q *queue) doubt(p *placement) {
	if p.id() <= q.horizon.inherited && p.failures() == 0 && p.due <= q.engine.now {
		p.state |= doubted
	}
}

// inheritHorizon cuts a restored horizon back to the newest message that it covers.
func (q *queue) inheritHorizon(newest journal.ID) {
	if h := &q.horizon; h.inherited > newest {
		h.inherited = newest
		q.saveHorizon()
	}
}
