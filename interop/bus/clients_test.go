package bus

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/process"
)

// A scene is a client that was given only the address of the active node.
type scene struct {
	*clienttest.Client
	active, standby *testrig.Broker
	// loseActive returns once the active node has been killed, which all scenes wait for together.
	loseActive func()
}

var survivals = map[string]func(*testing.T, scene){
	"a durable subscription survives":          durableSubscriptionSurvives,
	"a process instance survives":              processInstanceSurvives,
	"scheduled messages survive":               scheduledMessagesSurvive,
	"a duplicate key survives":                 duplicateKeySurvives,
	"unacknowledged messages are not stranded": unacknowledgedMessagesAreNotStranded,
	"a relayed client carries on":              relayedClientCarriesOn,
}

// TestLosingNodes kills the active node for good, and then a second one for a while.
func TestLosingNodes(t *testing.T) {
	t.Parallel()
	bus := testrig.StartBus(t, "subscriptions: {baskets: {topic: items, suppressible: true, correlate: basket}}", testrig.BusOptions{})
	active := bus.Active("main")
	standbys := bus.Others(active)

	var waiting, finished sync.WaitGroup
	lost := make(chan struct{})
	for name, survive := range survivals {
		waiting.Add(1)
		arrive := sync.OnceFunc(waiting.Done)
		finished.Go(func() {
			defer arrive()
			t.Run(name, func(t *testing.T) {
				survive(t, scene{clienttest.Dial(t, active.AMQP), active, standbys[0], func() { arrive(); <-lost }})
			})
		})
	}
	waiting.Wait()
	active.Kill()
	close(lost)
	finished.Wait()

	t.Run("a minority confirms nothing and says why", func(t *testing.T) {
		last := bus.Active("main")
		second := standbys[0]
		if second == last {
			second = standbys[1]
		}
		minorityConfirmsNothing(t, last, second)
	})
}

func minorityConfirmsNothing(t *testing.T, last, second *testrig.Broker) {
	client, queue := clienttest.Dial(t, last.AMQP), tidings.Queue("minority")
	client.Put(queue, "by two")
	second.Kill()
	pending := client.SendAsync(t.Context(), queue, tidings.Text("by one"))
	last.Await("/readyz gives the reason", func() bool { return strings.Contains(last.WhyUnready(), "not a majority") })
	moment, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, pending.Wait(moment), context.DeadlineExceeded)

	second.Start()
	require.NoError(t, pending.Wait(clienttest.Context(t)))
	assert.Equal(t, []string{"by two", "by one"}, client.Rest(queue))
}

func durableSubscriptionSurvives(t *testing.T, s scene) {
	news := tidings.Topic("news")
	subscription := tidings.Subscription{From: news, Name: "reader", Durable: true, Shared: true}
	require.NoError(t, s.Open(subscription).Close())
	s.Put(news, "before")
	s.loseActive()
	s.Put(news, "after")
	assert.Equal(t, []string{"before", "after"}, s.Take(s.Open(subscription), 2))
}

func processInstanceSurvives(t *testing.T, s scene) {
	items, contents := tidings.Topic("items"), tidings.Queue("contents")
	add := func(ctx context.Context, in *process.Instance[string], m *tidings.Message) error {
		in.State += string(m.Body)
		return listener.Send(ctx, contents, tidings.Text(in.State))
	}
	workers := &listener.Container{Application: "shop", URL: s.active.AMQP, Log: slog.New(slog.DiscardHandler)}
	workers.Add(process.Definition[string]{
		Name: "baskets", Step: add,
		Start: func(ctx context.Context, in *process.Instance[string], m *tidings.Message) error {
			in.Subscribe(process.Equals("basket", m.Property("basket")))
			return add(ctx, in, m)
		},
	}.Listener())
	ctx := clienttest.Context(t)
	require.NoError(t, workers.Start(ctx))

	require.NoError(t, s.Send(ctx, items, tidings.Text("a").With("basket", 1)))
	clienttest.Eventually(t, "the instance has started", func() bool { return len(s.Waiting(contents)) > 0 })
	s.loseActive()
	require.NoError(t, s.Send(ctx, items, tidings.Text("b").With("basket", 1)))
	assert.Equal(t, []string{"a", "ab"}, s.Take(s.Open(tidings.Subscription{From: contents}), 2))
	assert.NoError(t, workers.Drain(ctx))
}

// scheduledMessagesSurvive has one message fall due about the takeover, and one long after it.
func scheduledMessagesSurvive(t *testing.T, s scene) {
	queue := tidings.Queue("later")
	for text, delay := range map[string]time.Duration{"soon": 3 * time.Second, "tomorrow": 24 * time.Hour} {
		require.NoError(t, s.Send(clienttest.Context(t), queue, &tidings.Message{Body: []byte(text), DeliverAt: time.Now().Add(delay)}))
	}
	s.loseActive()
	assert.Equal(t, "soon", string(s.TakeFrom(queue, 1)[0].Body))
	assert.Empty(t, s.Rest(queue))
	assert.Equal(t, 1, describe(t, s.standby, queue).Delayed)
}

func duplicateKeySurvives(t *testing.T, s scene) {
	queue := tidings.Queue("keyed")
	put := func(text, key string) {
		require.NoError(t, s.Send(clienttest.Context(t), queue, tidings.Text(text).With(tidings.DuplicateKey, key)))
	}
	put("original", "key")
	s.loseActive()
	put("copy", "key")
	put("other", "another key")
	assert.Equal(t, []string{"original", "other"}, s.Rest(queue))
}

func unacknowledgedMessagesAreNotStranded(t *testing.T, s scene) {
	queue, texts := tidings.Queue("held"), clienttest.Numbers(40)
	s.Put(queue, texts...)
	consumer := s.Open(tidings.Subscription{From: queue})
	holdAll := func() {
		for _, text := range texts {
			require.Equal(t, text, string(s.Next(consumer).Body))
		}
	}
	holdAll()
	s.loseActive()
	holdAll()
	held := describe(t, s.standby, queue)
	assert.Equal(t, api.Backlog{Depth: len(texts), InFlight: len(texts)}, held.Backlog)
	require.Len(t, held.Consumers, 1)
	assert.Equal(t, len(texts), held.Consumers[0].InFlight)
}

func relayedClientCarriesOn(t *testing.T, s scene) {
	client, queue := clienttest.Dial(t, s.standby.AMQP), tidings.Queue("relayed")
	client.Put(queue, "before")
	s.loseActive()
	client.Put(queue, "after")
	assert.Equal(t, []string{"before", "after"}, client.Rest(queue))
}

func describe(t *testing.T, node *testrig.Broker, queue tidings.Destination) (q api.Queue) {
	require.NoError(t, json.Unmarshal([]byte(node.Get("/api/v1/queue?address="+queue.Name)), &q))
	return q
}
