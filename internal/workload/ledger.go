package workload

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// The ways in which a broker can fail a Trial.
var (
	ErrLost       = errors.New("messages were lost")
	ErrDuplicated = errors.New("a message was delivered twice")
	ErrStray      = errors.New("a message arrived that should not have")
)

// A Result is the outcome of one phase of a Trial.
type Result struct {
	Messages   int64
	Deliveries int64
	// Elapsed runs from the first send to the last delivery, so nothing that a
	// broker has only accepted is counted.
	Elapsed time.Duration
	// P50 and P99 are latencies from send to delivery; zero for a backlog.
	P50, P99 time.Duration
	// FirstDelivery is when the first message arrived.
	FirstDelivery time.Time
}

// Rate is deliveries a second, or messages a second for a phase without consumers.
func (r Result) Rate() float64 {
	return float64(max(r.Messages, r.Deliveries)) / r.Elapsed.Seconds()
}

// A ledger has a bit for each delivery that must happen, and times the current phase.
type ledger struct {
	job       *Job
	allowed   int64 // no message has a number this high
	seen      []uint64
	delivered int64

	phase struct {
		deliveries                     int64
		firstSent, firstSeen, lastSeen int64
	}
	latency *hdrhistogram.Histogram // microseconds
}

func newLedger(job *Job) *ledger {
	l := &ledger{job: job, latency: hdrhistogram.New(1, time.Hour.Microseconds(), 3)}
	l.beginPhase()
	return l
}

func (l *ledger) beginPhase() {
	l.phase.deliveries, l.phase.lastSeen = 0, 0
	l.phase.firstSent, l.phase.firstSeen = math.MaxInt64, math.MaxInt64
	l.latency.Reset()
}

// messages is how many messages' worth of deliveries have arrived.
func (l *ledger) messages() int64 { return l.delivered / int64(l.job.Copies()) }

func (l *ledger) record(r Receipt) error {
	if err := l.tick(r); err != nil {
		return err
	}
	// Clients round the time of delivery down to a millisecond.
	if delay, took := l.job.delay(), time.Duration(r.Received-r.Sent); delay > 0 && took < delay-time.Millisecond {
		return fmt.Errorf("%w: %s got message %d after %s of its delay of %s", ErrStray, l.describe(r), r.Number, took, delay)
	}
	l.delivered++
	l.phase.deliveries++
	l.phase.firstSent = min(l.phase.firstSent, r.Sent)
	l.phase.firstSeen = min(l.phase.firstSeen, r.Received)
	l.phase.lastSeen = max(l.phase.lastSeen, r.Received)
	return l.latency.RecordValue(max(1, time.Duration(r.Received-r.Sent).Microseconds()))
}

// tick sets the receipt's bit, if the delivery is one that is still owed.
func (l *ledger) tick(r Receipt) error {
	if r.Number < 0 || r.Number >= l.allowed {
		return fmt.Errorf("%w: %s got a body that was never sent", ErrStray, l.describe(r))
	}
	bit := r.Number
	if copies := int64(l.job.Copies()); copies > 1 {
		bit = r.Number*copies + r.Source
	} else if r.Number%int64(l.job.Width) != r.Source {
		return fmt.Errorf("%w: %s got message %d, which was meant for another", ErrStray, l.describe(r), r.Number)
	}
	word, mask := int(bit/64), uint64(1)<<(bit%64)
	if word >= len(l.seen) {
		l.seen = append(l.seen, make([]uint64, word+1-len(l.seen))...)
	}
	if l.seen[word]&mask != 0 {
		return fmt.Errorf("%w: %s got message %d again", ErrDuplicated, l.describe(r), r.Number)
	}
	l.seen[word] |= mask
	return nil
}

func (l *ledger) describe(r Receipt) string {
	return fmt.Sprintf("consumer %d of %s", r.Source, l.job.Sources[r.Source].Name)
}

// owed counts the deliveries of the first sent messages that have not happened.
func (l *ledger) owed(sent int64) int64 { return sent*int64(l.job.Copies()) - l.delivered }

func (l *ledger) result() Result {
	return Result{
		Messages:      l.phase.deliveries / int64(l.job.Copies()),
		Deliveries:    l.phase.deliveries,
		Elapsed:       time.Duration(l.phase.lastSeen - l.phase.firstSent),
		P50:           time.Duration(l.latency.ValueAtPercentile(50)) * time.Microsecond,
		P99:           time.Duration(l.latency.ValueAtPercentile(99)) * time.Microsecond,
		FirstDelivery: time.Unix(0, l.phase.firstSeen),
	}
}
