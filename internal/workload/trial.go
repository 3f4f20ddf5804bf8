package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// A Driver does a Job's sending or receiving through one client of one broker.
// Ending the context abandons whatever a call started.
type Driver interface {
	// Produce connects the producers. They number their messages from first, and wait to be allowed.
	Produce(ctx context.Context, job *Job, first int64) (Producers, error)
	// Consume returns once every consumer is subscribed.
	Consume(ctx context.Context, job *Job) (Consumers, error)
}

// Producers take consecutive numbers from one counter and send a message for each.
type Producers interface {
	// Allow lets them take the numbers below limit, and returns the next one to be taken.
	Allow(limit int64) (next int64, err error)
	// Stop waits until all that was taken is confirmed, disconnects, and returns the first number not sent.
	Stop() (next int64, err error)
}

// Consumers receive and acknowledge messages.
type Consumers interface {
	// Collect appends the deliveries since the last call.
	Collect(into []Receipt) ([]Receipt, error)
	// Close acknowledges what is left, disconnects and deletes durable subscriptions.
	Close() error
}

const (
	pollEvery       = 5 * time.Millisecond
	defaultPatience = 30 * time.Second
	// lastLook is how long Close leaves the consumers attached for a late duplicate to show.
	lastLook = 50 * time.Millisecond
)

// A Trial runs a Job, in phases: Attach and any number of Flows, or Fill, Attach
// and Drain; then Close. It belongs to one goroutine.
type Trial struct {
	// Patience is how long nothing may move before the missing messages count as lost. The default is 30 s.
	Patience time.Duration

	job       *Job
	ledger    *ledger
	consumers Consumers
	receipts  []Receipt
	sent      int64
}

// NewTrial prepares a Trial of job.
func NewTrial(job *Job) *Trial { return &Trial{job: job, ledger: newLedger(job)} }

// Attach subscribes the consumers, which stay until Close or the end of ctx.
func (t *Trial) Attach(ctx context.Context, driver Driver) (err error) {
	if t.consumers, err = driver.Consume(ctx, t.job); err != nil {
		return fmt.Errorf("attach consumers: %w", err)
	}
	return nil
}

// Flow sends for the given time, and returns once everything sent is delivered.
// The first Flow of a Process goes on until every instance has started.
func (t *Trial) Flow(ctx context.Context, driver Driver, length time.Duration) (Result, error) {
	t.ledger.beginPhase()
	first := t.sent
	_, err := t.produce(ctx, driver, func(next int64, elapsed time.Duration) (int64, bool, error) {
		err := t.collect()
		return t.ledger.messages() + t.job.lead(), elapsed >= length && next > max(first, t.job.Instances), err
	})
	if err != nil {
		return Result{}, err
	}
	err = t.settle(ctx)
	return t.ledger.result(), err
}

// Fill sends the Job's backlog, and returns once all of it is confirmed.
func (t *Trial) Fill(ctx context.Context, driver Driver) (Result, error) {
	elapsed, err := t.produce(ctx, driver, func(next int64, _ time.Duration) (int64, bool, error) {
		return t.job.Backlog, next == t.job.Backlog, nil
	})
	return Result{Messages: t.sent, Elapsed: elapsed}, err
}

// Drain receives what Fill sent, and times it from the first delivery to the last.
// If the Job is Busy, the driver meanwhile sends a message for every two that arrive.
func (t *Trial) Drain(ctx context.Context, driver Driver) (Result, error) {
	if t.job.Busy {
		total := 2 * t.job.Backlog
		_, err := t.produce(ctx, driver, func(next int64, _ time.Duration) (int64, bool, error) {
			err := t.collect()
			return t.job.Backlog + (t.ledger.messages()+1)/2, next == total, err
		})
		if err != nil {
			return Result{}, err
		}
	}
	err := t.settle(ctx)
	result := t.ledger.result()
	result.Elapsed = time.Duration(t.ledger.phase.lastSeen - t.ledger.phase.firstSeen)
	result.P50, result.P99 = 0, 0
	return result, err
}

// Close detaches the consumers, and fails if anything arrived after the last delivery owed.
func (t *Trial) Close() error {
	time.Sleep(lastLook)
	return errors.Join(t.collect(), t.consumers.Close())
}

// A pace decides, from how far the producers are, how far they may go and whether to stop them.
type pace func(next int64, elapsed time.Duration) (limit int64, enough bool, err error)

// produce runs producers for as long as the pace wants, and says how long that took.
func (t *Trial) produce(ctx context.Context, driver Driver, decide pace) (time.Duration, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	producers, err := driver.Produce(ctx, t.job, t.sent)
	if err != nil {
		return 0, fmt.Errorf("connect producers: %w", err)
	}
	start, next := time.Now(), t.sent
	err = t.poll(ctx, func() (int64, bool, error) {
		limit, enough, err := decide(next, time.Since(start))
		if enough || err != nil {
			return next, true, err
		}
		t.ledger.allowed = limit
		next, err = producers.Allow(limit)
		return next, false, err
	})
	if err != nil {
		return 0, fmt.Errorf("after %d sends and %d deliveries: %w", next, t.ledger.delivered, err)
	}
	defer time.AfterFunc(cmp.Or(t.Patience, defaultPatience), abandon).Stop()
	if t.sent, err = producers.Stop(); err != nil {
		return 0, fmt.Errorf("wait for the last confirmations: %w", err)
	}
	t.ledger.allowed = t.sent
	return time.Since(start), nil
}

// settle waits for every delivery that is owed.
func (t *Trial) settle(ctx context.Context) error {
	err := t.poll(ctx, func() (int64, bool, error) {
		err := t.collect()
		return 0, t.ledger.owed(t.sent) <= 0, err
	})
	if errors.Is(err, errStalled) {
		return fmt.Errorf("%w: %d deliveries of %d confirmed messages never came", ErrLost, t.ledger.owed(t.sent), t.sent)
	}
	return err
}

var errStalled = errors.New("the broker stopped moving messages")

// poll repeats step until it is done, fails, or neither its progress nor a delivery shows life.
func (t *Trial) poll(ctx context.Context, step func() (progress int64, done bool, err error)) error {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var best int64
	for moved := time.Now(); time.Since(moved) < cmp.Or(t.Patience, defaultPatience); {
		progress, done, err := step()
		if done || err != nil {
			return err
		}
		if progress += t.ledger.delivered; progress > best {
			best, moved = progress, time.Now()
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return errStalled
}

func (t *Trial) collect() (err error) {
	if t.receipts, err = t.consumers.Collect(t.receipts[:0]); err != nil {
		return fmt.Errorf("receive: %w", err)
	}
	for _, receipt := range t.receipts {
		if err := t.ledger.record(receipt); err != nil {
			return err
		}
	}
	return nil
}
