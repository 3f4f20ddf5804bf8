package jetstream

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

// A span is a segment and its place in the stream.
type span struct {
	journal.Segment
	first uint64
}

// A layout maps positions to stream sequences. Recovery and the writer both keep
// it by noting each record in turn, and a mark holds a copy to start from.
type layout struct {
	spans  []span // consecutively numbered
	marked journal.Position
	// mark and last are the sequences of the latest mark and the latest record.
	mark, last uint64
	// declaredFloor is the highest that a noted pulse has named.
	declaredFloor uint64
}

// note takes in the next record, and returns its position.
func (y *layout) note(r record) (journal.Position, error) {
	y.last = r.sequence
	switch r.kind {
	case kindBatch:
	case kindMark:
		if err := y.decode(r); err != nil {
			return 0, err
		}
	default:
		p, err := decodePulse(r.body)
		if err != nil {
			return 0, err
		}
		if p.segment > y.newest().Number {
			y.spans = append(y.spans, span{journal.Segment{Number: p.segment}, r.sequence})
		}
		y.declaredFloor = max(y.declaredFloor, p.floor)
		for len(y.spans) > 1 && y.spans[0].first < p.floor {
			y.spans = y.spans[1:]
		}
	}
	if len(y.spans) == 0 {
		return 0, nil
	}
	s := &y.spans[len(y.spans)-1]
	s.Bytes += r.storedBytes()
	return s.position(r.sequence), nil
}

func (s span) position(sequence uint64) journal.Position {
	return journal.At(s.Number, uint32(sequence-s.first))
}

func (y *layout) newest() span {
	if len(y.spans) == 0 {
		return span{}
	}
	return y.spans[len(y.spans)-1]
}

func (y *layout) floor() uint64 {
	if len(y.spans) == 0 {
		return 0
	}
	return y.spans[0].first
}

// sequence finds a position in the stream, unless it was dropped or never written.
func (y *layout) sequence(at journal.Position) (uint64, bool) {
	i, found := slices.BinarySearchFunc(y.spans, at.Segment(), func(s span, number uint32) int { return int(s.Number) - int(number) })
	if !found {
		return 0, false
	}
	sequence := y.spans[i].first + uint64(at.Offset())
	return sequence, sequence <= y.last
}

// position is the inverse of sequence. It is zero below the floor.
func (y *layout) position(sequence uint64) journal.Position {
	after, _ := slices.BinarySearchFunc(y.spans, sequence, func(s span, sequence uint64) int {
		if s.first <= sequence {
			return -1
		}
		return +1
	})
	if after == 0 {
		return 0
	}
	return y.spans[after-1].position(sequence)
}

func (y *layout) encode(marked journal.Position) record {
	w := pack.Writer(nil).Uint(uint64(marked)).Uint(uint64(y.spans[0].Number))
	var previous uint64
	for _, s := range y.spans {
		w, previous = w.Uint(s.first-previous).Uint(uint64(s.Bytes)), s.first
	}
	return record{kind: kindMark, body: w}
}

func (y *layout) decode(mark record) error {
	r := pack.NewReader(mark.body)
	y.mark, y.marked, y.spans = mark.sequence, journal.Position(r.Uint()), nil
	for s := (span{Segment: journal.Segment{Number: uint32(r.Uint())}}); r.Len() > 0 && r.Err() == nil; s.Number++ {
		s.first += r.Uint()
		s.Bytes = int64(r.Uint())
		y.spans = append(y.spans, s)
	}
	return r.Err()
}
