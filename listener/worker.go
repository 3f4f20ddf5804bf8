package listener

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	// A worker prefetches what it can handle in about prefetchTime, so that a slow
	// one leaves the backlog to others, and at most maxPrefetch messages.
	prefetchTime = 50 * time.Millisecond
	maxPrefetch  = 1000
	maxHoardTime = 2 * time.Second
	// resubscribeDelay is the wait between attempts to replace a closed consumer.
	resubscribeDelay = time.Second
)

// A worker handles the messages of one consumer, one at a time. The broker gives
// a group to one consumer at a time, so concurrent workers keep groups in order.
// Only work's goroutine changes its fields.
type worker struct {
	Listener
	container    *Container
	subscription tidings.Subscription
	log          *slog.Logger

	run      *run
	conn     *tidings.Conn
	consumer *tidings.Consumer
	window   int
}

func (w *worker) work() {
	for w.run.receiving.Err() == nil {
		if err := w.round(); err != nil && w.run.receiving.Err() == nil {
			w.resubscribe(err)
		}
	}
}

// round handles messages until one fails or the container stops, and then settles
// all it holds. Nothing prefetched is kept across a failure, since it may be the
// next in the failed message's group.
func (w *worker) round() error {
	receiving, interrupt := context.WithCancel(w.run.receiving)
	defer interrupt()
	commits := startCommitter(w, interrupt)
	unhandled, err := w.handleAll(receiving, commits)
	failed, postponed := commits.finish()

	if err == nil {
		err = w.consumer.Pause(w.run.finishing)
	}
	for _, d := range append(postponed, unhandled...) {
		d.Release()
	}
	w.setWindow(1)
	w.retry(failed)
	return err
}

// handleAll returns the messages it took and did not start, and an error if the
// consumer has closed.
func (w *worker) handleAll(receiving context.Context, commits *committer) (batch []*tidings.Delivery, err error) {
	for {
		if batch, err = w.consumer.ReceiveBatch(receiving, batch[:0], w.window); err != nil {
			if receiving.Err() != nil {
				err = nil
			}
			return nil, err
		}
		began := time.Now()
		for i, d := range batch {
			if receiving.Err() != nil {
				return batch[i:], nil
			}
			if !d.Lost() && !w.handle(d, commits) || w.hoarding(i+1, time.Since(began)) {
				return batch[i+1:], nil
			}
		}
		affordable := prefetchTime * time.Duration(len(batch)) / max(time.Since(began), 1)
		w.setWindow(min(int(min(affordable, maxPrefetch)), 4*w.window))
	}
}

// hoarding reports whether handling has slowed so much that the prefetched messages
// are better given back, for other workers to take.
func (w *worker) hoarding(handled int, took time.Duration) bool {
	return w.window > 1 && took > 2*prefetchTime && took*time.Duration(w.window)/time.Duration(handled) > maxHoardTime
}

func (w *worker) setWindow(window int) {
	if window = max(window, 1); window != w.window {
		w.window = window
		w.consumer.SetPrefetch(window)
	}
}

// handle passes one message through the handler to the committer, and reports
// whether the handler succeeded.
func (w *worker) handle(d *tidings.Delivery, commits *committer) bool {
	ctx := w.run.handling
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Timeout)
		defer cancel()
	}
	j := &job{Context: ctx, container: w.container, delivery: d, group: d.Group, deliveries: d.Deliveries}
	err := w.call(j)
	j.end(err)
	commits.add(j)
	return err == nil
}

func (w *worker) call(j *job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			w.log.Error("handler panicked", "message", j.delivery.ID, "error", err, "stack", string(debug.Stack()))
		}
	}()
	return w.Handler(j, &j.delivery.Message)
}

// retry hands failed messages back to the broker.
func (w *worker) retry(failed []*job) {
	began := time.Now()
	for _, j := range failed {
		d := j.delivery
		_, permanent := errors.AsType[permanentError](j.err)
		switch {
		case w.run.handling.Err() != nil && !permanent:
			d.Release()
		case permanent || w.MaxDeliveries > 0 && j.deliveries >= w.MaxDeliveries:
			w.log.Error("message failed for good", "message", d.ID, "deliveries", j.deliveries, "error", j.err)
			d.Reject(j.err)
		default:
			w.log.Warn("message failed", "message", d.ID, "deliveries", j.deliveries, "error", j.err)
			d.FailAfter(w.run.receiving, w.retryDelay(j.deliveries)-time.Since(began))
		}
	}
}

func (w *worker) retryDelay(deliveries int) time.Duration {
	if len(w.RetryDelays) == 0 {
		return 0
	}
	return w.RetryDelays[min(deliveries, len(w.RetryDelays))-1]
}

// resubscribe replaces a consumer that the broker has closed.
func (w *worker) resubscribe(cause error) {
	for cause != nil && w.conn.Err() == nil {
		w.log.Warn("not subscribed; trying again", "error", cause)
		if !wait.For(w.run.receiving, resubscribeDelay) {
			return
		}
		var consumer *tidings.Consumer
		if consumer, cause = w.conn.Subscribe(w.run.receiving, w.subscription); cause == nil {
			w.consumer = consumer
			return
		}
	}
	w.run.cancel(w.conn.Err())
}
