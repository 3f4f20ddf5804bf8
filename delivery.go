package tidings

import (
	"context"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A Delivery is a received message, which stays with its consumer until it is
// settled by one of the methods here or by [Tx.Ack]. Only the first of those counts.
//
// The methods do not wait for the broker. If the socket breaks before it has heard,
// the message comes again; acknowledge in a transaction to know for sure.
type Delivery struct {
	Message
	link    *link
	id      uint32
	settled bool // guarded by the connection's lock
}

// Ack removes the message from its queue.
func (d *Delivery) Ack() {
	s := d.link.socket
	s.conn.mutex.Lock()
	defer s.conn.mutex.Unlock()
	if d.claim() {
		s.accepted = append(s.accepted, d.id)
		s.flushSoon()
	}
}

// Release gives the message back as if it had not been delivered.
func (d *Delivery) Release() { d.settle(amqp.State{Outcome: amqp.Released}) }

// Fail gives the message back and counts the attempt. At the queue's limit of
// attempts the broker dead-letters it.
func (d *Delivery) Fail() { d.settle(amqp.State{Outcome: amqp.Modified, DeliveryFailed: true}) }

// FailAfter is Fail with a delay before the next attempt, unless the queue has
// retry delays of its own. The message's group waits with it, and other messages
// go on. Brokers other than Tidings cannot be asked for that, so with them the
// call itself waits, until ctx ends at the latest.
func (d *Delivery) FailAfter(ctx context.Context, delay time.Duration) {
	state := amqp.State{Outcome: amqp.Modified, DeliveryFailed: true}
	if d.link.socket.offers(amqp.Tidings) {
		state.RetryDelay = max(delay.Milliseconds(), 0)
	} else {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	d.settle(state)
}

// Reject tells the broker that the message is at fault, so that it is dead-lettered.
// The cause goes with it, and may be nil.
func (d *Delivery) Reject(cause error) { d.settle(rejected(cause)) }

// Lost reports whether the broker has taken the message back, because the socket
// broke or the consumer closed. It can then no longer be settled.
func (d *Delivery) Lost() bool { return d.link.ended.Load() }

// maxCauseRunes keeps a rejection well within the frame size of any broker.
const maxCauseRunes = 1000

func rejected(cause error) amqp.State {
	state := amqp.State{Outcome: amqp.Rejected}
	if cause != nil {
		state.Error = amqp.Errorf(amqp.InternalError, "%.*s", maxCauseRunes, strings.ToValidUTF8(cause.Error(), "?"))
	}
	return state
}

func (d *Delivery) settle(state amqp.State) {
	s := d.link.socket
	s.conn.mutex.Lock()
	defer s.conn.mutex.Unlock()
	s.settle(state, d)
}

// held reports whether the delivery is still the client's to settle.
func (d *Delivery) held() bool { return !d.settled && d.link.err == nil && !d.link.detaching }

// claim marks the delivery settled, and reports whether the broker must be told.
func (d *Delivery) claim() bool {
	held := d.held()
	d.settled = true
	return held
}

func (s *socket) settle(state amqp.State, deliveries ...*Delivery) {
	ids := make([]uint32, 0, len(deliveries))
	for _, d := range deliveries {
		if d.claim() {
			ids = append(ids, d.id)
		}
	}
	s.appendAccepted()
	s.appendRanges(ids, state)
	s.flushSoon()
}
