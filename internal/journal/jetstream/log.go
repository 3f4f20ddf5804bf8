package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	batchBytes = 256 << 10
	// segmentRecords ends a segment of small records, and so bounds what a takeover reads.
	segmentRecords = 4096
)

// A Log implements [journal.Log] for one epoch. Until Close, it writes heartbeats.
type Log struct {
	stream  *Stream
	epoch   uint64
	scratch *disk.Scratch
	reader  reader

	// life ends, with the reason, when nothing more may be written.
	life       context.Context
	fail       context.CancelCauseFunc
	heartbeats sync.WaitGroup
	closing    sync.Once
	successor  atomic.Pointer[string]

	// appending is held to use the pipeline. It is taken before mu.
	appending sync.Mutex
	pipeline  *pipeline
	records   []record
	positions []journal.Position

	mu     sync.Mutex
	layout layout // empty until it is loaded

	// untrimmed has the floors that JetStream has yet to trim to. The dropper alone uses it.
	untrimmed []uint64
}

func (s *Stream) open(ctx context.Context, epoch uint64) (l *Log, err error) {
	l = &Log{stream: s, epoch: epoch, reader: reader{stream: s}}
	l.life, l.fail = context.WithCancelCause(context.Background())
	if l.pipeline, err = newPipeline(s, epoch); err != nil {
		return nil, err
	}
	l.heartbeats.Go(l.beat)
	if l.scratch, err = disk.OpenScratch(vfs.OS, s.options.ScratchDirectory, s.options.Limits); err == nil {
		err = l.load(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// load rebuilds the layout from a mark and all that follows it, up to the fence. If a
// damaged replica offers an old mark, the later ones turn up on the way.
func (l *Log) load(ctx context.Context) error {
	from, err := l.stream.startOfLayout(ctx)
	if err != nil {
		return err
	}
	y, err := l.readLayout(ctx, from)
	if floor := max(y.declaredFloor, 1); err == nil && y.mark == 0 && floor < from {
		// The leader has lost its oldest records, and only looks as if it had been trimmed.
		y, err = l.readLayout(ctx, floor)
	}
	if err != nil {
		return err
	}
	l.untrimmed = []uint64{y.floor()}

	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	l.layout = y
	l.mu.Unlock()
	return l.write(pulse{segment: max(y.newest().Number, 1), node: l.stream.options.Node, floor: y.floor()}.as(kindPulse))
}

func (l *Log) readLayout(ctx context.Context, from uint64) (y layout, _ error) {
	for r, err := range l.reader.records(ctx, from, l.epoch) {
		if err == nil {
			_, err = y.note(r)
		}
		if err != nil {
			return y, l.explain(err, y.position(r.sequence), r.sequence)
		}
	}
	return y, nil
}

func (s *Stream) startOfLayout(ctx context.Context) (sequence uint64, err error) {
	err = s.persist(ctx, func() error {
		mark, _, err := s.latest(ctx, kindMark)
		if sequence = mark.sequence; !unsound(err) {
			return err
		}
		info, err := s.info(ctx)
		sequence = info.State.FirstSeq
		return err
	})
	return sequence, err
}

// Epoch is greater than that of any earlier writer.
func (l *Log) Epoch() uint64 { return l.epoch }

// Failed is closed once nothing more can be written.
func (l *Log) Failed() <-chan struct{} { return l.life.Done() }

// HandTo names the node that has the first claim after Close.
func (l *Log) HandTo(node string) { l.successor.Store(&node) }

// Traits implements [journal.Store].
func (*Log) Traits() journal.Traits {
	return journal.Traits{BatchBytes: batchBytes, DropsHeadOnly: true}
}

// Append implements [journal.Store].
func (l *Log) Append(batches [][]byte) ([]journal.Position, error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.records = l.records[:0]
	defer func() { clear(l.records) }()
	p, full := l.nextPulse()
	if full {
		l.records = append(l.records, p.as(kindPulse))
	}
	for _, batch := range batches {
		if len(batch) == 0 || len(batch) > batchBytes {
			return nil, fmt.Errorf("a batch of %d bytes is empty or too large", len(batch))
		}
		l.records = append(l.records, record{kind: kindBatch, body: batch})
	}
	l.positions = l.positions[:0]
	err := l.write(l.records...)
	return l.positions, err
}

// nextPulse describes the log. If the last segment is full, the pulse begins another.
func (l *Log) nextPulse() (p pulse, full bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.layout.newest()
	p = pulse{node: l.stream.options.Node, floor: l.layout.floor()}
	if full = last.Number > 0 && (last.Bytes >= l.scratch.SegmentBytes() || l.layout.last-last.first >= segmentRecords); full {
		p.segment = last.Number + 1
	}
	return p, full
}

// write stores records and notes them. The caller holds l.appending.
func (l *Log) write(records ...record) error {
	if err := context.Cause(l.life); err != nil {
		return err
	}
	err := l.pipeline.write(records)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := 0; err == nil && i < len(records); i++ {
		var at journal.Position
		if at, err = l.layout.note(records[i]); records[i].kind == kindBatch {
			l.positions = append(l.positions, at)
		}
	}
	if err != nil {
		l.fail(err)
	}
	return err
}

// beat tells standbys that the writer lives, and finds out if it has been cut off.
func (l *Log) beat() {
	for wait.For(l.life, l.stream.options.Silence/beatsPerSilence) {
		l.appending.Lock()
		p, _ := l.nextPulse()
		_ = l.write(p.as(kindPulse)) // A failure ends the log's life.
		l.appending.Unlock()
	}
}

// Mark implements [journal.Log]. A mark is alone in flight, so it can never be a
// deposed writer's, and recovery may start from it.
func (l *Log) Mark(at journal.Position) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	mark := l.layout.encode(at)
	l.mu.Unlock()
	return l.write(mark)
}

// Marked implements [journal.Log].
func (l *Log) Marked() journal.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.layout.marked
}

// Scratch implements [journal.Log].
func (l *Log) Scratch() journal.Store { return l.scratch }

// Close implements [journal.Log]. A log that has not failed is released, so that a
// standby takes over at once.
func (l *Log) Close() (err error) {
	l.closing.Do(func() {
		l.release()
		l.heartbeats.Wait()
		_ = l.pipeline.subscription.Unsubscribe() // It fails only if the connection has closed.
		if l.scratch != nil {
			err = l.scratch.Close()
		}
	})
	return err
}

// release may fail, in which case the standbys wait for the silence.
func (l *Log) release() {
	l.appending.Lock()
	defer l.appending.Unlock()
	defer l.fail(journal.ErrClosed)
	s := l.stream
	if l.life.Err() != nil {
		s.attempted.Store(l.epoch)
		return
	}
	// First, or this node's stopping would move the leader under the next writer's feet.
	s.StepDown(l.life)
	p, _ := l.nextPulse()
	p.successor = *cmp.Or(l.successor.Load(), new(string))
	if l.write(p.as(kindRelease)) == nil {
		s.spreadNews()
	}
}
