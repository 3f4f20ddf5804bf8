package tidings

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A connection keeps a copy of each send until it is confirmed. Past either of
// these limits, a send waits.
const (
	maxUnconfirmed      = 8192
	maxUnconfirmedBytes = 32 << 20
)

// maxSenders bounds the idle links kept for a broker that needs one per destination.
const maxSenders = 256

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
	c.sequence++
	origin := mark{c.id, c.sequence}
	if p.messageID = m.ID; m.ID == "" {
		p.messageID = origin.messageID()
	}
	if p.tx != nil || !c.extended {
		origin = mark{}
	}
	payload := newPayload()
	if *payload, err = m.encode(*payload, p.to, p.messageID, origin); err != nil {
		return err
	}
	c.senderTo(p.to).add(p, payload)
	return nil
}

func (c *Conn) senderTo(to Destination) *sender {
	if c.relay {
		to = Destination{}
	}
	if s := c.senders[to]; s != nil {
		return s
	}
	if len(c.senders) >= maxSenders {
		c.dropIdleSenders()
	}
	s := &sender{conn: c, target: &amqp.Terminus{}}
	if !c.relay {
		s.target = to.terminus()
	}
	c.senders[to] = s
	return s
}

func (c *Conn) dropIdleSenders() {
	busy := map[*sender]bool{}
	if c.socket != nil {
		for _, p := range c.socket.unsettled {
			if p != nil {
				busy[p.sender] = true
			}
		}
	}
	for to, s := range c.senders {
		if len(s.unsent) == 0 && !busy[s] {
			delete(c.senders, to)
			if s.link != nil {
				s.link.detach(true)
			}
		}
	}
}

func (d Destination) terminus() *amqp.Terminus {
	return &amqp.Terminus{Address: d.Name, Capabilities: []amqp.Symbol{amqp.NodeCapabilities[d.Kind]}}
}

// A sender writes messages for one target in order, as the broker gives credit. It
// attaches a link whenever it needs one. The connection's lock guards it.
type sender struct {
	conn   *Conn
	target *amqp.Terminus
	link   *link
	unsent []*Confirmation
}

func (s *sender) add(p *Confirmation, payload *amqp.Encoder) {
	p.sender, p.payload = s, payload
	s.conn.unconfirmed++
	s.conn.unconfirmedBytes += len(*payload)
	s.unsent = append(s.unsent, p)
	s.pump()
}

func (s *sender) pump() {
	socket := s.conn.socket
	if socket == nil || len(s.unsent) == 0 {
		return
	}
	if s.link == nil || s.link.err != nil {
		name := fmt.Sprintf("tidings:sender:%s:%d", s.conn.id, s.conn.nextSerial())
		s.link = socket.attach(&amqp.Attach{Name: name, Role: amqp.Sender, Source: &amqp.Terminus{}, Target: s.target})
		s.link.sender = s
	}
	taken := 0
	for ; taken < len(s.unsent) && s.link.credit > 0 && s.link.open(); taken++ {
		s.transfer(s.unsent[taken])
	}
	clear(s.unsent[:taken])
	if taken == len(s.unsent) {
		s.unsent = s.unsent[:0]
	} else {
		s.unsent = s.unsent[taken:]
	}
}

func (s *sender) transfer(p *Confirmation) {
	l, socket := s.link, s.link.socket
	if p.resolved {
		return
	}
	if limit := l.answer.MaxMessageSize; limit > 0 && uint64(len(*p.payload)) > limit {
		p.resolve(fail(ErrLimit, "the message has %d bytes and the broker takes %d; split it, or raise the broker's limit", len(*p.payload), limit))
		return
	}
	delivery := amqp.Delivery{Handle: l.request.Handle, Payload: *p.payload}
	if p.tx != nil {
		delivery.State.Transaction = p.tx.id
	}
	socket.out = socket.session.Send(socket.out, &delivery, nil)
	l.count++
	l.credit--
	p.written = true
	// Behind a send in flight, more are likely to follow. Waiting for any of them flushes.
	if socket.unsettled = append(socket.unsettled, p); len(socket.unsettled) == 1 && p.tx == nil {
		socket.flush()
	} else {
		socket.flushSoon()
	}
}

// requeue puts the sends that a broken socket left unanswered before the unsent
// ones, and fails all that belong to a transaction, which ended with the socket.
func (s *sender) requeue(unanswered []*Confirmation, lost error) {
	s.unsent = slices.DeleteFunc(append(unanswered, s.unsent...), func(p *Confirmation) bool {
		if p.tx != nil {
			p.resolve(rolledBack(lost))
		} else if s.target.Coordinator {
			p.resolve(lost)
		}
		return p.resolved
	})
}

func (s *sender) failUnsent(cause error) {
	for _, p := range s.unsent {
		p.resolve(cause)
	}
	s.unsent = nil
}

func (s *sender) onDetach(l *link) {
	s.failUnsent(l.err)
	for i, p := range l.socket.unsettled {
		if p != nil && p.sender == s {
			p.resolve(l.err)
			l.socket.unsettled[i] = nil
		}
	}
	l.socket.trimUnsettled()
}

// onOutcome resolves the sends that a disposition answers.
func (s *socket) onOutcome(d *amqp.Disposition) {
	var err error
	switch d.State.Outcome {
	case amqp.Accepted, amqp.Declared:
	case amqp.Rejected, amqp.Released, amqp.Modified:
		err = refusal(d.State.Error, "did not take the message")
	default:
		if !d.Settled {
			return
		}
	}
	// Ids wrap around, so they are compared by their distance from the oldest.
	first, last := int32(d.First-s.firstUnsettled), int32(d.Last-s.firstUnsettled)
	for i := max(int(first), 0); i <= int(last) && i < len(s.unsettled); i++ {
		if p := s.unsettled[i]; p != nil {
			if d.State.Outcome == amqp.Declared {
				p.declared = slices.Clone(d.State.Transaction)
			}
			p.resolve(err)
			s.unsettled[i] = nil
		}
	}
	if !d.Settled {
		s.out = s.session.AppendDisposition(s.out, amqp.Disposition{Role: amqp.Sender, First: d.First, Last: d.Last, Settled: true})
	}
	s.trimUnsettled()
}

func (s *socket) trimUnsettled() {
	for len(s.unsettled) > 0 && s.unsettled[0] == nil {
		s.unsettled = s.unsettled[1:]
		s.firstUnsettled++
	}
}
