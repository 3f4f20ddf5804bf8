// Package disk keeps a journal's log in local files.
//
// A directory holds a lock, a manifest and numbered segments. Segments are made
// ahead of need and recycled, because syncing an overwrite is much quicker than
// syncing an append. Each is a run of blocks, in little-endian order:
//
//	tag       4 bytes, the same throughout a segment
//	checksum  4 bytes, CRC-32C of the rest, seeded with the tag and the block's offset
//	length    4 bytes; zero seals the segment
//	synced    4 bytes, the offset up to which the segment was already durable
//	batch
//
// So whatever follows the last block is garbage, and damage must not pass for that.
// A bad block is damage if the manifest or a later block vouches that it was synced.
// Otherwise it passes for a write that a crash interrupted, and Open trims and reports it.
package disk

import (
	"errors"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A Log implements [journal.Log]. It starts no goroutines.
type Log struct {
	segmentSet
	options Options
	lock    io.Closer
	scratch *scratch
	// truncated is damage at the very end of the log, which no scan would come across.
	truncated error
	torn      string
	marked    atomic.Uint64

	// The appender alone uses these.
	manifest     manifest
	manifestFile vfs.File
	// refusal is why nothing may be written. A failed write or sync is never tried again.
	refusal       error
	closed        bool
	sparesToLeave int

	// naming is held to add a spare. After a failure, kept in misnamed, none is added.
	naming   sync.Mutex
	misnamed error
	// spares are ready files, numbered as the segments that they will become.
	// The segments' lock guards them.
	spares     []journal.Segment
	nextNumber uint32
	// appendBytes is a moving average of the size of an append.
	appendBytes atomic.Int64
	temporaries atomic.Int64
}

// Append implements [journal.Store], with one write and one sync unless a segment fills up.
func (l *Log) Append(batches [][]byte) ([]journal.Position, error) {
	if err := errors.Join(l.refusal, checkBatches(batches)); err != nil {
		return nil, err
	}
	l.refusal = l.append(batches)
	return l.positions, l.refusal
}

func (l *Log) append(batches [][]byte) error {
	l.positions = l.positions[:0]
	var bytes int64
	for _, batch := range batches {
		if !l.fits(batch, l.manifest.capacity) {
			if err := l.roll(); err != nil {
				return err
			}
		}
		l.positions = append(l.positions, l.stage(batch))
		bytes += int64(len(batch))
	}
	l.appendBytes.Add((bytes - l.appendBytes.Load()) / 8)
	end, err := l.writeAndSync()
	if err == nil {
		l.mu.Lock()
		l.end = end
		l.mu.Unlock()
	}
	return err
}

func (l *Log) writeAndSync() (journal.Position, error) {
	end, err := l.write()
	if err != nil {
		return 0, err
	}
	return end, l.file.Sync()
}

// roll seals the last segment and moves on to a spare. The manifest names the new
// segment before anything is written to it, so its loss cannot go unnoticed.
func (l *Log) roll() error {
	spare, err := l.takeSpare()
	if err != nil {
		return err
	}
	if l.file != nil {
		l.stage(nil)
		if _, err := l.writeAndSync(); err != nil {
			return err
		}
	}
	file, err := l.fs.Edit(l.path(spare.Number))
	if err != nil {
		return err
	}
	l.manifest.synced, l.manifest.capacity = journal.At(spare.Number, 0), spare.Bytes
	if err := l.manifest.write(l.manifestFile); err != nil {
		return errors.Join(err, file.Close())
	}
	return l.begin(spare, file)
}

// Mark implements [journal.Log].
func (l *Log) Mark(at journal.Position) error {
	if l.refusal != nil {
		return l.refusal
	}
	l.manifest.synced, l.manifest.mark = l.end, at
	if l.refusal = l.manifest.write(l.manifestFile); l.refusal == nil {
		l.marked.Store(uint64(at))
	}
	return l.refusal
}

// Marked implements [journal.Log].
func (l *Log) Marked() journal.Position { return journal.Position(l.marked.Load()) }

// Torn describes the incomplete last write that Open found, and trimmed unless the
// log is read-only. It is empty if there was none.
func (l *Log) Torn() string { return l.torn }

// Scratch implements [journal.Log].
func (l *Log) Scratch() journal.Store { return l.scratch }

// Scan implements [journal.Log].
func (l *Log) Scan(from journal.Position) iter.Seq2[journal.Batch, error] {
	l.mu.Lock()
	end := l.end
	l.mu.Unlock()
	return func(yield func(journal.Batch, error) bool) {
		present := l.Segments()
		for at := max(from, journal.At(1, 0)); at < end; {
			if !l.scanSegment(at, end, yield) {
				return
			}
			// Of a run of missing segments, only the first is reported.
			next, found := at.Segment()+1, false
			for len(present) > 0 && present[0].Number < next {
				found, present = present[0].Number == at.Segment(), present[1:]
			}
			if !found && len(present) > 0 {
				next = present[0].Number
			}
			at = journal.At(next, 0)
		}
		if l.truncated != nil {
			yield(journal.Batch{}, l.truncated)
		}
	}
}

// scanSegment yields the rest of one segment, and reports whether the caller wants more.
func (l *Log) scanSegment(at, end journal.Position, yield func(journal.Batch, error) bool) bool {
	c, err := l.openCursor(at)
	if err != nil {
		return yield(journal.Batch{}, err)
	}
	defer c.close()
	for at < end {
		b, sound := c.at(at.Offset())
		if !sound {
			if !yield(journal.Batch{}, l.unsound(c, at)) {
				return false
			}
			b, sound = c.search(at.Offset())
		}
		at = journal.At(at.Segment(), b.offset)
		if !sound || b.seals() || at >= end {
			break
		}
		if !yield(journal.Batch{Position: at, Data: b.data}, nil) {
			return false
		}
		at = journal.At(at.Segment(), b.end())
	}
	return true
}

// Close implements [journal.Log]. It vouches for the last batch, so that damage to
// a stopped log is never taken for an interrupted write.
func (l *Log) Close() error {
	if l.closed {
		return nil
	}
	var err error
	if l.refusal == nil && l.manifest.synced != l.end {
		err = l.Mark(l.manifest.mark)
	}
	l.closed, l.refusal = true, journal.ErrClosed
	for _, open := range []io.Closer{l.file, l.manifestFile, l.scratch, l.lock} {
		if open != nil {
			err = errors.Join(err, open.Close())
		}
	}
	return err
}
