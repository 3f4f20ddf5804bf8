package amqp

import (
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// senderCredit is how many messages a client may send ahead of their confirmation.
const senderCredit = 2000

// An inbound is the end of a link on which the client sends. It joins frames into
// deliveries, keeps the client in credit, and answers with what its target decides.
type inbound struct {
	*link

	target    target
	assembler wire.Assembler
	// deliveryCount is the link's delivery-count, and renewedAt what it was when
	// credit was last due.
	deliveryCount, renewedAt uint32
}

// A target is a [producer] or a [coordinator].
type target interface {
	// take returns the state of a delivery. A refusal that came before the payload
	// could be read is passed in, for the target to draw its consequences.
	take(d *wire.Delivery, refusal error) (wire.State, error)
	stop()
}

func (l *link) attachInbound(p, reply *wire.Attach) (err error) {
	in := &inbound{link: l, deliveryCount: p.InitialDeliveryCount, renewedAt: p.InitialDeliveryCount}
	reply.ReceiverSettleMode = wire.SettleFirst
	reply.MaxMessageSize = uint64(l.session.connection.socket.Broker().Limits().MessageBytes)
	if p.Target != nil && p.Target.Coordinator {
		in.target = newCoordinator(l, p, reply)
	} else if in.target, err = newProducer(l, p, reply); err != nil {
		return err
	}
	l.endpoint = in
	return nil
}

func (in *inbound) credit() wire.Flow {
	return wire.Flow{
		Handle: wire.Some(in.handle), DeliveryCount: wire.Some(in.deliveryCount), LinkCredit: wire.Some[uint32](senderCredit),
	}
}

func (in *inbound) start() { in.session.write(new(in.credit())) }

// flow has nothing to learn from a sender.
func (in *inbound) flow(*wire.Flow) {}

// reportCredit does not wait for the client's window: a client may be unable to read
// its deliveries until it has sent.
func (in *inbound) reportCredit() {
	socket := in.session.connection.socket
	socket.Out = in.session.frames.AppendFlow(socket.Out, in.credit())
}

func (in *inbound) stop(engine.Ending) {
	in.session.connection.buffered -= in.assembler.Buffered()
	in.assembler = wire.Assembler{}
	in.target.stop()
}

func (in *inbound) transfer(p *wire.Transfer) error {
	c := in.session.connection
	limit := c.socket.Broker().Limits().MessageBytes
	// However many links interleave their frames, they hold two full messages at most.
	c.buffered -= in.assembler.Buffered()
	room := min(limit, 2*limit-c.buffered)
	progress, err := in.assembler.Add(p, room)
	c.buffered += in.assembler.Buffered()
	if err != nil || progress == wire.Incomplete {
		return err
	}
	switch {
	case progress == wire.Complete:
		err = in.deliver(nil)
	case progress == wire.TooLarge && room == limit:
		err = in.deliver(wire.Errorf(wire.MessageSizeExceeded,
			"the message is larger than %d bytes; send less or raise limits.message-size", limit))
	case progress == wire.TooLarge:
		err = in.deliver(wire.Errorf(wire.ResourceLimitExceeded,
			"the connection's unfinished messages exceed %d bytes; send fewer large ones at once", 2*limit))
	}
	in.assembler.Delivery.Payload = nil
	if in.deliveryCount++; in.deliveryCount-in.renewedAt >= senderCredit/2 {
		in.renewedAt = in.deliveryCount
		c.answers.later(in.link.reportCredit)
	}
	return err
}

func (in *inbound) deliver(refusal error) error {
	d := &in.assembler.Delivery
	state, err := in.target.take(d, refusal)
	if err != nil {
		if fatal(err) != nil {
			return err
		}
		state.Outcome, state.Error = wire.Rejected, toWire(err)
	}
	switch {
	case !d.Settled:
		in.session.connection.answers.settle(in.session, d.ID, state)
	case err != nil && state.Transaction == nil:
		// The client wants no outcome, and no commit will fail: only this can tell it.
		in.fail(err)
	}
	return nil
}
