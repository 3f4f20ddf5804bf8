package admin

import (
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

func (c call) purge(in *body[api.Selection]) (api.Outcome, error) {
	needs := []need{toManage}
	if in.Body.Selector != "" {
		needs = append(needs, toRead) // The count would tell what the messages hold.
	}
	return c.take(in.Body, needs, func(s engine.Selection) (int, error) { return c.Engine.Purge(c.ctx, s) })
}

// move needs the right to read, or it would be a way to get at any queue's messages.
func (c call) move(in *body[api.Move]) (api.Outcome, error) {
	if !c.mayMoveTo(in.Body.To) {
		return api.Outcome{}, c.forbid("move messages to", in.Body.To)
	}
	return c.take(in.Body.Selection, []need{toManage, toRead}, func(s engine.Selection) (int, error) {
		return c.Engine.Move(c.ctx, s, in.Body.To)
	})
}

func (c call) mayMoveTo(address string) bool {
	if q, found := c.Engine.Describe(address); found {
		return c.fills(q)
	}
	d := message.ParseDestination(address, message.Queue)
	return c.who.May(engine.ActionCreate, d) && c.fills(engine.QueueInfo{Destination: d})
}

// fills reports whether the user may put messages straight into a queue.
func (c call) fills(q engine.QueueInfo) bool {
	return c.manages(&q) || q.Subscription == nil && c.who.May(engine.ActionSend, q.Destination)
}

func (c call) retry(in *body[api.Selection]) (api.Outcome, error) {
	return c.take(in.Body, []need{toManage, toRead}, func(s engine.Selection) (int, error) {
		return c.Engine.Retry(c.ctx, s, c.fills)
	})
}

func (c call) take(s api.Selection, needs []need, act func(engine.Selection) (int, error)) (outcome api.Outcome, err error) {
	q, err := c.queue(s.Address, needs...)
	if err != nil {
		return outcome, err
	}
	outcome.Messages, err = act(engine.Selection{Address: q.Address, Selector: s.Selector, Limit: s.Limit})
	if after, err := c.Engine.Queue(q.Address); err == nil {
		outcome.Remaining = after.Depth
	}
	return outcome, err
}

func (c call) pause(in *body[api.Target]) (api.Queue, error)  { return c.setPaused(in.Body, true) }
func (c call) resume(in *body[api.Target]) (api.Queue, error) { return c.setPaused(in.Body, false) }

func (c call) setPaused(t api.Target, paused bool) (api.Queue, error) {
	q, err := c.queue(t.Address, toManage)
	if err != nil {
		return api.Queue{}, err
	}
	q.Paused = paused
	return c.summarize(q), c.Engine.SetPaused(c.ctx, q.Address, paused)
}

func (c call) deleteQueue(in *Addressing) (api.Queue, error) {
	q, err := c.queue(in.Address, toManage)
	if err != nil {
		return api.Queue{}, err
	}
	return c.summarize(q), c.Engine.Delete(c.ctx, q.Address)
}

type instanceQuery struct {
	Addressing

	ID uint64 `query:"id" required:"true"`
}

func (c call) endInstance(in *instanceQuery) (api.Queue, error) {
	q, err := c.queue(in.Address, toManage)
	if err == nil {
		err = c.Engine.EndInstance(c.ctx, q.Address, in.ID)
	}
	if err != nil {
		return api.Queue{}, err
	}
	return c.getQueue(&in.Addressing)
}
