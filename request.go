package tidings

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
)

// Request sends a message and waits for the answer, which must come to its ReplyTo
// with its CorrelationID; see [Conn.Reply]. Request sets the first, and the second
// unless the caller has. The reply queue is temporary, so a request that a broken
// socket interrupts fails with [ErrDisconnected].
func (c *Conn) Request(ctx context.Context, to Destination, m *Message) (*Message, error) {
	replies, err := c.replyQueue(ctx)
	if err != nil {
		return nil, err
	}
	request := *m
	request.ReplyTo = replies.consumer.Destination()
	if request.CorrelationID == "" {
		request.CorrelationID = "ID:" + rand.Text()
	}
	answer := make(chan *Message, 1)
	if _, taken := replies.waiting.LoadOrStore(request.CorrelationID, answer); taken {
		return nil, fail(ErrInUse, "another request is waiting with correlation id %q", request.CorrelationID)
	}
	defer replies.waiting.Delete(request.CorrelationID)
	if err := c.Send(ctx, to, &request); err != nil {
		return nil, err
	}
	select {
	case reply := <-answer:
		return reply, nil
	case <-replies.ended:
		err = replies.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, fmt.Errorf("request to %s got no reply: %w", to, err)
}

// Reply sends the answer to a request.
func (c *Conn) Reply(ctx context.Context, request, answer *Message) error {
	if request.ReplyTo.IsZero() {
		return invalid("message %s has no reply-to destination", request.ID)
	}
	return c.Send(ctx, request.ReplyTo, answer.InReplyTo(request))
}

// A replyQueue takes the answers to all of a socket's requests.
type replyQueue struct {
	consumer *Consumer
	waiting  sync.Map // chan *Message by correlation id
	ended    chan struct{}
	err      error // set before ended closes
}

func (c *Conn) replyQueue(ctx context.Context) (*replyQueue, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.await(ctx, &c.changed, func() bool { return !c.openingReplies }); err != nil {
		return nil, err
	}
	if c.replies != nil && c.replies.consumer.err == nil {
		return c.replies, nil
	}
	c.openingReplies = true
	consumer, err := c.subscribe(ctx, Subscription{From: TemporaryQueue()})
	c.openingReplies = false
	c.changed.notify()
	if err != nil {
		return nil, fmt.Errorf("create a reply queue: %w", err)
	}
	c.replies = &replyQueue{consumer: consumer, ended: make(chan struct{})}
	go c.replies.dispatch()
	return c.replies, nil
}

// dispatch runs until the consumer ends with its socket. It drops late answers.
func (q *replyQueue) dispatch() {
	defer close(q.ended)
	for {
		var d *Delivery
		if d, q.err = q.consumer.Receive(context.Background()); q.err != nil {
			return
		}
		d.Ack()
		waiter, _ := q.waiting.Load(d.CorrelationID)
		answer, _ := waiter.(chan *Message)
		select {
		case answer <- &d.Message:
		default:
		}
	}
}
