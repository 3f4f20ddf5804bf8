package disk

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

const (
	// reservedSpares are kept ready. They are the space in which a store is drained
	// after something else has filled the disk.
	reservedSpares = 2
	// maxSpares bounds the dropped segments that are kept for recycling.
	maxSpares = 4
	// firstSegmentBytes doubles from segment to segment, so that a small store stays small.
	firstSegmentBytes = 256 << 10
	// smallAppendBytes is the size of append above which zero-filling costs more than it saves.
	smallAppendBytes = 128 << 10
	// fillBytes are zero-filled and synced at a time, so that a commit never waits behind more.
	fillBytes   = 256 << 10
	sparePrefix = "spare-"
)

// Tend implements [journal.Log]. It makes the spares that are wanted, if the disk has room.
func (l *Log) Tend() error {
	if l.options.ReadOnly {
		return errReadOnly
	}
	for range reservedSpares {
		count, _, size := l.spareState()
		if count >= reservedSpares {
			break
		}
		if err := l.makeSpare(size, l.appendBytes.Load() < smallAppendBytes); vfs.IsFull(err) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// spareState returns the number and size of the spares, and the size for the next.
func (l *Log) spareState() (count int, bytes, nextBytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, spare := range l.spares {
		bytes += spare.Bytes
	}
	const doublings = 12 // from firstSegmentBytes to maxSegmentBytes
	return len(l.spares), bytes, min(int64(firstSegmentBytes)<<min(l.nextNumber-1, doublings), l.options.SegmentBytes)
}

// takeSpare returns the next segment. If none is ready it makes one, as large as
// the disk allows.
//
// Only the first call may take the last spare. So a write that overruns the disk
// fails with one left, in which the log, once opened again, can checkpoint and reclaim.
func (l *Log) takeSpare() (journal.Segment, error) {
	leave := l.sparesToLeave
	l.sparesToLeave = 1
	for count, _, size := l.spareState(); count <= leave; count, _, _ = l.spareState() {
		if err := l.makeSpare(size, size <= firstSegmentBytes); err != nil {
			if size /= 2; size < minSegmentBytes || !vfs.IsFull(err) {
				return journal.Segment{}, err
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	spare := l.spares[0]
	l.spares = l.spares[1:]
	return spare, nil
}

func (l *Log) makeSpare(size int64, fill bool) error {
	path := filepath.Join(l.dir, fmt.Sprint(sparePrefix, l.temporaries.Add(1), temporarySuffix))
	file, err := l.fs.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(prepare(file, size, fill), file.Close()); err != nil {
		return errors.Join(err, l.fs.Remove(path))
	}
	return l.addSpare(path, size)
}

func prepare(file vfs.File, size int64, fill bool) error {
	if err := file.Allocate(size); err != nil {
		return err
	}
	if !fill {
		return file.Sync()
	}
	zeros := make([]byte, fillBytes)
	for offset := int64(0); offset < size; offset += fillBytes {
		if err := writeDurably(file, zeros[:min(fillBytes, size-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

// addSpare durably gives a file the next free number.
func (l *Log) addSpare(path string, size int64) error {
	l.naming.Lock()
	defer l.naming.Unlock()
	if l.misnamed != nil {
		return l.misnamed
	}
	if l.misnamed = l.fs.Rename(path, l.path(l.nextNumber)); l.misnamed == nil {
		l.misnamed = l.fs.SyncDir(l.dir)
	}
	if l.misnamed != nil {
		return l.misnamed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = append(l.spares, journal.Segment{Number: l.nextNumber, Bytes: size})
	l.nextNumber++
	return nil
}

// Drop implements [journal.Store]. A segment of the size now wanted becomes a spare.
func (l *Log) Drop(number uint32) error {
	if l.options.ReadOnly {
		return errReadOnly
	}
	segment, err := l.forget(number)
	if err != nil {
		return err
	}
	if count, _, size := l.spareState(); count < maxSpares && segment.Bytes == size {
		return l.addSpare(l.path(number), size)
	}
	return l.fs.Remove(l.path(number))
}
