package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/selector"
)

// trialTime is how long a message on trial keeps others from its consumer. It is
// bounded, since a consumer may acknowledge only after a batch.
const trialTime = 2 * time.Second

// A Consumer takes messages from one or more queues, or browses them.
type Consumer struct {
	conn *Conn
	spec Subscribe
	// filter picks from the queues. A subscription's selector is in its binding.
	filter *selector.Selector
	seats  []*seat
	// patterns are the queue names with wildcards that it consumes from.
	patterns []string
	browser  *browser
	// flights are the unsettled deliveries, by tag.
	flights lane[flight]
	// tag is that of the last delivery, and limit the last that credit allows.
	tag, limit uint64
	// voided is the last tag that was postponed. [Conn.Load] reads it without the lock.
	voided atomic.Uint64
	// drained is set from the end of a drain until new credit.
	draining, drained bool
	closed            bool
	// transacted is set once it has accepted a message in a transaction.
	transacted bool
	// interrupted is set when it was lost with a message in a transaction, which then
	// takes the blame in place of those that are only prefetched.
	interrupted bool
	// trial is the tag of the latest message on trial; see flight.lose.
	trial      uint64
	trialTimer timer
	// oldestSince is when the oldest flight became the oldest.
	oldestSince   int64
	deadlineTimer timer
}

// An Outcome is what a consumer makes of a delivery.
type Outcome uint8

// The outcomes.
const (
	// Accept consumes the message.
	Accept Outcome = iota
	// Release returns it uncounted.
	Release
	// Fail returns it counted, after any retry delay, or dead-letters it at the limit.
	Fail
	// FailElsewhere is Fail, and this consumer does not get the message again.
	FailElsewhere
	// Reject dead-letters it, or is Fail where the queue has retry delays.
	Reject
	// Expire says that the client's clock finds it expired.
	Expire
	// Retried counts a failure of a message that the client redelivers by itself.
	Retried
)

// Context returns the [Subscribe.Context] that the consumer was made with.
func (k *Consumer) Context() any { return k.spec.Context }

// Allow sets the consumer's credit: deliveries go on up to this tag.
func (k *Consumer) Allow(total uint64) {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	k.limit = total
	if total > k.tag {
		k.drained = false
		k.wake()
	}
}

// Drain delivers all that is available within the credit, then withdraws the rest
// and emits [Drained].
func (k *Consumer) Drain() {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	if !k.draining {
		k.draining = true
		e.draining = append(e.draining, k)
		k.wake()
	}
}

func (e *Engine) finishDrains() {
	if len(e.draining) == 0 {
		return
	}
	e.draining = slices.DeleteFunc(e.draining, func(k *Consumer) bool {
		if k.closed {
			return true
		}
		if k.tag < k.limit && k.expectsMore() {
			return false
		}
		k.limit, k.draining, k.drained = k.tag, false, true
		k.conn.emit(Event{Kind: Drained, Consumer: k, Tag: k.tag})
		return true
	})
}

// expectsMore reports whether messages that are already in the consumer's queues
// may still reach it without its doing anything.
func (k *Consumer) expectsMore() bool {
	if k.browser != nil {
		return !k.browser.ended
	}
	return k.conn.congested || slices.ContainsFunc(k.seats, func(s *seat) bool {
		return s.view.scanning || s.queue.horizon.reached || s.queue.stalled || s.queue.process != nil && s.queue.process.loading > 0
	})
}

func (k *Consumer) wake() {
	if k.browser != nil {
		k.browse()
	}
	for _, s := range k.seats {
		s.wake()
	}
}

func (k *Consumer) ready() bool {
	if len(k.conn.events) >= maxPendingEvents {
		k.conn.congested = true
		return false
	}
	return k.tag < k.limit && k.trialTimer.at == 0
}

// hand gives the consumer a flight, and returns its tag.
func (k *Consumer) hand(f flight) uint64 {
	e := k.conn.engine
	k.tag++
	if k.flights.size == 0 {
		k.oldestSince = e.steady()
	}
	k.flights.put(k.tag, f)
	if f.onTrial() {
		k.trial, k.trialTimer.fire = k.tag, k.wake
		e.startTimer(&k.trialTimer, trialTime)
	}
	if deadline := f.queue.policy.AckDeadline; deadline > 0 && k.deadlineTimer.at == 0 {
		k.deadlineTimer.fire = func() { k.enforceDeadline(deadline) }
		e.setSteadyTimer(&k.deadlineTimer, k.oldestSince+deadline.Milliseconds())
	}
	return k.tag
}

