package amqp

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A delivery is a message that a consumer's client has not decided on.
type delivery struct {
	consumer *consumer
	tag      uint64
}

// A verdict is a client's decision on a consumer's messages, in the engine's terms.
type verdict struct {
	consumer *consumer
	outcome  engine.Outcome
	tx       *engine.Tx
	cause    string
	delay    time.Duration
}

// A settlement gathers the run of deliveries that share a verdict, for one call of the
// engine. It is flushed before any frame but a disposition, and at the end of each read.
type settlement struct {
	verdict verdict
	tags    []uint64
}

func (s *settlement) add(v verdict, tag uint64) {
	if v != s.verdict {
		s.flush()
		s.verdict = v
	}
	s.tags = append(s.tags, tag)
}

func (s *settlement) flush() {
	switch v := s.verdict; {
	case len(s.tags) == 0:
		return
	case v.delay > 0:
		v.consumer.engine.FailAfter(v.delay, s.tags...)
	default:
		v.consumer.engine.Settle(v.outcome, v.tx, v.cause, s.tags...)
	}
	s.verdict, s.tags = verdict{}, s.tags[:0]
}

func (s *session) disposition(p *wire.Disposition) {
	backwards := int32(p.Last-p.First) < 0
	if p.Role == wire.Sender || backwards || !p.Settled && !p.State.IsTerminal() {
		return
	}
	if span := p.Last - p.First; uint64(span) < uint64(len(s.unsettled)) {
		for offset := range span + 1 {
			s.settle(p.First+offset, &p.State)
		}
	} else {
		for _, offset := range s.unsettledWithin(p.First, span) {
			s.settle(p.First+offset, &p.State)
		}
	}
	if !p.Settled {
		// The client settles second, to learn that its decision has taken hold.
		reply := wire.Disposition{Role: wire.Sender, First: p.First, Last: p.Last, Settled: true, State: p.State}
		reply.State.Transaction, reply.State.Error = bytes.Clone(p.State.Transaction), nil
		s.connection.answers.afterAcks(func() { s.writeDisposition(reply) })
	}
}

// unsettledWithin spares a walk through a range that is wider than all that is unsettled.
func (s *session) unsettledWithin(first, span uint32) (offsets []uint32) {
	for id := range s.unsettled {
		if id-first <= span {
			offsets = append(offsets, id-first)
		}
	}
	slices.Sort(offsets)
	return offsets
}

func (s *session) settle(id uint32, state *wire.State) {
	d, ok := s.unsettled[id]
	if !ok {
		return
	}
	delete(s.unsettled, id)
	d.consumer.unsettled--
	s.connection.settlement.add(d.judge(id, state), d.tag)
}

// judge counts a delivery as failed when the client's meaning is unclear: the message is
// then neither lost nor sent round for ever.
func (d delivery) judge(id uint32, state *wire.State) verdict {
	k := d.consumer
	v := verdict{consumer: k, outcome: engine.Fail}
	transactionID := state.Transaction
	if !state.IsTerminal() {
		state = &k.defaultOutcome
	}
	switch {
	case state.Outcome == wire.Accepted && transactionID == nil:
		v.outcome = engine.Accept
	case state.Outcome == wire.Accepted:
		if t, err := k.session.connection.transaction(transactionID); err == nil {
			v.outcome, v.tx = engine.Accept, t.Tx
			t.accepted = append(t.accepted, acceptedDelivery{d, id})
			if k.returnSkipped(d.tag); d.tag == takenBack {
				t.Doom(errTakenBack)
			}
		}
	case state.Outcome == wire.Rejected:
		v.outcome, v.cause = engine.Reject, "rejected by the consumer"
		if state.Error != nil {
			v.cause += ": " + state.Error.Error()
		}
	case state.UndeliverableHere:
		v.outcome = engine.FailElsewhere
	case state.Outcome == wire.Released, state.Outcome == wire.Modified && !state.DeliveryFailed:
		v.outcome = engine.Release
	default:
		v.delay = min(time.Duration(max(state.RetryDelay, 0)), math.MaxInt64/time.Millisecond) * time.Millisecond
	}
	return v
}
