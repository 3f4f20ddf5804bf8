package tidings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A Consumer receives the messages of a queue or subscription. It stays attached
// until it is closed, whether or not anyone is in Receive.
type Consumer struct {
	conn *Conn

	// The connection's lock guards the rest.
	subscription Subscription
	link         *link
	prefetched   []*Delivery
	paused       bool
	// changed is notified when a message arrives, credit is used or the link ends.
	changed signal
	err     error // why the consumer ended
}

// Subscribe returns a consumer once the broker has the subscription.
func (c *Conn) Subscribe(ctx context.Context, s Subscription) (*Consumer, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	consumer, err := c.subscribe(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", s.From, err)
	}
	return consumer, nil
}

func (c *Conn) subscribe(ctx context.Context, s Subscription) (*Consumer, error) {
	if err := s.check(&c.dialer); err != nil {
		return nil, err
	}
	s.Prefetch = cmp.Or(s.Prefetch, DefaultPrefetch)
	var k *Consumer
	err := c.connected(ctx, func(socket *socket) error {
		k = &Consumer{conn: c, subscription: s, paused: s.browse}
		if err := k.attach(socket); err != nil {
			return err
		}
		err := k.link.awaitOpen(ctx)
		if err != nil {
			k.link.detach(!s.Durable)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if s.From.IsZero() {
		k.subscription.From.Name = k.link.answer.Source.Address
	}
	c.consumers[k] = struct{}{}
	return k, nil
}

func (k *Consumer) attach(s *socket) error {
	if err := k.subscription.supportedBy(s); err != nil {
		return err
	}
	l, err := s.attachSubscription(k.subscription.attachFrame(k.conn))
	if err == nil {
		k.link, l.consumer = l, k
	}
	return err
}

// onLinkEnd drops what the broker has taken back. The consumer outlives a broken
// socket, unless what it reads from does not.
func (k *Consumer) onLinkEnd(cause error) {
	k.prefetched = nil
	if s := &k.subscription; !errors.Is(cause, ErrDisconnected) || s.From.Kind.temporary() || s.browse {
		k.end(cause)
	}
	k.changed.notify()
}

func (k *Consumer) end(cause error) {
	k.err = cmp.Or(k.err, cause)
	delete(k.conn.consumers, k)
	k.changed.notify()
}

// grant renews the broker's credit once half of the prefetch is used.
func (k *Consumer) grant() {
	l, prefetch := k.link, min(k.subscription.Prefetch, math.MaxInt32)
	if int(l.credit)+len(k.prefetched) <= prefetch/2 && !k.paused && l.open() {
		l.credit = uint32(prefetch - len(k.prefetched))
		l.flow(false)
	}
}

func (k *Consumer) onTransfer(l *link, t *amqp.Transfer) error {
	limit := k.conn.dialer.MaxMessageBytes
	progress, err := l.assembler.Add(t, limit)
	if progress == amqp.Incomplete {
		return err
	}
	l.use(1)
	arrived := &l.assembler.Delivery
	d := &Delivery{link: l, id: arrived.ID, settled: arrived.Settled}
	switch progress {
	case amqp.Complete:
		err = d.decode(arrived.Payload, k.subscription.From)
	case amqp.TooLarge:
		err = fmt.Errorf("it is over the consumer's limit of %d bytes", limit)
	default:
		k.grant()
		return nil
	}
	arrived.Payload = nil
	if err == nil {
		k.prefetched = append(k.prefetched, d)
		return nil
	}
	k.conn.dialer.Log.Error("rejected an unreadable message", "destination", k.subscription.From.String(), "error", err)
	l.socket.settle(rejected(fmt.Errorf("unreadable message: %w", err)), d)
	k.grant()
	return nil
}

// Destination returns what the consumer reads from, with its name if it is temporary.
func (k *Consumer) Destination() Destination { return k.subscription.From }

// Receive waits for the next message, which the caller then settles. The end of
// ctx leaves the consumer as it was.
func (k *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	var one [1]*Delivery
	_, err := k.ReceiveBatch(ctx, one[:0], 1)
	return one[0], err
}

// ReceiveBatch waits for one message, and appends to batch as many as have
// arrived, up to limit.
func (k *Consumer) ReceiveBatch(ctx context.Context, batch []*Delivery, limit int) ([]*Delivery, error) {
	c := k.conn
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := cmp.Or(k.err, ctx.Err()); err != nil {
		return batch, err
	}
	k.paused = false
	k.grant()
	if err := c.await(ctx, &k.changed, func() bool { return len(k.prefetched) > 0 || k.err != nil }); err != nil || k.err != nil {
		return batch, cmp.Or(err, k.err)
	}
	taken := k.prefetched[:min(max(limit, 1), len(k.prefetched))]
	batch, k.prefetched = append(batch, taken...), k.prefetched[len(taken):]
	clear(taken)
	k.grant()
	return batch, nil
}

// SetPrefetch changes how far the broker may send ahead, from the next credit on.
func (k *Consumer) SetPrefetch(messages int) {
	k.conn.mutex.Lock()
	defer k.conn.mutex.Unlock()
	k.subscription.Prefetch = max(messages, 1)
}

// Pause gives back the prefetched messages and takes no more until the next
// Receive. To keep the order when a message fails, pause before handing it back.
func (k *Consumer) Pause(ctx context.Context) error {
	k.conn.mutex.Lock()
	defer k.conn.mutex.Unlock()
	k.paused = true
	err := k.drain(ctx)
	// While the broker has credit, later messages would overtake those given back.
	if err == nil && k.paused {
		k.releasePrefetched()
	}
	return err
}

// drain has the broker use up or give up its credit, so that nothing is on its way.
func (k *Consumer) drain(ctx context.Context) error {
	l := k.link
	if l.open() && l.credit > 0 {
		l.flow(true)
	}
	err := k.conn.await(ctx, &k.changed, func() bool { return l.credit == 0 || l.err != nil || !k.paused })
	return cmp.Or(k.err, err)
}

func (k *Consumer) releasePrefetched() {
	k.link.socket.settle(amqp.State{Outcome: amqp.Released}, k.prefetched...)
	k.prefetched = nil
}

// Close detaches the consumer, once the broker has its acknowledgements. Unsettled
// messages return to their queue, and a durable subscription goes on collecting.
func (k *Consumer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	k.conn.mutex.Lock()
	defer k.conn.mutex.Unlock()
	if k.err != nil {
		return nil
	}
	if !k.conn.extended && !k.subscription.browse {
		// Other brokers may count an attempt for what is not released before the detach.
		k.paused = true
		_ = k.drain(ctx)
		k.releasePrefetched()
	}
	k.end(errDetached)
	k.link.detach(!k.subscription.Durable)
	return k.link.awaitEnd(ctx)
}

// Browse yields the messages of a queue that match a selector, which may be empty,
// and leaves them there. An error ends the sequence.
func (c *Conn) Browse(ctx context.Context, queue Destination, selector string) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		if queue.Kind == KindTopic {
			yield(nil, invalid("browse %s: a topic holds no messages", queue))
			return
		}
		k, err := c.Subscribe(ctx, Subscription{From: queue, Selector: selector, browse: true})
		if err != nil {
			yield(nil, err)
			return
		}
		defer k.Close()
		for {
			page, err := k.nextPage(ctx)
			if len(page) == 0 && err == nil && !k.link.socket.offers(amqp.Tidings) {
				// Artemis may finish the last page's drain late, on this page's credit.
				time.Sleep(lateDrainPause)
				page, err = k.nextPage(ctx)
			}
			for _, d := range page {
				if !yield(&d.Message, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
		}
	}
}

const (
	browsePage     = 256
	lateDrainPause = 100 * time.Millisecond
)

func (k *Consumer) nextPage(ctx context.Context) (page []*Delivery, err error) {
	k.conn.mutex.Lock()
	defer k.conn.mutex.Unlock()
	k.link.credit = browsePage
	err = k.drain(ctx)
	page, k.prefetched = k.prefetched, nil
	return page, err
}
