package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// rereadDelay is the wait after a read that failed for a passing reason.
const rereadDelay = time.Second

// isPassing reports whether a read failed for a reason that says nothing about the
// message, such as a want of descriptors. The message then keeps its place.
func isPassing(err error) bool {
	if err == nil {
		return false
	}
	_, damaged := errors.AsType[*journal.DamageError](err)
	return !damaged && !errors.Is(err, journal.ErrGone)
}

// rereadLater calls again, under the lock, some time after a passing failure.
func (e *Engine) rereadLater(cause error, again func()) {
	if e.steady() >= e.quietUntil {
		e.quietUntil = e.steady() + rereadDelay.Milliseconds()
		e.unreadable = cause
		e.log.Error("messages wait, as the store cannot be read at present", "error", cause)
	}
	e.startTimer(&timer{fire: again}, rereadDelay)
}

// readProblem lasts as long as the tries keep failing.
func (e *Engine) readProblem() error {
	if e.unreadable == nil || e.steady() > e.quietUntil+rereadDelay.Milliseconds() {
		return nil
	}
	return fmt.Errorf("messages wait, as the store cannot be read: %w", e.unreadable)
}

// readLater reads a message as a chore, and then calls use under the lock, with an
// error only if the message is damaged or gone.
func (e *Engine) readLater(id journal.ID, use func(*message.Message, error)) {
	e.later(func() {
		m, err := e.journal.Read(id)
		e.lock()
		defer e.unlock()
		if isPassing(err) {
			e.rereadLater(err, func() { e.readLater(id, use) })
			return
		}
		use(m, err)
	})
}

// withBody is readLater for a flight, which just ends if its message is damaged or gone.
func (e *Engine) withBody(f flight, use func(*message.Message)) {
	e.readLater(f.id(), func(m *message.Message, err error) {
		if err != nil {
			f.abandon(err)
			return
		}
		use(m)
	})
}

// postpone returns, uncounted, a delivery that cannot be read at present, and those
// after it, which would overtake it. Their queues deliver nothing for a while.
func (k *Consumer) postpone(from uint64, cause error) {
	k.voided.Store(k.tag)
	if k.browser != nil && !k.closed {
		k.dismiss(Clean, fmt.Errorf("the browse is incomplete: %w", cause))
	}
	for tag := from; tag <= k.tag; tag++ {
		if f, ok := k.withdraw(tag); ok {
			f.queue.stall(cause)
			f.putBack(0)
		}
	}
}

func (q *queue) stall(cause error) {
	if !q.stalled {
		q.stalled = true
		q.engine.rereadLater(cause, func() {
			q.stalled = false
			q.wakeAll()
		})
	}
}

// abandon takes a damaged message out of circulation. It stays in the journal,
// so that it comes back if the store is repaired.
func (f flight) abandon(cause error) {
	q, e := f.queue, f.queue.engine
	if !errors.Is(cause, journal.ErrGone) {
		e.damage = fmt.Errorf("a message in %s cannot be read: %w", q, cause)
		e.log.Error("message withheld, as it cannot be read", "queue", q.String(), "error", cause)
	}
	if !f.is(durable) {
		e.journal.Release(f.id())
	}
	q.depth--
	f.land()
}
