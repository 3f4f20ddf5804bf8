package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

const (
	// A writer beats four times, and a standby looks eight times, in one silence.
	beatsPerSilence = 4
	looksPerSilence = 8
	// newsToken is the subject on which standbys hear that they should look now.
	newsToken = "news"
)

// A Claim says how eagerly a node takes a log that has come free.
type Claim struct {
	// Delay gives other nodes a head start. The successor that a writer named does not wait.
	Delay time.Duration
	// May, if set, is asked again and again until it lets this node try.
	May func(Writer) bool
	// Waiting, if set, hears of each look at the log, or of why it failed.
	Waiting func(Writer, error)
}

var errTaken = errors.New("another node was quicker")

// A refusal is a failure that trying again will not mend.
type refusal struct{ error }

// Acquire waits until the log is new, released or silent, and makes this node its
// writer. The fence is stored only if nothing has been appended since the log was
// seen to be free, so of several standbys one wins, and the others go on waiting.
func (s *Stream) Acquire(ctx context.Context, claim Claim) (*Log, error) {
	news := make(chan *nats.Msg, 1)
	subscription, err := s.conn.Subscribe(s.subject(newsToken), func(m *nats.Msg) {
		select {
		case news <- m:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = subscription.Unsubscribe() }()

	for w := (watch{stream: s, claim: claim}); ctx.Err() == nil; {
		epoch, wait, err := w.step(ctx)
		if r, final := errors.AsType[refusal](err); final {
			return nil, r.error
		} else if err != nil && !errors.Is(err, errTaken) && claim.Waiting != nil && ctx.Err() == nil {
			claim.Waiting(Writer{}, fmt.Errorf("reach the log of engine %s: %w", s.options.Engine, err))
		}
		if epoch != 0 {
			return s.begin(ctx, epoch)
		}
		select {
		case <-ctx.Done():
		case <-news:
		case <-time.After(wait):
		}
	}
	return nil, ctx.Err()
}

// A watch is what a standby has seen of the writer.
type watch struct {
	stream *Stream
	claim  Claim
	// heard is when sequence was first seen, and free is when the log came free.
	sequence    uint64
	heard, free time.Time
}

// step looks once, and returns either the epoch that it won or the time until the next look.
func (w *watch) step(ctx context.Context) (epoch uint64, wait time.Duration, err error) {
	s := w.stream
	writer, err := s.Writer(ctx)
	if errors.Is(err, js.ErrStreamNotFound) {
		return 0, retryDelay, s.create(ctx)
	} else if err != nil {
		return 0, retryDelay, err
	}
	if seed := s.options.Seed; seed != nil && seed.Pending() && writer.Node != "" && writer.Node != s.options.Node {
		return 0, 0, refusal{seed.Unwanted()}
	}
	free := w.judge(&writer)
	if w.claim.Waiting != nil {
		w.claim.Waiting(writer, nil)
	}
	if !free {
		return 0, s.options.Silence / looksPerSilence, nil
	}
	if time.Since(w.free) < w.headStart(writer) || w.claim.May != nil && !w.claim.May(writer) {
		return 0, retryDelay, nil
	}
	epoch, err = s.take(ctx, writer)
	return epoch, retryDelay, err
}

// judge reports whether the log is free. A writer's timestamp may come from a clock
// that is wrong, so it is believed only once this node has missed a heartbeat too.
func (w *watch) judge(writer *Writer) bool {
	s := w.stream
	if writer.sequence != w.sequence || w.heard.IsZero() {
		w.sequence, w.heard, w.free = writer.sequence, time.Now(), time.Time{}
	}
	unheard := time.Since(w.heard)
	writer.Silent = unheard >= s.options.Silence || writer.Silent && unheard > s.options.Silence/beatsPerSilence
	abandonedHere := writer.Node == s.options.Node && writer.Epoch == s.attempted.Load()
	if writer.Node != "" && !writer.Released && !writer.Silent && !abandonedHere {
		return false
	}
	if w.free.IsZero() {
		w.free = time.Now()
	}
	return true
}

func (w *watch) headStart(writer Writer) time.Duration {
	switch o := w.stream.options; writer.Successor {
	case o.Node:
		return 0
	case "":
		return w.claim.Delay
	default:
		return w.claim.Delay + o.Silence/looksPerSilence
	}
}

func (s *Stream) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if _, err := s.api.CreateStream(ctx, s.config()); err != nil {
		return fmt.Errorf("a new log needs %d nodes running: %w", Replicas, err)
	}
	return nil
}

// take fences the log, unless its writer has been heard from again.
func (s *Stream) take(ctx context.Context, seen Writer) (epoch uint64, err error) {
	info, err := s.info(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.checkConfig(info.Config); err != nil {
		return 0, refusal{err}
	}
	if now, err := s.Writer(ctx); err != nil {
		return 0, err
	} else if now.sequence != seen.sequence {
		return 0, errTaken
	}
	if info.State.LastSeq == 0 {
		if err := s.yieldToSeed(ctx); err != nil {
			return 0, err
		}
	}
	return s.fence(ctx, info.State.LastSeq)
}

// fence appends a window of records as one atomic batch, directly after a sequence.
func (s *Stream) fence(ctx context.Context, after uint64) (epoch uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout/2)
	defer cancel()
	r, id := pulse{node: s.options.Node}.as(kindFence), rand.Text()
	r.epoch = after + window
	s.attempted.Store(r.epoch)
	var m *nats.Msg
	for i := 1; ; i++ {
		r.sequence = after + uint64(i)
		m = &nats.Msg{Subject: s.subject(r.kind.subject()), Data: r.encode(nil),
			Header: nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i)}}}
		if i == 1 {
			m.Header.Set(js.ExpectedLastSeqHeader, strconv.FormatUint(after, 10))
		}
		if i == window {
			break
		}
		if err := s.conn.PublishMsg(m); err != nil {
			return 0, err
		}
	}
	m.Header.Set("Nats-Batch-Commit", "1")
	reply, err := s.conn.RequestMsgWithContext(ctx, m)
	if err != nil {
		return 0, err
	}
	if stored, err := decodeAck(reply); errors.Is(err, ErrDeposed) || err == nil && stored != r.epoch {
		return 0, errTaken
	} else if err != nil {
		return 0, err
	}
	s.attempted.Store(0)
	return r.epoch, nil
}

// begin opens the log that this node has just fenced.
func (s *Stream) begin(ctx context.Context, epoch uint64) (*Log, error) {
	s.MoveLeader(ctx, func(server string) bool { return server == s.options.Server })
	s.spreadNews()
	l, err := s.open(ctx, epoch)
	if err != nil {
		return nil, fmt.Errorf("open the log of engine %s: %w", s.options.Engine, err)
	}
	if err := s.plantSeed(ctx, l); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// spreadNews may be lost, since standbys look anyway.
func (s *Stream) spreadNews() { _ = s.conn.Publish(s.subject(newsToken), nil) }
