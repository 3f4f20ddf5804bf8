package jetstream

import (
	"context"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/tidings-mq/tidings/internal/journal"
)

// reservedSegments of a limited store are for acknowledgements, checkpoints and copying.
const reservedSegments = 5

// Segments implements [journal.Store].
func (l *Log) Segments() []journal.Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	segments := make([]journal.Segment, len(l.layout.spans))
	for i, s := range l.layout.spans {
		segments[i] = s.Segment
	}
	return segments
}

// Drop implements [journal.Store]. Trimming is not fenced, so it follows a record
// of the new floor, which only the rightful writer can get confirmed.
func (l *Log) Drop(segment uint32) error {
	floor, err := l.raiseFloor(segment)
	if err != nil {
		return err
	}
	l.untrimmed = append(l.untrimmed, floor)
	return l.Tend()
}

func (l *Log) raiseFloor(segment uint32) (uint64, error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	y := l.layout
	l.mu.Unlock()
	if len(y.spans) < 2 || y.spans[0].Number != segment || y.mark != 0 && y.mark < y.spans[1].first {
		return 0, fmt.Errorf("segment %d cannot be dropped: it must be the oldest, and hold neither the mark nor the end", segment)
	}
	floor := y.spans[1].first
	return floor, l.write(pulse{node: l.stream.options.Node, floor: floor}.as(kindPulse))
}

// Tend implements [journal.Log]. It trims a segment at a time, because appends wait
// while JetStream does so. What it cannot trim now, it leaves for the next call.
func (l *Log) Tend() error {
	for len(l.untrimmed) > 0 {
		// To JetStream, a floor of zero would mean everything.
		if floor := l.untrimmed[0]; floor > 1 && l.stream.call(l.life, "PURGE", map[string]uint64{"seq": floor}, &struct{}{}) != nil {
			break
		}
		l.untrimmed = l.untrimmed[1:]
	}
	return context.Cause(l.life)
}

// Space implements [journal.Store]. The journal asks often, so this is also how an
// idle one learns that a heartbeat failed.
func (l *Log) Space() (journal.Space, error) {
	o := l.stream.options
	space := journal.Space{FreeBytes: math.MaxInt64 / 2, Full: journal.ErrFull}
	if o.ReplicaSpace != nil {
		space = o.ReplicaSpace()
	}
	for _, segment := range l.Segments() {
		space.UsedBytes += segment.Bytes
	}
	if limit := o.Limits.StoreBytes; limit != 0 {
		if free := limit - min(reservedSegments*l.scratch.SegmentBytes(), limit/2) - space.UsedBytes; free < space.FreeBytes {
			space.FreeBytes = free
			space.Full = fmt.Errorf("%w: the store of engine %s has reached its limit of %s; consume or purge messages, or raise the limit",
				journal.ErrFull, o.Engine, humanize.IBytes(uint64(limit)))
		}
	}
	return space, context.Cause(l.life)
}
