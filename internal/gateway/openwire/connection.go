package openwire

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// What one connection may have open. The engine bounds its other consumers.
const (
	maxProducers    = 100_000
	maxTransactions = 100_000
	maxWatchers     = 64
)

func checkOpen(count, limit int, what string) error {
	if count < limit {
		return nil
	}
	return engine.Refuse(engine.ErrLimit, "the connection has %d open %s; close those that are done", count, what)
}

// A connection is one login. It finds its parts by number alone, so no id in a
// command can reach what belongs to another connection.
type connection struct {
	*session
	conn   *engine.Conn
	id     wire.ID
	closed bool

	// failover is set for a client that reconnects by itself, and reconnected when
	// it has just done so. Replaying lasts until a command that no replay contains.
	failover, reconnected, replaying bool

	groups       map[int64]*group
	producers    int
	transactions map[wire.ID]*transaction
	// sweepAt is the number of transactions at which ended ones are next looked for.
	sweepAt  int
	watchers []watcher
	// acknowledging lists the consumers whose acknowledgements the engine has yet to hear of.
	acknowledging []*consumer
	answers       gateway.Answers[answer]

	// Every dispatch is stamped with the next number, which the client echoes.
	// Starting from the clock sets them apart from those of an earlier socket.
	firstStamp, lastStamp int64
	outgoing              outgoing
}

// A group holds the producers and consumers of one JMS session, while it has any.
type group struct {
	producers map[int64]*producer
	consumers map[int64]*consumer
}

func newConnection(s *session, conn *engine.Conn, info *wire.ConnectionInfo) *connection {
	now := time.Now().UnixNano()
	return &connection{
		session: s, conn: conn, id: info.Connection,
		failover: info.FaultTolerant || info.Reconnect, reconnected: info.Reconnect, replaying: info.Reconnect,
		groups: map[int64]*group{}, transactions: map[wire.ID]*transaction{},
		firstStamp: now + 1, lastStamp: now,
	}
}

func (c *connection) obey(command wire.Command) {
	if ack, ok := command.(*wire.MessageAck); ok {
		c.acknowledge(ack)
		return
	}
	c.flushAcks()
	switch command := command.(type) {
	case *wire.Message:
		c.send(command)
	case *wire.TransactionInfo:
		c.stepTransaction(command)
	default:
		if err := c.administer(command); err != nil {
			c.refuse(*command.Head(), err)
		} else {
			c.answer(*command.Head())
		}
	}
}

// administer obeys the commands that open, adjust and close things.
func (c *connection) administer(command wire.Command) error {
	switch command := command.(type) {
	case *wire.SessionInfo:
	case *wire.ProducerInfo:
		return c.openProducer(command)
	case *wire.ConsumerInfo:
		return c.openConsumer(command)
	case *wire.MessagePull:
		if k := c.consumer(command.Consumer); k != nil {
			k.pull(command.Timeout)
		}
	case *wire.ConsumerControl:
		c.replaying = false
		if k := c.consumer(command.Consumer); k != nil {
			k.setPrefetch(command.Prefetch)
		}
	case *wire.RemoveInfo:
		c.remove(command)
	case *wire.RemoveSubscriptionInfo:
		return c.conn.Unsubscribe(engine.Subscribe{Name: command.Subscription})
	case *wire.DestinationInfo:
		return c.changeDestination(command)
	default:
		return engine.Refuse(engine.ErrIllegalState,
			"a client may not send commands of type %d; Tidings joins no network of brokers", command.Type())
	}
	return nil
}

func (c *connection) changeDestination(info *wire.DestinationInfo) error {
	d := message.OpenWireDestination(info.Destination)
	switch {
	case info.Remove:
		return c.conn.DeleteDestination(d)
	case d.Kind.IsTemporary() && !d.IsZero():
		_, err := c.conn.CreateTemporary(d)
		return err
	default:
		return c.conn.CreateDestination(d)
	}
}

func (c *connection) openGroup(session int64) *group {
	g := c.groups[session]
	if g == nil {
		g = &group{producers: map[int64]*producer{}, consumers: map[int64]*consumer{}}
		c.groups[session] = g
	}
	return g
}

func (c *connection) dropIfEmpty(session int64) {
	if g := c.groups[session]; g != nil && len(g.producers)+len(g.consumers) == 0 {
		delete(c.groups, session)
	}
}

func (c *connection) remove(info *wire.RemoveInfo) {
	id := info.Object
	if info.ResponseRequired {
		c.answers.CoverAcks()
	}
	switch id.Type {
	case wire.TypeProducerID:
		c.closeProducer(id)
	case wire.TypeConsumerID:
		c.watchers = slices.DeleteFunc(c.watchers, func(w watcher) bool { return w.id == id })
		if k := c.consumer(id); k != nil {
			k.close(info.LastDelivered)
		}
	case wire.TypeSessionID:
		c.closeGroup(id.Session, info.LastDelivered)
	case wire.TypeConnectionID:
		for _, session := range slices.Sorted(maps.Keys(c.groups)) {
			c.closeGroup(session, info.LastDelivered)
		}
		c.watchers, c.closed = nil, true
		c.conn.Close(engine.Clean)
	default:
	}
}

func (c *connection) closeGroup(session, lastDelivered int64) {
	c.watchers = slices.DeleteFunc(c.watchers, func(w watcher) bool { return w.id.Session == session })
	g := c.groups[session]
	if g == nil {
		return
	}
	c.producers -= len(g.producers)
	for _, k := range g.consumers {
		k.close(lastDelivered)
	}
	delete(c.groups, session)
}

func (c *connection) handle(event *engine.Event) {
	switch event.Kind {
	case engine.Confirmed:
		c.answers.Give(event.Tag, c.give)
	case engine.TemporaryAdded, engine.TemporaryRemoved:
		c.advise(event.Destination, event.Kind == engine.TemporaryRemoved)
	case engine.Closed:
		if event.Err != nil && !errors.Is(event.Err, engine.ErrUnavailable) {
			c.refuse(wire.Header{}, event.Err)
		}
	default:
		if k, ok := event.Consumer.Context().(*consumer); ok && !k.closed {
			k.handle(event)
		}
	}
}
