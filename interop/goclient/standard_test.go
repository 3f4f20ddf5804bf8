package goclient

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/listener"
)

func TestTidings(t *testing.T) {
	t.Parallel()
	runStandardCases(t, testrig.StartBroker(t, "").AMQP)
}

func TestArtemis(t *testing.T) {
	t.Parallel()
	address := testrig.FreeAddress(t)
	testrig.StartJava(t, "artemis", "tidings.artemis.Embedded", address).AwaitOutput("artemis ready")
	runStandardCases(t, address)
}

// A standardCase has a connection, and a queue and topic of its own.
type standardCase struct {
	*clienttest.Client
	ctx          context.Context
	address      string
	queue, topic tidings.Destination
}

func runStandardCases(t *testing.T, address string) {
	for name, run := range map[string]func(*testing.T, standardCase){
		"headers and properties":     headersAndProperties,
		"bodies":                     bodies,
		"pipelined sends":            pipelinedSends,
		"selectors and browsing":     selectorsAndBrowsing,
		"outcomes":                   outcomes,
		"transactions":               transactions,
		"durable subscription":       durableSubscription,
		"shared subscriptions":       sharedSubscriptions,
		"no local":                   noLocal,
		"request and reply":          requestAndReply,
		"delay":                      delay,
		"reconnect":                  reconnect,
		"container retries in order": containerRetriesInOrder,
		"containers share":           containersShareASubscription,
		"forward within the broker":  forwardWithinTheBroker,
		"forward into Tidings":       forwardIntoTidings,
	} {
		t.Run(name, func(t *testing.T) {
			name := strings.ReplaceAll(name, " ", "-")
			run(t, standardCase{clienttest.Dial(t, address), clienttest.Context(t), address, tidings.Queue(name), tidings.Topic(name + "-events")})
		})
	}
}

func headersAndProperties(t *testing.T, c standardCase) {
	now := time.UnixMilli(time.Now().UnixMilli())
	properties := map[string]any{
		"text": "é", "flag": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(1) << 40,
		"float": float32(1.5), "double": 2.5,
	}
	sent := tidings.Message{
		Kind: tidings.BodyText, Body: []byte("hello"), ID: "ID:mine", CorrelationID: "order-7", ReplyTo: c.topic, Type: "Created",
		ContentType: "text/plain", Group: "g", GroupSequence: 2, Priority: new(7), Timestamp: now, Expires: now.Add(time.Hour),
	}
	expected := sent
	for name, value := range properties {
		sent.With(name, value)
	}
	require.NoError(t, c.Send(c.ctx, c.queue, &sent))

	got := c.TakeFrom(c.queue, 1)[0]
	expected.Destination, expected.Deliveries = c.queue, 1
	assert.EqualExportedValues(t, expected, *got)
	assert.Equal(t, []time.Time{now, expected.Expires}, []time.Time{got.Timestamp, got.Expires})
	assert.Equal(t, properties, maps.Collect(got.Properties()))
}

func bodies(t *testing.T, c standardCase) {
	for _, sent := range []*tidings.Message{
		tidings.Text(""), tidings.Bytes([]byte{0, 255}), tidings.Bytes(bytes.Repeat([]byte("0123456789"), 300_000)),
		{Kind: tidings.BodyNone, NonPersistent: true}, {Kind: tidings.BodyText},
		{Kind: tidings.BodyMap, Value: map[string]any{"a": int32(1), "b": "two"}},
		{Kind: tidings.BodyStream, Value: []any{true, "x", 1.5}},
		{Kind: tidings.BodyObject, Body: []byte{0xac, 0xed, 0, 5}},
	} {
		require.NoError(t, c.Send(c.ctx, c.queue, sent))
		got := c.TakeFrom(c.queue, 1)[0]
		assert.Equal(t, []any{sent.Kind, sent.Value, sent.NonPersistent}, []any{got.Kind, got.Value, got.NonPersistent})
		assert.True(t, bytes.Equal(sent.Body, got.Body), "a body of kind %d changed", sent.Kind)
	}
}

func pipelinedSends(t *testing.T, c standardCase) {
	numbers := clienttest.Numbers(10_000)
	c.Put(c.queue, numbers...)
	assert.Equal(t, numbers, c.Rest(c.queue))
	assert.Empty(t, c.Rest(c.queue))
}

func selectorsAndBrowsing(t *testing.T, c standardCase) {
	numbers := clienttest.Numbers(100)
	for i, text := range numbers {
		c.SendAsync(c.ctx, c.queue, tidings.Text(text).With("n", i))
	}
	require.NoError(t, c.Send(c.ctx, c.queue, tidings.Text("100").With("n", 100)))
	consumer := c.Open(tidings.Subscription{From: c.queue, Selector: "n >= 99"})
	assert.Equal(t, []string{"99", "100"}, c.Take(consumer, 2))
	require.NoError(t, consumer.Close())
	assert.Equal(t, numbers[:99], c.Waiting(c.queue))

	_, err := c.Subscribe(c.ctx, tidings.Subscription{From: c.queue, Selector: "n >"})
	assert.ErrorIs(t, err, tidings.ErrInvalid)
	assert.Equal(t, numbers[:99], c.Rest(c.queue))
}

