package tidings

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A Tx makes sends and acknowledgements take effect together or not at all. A
// connection may have many open at once. One that a broken socket interrupts is
// rolled back.
type Tx struct {
	conn *Conn
	slot *slot
	id   []byte
	// coordinator is the link that the transaction lasts no longer than.
	coordinator *link

	// The connection's lock guards the rest.
	unconfirmed  int
	confirmed    signal
	doom         error // why it cannot commit
	ended        bool
	acknowledged []*Delivery
	kept         bool // the broker refused to commit, and left acknowledged unsettled
}

// A slot runs transactions one after another. Its commits form one sequence, so
// the broker need only remember the latest. The next transaction is declared with
// the end of the last, which spares Begin a round trip.
type slot struct {
	mark
	declare     *Confirmation
	coordinator *link
}

var errTxEnded = fail(ErrClosed, "the transaction has ended")

func rolledBack(cause error) error {
	if errors.Is(cause, ErrRolledBack) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrRolledBack, cause)
}

// Transact runs work in a transaction, and commits unless it returns an error or panics.
func (c *Conn) Transact(ctx context.Context, work func(*Tx) error) error {
	tx, err := c.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Begin starts a transaction, which the caller must commit or roll back.
func (c *Conn) Begin(ctx context.Context) (*Tx, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.takeSlot()
	err := c.connected(ctx, func(*socket) error {
		if s.declare == nil || s.declare.err != nil || s.coordinator.err != nil {
			c.declare(s)
		}
		return s.declare.await(ctx)
	})
	if err != nil {
		c.idleSlots = append(c.idleSlots, s)
		return nil, fmt.Errorf("begin a transaction: %w", err)
	}
	return &Tx{conn: c, slot: s, id: s.declare.declared, coordinator: s.coordinator}, nil
}

func (c *Conn) takeSlot() (s *slot) {
	last := len(c.idleSlots) - 1
	if last < 0 {
		return &slot{mark: mark{producer: fmt.Sprintf("%s/tx%d", c.id, c.nextSerial())}}
	}
	s, c.idleSlots = c.idleSlots[last], c.idleSlots[:last]
	return s
}

func (c *Conn) declare(s *slot) {
	s.declare = c.control(amqp.Control{}, commitOptions{})
	s.coordinator = c.coordinator.link
}

// commitOptions are what a commit may ask of Tidings.
type commitOptions struct {
	mark
	keep bool
}

// control sends to the coordinator. There must be a socket.
func (c *Conn) control(control amqp.Control, commit commitOptions) *Confirmation {
	payload := newPayload()
	if commit.producer != "" {
		e := payload.Describe(amqp.AnnotationsSection)
		*payload = commit.annotate(e.Open()).Symbol(amqp.KeepAnnotation).Bool(commit.keep).CloseMap(len(e))
	}
	*payload = payload.Control(control)
	p := &Confirmation{conn: c}
	c.coordinator.add(p, payload)
	return p
}

// usable returns why no more can be added to the transaction, which may be nil.
func (tx *Tx) usable() error {
	switch {
	case tx == nil:
		return nil
	case tx.ended:
		return errTxEnded
	case tx.coordinator.err != nil:
		return rolledBack(tx.coordinator.err)
	}
	return nil
}

// Send adds a message without waiting for the broker. If the send fails, so does
// the commit; the confirmation serves only to learn of that earlier.
func (tx *Tx) Send(ctx context.Context, to Destination, m *Message) *Confirmation {
	return tx.conn.send(ctx, to, m, tx)
}

func (tx *Tx) onSendResolved(p *Confirmation) {
	tx.doom = cmp.Or(tx.doom, p.describe(p.err))
	if tx.unconfirmed--; tx.unconfirmed == 0 {
		tx.confirmed.notify()
	}
}

// Ack adds the acknowledgement of messages received on the same connection. A
// rollback gives them back and counts the attempt. If one is lost or already
// settled, Ack takes none of them and the transaction cannot commit.
func (tx *Tx) Ack(deliveries ...*Delivery) error {
	tx.conn.mutex.Lock()
	defer tx.conn.mutex.Unlock()
	if err := tx.usable(); err != nil {
		return err
	}
	socket := tx.coordinator.socket
	for _, d := range deliveries {
		if d.link.socket != socket || !d.held() {
			err := fmt.Errorf("message %s is settled, lost or from another connection", d.ID)
			tx.doom = cmp.Or(tx.doom, err)
			return rolledBack(err)
		}
	}
	socket.settle(amqp.State{Outcome: amqp.Accepted, Transaction: tx.id}, deliveries...)
	tx.acknowledged = append(tx.acknowledged, deliveries...)
	return nil
}

// Rollback undoes the transaction, unless it has ended. It need not wait, since
// the broker commits nothing unasked.
func (tx *Tx) Rollback() {
	tx.conn.mutex.Lock()
	defer tx.conn.mutex.Unlock()
	if !tx.ended {
		tx.rollback()
	}
}

func (tx *Tx) rollback() {
	c := tx.conn
	tx.ended = true
	for _, sender := range c.senders {
		for _, p := range sender.unsent {
			if p.tx == tx {
				p.resolve(ErrRolledBack)
			}
		}
	}
	if tx.coordinator.err == nil && c.err == nil {
		tx.discharge(true, commitOptions{})
	}
	c.idleSlots = append(c.idleSlots, tx.slot)
}

func (tx *Tx) discharge(fail bool, commit commitOptions) *Confirmation {
	answer := tx.conn.control(amqp.Control{Discharge: true, Transaction: tx.id, Fail: fail}, commit)
	tx.conn.declare(tx.slot)
	tx.coordinator.socket.flush()
	return answer
}

// Commit returns nil once the transaction is durable, and an error that matches
// [ErrRolledBack] if none of it took effect. If the socket breaks meanwhile, it
// reconnects and asks the broker which it was. [ErrInDoubt] remains for when ctx
// ends first, or the broker is not Tidings.
func (tx *Tx) Commit(ctx context.Context) error { return tx.finish(ctx, false) }

// TryCommit is Commit for a caller with a second plan. If Tidings refuses the
// commit, as when a queue has filled, kept is true: the acknowledged messages have
// lost no attempt and are the caller's to settle again.
func (tx *Tx) TryCommit(ctx context.Context) (kept bool, err error) {
	err = tx.finish(ctx, true)
	tx.conn.mutex.Lock()
	defer tx.conn.mutex.Unlock()
	return tx.kept, err
}

func (tx *Tx) finish(ctx context.Context, keep bool) error {
	c := tx.conn
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if tx.ended {
		return errTxEnded
	}
	tx.ended = true
	// Not every broker fails a commit for a refused send, so the answers come first.
	if tx.unconfirmed > 0 {
		tx.coordinator.socket.flush()
	}
	err := c.await(ctx, &tx.confirmed, func() bool { return tx.unconfirmed == 0 })
	if err = cmp.Or(tx.doom, err, ctx.Err(), c.err, tx.coordinator.err); err != nil {
		tx.rollback()
		return rolledBack(err)
	}
	err = tx.commit(ctx, keep)
	// A later commit in the slot would hide the outcome of one still under way.
	if !errors.Is(err, ErrInDoubt) {
		c.idleSlots = append(c.idleSlots, tx.slot)
	}
	return err
}

func (tx *Tx) commit(ctx context.Context, keep bool) error {
	var commit commitOptions
	if tx.coordinator.socket.offers(amqp.Tidings) {
		tx.slot.sequence++
		commit = commitOptions{tx.slot.mark, keep && tx.coordinator.answer.Target.Has(amqp.KeepsDeliveries)}
	}
	answer := tx.discharge(false, commit)
	err := answer.await(ctx)
	lost := errors.Is(err, ErrDisconnected)
	switch {
	case err == nil:
		return nil
	case answer.resolved && (!lost || !answer.written):
		if tx.kept = commit.keep && tx.coordinator.err == nil && errors.Is(err, ErrRolledBack); tx.kept {
			for _, d := range tx.acknowledged {
				d.settled = false
			}
		}
		return rolledBack(err)
	case lost && commit.producer != "":
		var committed bool
		cause := err
		if committed, err = tx.inquire(ctx, commit.mark); committed {
			return nil
		} else if err == nil {
			return rolledBack(cause)
		}
	}
	return fmt.Errorf("%w: %w", ErrInDoubt, err)
}

// inquire asks whether a commit took place. The new socket has evicted the old
// one, so the answer is final.
func (tx *Tx) inquire(ctx context.Context, commit mark) (committed bool, err error) {
	c := tx.conn
	err = c.connected(ctx, func(s *socket) error {
		if !s.offers(amqp.Tidings) || s.broker.ContainerID != tx.coordinator.socket.broker.ContainerID {
			return errors.New("the client reconnected to another broker")
		}
		l := s.attach(&amqp.Attach{
			Name: fmt.Sprintf("tidings:inquiry:%d", c.nextSerial()), Role: amqp.Receiver, Source: &amqp.Terminus{}, Target: &amqp.Terminus{},
			Properties: amqp.Map{{Key: amqp.CommittedProperty, Value: []any{commit.producer, commit.sequence}}},
		})
		defer l.detach(true)
		if err := c.await(ctx, &c.changed, func() bool { return l.answer != nil || l.err != nil }); l.answer == nil {
			return cmp.Or(err, l.err)
		}
		var answered bool
		if committed, answered = l.answer.Properties.Get(amqp.CommittedProperty).(bool); !answered {
			return errors.New("the broker would not say")
		}
		return nil
	})
	return committed, err
}
