package tidings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A link is an AMQP link on one socket. It belongs to a sender, to a consumer, or
// to a question for the broker. The connection's lock guards it.
type link struct {
	socket   *socket
	request  *amqp.Attach
	answer   *amqp.Attach
	sender   *sender
	consumer *Consumer

	// count and credit are the link's flow state (AMQP 2.6.7).
	count, credit uint32
	assembler     amqp.Assembler

	detaching bool
	err       error // why the link ended
	// ended mirrors err for those without the lock.
	ended atomic.Bool
}

// errDetached ends a link that the client itself detached.
var errDetached = fail(ErrClosed, "the consumer is closed")

// attach asks for a link, under a name that no other link of the socket has.
func (s *socket) attach(request *amqp.Attach) *link {
	request.Handle = uint32(len(s.linksByName))
	if last := len(s.freeHandles) - 1; last >= 0 {
		request.Handle, s.freeHandles = s.freeHandles[last], s.freeHandles[:last]
	}
	l := &link{socket: s, request: request}
	s.linksByName[request.Name] = l
	s.write(request)
	return l
}

// attachSubscription is attach for a link whose name the user chose.
func (s *socket) attachSubscription(request *amqp.Attach) (*link, error) {
	if s.linksByName[request.Name] != nil {
		return nil, fail(ErrInUse, "subscription %q has a consumer on this connection; close it first", request.Name)
	}
	return s.attach(request), nil
}

func (s *socket) onAttach(answer *amqp.Attach) error {
	l := s.linksByName[answer.Name]
	if l == nil || l.answer != nil {
		return fmt.Errorf("the broker attached link %q unasked", answer.Name)
	}
	l.answer, s.linksByHandle[answer.Handle] = answer, l
	if l.request.Role == amqp.Receiver {
		l.count = answer.InitialDeliveryCount
	}
	if l.consumer != nil {
		l.consumer.grant()
	}
	s.conn.changed.notify()
	return nil
}

// open reports whether the link is in use. A broker refuses one by answering
// without its own terminus, and then gives the reason in a detach.
func (l *link) open() bool {
	if l == nil || l.answer == nil || l.detaching || l.err != nil {
		return false
	}
	if l.request.Role == amqp.Sender {
		return l.answer.Target != nil
	}
	return l.answer.Source != nil
}

// awaitOpen waits for the broker to accept or refuse the link.
func (l *link) awaitOpen(ctx context.Context) error {
	c := l.socket.conn
	err := c.await(ctx, &c.changed, func() bool { return l.open() || l.err != nil })
	return cmp.Or(err, l.err)
}

func (l *link) onFlow(p *amqp.Flow) {
	switch {
	case l.sender != nil:
		l.credit = p.Credit(l.count)
		l.sender.pump()
	case l.consumer != nil && p.DeliveryCount.Set && int32(p.DeliveryCount.Value-l.count) > 0:
		// The broker ends a drain by counting the unused credit as delivered.
		l.use(p.DeliveryCount.Value - l.count)
		l.consumer.grant()
	}
}

// use counts deliveries against a receiver's credit.
func (l *link) use(deliveries uint32) {
	l.count += deliveries
	l.credit -= min(l.credit, deliveries)
	l.consumer.changed.notify()
}

// flow tells the broker a receiver's credit.
func (l *link) flow(drain bool) {
	l.socket.write(&amqp.Flow{Handle: amqp.Some(l.request.Handle), DeliveryCount: amqp.Some(l.count), LinkCredit: amqp.Some(l.credit), Drain: drain})
}

// detach ends the link. With closed set, a durable subscription goes too.
func (l *link) detach(closed bool) {
	if !l.detaching && l.err == nil {
		l.detaching = true
		l.socket.write(&amqp.Detach{Handle: l.request.Handle, Closed: closed})
	}
}

// awaitEnd waits for the broker to answer a detach.
func (l *link) awaitEnd(ctx context.Context) error {
	c := l.socket.conn
	if err := c.await(ctx, &c.changed, func() bool { return l.err != nil }); err != nil || errors.Is(l.err, errDetached) {
		return err
	}
	return l.err
}

func (s *socket) onDetach(p *amqp.Detach) {
	l := s.linksByHandle[p.Handle]
	if l == nil {
		return
	}
	cause := errDetached
	if !l.detaching || p.Error != nil {
		cause = refusal(p.Error, "closed the link")
	}
	l.detach(p.Closed)
	delete(s.linksByHandle, p.Handle)
	delete(s.linksByName, l.request.Name)
	s.freeHandles = append(s.freeHandles, l.request.Handle)
	l.end(cause)
	if l.sender != nil {
		l.sender.onDetach(l)
	}
	s.conn.changed.notify()
}

func (l *link) end(cause error) {
	l.err = cause
	l.ended.Store(true)
	if l.consumer != nil {
		l.consumer.onLinkEnd(cause)
	}
}
