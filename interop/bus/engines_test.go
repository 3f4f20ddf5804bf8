package bus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func TestEverySubscriberHearsEveryNodeAndEngine(t *testing.T) {
	t.Parallel()
	bus := testrig.StartBus(t, twoEngines.yaml, testrig.BusOptions{})
	t.Run("at first", func(t *testing.T) { publishEverywhere(t, bus) })
	for _, node := range bus.Nodes {
		node.Stop()
		node.Start()
		t.Run("after restarting "+node.Name, func(t *testing.T) { publishEverywhere(t, bus) })
	}
}

// publishEverywhere has a client on each engine through each node, which both subscribes and publishes.
func publishEverywhere(t *testing.T, bus *testrig.Bus) {
	topic := tidings.Topic(t.Name())
	var clients []*clienttest.Client
	var consumers []*tidings.Consumer
	for _, node := range bus.Nodes {
		for _, engine := range twoEngines.engines {
			client := clienttest.DialWith(t, node.AMQP, tidings.Dialer{Factory: engine, WaitForBroker: true})
			// It is durable because an engine may move back to the node that it prefers at any moment.
			name := fmt.Sprint(t.Name(), node.Name, engine)
			consumers = append(consumers, client.Open(tidings.Subscription{From: topic, Name: name, Durable: true, Shared: true}))
			clients = append(clients, client)
		}
	}
	for _, publisher := range clients {
		texts := clienttest.Numbers(500)
		publisher.Put(topic, texts...)
		for i, consumer := range consumers {
			require.Equal(t, texts, clients[i].Take(consumer, len(texts)))
		}
	}
}
