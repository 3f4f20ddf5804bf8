package tidings

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A connection keeps a copy of each send until it is confirmed. Past either of
// these limits, a send waits.
const (
	maxUnconfirmed      = 8192
	maxUnconfirmedBytes = 32 << 20
)

// Send sends a message and waits until the broker has it, on disk if it is
// persistent. It waits through a reconnect. If ctx ends first, the message may or
// may not have been stored, but the client will not send it afterwards.
func (c *Conn) Send(ctx context.Context, to Destination, m *Message) error {
	sent := c.SendAsync(ctx, to, m)
	err := sent.Wait(ctx)
	if err != nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		sent.resolve(err)
	}
	return err
}

// SendAsync is Send without the wait, for keeping many messages in flight. They
// arrive in order. It blocks, until ctx ends, only while 8,192 messages or 32 MiB
// are unconfirmed. Any failure is reported by the confirmation.
func (c *Conn) SendAsync(ctx context.Context, to Destination, m *Message) *Confirmation {
	return c.send(ctx, to, m, nil)
}

// A Confirmation is the broker's answer to a send, once it comes. The connection's
// lock guards it.
type Confirmation struct {
	conn      *Conn
	sender    *sender
	to        Destination
	messageID string
	tx        *Tx
	payload   *amqp.Encoder // until resolved
	written   bool
	resolved  bool
	changed   signal
	err       error
	// declared is the answer to a declare.
	declared []byte
}

// MessageID returns the id that the message was sent with.
func (p *Confirmation) MessageID() string { return p.messageID }

// Wait returns nil once the broker has the message. The send goes on if ctx ends.
func (p *Confirmation) Wait(ctx context.Context) error {
	p.conn.mutex.Lock()
	defer p.conn.mutex.Unlock()
	return p.describe(p.await(ctx))
}

// Err returns the failure if one is known by now. It does not wait.
func (p *Confirmation) Err() error {
	p.conn.mutex.Lock()
	defer p.conn.mutex.Unlock()
	return p.describe(p.err)
}

func (p *Confirmation) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("send to %s: %w", p.to, err)
}

func (p *Confirmation) await(ctx context.Context) error {
	if s := p.conn.socket; !p.resolved && s != nil && len(s.out) > 0 {
		s.flush()
	}
	if err := p.conn.await(ctx, &p.changed, func() bool { return p.resolved }); err != nil {
		return err
	}
	return p.err
}

var payloads = sync.Pool{New: func() any { return new(amqp.Encoder) }}

func newPayload() *amqp.Encoder {
	payload, _ := payloads.Get().(*amqp.Encoder)
	*payload = (*payload)[:0]
	return payload
}

// resolve ends a send. Only the first outcome counts.
func (p *Confirmation) resolve(err error) {
	if p.resolved {
		return
	}
	c := p.conn
	if p.payload != nil {
		c.unconfirmed--
		c.unconfirmedBytes -= len(*p.payload)
		payloads.Put(p.payload)
	}
	p.resolved, p.err, p.payload = true, err, nil
	if p.tx != nil {
		p.tx.onSendResolved(p)
	}
	p.changed.notify()
	c.changed.notify()
}

func (c *Conn) send(ctx context.Context, to Destination, m *Message, tx *Tx) *Confirmation {
	p := &Confirmation{conn: c, to: to, tx: tx}
	err := cmp.Or(ctx.Err(), m.check(to))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if tx != nil {
		tx.unconfirmed++
	}
	if err == nil {
		err = c.enqueue(ctx, p, m)
	}
	if err != nil {
		p.resolve(err)
	}
	return p
}

func (c *Conn) enqueue(ctx context.Context, p *Confirmation, m *Message) error {
	err := c.await(ctx, &c.changed, func() bool {
		return c.unconfirmed < maxUnconfirmed && c.unconfirmedBytes < maxUnconfirmedBytes || c.err != nil
	})
	if err = cmp.Or(err, c.err, p.tx.usable()); err != nil {
		return err
	}
	if !m.DeliverAt.IsZero() && c.socket != nil && !c.socket.offers(amqp.DelayedDelivery) {
		return fail(ErrUnsupported, "this broker cannot delay a message")
	}
	if p.messageID = m.ID; m.ID == "" {
		p.messageID = "ID:" + c.id + "-" + strconv.FormatUint(c.nextSerial(), 10)
	}
	var origin mark
	if p.tx == nil && c.extended {
		c.sequence++
		origin = mark{c.id, c.sequence}
	}
	payload := newPayload()
	if *payload, err = m.encode(*payload, p.to, p.messageID, origin); err != nil {
		return err
	}
	c.senderTo(p.to).add(p, payload)
	return nil
}
