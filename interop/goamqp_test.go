package interop

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// A goAMQP is one connection of Azure's client, which knows nothing of JMS.
type goAMQP struct {
	t       *testing.T
	ctx     context.Context
	address string
	session *amqp.Session
}

func dialGoAMQP(t *testing.T, address string, options *amqp.ConnOptions) *goAMQP {
	ctx, cancel := context.WithTimeout(t.Context(), testrig.Patience)
	t.Cleanup(cancel)
	conn, err := amqp.Dial(ctx, "amqp://"+address, options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	require.NoError(t, err)
	return &goAMQP{t, ctx, address, session}
}

func (c *goAMQP) send(address string, messages ...*amqp.Message) {
	c.t.Helper()
	sender, err := c.session.NewSender(c.ctx, address, nil)
	require.NoError(c.t, err)
	for _, m := range messages {
		require.NoError(c.t, sender.Send(c.ctx, m, nil))
	}
	require.NoError(c.t, sender.Close(c.ctx))
}

func (c *goAMQP) receiver(address string, options *amqp.ReceiverOptions) *amqp.Receiver {
	c.t.Helper()
	receiver, err := c.session.NewReceiver(c.ctx, address, options)
	require.NoError(c.t, err)
	return receiver
}

func (c *goAMQP) accept(from *amqp.Receiver) *amqp.Message {
	c.t.Helper()
	m, err := from.Receive(c.ctx, nil)
	require.NoError(c.t, err)
	require.NoError(c.t, from.AcceptMessage(c.ctx, m))
	return m
}

func TestGoAMQP(t *testing.T) {
	t.Parallel()
	b := testrig.StartBroker(t, "")
	for name, scenario := range map[string]func(*testing.T, *goAMQP){
		"the bare message is untouched":      goAMQPBareMessage,
		"addresses need no capabilities":     goAMQPAddresses,
		"a forwarded message is no resend":   goAMQPForwarding,
		"requests get replies":               goAMQPRequestReply,
		"selectors filter and drain ends":    goAMQPSelectorAndDrain,
		"settling second is answered":        goAMQPSettleSecond,
		"a durable link outlasts its socket": goAMQPDurable,
		"instances share a virtual topic":    goAMQPVirtualTopic,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, dialGoAMQP(t, b.AMQP, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), MaxFrameSize: 512}))
		})
	}
}

func goAMQPBareMessage(t *testing.T, c *goAMQP) {
	sent := &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 6},
		Annotations: amqp.Annotations{"x-opt-trace": "abc"},
		Properties: &amqp.MessageProperties{
			MessageID: amqp.UUID{1}, CorrelationID: uint64(2), Subject: new("subject"), ContentEncoding: new("gzip"),
		},
		ApplicationProperties: map[string]any{"unsigned": uint16(3), "array": []int32{4, 5}},
		// At 512 bytes a frame, this is more than the client's session window.
		Data:   [][]byte{bytes.Repeat([]byte("x"), 3_000_000), []byte("second")},
		Footer: amqp.Annotations{"x-opt-sum": int64(6)},
	}
	c.send("untouched", sent)
	got := c.accept(c.receiver("untouched", nil))
	assert.Equal(t, sent.Header, got.Header)
	assert.Equal(t, sent.Annotations, got.Annotations)
	assert.Equal(t, sent.Properties, got.Properties)
	assert.Equal(t, sent.ApplicationProperties, got.ApplicationProperties)
	assert.Equal(t, sent.Footer, got.Footer)
	assert.True(t, assert.ObjectsAreEqual(sent.Data, got.Data), "the body differs")
}

func goAMQPAddresses(t *testing.T, c *goAMQP) {
	first, second := c.receiver("topic:news", nil), c.receiver("news", nil)
	c.send("news", &amqp.Message{Value: "found"})
	c.send("queue:news", &amqp.Message{Value: "queued"})
	c.send("", &amqp.Message{Value: "relayed", Properties: &amqp.MessageProperties{To: new("topic:news")}})
	for _, subscriber := range []*amqp.Receiver{first, second} {
		assert.Equal(t, "found", c.accept(subscriber).Value)
		assert.Equal(t, "relayed", c.accept(subscriber).Value)
	}
	assert.Equal(t, "queued", c.accept(c.receiver("queue:news", nil)).Value)

	relay, err := c.session.NewSender(c.ctx, "", nil)
	require.NoError(t, err)
	assert.ErrorContains(t, relay.Send(c.ctx, &amqp.Message{Value: "lost"}, nil), "no destination")
}