func outcomes(t *testing.T, c standardCase) {
	deadLetters := c.Open(tidings.Subscription{From: tidings.Queue("ActiveMQ.DLQ"), Selector: "origin = 'outcomes'"})
	require.NoError(t, c.Send(c.ctx, c.queue, tidings.Text("a").With("origin", "outcomes")))
	consumer := c.Open(tidings.Subscription{From: c.queue})
	c.Next(consumer).Release()
	d := c.Next(consumer)
	assert.Equal(t, 1, d.Deliveries)
	d.Fail()
	d = c.Next(consumer)
	assert.Equal(t, 2, d.Deliveries)
	d.Reject(errors.New("no good"))
	assert.Equal(t, []string{"a"}, c.Take(deadLetters, 1))

	c.Put(c.queue, "b", "c")
	c.Take(consumer, 1)
	require.NoError(t, consumer.Close())
	prefetched := c.TakeFrom(c.queue, 1)[0]
	assert.Equal(t, []any{"c", 1}, []any{string(prefetched.Body), prefetched.Deliveries})
}

func transactions(t *testing.T, c standardCase) {
	out := tidings.Queue(c.queue.Name + "-out")
	c.Put(c.queue, "in")
	consumer := c.Open(tidings.Subscription{From: c.queue})
	other, err := c.Begin(c.ctx)
	require.NoError(t, err)
	other.Send(c.ctx, out, tidings.Text("other"))

	changedMind := errors.New("changed my mind")
	for attempt, result := range []error{changedMind, nil} {
		d := c.Next(consumer)
		assert.Equal(t, attempt+1, d.Deliveries)
		assert.Equal(t, result, c.Transact(c.ctx, func(tx *tidings.Tx) error {
			tx.Send(c.ctx, out, tidings.Text("out"))
			require.NoError(t, tx.Ack(d))
			return result
		}))
	}
	require.NoError(t, consumer.Close())
	assert.Equal(t, []string{"out"}, c.Rest(out))
	assert.Empty(t, c.Rest(c.queue))

	require.NoError(t, other.Commit(c.ctx))
	assert.Equal(t, []string{"other"}, c.Rest(out))
	assert.ErrorIs(t, other.Commit(c.ctx), tidings.ErrClosed)
}

func durableSubscription(t *testing.T, c standardCase) {
	dialer := tidings.Dialer{ClientID: "audit"}
	subscription := tidings.Subscription{From: c.topic, Name: "all", Durable: true}
	first := clienttest.DialWith(t, c.address, dialer)
	first.Open(subscription)
	_, err := dialer.Dial(c.ctx, c.address)
	assert.ErrorIs(t, err, tidings.ErrInUse)
	require.NoError(t, first.Close())

	c.Put(c.topic, "while away")
	second := clienttest.DialWith(t, c.address, dialer)
	consumer := second.Open(subscription)
	assert.Equal(t, []string{"while away"}, second.Take(consumer, 1))
	assert.ErrorIs(t, second.Unsubscribe(c.ctx, "all", ""), tidings.ErrInUse)
	require.NoError(t, consumer.Close())

	c.Put(c.topic, "discarded")
	require.NoError(t, second.Unsubscribe(c.ctx, "all", ""))
	assert.ErrorIs(t, second.Unsubscribe(c.ctx, "all", ""), tidings.ErrNotFound)
	consumer = second.Open(subscription)
	c.Put(c.topic, "fresh")
	assert.Equal(t, []string{"fresh"}, second.Take(consumer, 1))
}

func sharedSubscriptions(t *testing.T, c standardCase) {
	for _, durable := range []bool{false, true} {
		subscription := tidings.Subscription{From: c.topic, Name: "workers", Shared: true, Durable: durable, Prefetch: 1}
		other := clienttest.Dial(t, c.address)
		a, b := c.Open(subscription), other.Open(subscription)
		c.Put(c.topic, "x", "y")
		require.NoError(t, a.Pause(c.ctx))
		got := other.Take(b, 1)
		require.NoError(t, b.Close())
		assert.ElementsMatch(t, []string{"x", "y"}, append(got, c.Take(a, 1)...))
		require.NoError(t, a.Close())
	}
	require.NoError(t, c.Unsubscribe(c.ctx, "workers", ""))
}

