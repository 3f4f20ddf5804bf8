package journal

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
)

// A Report says what a journal holds, and what it has lost.
type Report struct {
	// Entries counts the entries whose bodies are sound, and Facts the facts.
	Entries, Facts int
	// Damage lists each fault that was found, with its place.
	Damage []error
	// Lost lists the entries that are known, but whose bodies cannot be read.
	Lost []LostEntry
	// Uncertain means that commits or checkpoint pages are unreadable. Entries and
	// facts may then be missing that Lost cannot name, and removed ones may be back.
	Uncertain bool
}

// A LostEntry names an entry that has no sound body.
type LostEntry struct {
	Queue QueueID
	ID    ID
}

// Sound reports whether nothing is wrong.
func (r *Report) Sound() bool { return len(r.Damage) == 0 && len(r.Lost) == 0 }

// note records a fault, and lets the work go on.
func (r *Report) note(err error) error {
	if n := len(r.Damage); n == 0 || r.Damage[n-1].Error() != err.Error() {
		r.Damage = append(r.Damage, err)
	}
	return nil
}

// Verify reads and checks all that is live in a log, and changes nothing.
func Verify(log Log) *Report {
	report, _ := salvage(log, func([][]byte) error { return nil }) // Only the sink could fail.
	return report
}

// Salvage copies all that is sound in one log to another, which must be empty, and
// reports the rest. It changes nothing in from, and closes into.
func Salvage(from, into Log) (report *Report, err error) {
	err = importInto(into, func(sink func([][]byte) error) error {
		report, err = salvage(from, sink)
		return err
	})
	return report, err
}

func salvage(log Log, sink func([][]byte) error) (*Report, error) {
	report := &Report{}
	r := newRecovery(log, newCache(0), slog.Default())
	r.failed = report.note
	if err := r.run(); err != nil {
		return report, err
	}
	report.Uncertain = len(report.Damage) > 0
	if r.incomplete {
		// Old segments may still tell what the checkpoint no longer does. Gaps in them are normal.
		history := newRecovery(log, newCache(0), slog.Default())
		history.failed = func(error) error { return nil }
		if err := history.replay(0); err != nil {
			return report, err
		}
		r.ledger.adopt(history.ledger)
	}
	return report, r.ledger.export(sink, report, report.note)
}

// adopt adds what another ledger knows and this one does not.
func (l *ledger) adopt(other *ledger) {
	for _, p := range other.index.pages {
		for _, s := range p.slots {
			if id := p.id(s); s.size != 0 && l.index.locate(id) == 0 {
				l.index.apply(frame{kind: frameBody, edges: s.edges(), key: uint64(id)}, p.places[s.place])
			}
		}
	}
	l.pagesLoaded() // Some entries have only now found their bodies. Counting the others twice does no harm.
	for q, set := range other.queues {
		known := map[ID]bool{}
		for e := range l.entries(q) {
			known[e.ID] = true
		}
		for e := range set.all() {
			// An entry without a body was most likely removed in a segment that is gone.
			if !known[e.ID] && l.index.locate(e.ID) != 0 {
				l.enqueue(q, e)
			}
		}
	}
	for name, place := range other.facts.places {
		if _, known := l.facts.places[name]; !known {
			l.facts.set([]byte(name), place.page.facts[place.at].value)
		}
	}
}

// export hands the ledger's live state to a sink, as the batches of a new log.
// Nothing else may be using the ledger. Failed hears of each unreadable batch, and
// the export goes on without it if that returns nil.
func (l *ledger) export(sink func([][]byte) error, report *Report, failed func(error) error) error {
	l.index.collectAll()
	out := &batcher{batchBytes: MinBatchBytes, flushBytes: appendBytes, sink: sink}
	out.item(frameImport, 1, nil)
	unreadable := map[Position]bool{}
	err := l.eachPiece(
		func(Position) bool { return true },
		func(f frame) error {
			f.kind = frameBody
			out.add(f, nil)
			return out.err
		},
		func(at Position, err error) error {
			unreadable[at] = true
			return failed(err)
		})
	if err != nil {
		return err
	}
	l.exportRecords(out, report, unreadable)
	out.item(frameImport, 0, nil)
	return out.flush()
}

func (l *ledger) exportRecords(out *batcher, report *Report, unreadable map[Position]bool) {
	var record Record
	emit := func(atLeast int) {
		if len(record.ops) >= atLeast {
			out.item(frameRecord, 0, record.ops)
			record.Reset()
		}
	}
	for _, q := range slices.Sorted(maps.Keys(l.queues)) {
		for e := range l.entries(q) {
			if !l.index.intact(e.ID, unreadable) {
				report.Lost = append(report.Lost, LostEntry{q, e.ID})
				continue
			}
			report.Entries++
			record.Enqueue(q, e)
			emit(pieceBytes / 4)
		}
	}
	for _, p := range l.facts.inOrder() {
		for _, f := range p.facts {
			report.Facts++
			record.Set(Table(f.name[0]), f.name[1:], f.value)
			emit(pieceBytes / 4)
		}
	}
	emit(1)
}

// intact reports whether all the pieces of a body are known, and none is in an unreadable batch.
func (x *bodyIndex) intact(id ID, unreadable map[Position]bool) bool {
	pieces, _ := x.extent(id)
	for i := range pieces {
		if unreadable[x.locate(id+ID(i)*idStep)] {
			return false
		}
	}
	return pieces > 0
}

// importInto fills an empty log with exported batches, checkpoints it and closes it.
func importInto(log Log, fill func(sink func([][]byte) error) error) error {
	var err error
	for _, damage := range log.Scan(0) {
		err = errors.Join(errors.New("the target already holds a journal; choose an empty directory"), damage)
		break
	}
	if err == nil {
		err = fill(func(batches [][]byte) error {
			_, err := log.Append(batches)
			return err
		})
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	j, err := Open(log, Options{})
	if err != nil {
		return err
	}
	return j.Close()
}
