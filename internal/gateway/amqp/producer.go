package amqp

import (
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// qpidLink starts the name of the links that Qpid JMS sends on.
const qpidLink = "qpid-jms:"

// A producer sends a link's messages to the engine.
type producer struct {
	connection *connection
	// to is the link's destination. On an anonymous relay it is that of the latest
	// message, and address is how that message wrote it.
	to        message.Destination
	anonymous bool
	address   string
	// idPrefix is what the ids of a Qpid JMS producer's own messages start with.
	idPrefix string
}

func newProducer(l *link, p, reply *wire.Attach) (_ *producer, err error) {
	c := l.session.connection
	r := &producer{connection: c}
	if strings.HasPrefix(p.Name, qpidLink+"sender:") && p.Source != nil && p.Source.Address != "" {
		r.idPrefix = "ID:" + strings.TrimPrefix(p.Source.Address, "ID:") + "-"
	}
	if reply.Target == nil {
		reply.Target = &wire.Terminus{}
	}
	if r.anonymous = reply.Target.Address == "" && !reply.Target.Dynamic; r.anonymous {
		return r, nil
	}
	if r.to, err = l.node(reply.Target); err != nil {
		return nil, err
	}
	return r, c.engine.CheckSend(r.to)
}

func (r *producer) stop() {}

func (r *producer) take(d *wire.Delivery, refusal error) (wire.State, error) {
	accepted := wire.State{Outcome: wire.Accepted}
	var tx *engine.Tx
	if d.State.Transaction != nil {
		t, err := r.connection.transaction(d.State.Transaction)
		if err != nil {
			return wire.State{}, err
		}
		tx, accepted.Transaction = t.Tx, t.id
	}
	if refusal == nil {
		refusal = r.send(d, tx)
	}
	if refusal != nil && tx != nil {
		tx.Doom(refusal)
	}
	return accepted, refusal
}

func (r *producer) send(d *wire.Delivery, tx *engine.Tx) error {
	c := r.connection
	t, err := c.parse(d)
	if err != nil {
		return err
	}
	if r.anonymous {
		if err := r.route(t); err != nil {
			return err
		}
	}
	origin := c.annotatedOrigin(t)
	if r.idPrefix != "" && tx == nil {
		origin = r.qpidOrigin(t)
	}
	return c.engine.Send(t.Message(r.to, c.now, c.engine.Resolve), origin, tx)
}

// parse reads a delivery's message. The result lasts until the next call.
func (c *connection) parse(d *wire.Delivery) (*message.Transfer, error) {
	if d.Format != 0 {
		return nil, wire.Errorf(wire.NotImplemented, "message-format %#x is not supported; use the standard one, 0", d.Format)
	}
	t := &c.transfer
	if err := t.Parse(d.Payload); err != nil {
		return nil, err
	}
	if limit := c.socket.Broker().Limits().HeaderBytes; len(d.Payload)-len(t.Sections.Body) > limit {
		return nil, wire.Errorf(wire.MessageSizeExceeded,
			"the message's headers and properties exceed %d bytes; send fewer or raise limits.header-size", limit)
	}
	return t, nil
}

// route points an anonymous relay at a message's own destination.
func (r *producer) route(t *message.Transfer) error {
	switch address, kind, stated := t.To(); {
	case len(address) == 0:
		return wire.Errorf(wire.InvalidField, "the message has no destination; set its `to` property or the link's target address")
	case !stated:
		r.to, r.address = r.connection.engine.Resolve(string(address)), ""
	case string(address) != r.address || kind != r.to.Kind:
		r.address = string(address)
		r.to = message.ParseDestination(r.address, kind)
	}
	return nil
}

// qpidOrigin trusts a message id only if this link's producer made it. Any other was
// copied from a received message, and says nothing about resending.
func (r *producer) qpidOrigin(t *message.Transfer) engine.Origin {
	id, n := t.ID.Bytes(), len(r.idPrefix)
	if len(id) > n && string(id[:n]) == r.idPrefix {
		if sequence, err := strconv.ParseUint(string(id[n:]), 10, 64); err == nil {
			return engine.Origin{Producer: r.idPrefix, Sequence: sequence}
		}
	}
	return engine.Origin{}
}

// annotatedOrigin likewise trusts only a producer that belongs to this connection.
func (c *connection) annotatedOrigin(t *message.Transfer) engine.Origin {
	sequence, ok := t.Sequence.Uint()
	if !ok {
		return engine.Origin{}
	}
	if name := t.Producer.Bytes(); string(name) != c.producer {
		c.producer = string(name)
	}
	return c.ownOrigin(c.producer, sequence)
}

func (c *connection) ownOrigin(producer string, sequence uint64) engine.Origin {
	if c.id == "" || !strings.HasPrefix(producer, c.id) {
		return engine.Origin{}
	}
	return engine.Origin{Producer: producer, Sequence: sequence}
}
