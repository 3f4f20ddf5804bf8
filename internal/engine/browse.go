package engine

import "github.com/tidings-mq/tidings/internal/journal"

// A browser shows the messages that wait in some queues, and takes none (JMS 4.1.6).
type browser struct {
	// queues are those left to show, and cursor the next key in the first of them.
	queues []*queue
	cursor uint64
	// newest bounds the browse, so that it ends even while producers run.
	newest      journal.ID
	busy, ended bool
}

// browse shows the next batch. Its selector needs the bodies, so that is a chore.
func (k *Consumer) browse() {
	b, e := k.browser, k.conn.engine
	if b.busy || b.ended || k.closed {
		return
	}
	for len(b.queues) > 0 {
		if _, more := b.queues[0].waitingFrom(b.cursor); more {
			break
		}
		b.queues, b.cursor = b.queues[1:], 0
	}
	if len(b.queues) == 0 {
		b.ended = true
		k.conn.emit(Event{Kind: BrowseEnded, Consumer: k})
		return
	}
	if !k.ready() {
		return
	}
	q := b.queues[0]
	keys := q.waiting(nil, b.cursor, int(min(k.limit-k.tag, batchSize/2)+batchSize/8))
	b.busy = true
	e.selectLater(keys, k.filter, func(matches []uint64, _ []item[error]) { // a browser changes nothing, so consumers report damage
		b.busy, b.cursor = false, keys[len(keys)-1]+1
		for _, key := range matches {
			if !k.ready() {
				b.cursor = key
				break
			}
			if n, ok := q.waitingFrom(key); ok && n.key == key && n.id() <= b.newest && !n.expired(e.now) {
				k.tag++
				k.conn.emit(Event{
					Kind: Delivered, Consumer: k, Tag: k.tag, MessageID: uint64(n.id()),
					Failures: n.failures(), Destination: q.destination,
				})
			}
		}
		k.browse()
	})
}
