package openwire

import (
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

type producer struct {
	// origin is empty unless the client may resend, which spares the engine its records.
	origin   string
	windowed bool
}

func (c *connection) openProducer(info *wire.ProducerInfo) error {
	if c.producer(info.Producer) != nil {
		return nil
	}
	if err := checkOpen(c.producers, maxProducers, "producers"); err != nil {
		return err
	}
	// A replayed producer lives on whatever the answer. Its destination may be the
	// temporary one of a client that has yet to reconnect; each send is checked anyway.
	if !info.Destination.IsNull() {
		if err := c.conn.CheckSend(message.OpenWireDestination(info.Destination)); err != nil && !c.replaying {
			return err
		}
	}
	c.openGroup(info.Producer.Session).producers[info.Producer.Value] = &producer{
		origin: c.originOf(info.Producer), windowed: info.Window > 0,
	}
	c.producers++
	return nil
}

func (c *connection) originOf(id wire.ID) string {
	if !c.failover || id.Name != c.id.Name {
		return ""
	}
	return id.String()
}

func (c *connection) producer(id wire.ID) *producer {
	if g := c.groups[id.Session]; g != nil && id.Name == c.id.Name {
		return g.producers[id.Value]
	}
	return nil
}

func (c *connection) closeProducer(id wire.ID) {
	if c.producer(id) != nil {
		delete(c.groups[id.Session].producers, id.Value)
		c.producers--
		c.dropIfEmpty(id.Session)
	}
}

func (c *connection) send(m *wire.Message) {
	size, p := len(m.Content)+len(m.Properties), c.producer(m.ID.Producer)
	if err := c.store(m, size, p); err != nil {
		c.refuseSend(m, size, err)
		return
	}
	c.answer(m.Header)
	c.reopenWindow(m, size, p)
}

func (c *connection) store(m *wire.Message, size int, p *producer) error {
	var tx *engine.Tx
	if !m.Transaction.IsNull() {
		t, err := c.transaction(m.Transaction)
		if err != nil {
			return err
		}
		tx = t.tx
		t.noteSend(c, m.ID.Producer.Session)
	}
	limits := c.socket.Broker().Limits()
	if size > limits.MessageBytes {
		return tooLarge(m, size, limits.MessageBytes, "message")
	}
	if len(m.Properties) > limits.HeaderBytes {
		return tooLarge(m, len(m.Properties), limits.HeaderBytes, "header")
	}
	if m.InflatesBeyond(limits.InflatedBytes) {
		return engine.Refuse(engine.ErrLimit, "send to %s: the compressed body inflates to more than %d bytes; "+
			"send less or raise limits.inflated-size", message.OpenWireDestination(m.Destination), limits.InflatedBytes)
	}
	stored, err := message.FromOpenWire(m)
	if err != nil {
		return engine.Refuse(engine.ErrBadMessage, "%v", err)
	}
	return c.conn.Send(stored, c.origin(m, p), tx)
}

func (c *connection) origin(m *wire.Message, p *producer) engine.Origin {
	var name string
	if p != nil {
		name = p.origin
	} else { // the client replays the sends of producers that it has closed
		name = c.originOf(m.ID.Producer)
	}
	if name == "" || m.ID.Sequence <= 0 {
		return engine.Origin{}
	}
	return engine.Origin{Producer: name, Sequence: uint64(m.ID.Sequence)}
}

func tooLarge(m *wire.Message, size, limit int, part string) error {
	return engine.Refuse(engine.ErrLimit,
		"send to %s: a %s of %d bytes is over the limit of %d; send less or raise limits.%[2]s-size",
		message.OpenWireDestination(m.Destination), part, size, limit)
}

// refuseSend lets a transaction report the failure with its commit. Reporting it to
// the exception listener as well would make Spring drop the whole connection.
func (c *connection) refuseSend(m *wire.Message, size int, cause error) {
	t := c.transactions[m.Transaction]
	if t != nil {
		t.tx.Doom(cause)
	}
	if t == nil || m.ResponseRequired {
		c.refuse(m.Header, cause)
	}
	c.reopenWindow(m, size, c.producer(m.ID.Producer))
}

// reopenWindow gives a producer back what a send took, whether or not it succeeded.
func (c *connection) reopenWindow(m *wire.Message, size int, p *producer) {
	if p != nil && p.windowed && !m.ResponseRequired {
		c.answerWith(&wire.ProducerAck{Producer: m.ID.Producer, Size: int32(wire.WindowOverhead + size)})
	}
}