func goAMQPForwarding(t *testing.T, c *goAMQP) {
	m := &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true},
		Annotations: amqp.Annotations{"x-opt-tidings-producer": "another", "x-opt-tidings-sequence": uint64(1)},
		Properties:  &amqp.MessageProperties{MessageID: "ID:another:1:1:1-1"},
		Value:       "again",
	}
	c.send("forwarded", m, m)
	receiver := c.receiver("forwarded", nil)
	for range 2 {
		assert.Equal(t, "again", c.accept(receiver).Value)
	}
}

func goAMQPRequestReply(t *testing.T, c *goAMQP) {
	replies := c.receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	c.send("service", &amqp.Message{Value: "ping", Properties: &amqp.MessageProperties{ReplyTo: new(replies.Address())}})

	server := dialGoAMQP(t, c.address, nil)
	request := server.accept(server.receiver("service", nil))
	assert.Equal(t, int8(2), request.Annotations["x-opt-jms-reply-to"], "JMS is told that it is a temporary queue")
	server.send(*request.Properties.ReplyTo, &amqp.Message{Value: "pong"})
	assert.Equal(t, "pong", c.accept(replies).Value)
}

func goAMQPSelectorAndDrain(t *testing.T, c *goAMQP) {
	for n := range 6 {
		c.send("numbers", &amqp.Message{Value: int64(n), ApplicationProperties: map[string]any{"n": uint8(n)}})
	}
	receiver := c.receiver("numbers", &amqp.ReceiverOptions{Credit: -1, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("n > 3")}})
	require.NoError(t, receiver.IssueCredit(10))
	assert.Equal(t, int64(4), c.accept(receiver).Value)
	require.NoError(t, receiver.DrainCredit(c.ctx, nil))
	assert.Equal(t, int64(5), receiver.Prefetched().Value)
	assert.Nil(t, receiver.Prefetched())
}

func goAMQPSettleSecond(t *testing.T, c *goAMQP) {
	c.send("second", &amqp.Message{Value: "twice"})
	receiver := c.receiver("second", &amqp.ReceiverOptions{SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
	m, err := receiver.Receive(c.ctx, nil)
	require.NoError(t, err)
	require.NoError(t, receiver.ModifyMessage(c.ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	assert.Equal(t, uint32(1), c.accept(receiver).Header.DeliveryCount)
}

func goAMQPDurable(t *testing.T, c *goAMQP) {
	attach := func() (*goAMQP, *amqp.Receiver) {
		app := dialGoAMQP(t, c.address, &amqp.ConnOptions{ContainerID: "app"})
		return app, app.receiver("topic:kept", &amqp.ReceiverOptions{
			Name: "name", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
		})
	}
	app, _ := attach()
	require.NoError(t, app.session.Close(c.ctx))
	c.send("topic:kept", &amqp.Message{Value: "while away"})
	app, receiver := attach()
	assert.Equal(t, "while away", app.accept(receiver).Value)

	require.NoError(t, receiver.Close(c.ctx))
	c.send("topic:kept", &amqp.Message{Value: "while unsubscribed"})
	app, receiver = attach()
	c.send("topic:kept", &amqp.Message{Value: "anew"})
	assert.Equal(t, "anew", app.accept(receiver).Value)
}

func goAMQPVirtualTopic(t *testing.T, c *goAMQP) {
	var instances []*amqp.Receiver
	for range 3 {
		instance := dialGoAMQP(t, c.address, nil)
		receiver := instance.receiver("Consumer.A.VirtualTopic.T", &amqp.ReceiverOptions{Credit: -1})
		require.NoError(t, receiver.IssueCredit(1))
		instances = append(instances, receiver)
	}
	var want, got []any
	for n := range instances {
		want = append(want, fmt.Sprint(n))
		c.send("VirtualTopic.T", &amqp.Message{Value: want[n]})
	}
	for _, receiver := range instances {
		got = append(got, c.accept(receiver).Value)
	}
	assert.ElementsMatch(t, want, got)
}
