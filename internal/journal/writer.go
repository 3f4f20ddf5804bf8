package journal

import (
	"fmt"
	"slices"
	"time"
)

const (
	// lazyDelay is how long work that nobody waits for may wait for company.
	lazyDelay = 10 * time.Millisecond
	// appendBytes is about the most that the writer appends at once. A group of this
	// size is written without waiting for anything.
	appendBytes = 2 << 20
	// backgroundBytes is the same for maintenance, which commits have to wait behind.
	backgroundBytes = 256 << 10
)

// A group is all that callers asked for while the writer was busy or asleep.
//
// Its commits become one record, after its bodies. Holds and releases take effect
// with that record, which is why a body outlives a release until its entries count.
type group struct {
	bodies          []body
	ops             []byte
	holds, releases []ID
	bytes           int
	waiting, urgent bool
}

func (g *group) reset() {
	clear(g.bodies)
	*g = group{bodies: recycle(g.bodies), ops: recycle(g.ops), holds: recycle(g.holds), releases: recycle(g.releases)}
}

// accept sees to it that the pending group, grown by some bytes, gets written.
// The caller holds j.mu.
func (j *Journal) accept(bytes int, urgent bool) {
	g := &j.pending
	g.bytes += bytes
	j.room.accepted.Add(int64(bytes))
	switch {
	case g.urgent:
	case urgent || g.bytes >= appendBytes:
		g.urgent = true
		j.wakeWriter.raise()
	case !g.waiting:
		j.lazy.Reset(lazyDelay)
	}
	g.waiting = true
}

func (j *Journal) runWriter(synced func(Ticket), failed func(error)) {
	reported := Ticket(0)
	for {
		select {
		case <-j.quit:
			return
		case <-j.wakeWriter:
		}
		ticket, err := j.writeGroup()
		if ticket > reported {
			reported = ticket
			synced(ticket)
		}
		if err != nil {
			failed(err)
			return
		}
	}
}

// Flush writes and syncs all that is pending, and returns the latest durable ticket.
func (j *Journal) Flush() (Ticket, error) {
	defer j.wakeWriter.raise() // Only the writer reports tickets, so that they come in order.
	return j.writeGroup()
}

func (j *Journal) writeGroup() (Ticket, error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	if err := j.failure(); err != nil {
		return j.synced, err
	}
	j.mu.Lock()
	j.pending, j.taken = j.taken, j.pending
	ticket := j.ticket
	j.lazy.Stop()
	j.mu.Unlock()

	g := &j.taken
	defer g.reset()
	for _, b := range g.bodies {
		j.out.body(b.id, b.message)
	}
	if len(g.ops) > 0 {
		j.out.item(frameRecord, 0, g.ops)
	}
	if err := j.out.flush(); err != nil {
		return j.synced, err
	}
	j.ledger.settle(g)
	j.synced = ticket
	j.room.written.Add(int64(g.bytes))
	j.relieve()
	return ticket, nil
}

// settle counts the holds of a group that has been applied, and frees what is left unused.
func (l *ledger) settle(g *group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range g.bodies {
		l.index.use(b.id, +1)
	}
	for _, id := range g.holds {
		l.index.use(id, +1)
	}
	for _, id := range g.releases {
		l.index.use(id, -1)
	}
	l.cache.drop(l.index.collect())
	l.cache.admit(slices.DeleteFunc(g.bodies, func(b body) bool { return l.index.locate(b.id) == 0 }))
}

func (j *Journal) appendGroup(batches [][]byte) error { return j.append(batches, nil) }

// background returns a batcher for maintenance, which takes turns with the writer.
// Written, if set, sees each batch once it has a position.
func (j *Journal) background(written func(Batch) error) *batcher {
	return &batcher{batchBytes: j.out.batchBytes, flushBytes: backgroundBytes, sink: func(batches [][]byte) error {
		j.writing.Lock()
		defer j.writing.Unlock()
		return j.append(batches, written)
	}}
}

// append makes batches durable and applies them. Any failure stops the journal, as
// the ledger may no longer match the log. The caller holds j.writing.
func (j *Journal) append(batches [][]byte, written func(Batch) error) error {
	if err := j.failure(); err != nil {
		return err
	}
	began := time.Now()
	positions, err := j.log.Append(batches)
	if err == nil {
		j.unvouched, j.busy = true, true
		j.counters.syncs.Add(1)
		if j.options.OnSync != nil {
			j.options.OnSync(time.Since(began))
		}
	}
	for i := 0; err == nil && i < len(batches); i++ {
		batch := Batch{positions[i], batches[i]}
		if err = j.apply(batch); err == nil && written != nil {
			err = written(batch)
		}
	}
	if err != nil {
		j.stop(fmt.Errorf("write the journal: %w", err))
		return j.failure()
	}
	return nil
}

func (j *Journal) apply(batch Batch) error {
	j.counters.writtenBytes.Add(int64(len(batch.Data)))
	j.ledger.mu.Lock()
	defer j.ledger.mu.Unlock()
	if batch.Position.Segment() != j.ledger.applied.Segment() {
		j.wakeMaintenance.raise()
	}
	return j.ledger.apply(batch)
}
