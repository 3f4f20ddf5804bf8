package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A Selection picks messages of a queue or subscription for an operator. It never
// includes those that consumers hold.
type Selection struct {
	Address  string
	Selector string
	// Limit, unless zero, is the most messages to take.
	Limit int
	// Progress, if set, is told now and then how many have been taken.
	Progress func(taken int)
}

// A Waiting is a message in a queue.
type Waiting struct {
	Message *message.Message
	// Cursor continues a [Engine.Browse] after this message.
	Cursor   uint64
	Failures int
	// Due is when a delayed message comes up, in Unix milliseconds, and else zero.
	Due int64
}

// delayedCursor marks a cursor among the delayed messages, which come last, by ID.
const delayedCursor = 1 << 63

// A candidate is a message that a selection may pick.
type candidate struct {
	placement
	cursor  uint64
	message *message.Message
}

// A picker goes through a selection a batch at a time. Bodies are read without the lock.
type picker struct {
	queue     *queue
	selector  *selector.Selector
	needsBody bool
	cursor    uint64
	// newest bounds the pass, and delayed is the rest of its last part.
	newest  journal.ID
	delayed []placement
	atEnd   bool
}

func (e *Engine) newPicker(s Selection, after uint64, needsBody bool) (p *picker, err error) {
	p = &picker{cursor: after}
	if p.selector, err = (selectorText{text: s.Selector}).parse(e.fromClient()); err != nil {
		return nil, err
	}
	p.needsBody = needsBody || p.selector != nil
	return p, e.withQueue(s.Address, func(q *queue) error {
		p.queue, p.newest = q, e.lastID
		return nil
	})
}

func (p *picker) nextCandidates() []candidate {
	q := p.queue
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	var batch []candidate
	for len(batch) < batchSize && !p.atEnd {
		n, ok := q.waitingFrom(p.cursor + 1)
		if !ok {
			p.atEnd = true
			p.delayed = slices.DeleteFunc(q.delayedMessages(), func(d placement) bool { return delayedCursor|uint64(d.id()) <= p.cursor })
			slices.SortFunc(p.delayed, func(a, b placement) int { return cmp.Compare(a.id(), b.id()) })
			break
		}
		p.cursor = n.key
		batch = append(batch, candidate{placement: placement{entry: n}, cursor: n.key})
	}
	for ; len(batch) < batchSize && len(p.delayed) > 0; p.delayed = p.delayed[1:] {
		batch = append(batch, candidate{placement: p.delayed[0], cursor: delayedCursor | uint64(p.delayed[0].id())})
	}
	return batch
}

// each calls visit, without the lock, for each message that matches, until it
// returns false.
func (p *picker) each(ctx context.Context, visit func(candidate) bool) error {
	for batch := p.nextCandidates(); len(batch) > 0; batch = p.nextCandidates() {
		for _, c := range batch {
			if c.id() > p.newest {
				continue
			}
			if p.needsBody {
				var err error
				if c.message, err = p.queue.engine.journal.Read(c.id()); isPassing(err) {
					return err
				} else if err != nil || !p.selector.Matches(c.message) {
					continue
				}
			}
			if !visit(c) {
				return nil
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Browse calls show for the selected messages after a cursor, in delivery order,
// until it returns false. The first cursor is zero. It changes nothing.
func (e *Engine) Browse(ctx context.Context, s Selection, after uint64, show func(Waiting) bool) error {
	p, err := e.newPicker(s, after, true)
	if err != nil {
		return err
	}
	shown := 0
	return p.each(ctx, func(c candidate) bool {
		shown++
		return show(Waiting{c.message, c.cursor, c.failures(), c.due}) && shown != s.Limit
	})
}

// takeEach takes the selected messages that want approves. For each it calls act
// and removes the message, in one record, so it is safe to interrupt.
func (e *Engine) takeEach(ctx context.Context, s Selection, needsBody bool, want func(*message.Message) bool, act func(*message.Message)) (int, error) {
	p, err := e.newPicker(s, 0, needsBody)
	if err != nil {
		return 0, err
	}
	taken := 0
	err = p.each(ctx, func(c candidate) bool {
		e.lock()
		if e.stopped == nil && want(c.message) {
			if f, ok := p.queue.takeCandidate(c); ok {
				act(c.message)
				f.finish(Removed)
				taken++
			}
		}
		e.unlock()
		e.journal.Throttle()
		if s.Progress != nil && taken%batchSize == 0 {
			s.Progress(taken)
		}
		return s.Limit == 0 || taken < s.Limit
	})
	return taken, cmp.Or(err, e.awaitSync(ctx))
}

func (q *queue) takeCandidate(c candidate) (flight, bool) {
	if c.cursor&delayedCursor != 0 {
		return q.takeDelayed(c.placement)
	}
	return q.take(c.key)
}

// awaitSync returns once everything done so far is durable.
func (e *Engine) awaitSync(ctx context.Context) error {
	done := make(chan error, 1)
	e.lock()
	if e.stopped != nil || e.last <= e.synced {
		done <- e.stopped
	} else {
		e.confirms = append(e.confirms, confirm{ticket: e.last, done: done})
		e.journal.Hurry()
	}
	e.unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func always(*message.Message) bool { return true }

// Purge deletes the selected messages, and returns how many.
func (e *Engine) Purge(ctx context.Context, s Selection) (int, error) {
	return e.takeEach(ctx, s, false, always, func(*message.Message) {})
}

// operate makes a change to one queue, and returns once it is durable.
func (e *Engine) operate(ctx context.Context, address string, change func(*queue) error) error {
	if err := e.withQueue(address, change); err != nil {
		return err
	}
	return e.awaitSync(ctx)
}

// SetPaused stops or resumes deliveries from a queue. It still takes messages.
func (e *Engine) SetPaused(ctx context.Context, address string, paused bool) error {
	return e.operate(ctx, address, func(q *queue) error {
		q.paused = paused
		q.save()
		q.wakeAll()
		return nil
	})
}

// Delete deletes a queue or subscription with its messages, and closes its consumers.
func (e *Engine) Delete(ctx context.Context, address string) error {
	return e.operate(ctx, address, e.removeQueue)
}

// EndInstance ends a running instance of a process.
func (e *Engine) EndInstance(ctx context.Context, address string, id uint64) error {
	return e.operate(ctx, address, func(q *queue) error {
		if q.process == nil || q.process.instances.get(id) == nil {
			return Refuse(ErrNotFound, "%s has no instance %d", q, id)
		}
		(*q.process.instances.get(id)).remove()
		return nil
	})
}
