package journaltest

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"sync"

	"github.com/tidings-mq/tidings/internal/journal"
)

const (
	streamBatchBytes  = 256 << 10
	batchesPerSegment = 4
)

// A Stream is a log in memory with the habits of a replicated one: large batches,
// positions that count batches, and drops from the head only. The zero value is empty.
type Stream struct {
	mu      sync.Mutex
	batches [][]byte // nil once dropped
	head    int      // the first that is not
	mark    journal.Position
}

// Open returns a log on the stream. It is an [Opener].
func (s *Stream) Open() (journal.Log, error) { return &streamLog{Stream: s, scratch: &Stream{}}, nil }

type streamLog struct {
	*Stream
	scratch *Stream
	closed  bool
}

func position(index int) journal.Position {
	return journal.At(uint32(1+index/batchesPerSegment), uint32(index%batchesPerSegment))
}

func indexOf(at journal.Position) int {
	return (int(at.Segment())-1)*batchesPerSegment + int(at.Offset())
}

func (*streamLog) Traits() journal.Traits {
	return journal.Traits{BatchBytes: streamBatchBytes, DropsHeadOnly: true}
}

func (l *streamLog) Append(batches [][]byte) ([]journal.Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, journal.ErrClosed
	}
	positions := make([]journal.Position, len(batches))
	for i, batch := range batches {
		if len(batch) == 0 || len(batch) > streamBatchBytes {
			return nil, errors.New("a batch is empty or too large")
		}
		positions[i] = position(len(l.batches))
		l.batches = append(l.batches, bytes.Clone(batch))
	}
	return positions, nil
}

func (l *streamLog) batch(index int) (journal.Batch, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index < l.head || index >= len(l.batches) {
		return journal.Batch{}, &journal.DamageError{Position: position(index), Problem: "the batch is missing"}
	}
	return journal.Batch{Position: position(index), Data: l.batches[index]}, nil
}

func (l *streamLog) Read(at journal.Position, visit func(journal.Batch)) error {
	batch, err := l.batch(indexOf(at))
	if err == nil {
		visit(batch)
	}
	return err
}

func (l *streamLog) Scan(from journal.Position) iter.Seq2[journal.Batch, error] {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := len(l.batches)
	return func(yield func(journal.Batch, error) bool) {
		for index := max(indexOf(from), 0); index < end; index++ {
			if !yield(l.batch(index)) {
				return
			}
		}
	}
}

func (l *streamLog) Segments() []journal.Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	var segments []journal.Segment
	for index := l.head; index < len(l.batches); index++ {
		if at := position(index); at.Offset() == 0 {
			segments = append(segments, journal.Segment{Number: at.Segment()})
		}
		segments[len(segments)-1].Bytes += int64(len(l.batches[index]))
	}
	return segments
}

func (l *streamLog) Drop(segment uint32) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.head + batchesPerSegment
	if segment != position(l.head).Segment() || next >= len(l.batches) {
		return errors.New("only the oldest segment can be dropped, and not if it is the last")
	}
	clear(l.batches[l.head:next])
	l.head = next
	return nil
}

func (l *streamLog) Space() (journal.Space, error) {
	space := journal.Space{FreeBytes: math.MaxInt32, Full: journal.ErrFull}
	for _, segment := range l.Segments() {
		space.UsedBytes += segment.Bytes
	}
	return space, nil
}

func (l *streamLog) Mark(at journal.Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mark = at
	return nil
}

func (l *streamLog) Marked() journal.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mark
}

func (*streamLog) Tend() error { return nil }

func (l *streamLog) Scratch() journal.Store { return &streamLog{Stream: l.scratch} }

func (l *streamLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return nil
}
