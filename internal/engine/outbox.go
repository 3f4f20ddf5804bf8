package engine

import (
	"cmp"
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

// An outbox makes a queue the holder of the messages that have one itinerary on one
// other engine. So a message for other engines is stored once, and committed, like any
// other. The queue is in no catalog, and its lanes stay empty: its messages line up in
// the peer's parcels.
type outbox struct {
	peer  *peer
	stops itinerary
	// key is the itinerary as it is stored and sent.
	key string
	// used is set if it has had a message since the last tidying.
	used bool
}

// A parcel is a message on its way to a peer. Its queue is nil until it is synced.
type parcel struct {
	entry
	queue *queue
}

// numbering gives forwarded messages their sequence numbers. Those rise in the order
// of commit, also across restarts, so a receiver need only remember the last.
type numbering struct {
	// epoch is the sequence number at start-up, and reserved the highest that the
	// journal allows for. Numbers of non-persistent messages are not logged.
	epoch, sequence, reserved uint64
}

const reservedAtOnce = 1 << 24

// startNumbering goes on after all that was reserved. It also keeps up with the clock,
// which only matters to an engine that is restored from a backup or starts empty.
func (b *bus) startNumbering() {
	const perMillisecond = 1 << 12
	b.epoch = max(b.reserved+1, uint64(max(b.engine.now, 0))*perMillisecond)
	b.sequence = b.epoch
	b.reserve()
}

func (b *bus) reserve() {
	b.reserved = b.sequence + reservedAtOnce
	b.engine.record.Set(engineTable, reservedFact, pack.Writer(nil).Uint(b.reserved))
}

// outbox returns the queue for an itinerary, creating it in the current record if need be.
func (p *peer) outbox(stops itinerary) *queue {
	var space [128]byte
	key := stops.write(space[:0])
	q := p.outboxes[string(key)]
	if q == nil {
		e := p.bus.engine
		q = p.newOutbox(e.newQueueID(), slices.Clone(stops))
		e.record.Set(outboxesTable, queueKey(q.id), pack.Writer(nil).Uint(uint64(q.id)).String(p.name).String(q.outbox.key))
		e.saveLastQueueID()
	}
	q.outbox.used = true
	return q
}

func (p *peer) newOutbox(id journal.QueueID, stops itinerary) *queue {
	q := p.bus.engine.newQueue(id, true)
	q.outbox = &outbox{peer: p, stops: stops, key: string(stops.write(nil))}
	q.address = "outbox:" + p.name + "/" + stops.String()
	q.limitOutbox()
	p.outboxes[q.outbox.key] = q
	return q
}

func (b *bus) restoreOutbox(r *pack.Reader, queues map[journal.QueueID]*queue) error {
	id, p := journal.QueueID(r.Uint()), b.peer(r.String())
	stops, err := readItinerary(r.Bytes())
	queues[id] = p.newOutbox(id, stops)
	return err
}

// limitOutbox lets no more wait for a queue than the queue itself may hold.
func (q *queue) limitOutbox() {
	q.policy.MaxMessages = 0
	for _, s := range q.outbox.stops {
		var policy QueuePolicy
		if policy.apply(q.engine.settings.Queues, s.name); s.kind == atQueue && policy.MaxMessages > 0 {
			q.policy.MaxMessages = min(cmp.Or(q.policy.MaxMessages, policy.MaxMessages), policy.MaxMessages)
		}
	}
}

// number gives a message its place in line. The stored entry has the number in place
// of a due time, as the receiver takes that from the message.
func (o *outbox) number(p placement) placement {
	b := o.peer.bus
	if b.sequence++; b.sequence > b.reserved {
		b.reserve()
	}
	o.peer.parcels.put(b.sequence, parcel{entry: p.entry})
	return placement{entry: p.entry, due: int64(b.sequence)}
}

// release lets a message go, once it is synced and all before it have been.
func (q *queue) release(p placement) {
	to := q.outbox.peer
	*to.parcels.get(uint64(p.due)) = parcel{p.entry, q}
	if to.parcels.first().key == uint64(p.due) {
		signal(to.mail)
	}
}

func (p *peer) restoreParcels() {
	var all []item[parcel]
	for _, q := range p.outboxes {
		for stored := range q.engine.journal.Entries(q.id) {
			q.depth++
			all = append(all, item[parcel]{parcel{restoredPlacement(stored).entry, q}, uint64(stored.Due)})
		}
	}
	slices.SortFunc(all, func(a, b item[parcel]) int { return cmp.Compare(a.key, b.key) })
	for _, it := range all {
		p.parcels.put(it.key, it.value)
	}
}

// dropIdleOutboxes deletes those that are empty, and that no transaction will add to.
func (b *bus) dropIdleOutboxes(staged map[*queue]bool) {
	for _, p := range b.peers {
		for key, q := range p.outboxes {
			if q.depth == 0 && !q.outbox.used && !staged[q] {
				delete(p.outboxes, key)
				b.engine.record.DropQueue(q.id)
				b.engine.record.Delete(outboxesTable, queueKey(q.id))
			}
			q.outbox.used = false
		}
	}
}

// stagedTargets returns the queues that unfinished transactions have routed messages to.
func (e *Engine) stagedTargets() map[*queue]bool {
	staged := map[*queue]bool{}
	add := func(tx *Tx) {
		for _, s := range tx.sends[:tx.staged] {
			for _, t := range s.posting.targets {
				staged[t.queue] = true
			}
		}
	}
	for _, tx := range e.branches {
		add(tx)
	}
	for _, c := range e.conns {
		for tx := range c.transactions {
			add(tx)
		}
	}
	return staged
}
