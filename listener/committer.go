package listener

import (
	"context"
	"errors"
	"slices"

	"github.com/tidings-mq/tidings"
)

// maxBatch bounds the handled messages that wait for a commit, and those in one.
const maxBatch = 1000

// A committer commits one worker's jobs beside the handler. Whatever is handled
// during one commit goes into the next, so a lone message waits for no timer and
// a busy listener pays for one sync per batch.
//
// Invariant: a transaction acknowledges only once all its sends are accepted, and
// asks to keep its messages if the commit is refused. So a rollback costs none an
// attempt, and the jobs not at fault are committed without being handled again.
type committer struct {
	worker    *worker
	interrupt func() // ends the worker's round
	jobs      chan *job
	// committed is signalled after each batch for CommitEach, and closed at the end.
	committed chan struct{}

	// The committer's goroutine owns these until committed closes.
	failed    []*job
	postponed []*tidings.Delivery
	stalled   map[string]bool // groups with a message that was not committed
}

func startCommitter(w *worker, interrupt func()) *committer {
	c := &committer{
		worker: w, interrupt: interrupt, stalled: map[string]bool{},
		jobs: make(chan *job, maxBatch), committed: make(chan struct{}),
	}
	go c.run()
	return c
}

func (c *committer) add(j *job) {
	c.jobs <- j
	if c.worker.CommitEach {
		<-c.committed
	}
}

// finish commits what is left. It returns the jobs that failed, and the messages
// that must come again through no fault of their own.
func (c *committer) finish() (failed []*job, postponed []*tidings.Delivery) {
	close(c.jobs)
	<-c.committed
	return c.failed, c.postponed
}

func (c *committer) run() {
	defer close(c.committed)
	var batch []*job
	for first := range c.jobs {
		batch = append(batch, first)
		for range min(len(c.jobs), maxBatch-1) {
			batch = append(batch, <-c.jobs)
		}
		c.commit(c.worker.run.finishing, batch)
		clear(batch)
		batch = batch[:0]
		if c.worker.CommitEach {
			c.committed <- struct{}{}
		}
	}
}

// errRefused says that some jobs' sends were refused, and those jobs marked.
var errRefused = errors.New("a send was refused")

func (c *committer) commit(ctx context.Context, batch []*job) {
	for _, j := range batch {
		for _, wait := range j.waits {
			if j.err == nil {
				j.err = wait(ctx)
			}
		}
	}
	c.commitReady(ctx, batch)
}

func (c *committer) commitReady(ctx context.Context, batch []*job) {
	for {
		if batch = slices.DeleteFunc(batch, c.setAside); len(batch) == 0 {
			return
		}
		switch kept, err := c.try(ctx, batch); {
		case err == nil:
			return
		case errors.Is(err, errRefused):
		case kept && len(batch) == 1:
			batch[0].err = err
		case kept:
			// The broker does not say which job is at fault, so halving finds it.
			c.commitReady(ctx, batch[:len(batch)/2])
			batch = batch[len(batch)/2:]
		default:
			c.worker.log.Warn("commit failed; its messages will come again", "messages", len(batch), "error", err)
			for _, j := range batch {
				c.postponed = append(c.postponed, j.delivery)
				c.stall(j)
			}
			return
		}
	}
}

func (c *committer) try(ctx context.Context, batch []*job) (kept bool, err error) {
	tx, err := c.worker.conn.Begin(ctx)
	if err != nil {
		return false, err
	}
	defer tx.Rollback()
	if err := fill(ctx, tx, batch); err != nil {
		// The broker gave up on the transaction, as on one too large, before any acknowledgement.
		_, refused := errors.AsType[*tidings.BrokerError](err)
		return refused, err
	}
	return tx.TryCommit(ctx)
}

// setAside reports whether a job must stay out of the transaction, and keeps it for finish.
func (c *committer) setAside(j *job) bool {
	switch {
	case j.delivery.Lost():
	case c.stalled[j.group]:
		c.postponed = append(c.postponed, j.delivery)
	case j.err != nil:
		c.failed = append(c.failed, j)
		c.stall(j)
	default:
		return false
	}
	return true
}

func (c *committer) stall(j *job) {
	if j.group != "" {
		c.stalled[j.group] = true
	}
	c.interrupt()
}

// fill puts the jobs' sends in a transaction, and then their acknowledgements.
func fill(ctx context.Context, tx *tidings.Tx, batch []*job) error {
	var confirmations []*tidings.Confirmation
	deliveries := make([]*tidings.Delivery, len(batch))
	for i, j := range batch {
		deliveries[i] = j.delivery
		for _, s := range j.sends {
			confirmations = append(confirmations, tx.Send(ctx, s.to, s.message))
		}
	}
	var failure error
	for _, j := range batch {
		for range j.sends {
			err := confirmations[0].Wait(ctx)
			confirmations = confirmations[1:]
			switch {
			case err == nil:
			case ctx.Err() == nil && !errors.Is(err, tidings.ErrRolledBack):
				j.err, failure = err, errRefused
			case failure == nil:
				failure = err
			}
		}
	}
	if failure != nil {
		return failure
	}
	return tx.Ack(deliveries...)
}
