package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
)

// A flight is a message that has left its queue's lanes and is not settled yet. A
// consumer, a transaction or a chore holds it, and ends it exactly once.
type flight struct {
	entry
	queue *queue
	group *group
	// seat is nil unless a consumer was given the message.
	seat *seat
	// step is set for a message of a process.
	step *step
	// counted is set while the failure count includes the latest attempt.
	counted bool
}

// Properties that the broker adds to a dead letter.
const (
	CauseProperty          = "dlqDeliveryFailureCause"
	OriginProperty         = "tidingsOrigin"
	FailuresProperty       = "tidingsFailures"
	OriginalExpiryProperty = "originalExpiration"
)

// ownDeadLetterDelay paces a message that fails where there is nowhere further to go.
const ownDeadLetterDelay = time.Second

func (f flight) consumer() *Consumer {
	if f.seat == nil {
		return nil
	}
	return f.seat.consumer
}

// land ends the flight, once its message has been dealt with.
func (f flight) land() {
	f.queue.inFlight--
	if f.step != nil {
		f.step.end()
	}
	if g := f.group; g != nil {
		g.inFlight--
		g.advance(nil)
	}
}

// finish takes the message out of its queue for good.
func (f flight) finish(fate FateKind) {
	q := f.queue
	q.note(fate, f.entry, f.consumer())
	if q.process != nil && q.process.finish(f) {
		return
	}
	q.discard(f.entry)
	f.land()
}

func (f flight) placement(due int64) placement {
	p := placement{entry: f.entry, due: due}
	if f.group != nil {
		p.group = f.group.hash
	}
	return p
}

// putBack returns the message to its old place, when it is due.
func (f flight) putBack(due int64) {
	f.queue.admit(f.placement(due), nil)
	f.land()
}

// count records a failed attempt.
func (f *flight) count() {
	f.setFailures(f.failures() + 1)
	f.counted = true
	f.queue.update(f.placement(0))
	f.queue.note(Failed, f.entry, f.consumer())
}

// fail counts an attempt, and then retries or dead-letters. The queue's own retry
// delays win over the given one.
func (f flight) fail(delay time.Duration) {
	q := f.queue
	if !f.counted {
		f.count()
	}
	if delays := q.policy.RetryDelays; len(delays) > 0 {
		delay = delays[min(f.failures(), len(delays))-1]
	}
	if f.failures() >= q.policy.MaxDeliveries {
		if !q.isOwnDeadLetter() {
			f.deadLetter(f.exhausted())
			return
		}
		delay = max(delay, ownDeadLetterDelay)
	}
	var due int64
	if delay > 0 {
		// The extra millisecond makes up for the clock's rounding down.
		due = q.engine.now + delay.Milliseconds() + 1
		f.state |= retried
		q.update(f.placement(due))
	}
	f.putBack(due)
}

// exhausts reports whether a message has had all its attempts, and has somewhere to go.
// The scheduler's entries count firings, not failures.
func (q *queue) exhausts(n entry) bool {
	return n.failures() >= q.policy.MaxDeliveries && !q.isOwnDeadLetter() && q != q.engine.scheduler
}

func (f flight) exhausted() string {
	return fmt.Sprintf("delivery failed %d times, the limit for %s", f.failures(), f.queue)
}

// release returns a message uncounted. Qpid JMS releases a message when a listener
// throws, so one that is released again and again is failed instead (JMS 8.7).
func (f flight) release(byChoice bool) {
	switch {
	case !byChoice:
	case f.releases() == maxReleases:
		f.fail(0)
		return
	default:
		f.countRelease()
	}
	f.putBack(0)
}

// lose returns a message whose consumer's connection broke. Any of the messages
// in flight may have killed the consumer, so only one that was tried by itself can
// use up its last attempt that way.
func (f flight) lose(alone bool) {
	f.state |= suspect
	if !alone && f.failures()+1 >= f.queue.policy.MaxDeliveries {
		f.putBack(0)
		return
	}
	f.fail(0)
}

// onTrial reports whether the message must be tried by itself. See lose.
func (f flight) onTrial() bool {
	return f.is(suspect) && f.failures()+1 >= f.queue.policy.MaxDeliveries
}

func (f flight) reject(cause string) {
	q := f.queue
	if len(q.policy.RetryDelays) > 0 || q.isOwnDeadLetter() {
		f.fail(ownDeadLetterDelay)
		return
	}
	if !f.counted {
		f.count()
	}
	f.deadLetter(cmp.Or(cause, "the consumer rejected it"))
}

// expire dead-letters an expired message of a queue, or a persistent one of a durable
// subscription, as a wrong clock may be to blame. Any other is only counted.
func (f flight) expire() {
	q := f.queue
	if q.subscription != nil && !f.is(durable) || q.owner != nil || q.isOwnDeadLetter() {
		f.finish(Expired)
		return
	}
	q.note(Expired, f.entry, nil)
	f.deadLetter("the message expired at " + time.UnixMilli(f.expires()).UTC().Format(time.RFC3339Nano))
}

func (q *queue) isOwnDeadLetter() bool {
	return q.destination == message.Destination{Kind: message.Queue, Name: q.policy.DeadLetter}
}

// deadLetter moves the message, in one record, to its queue's dead letter queue.
func (f flight) deadLetter(cause string) {
	q, e := f.queue, f.queue.engine
	e.withBody(f, func(m *message.Message) {
		change := message.Amendment{
			Envelope: m.Envelope, OriginalDestination: q.destination, Reissue: true,
			Set: []message.Property{
				{Name: CauseProperty, Value: cause},
				{Name: OriginProperty, Value: q.address},
				{Name: FailuresProperty, Value: int32(f.failures())},
			},
		}
		if q.destination.IsZero() {
			change.OriginalDestination = m.Destination
		}
		if m.Expires != 0 {
			change.Set = append(change.Set, message.Property{Name: OriginalExpiryProperty, Value: m.Expires})
		}
		change.Envelope.Expires, change.Envelope.DeliverAt = 0, 0
		to := queueNamed(q.policy.DeadLetter)
		change.Envelope.Destination = to
		e.post(e.newWalk(e.amended(m, &change), nil).past(to))
		f.finish(DeadLettered)
	})
}

// amended applies a change. A message too malformed to edit gets the new envelope
// alone, which is better than losing it.
func (e *Engine) amended(m *message.Message, change *message.Amendment) *message.Message {
	changed, err := m.Amend(change)
	if err != nil {
		e.log.Warn("message passed on without the broker's properties", "destination", m.Destination.String(), "error", err)
		return &message.Message{Envelope: change.Envelope, Encoding: m.Encoding, Data: m.Data}
	}
	return changed
}
