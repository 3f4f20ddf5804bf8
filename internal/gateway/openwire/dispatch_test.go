package openwire_test

import (
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestIdenticalForeignMessagesDifferAndEachKeepsItsIdentity(t *testing.T) {
	b := tidingstest.Start(t)
	conn, err := amqp.Dial(t.Context(), "amqp://"+b.AMQP, nil)
	require.NoError(t, err)
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	require.NoError(t, err)
	sender, err := session.NewSender(t.Context(), orders.Name, nil)
	require.NoError(t, err)
	for range 2 {
		twin := &amqp.Message{Data: [][]byte{[]byte("twin")}, Properties: &amqp.MessageProperties{MessageID: "ID:same"}}
		require.NoError(t, sender.Send(t.Context(), twin, nil))
	}

	identities := func(c *client) (ids []wire.MessageID) {
		c.consume(orders, 10)
		for range 2 {
			id := c.receive("twin").Message.ID
			require.Equal(t, "ID:same", id.String())
			ids = append(ids, wire.MessageID{Producer: id.Producer, Sequence: id.Sequence})
		}
		return ids
	}
	c := connect(t, b, "c")
	first := identities(c)
	require.NotEqual(t, first[0], first[1])
	require.Equal(t, first, identities(c.reconnect()))
}

func TestSubscriberSeesTheTopicThatAMessageCameThrough(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("routes: [{from: 'queue:orders', to: ['topic:news.routed']}]"))
	c := connect(t, b, "c")
	routed, composite := wire.ID{Type: wire.TypeTopic, Name: "news.routed"}, wire.ID{Type: wire.TypeQueue, Name: "a,topic://news.b"}
	c.consume(routed, 10)
	c.send(orders, "by route")
	require.Equal(t, routed, c.receive("by route").Message.Destination)

	c.consume(wire.ID{Type: wire.TypeTopic, Name: "news.*"}, 10)
	c.send(composite, "by composite")
	m := c.receive("by composite").Message
	require.Equal(t, wire.ID{Type: wire.TypeTopic, Name: "news.b"}, m.Destination)
	require.Equal(t, composite, m.OriginalDestination)
}

func TestMessageBeyondTheClientsLimitIsMarkedAsManaged(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("queues: {orders: {max-deliveries: 20}}"))
	c := connect(t, b, "c")
	c.send(orders, "order")
	for failures := range int32(8) {
		consumer := c.consume(orders, 1)
		d := c.receive("order")
		require.Equal(t, failures, d.Redeliveries)
		require.Equal(t, failures > 6, wire.Lookup(d.Message.Properties, "redeliveryDelay") != nil)
		c.write(ackOf(wire.AckRedelivered, d))
		c.must(&wire.RemoveInfo{Object: consumer, LastDelivered: d.Message.ID.BrokerSequence})
	}
}