// enforceDeadline closes a consumer that sits on a message. Taking back only the
// message would not do: an ActiveMQ client discards one that it is sent twice.
func (k *Consumer) enforceDeadline(deadline time.Duration) {
	e := k.conn.engine
	oldest := k.flights.first()
	if oldest == nil {
		return
	}
	if at := k.oldestSince + deadline.Milliseconds(); at > e.steady() {
		e.setSteadyTimer(&k.deadlineTimer, at)
		return
	}
	k.dismiss(Lost, Refuse(ErrIllegalState,
		"the consumer of %s was closed: it acknowledged nothing within ack-deadline (%s)", oldest.value.queue, deadline))
}

// withdraw takes a flight from the consumer.
func (k *Consumer) withdraw(tag uint64) (flight, bool) {
	e := k.conn.engine
	if oldest := k.flights.first(); oldest != nil && oldest.key == tag {
		k.oldestSince = e.steady()
	}
	if tag == k.trial && k.trialTimer.at != 0 {
		e.stopTimer(&k.trialTimer)
		k.wake()
	}
	return k.flights.remove(tag)
}

// Settle applies an outcome to deliveries, and ignores tags that are not
// outstanding. Only Accept can be part of a transaction; only Reject has a cause.
func (k *Consumer) Settle(outcome Outcome, tx *Tx, cause string, tags ...uint64) {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	for _, tag := range tags {
		switch {
		case outcome == Retried:
			if f := k.flights.get(tag); f != nil {
				f.count()
			}
		case outcome == Accept && tx != nil:
			k.transacted = true
			tx.accept(k, tag)
		default:
			if f, ok := k.withdraw(tag); ok {
				k.settle(f, tag, outcome, cause)
			}
		}
	}
	k.conn.commitSettled()
}

// returnsPrefetch reports whether a release can only be of a message that the
// application never saw. A listener that throws releases its oldest message, outside
// any transaction, and while it still wants more.
func (k *Consumer) returnsPrefetch(tag uint64) bool {
	oldest := k.flights.first()
	return k.drained || k.transacted || oldest != nil && oldest.key < tag
}

func (k *Consumer) settle(f flight, tag uint64, outcome Outcome, cause string) {
	switch outcome {
	case Accept:
		f.finish(Acknowledged)
	case Release:
		f.release(!k.returnsPrefetch(tag))
	case Reject:
		f.reject(cause)
	case Expire, FailElsewhere:
		if f.expired(k.conn.engine.now) {
			f.expire()
			return
		}
		if outcome == Expire {
			// The client's clock is ahead, so it would only refuse the message again.
			f.putBack(f.expires())
			return
		}
		if f.seat.barred == nil {
			f.seat.barred = map[uint64]bool{}
		}
		f.seat.barred[f.key] = true
		fallthrough
	default:
		f.counted = false
		f.fail(0)
	}
}

// FailAfter settles deliveries as [Fail] with a retry delay, unless their queue
// has delays of its own.
func (k *Consumer) FailAfter(delay time.Duration, tags ...uint64) {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	for _, tag := range tags {
		if f, ok := k.withdraw(tag); ok {
			f.fail(delay)
		}
	}
	k.conn.commitSettled()
}

// Close ends the consumer. After a clean end, unsettled deliveries up to the tag
// seen count as failed, and the rest return uncounted.
func (k *Consumer) Close(how Ending, seen uint64) {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	k.close(how, seen)
	k.conn.commitSettled()
}

func (k *Consumer) dismiss(how Ending, cause error) {
	k.close(how, 0)
	k.conn.emit(Event{Kind: ConsumerClosed, Consumer: k, Err: cause})
}

func (k *Consumer) close(how Ending, seen uint64) {
	if k.closed {
		return
	}
	e := k.conn.engine
	k.closed = true
	e.consumers--
	delete(k.conn.consumers, k)
	delete(e.patternConsumers, k)
	e.stopTimer(&k.trialTimer)
	e.stopTimer(&k.deadlineTimer)
	for _, s := range k.seats {
		s.leave()
	}

	flights := k.flights
	k.flights = lane[flight]{}
	for tag, f := range flights.all() {
		switch {
		case how == Lost:
			f.lose(!k.interrupted && (flights.size == 1 || tag == flights.first().key && f.onTrial()))
		case tag <= seen || f.counted:
			f.fail(0)
		default:
			f.putBack(0)
		}
	}
	for _, s := range k.seats {
		if q := s.queue; q.subscription != nil && len(q.seats) == 0 && !q.deleted {
			q.vacate(k.conn, how)
		}
	}
	k.seats = nil
}