func noLocal(t *testing.T, c standardCase) {
	consumer := c.Open(tidings.Subscription{From: c.topic, NoLocal: true})
	c.Put(c.topic, "mine")
	clienttest.Dial(t, c.address).Put(c.topic, "theirs")
	assert.Equal(t, []string{"theirs"}, c.Take(consumer, 1))
}

func requestAndReply(t *testing.T, c standardCase) {
	server := clienttest.Dial(t, c.address)
	requests := server.Open(tidings.Subscription{From: c.queue})
	answers := make(chan string)
	for _, text := range []string{"a", "b"} {
		go func() {
			reply, err := c.Request(c.ctx, c.queue, tidings.Text(text))
			if assert.NoError(t, err) {
				text += string(reply.Body)
			}
			answers <- text
		}()
	}
	first, second := server.Next(requests), server.Next(requests)
	for _, d := range []*tidings.Delivery{second, first} {
		require.NoError(t, server.Reply(c.ctx, &d.Message, tidings.Bytes(bytes.ToUpper(d.Body))))
	}
	assert.ElementsMatch(t, []string{"aA", "bB"}, []string{<-answers, <-answers})
}

func delay(t *testing.T, c standardCase) {
	require.NoError(t, c.Send(c.ctx, c.queue, &tidings.Message{Body: []byte("later"), DeliverAt: time.Now().Add(time.Hour)}))
	c.Put(c.queue, "now")
	assert.Equal(t, []string{"now"}, c.Rest(c.queue))
}

func reconnect(t *testing.T, c standardCase) {
	proxy := testrig.StartProxy(t, c.address)
	client := clienttest.Dial(t, testrig.FreeAddress(t)+","+proxy.Address)
	consumer := client.Open(tidings.Subscription{From: c.queue})
	client.Put(c.queue, "before")
	held := client.Next(consumer)
	proxy.Cut()
	clienttest.Eventually(t, "the delivery is lost", held.Lost)
	client.Put(c.queue, "after")
	assert.ElementsMatch(t, []string{"before", "after"}, client.Take(consumer, 2))
}

func containerRetriesInOrder(t *testing.T, c standardCase) {
	results := c.Open(tidings.Subscription{From: c.queue})
	var failures atomic.Int32
	container := &listener.Container{Application: "shop", URL: c.address, Log: slog.New(slog.DiscardHandler)}
	container.Add(listener.Listener{
		Name: "copy", Activation: listener.Activation{Destination: c.topic, Concurrency: 2}, RetryDelays: []time.Duration{},
		Handler: func(ctx context.Context, m *tidings.Message) error {
			err := listener.Send(ctx, c.queue, tidings.Bytes(m.Body))
			if string(m.Body) == "50" && failures.Add(1) <= 2 {
				return errors.New("not yet")
			}
			return err
		},
	})
	require.NoError(t, container.Start(c.ctx))
	numbers := clienttest.Numbers(200)
	for _, text := range numbers {
		c.SendAsync(c.ctx, c.topic, &tidings.Message{Body: []byte(text), Group: "g"})
	}
	assert.Equal(t, numbers, c.Take(results, len(numbers)))
	require.NoError(t, container.Drain(c.ctx))
	require.NoError(t, results.Close())
	assert.Empty(t, c.Rest(c.queue))
}

// containersShareASubscription has two instances divide a topic's events, and a third
// find those that came while none was running.
func containersShareASubscription(t *testing.T, c standardCase) {
	results := c.Open(tidings.Subscription{From: c.queue})
	start := func() *listener.Container {
		container := &listener.Container{Application: "warehouse", URL: c.address, Log: slog.New(slog.DiscardHandler)}
		container.Add(listener.Listener{
			Name: "copy", Activation: listener.Activation{Destination: c.topic, Selector: "skip IS NULL"}, MaxDeliveries: 2,
			Handler: func(ctx context.Context, m *tidings.Message) error {
				err := listener.Send(ctx, c.queue, tidings.Bytes(m.Body))
				if string(m.Body) == "poison" {
					panic("poisoned")
				}
				return err
			},
		})
		require.NoError(t, container.Start(c.ctx))
		return container
	}
	numbers, instances := clienttest.Numbers(200), []*listener.Container{start(), start()}
	require.NoError(t, c.Send(c.ctx, c.topic, tidings.Text("not selected").With("skip", true)))
	c.Put(c.topic, "poison")
	c.Put(c.topic, numbers[:100]...)
	got := c.Take(results, 50)
	for _, container := range instances {
		require.NoError(t, container.Drain(c.ctx))
	}
	c.Put(c.topic, numbers[100:]...)
	last := start()
	assert.ElementsMatch(t, numbers, append(got, c.Take(results, 150)...))
	require.NoError(t, last.Drain(c.ctx))
	require.NoError(t, results.Close())
	assert.Empty(t, c.Rest(c.queue))
}
