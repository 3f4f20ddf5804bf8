// Package clienttest holds the steps that tests of the Go client share. Each fails
// the test rather than return an error.
package clienttest

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

// Patience is how long to wait for what must happen.
const Patience = 60 * time.Second

// Context returns a context that ends with the test, or when patience runs out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// A Client is a connection that belongs to a test.
type Client struct {
	*tidings.Conn
	t   testing.TB
	ctx context.Context
}

// Dial connects with the default options.
func Dial(t testing.TB, url string) *Client { return DialWith(t, url, tidings.Dialer{}) }

// DialWith connects until the test ends.
func DialWith(t testing.TB, url string, dialer tidings.Dialer) *Client {
	t.Helper()
	ctx := Context(t)
	conn, err := dialer.Dial(ctx, url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{conn, t, ctx}
}

// Put sends text messages and waits until all are confirmed.
func (c *Client) Put(to tidings.Destination, texts ...string) {
	c.t.Helper()
	var sent []*tidings.Confirmation
	for _, text := range texts {
		sent = append(sent, c.SendAsync(c.ctx, to, tidings.Text(text)))
	}
	for _, confirmation := range sent {
		require.NoError(c.t, confirmation.Wait(c.ctx))
	}
}

// Open subscribes.
func (c *Client) Open(s tidings.Subscription) *tidings.Consumer {
	c.t.Helper()
	consumer, err := c.Subscribe(c.ctx, s)
	require.NoError(c.t, err)
	return consumer
}

// Next receives a message and leaves it unsettled.
func (c *Client) Next(consumer *tidings.Consumer) *tidings.Delivery {
	c.t.Helper()
	d, err := consumer.Receive(c.ctx)
	require.NoError(c.t, err)
	return d
}

// Take receives and acknowledges n messages, and returns their bodies.
func (c *Client) Take(consumer *tidings.Consumer, n int) (bodies []string) {
	c.t.Helper()
	for range n {
		d := c.Next(consumer)
		d.Ack()
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// TakeFrom receives and acknowledges n messages from a queue.
func (c *Client) TakeFrom(queue tidings.Destination, n int) (messages []*tidings.Message) {
	c.t.Helper()
	consumer := c.Open(tidings.Subscription{From: queue})
	for range n {
		d := c.Next(consumer)
		d.Ack()
		messages = append(messages, &d.Message)
	}
	require.NoError(c.t, consumer.Close())
	return messages
}

// Rest empties a queue that has no other consumer, and returns the bodies. It knows
// the end by a last message of its own.
func (c *Client) Rest(queue tidings.Destination) (bodies []string) {
	c.t.Helper()
	end := rand.Text()
	require.NoError(c.t, c.Send(c.ctx, queue, &tidings.Message{Body: []byte(end), Priority: new(0)}))
	consumer := c.Open(tidings.Subscription{From: queue})
	for {
		body := c.Take(consumer, 1)[0]
		if body == end {
			require.NoError(c.t, consumer.Close())
			return bodies
		}
		bodies = append(bodies, body)
	}
}

// Waiting returns the bodies in a queue and leaves them there.
func (c *Client) Waiting(queue tidings.Destination) (bodies []string) {
	c.t.Helper()
	for m, err := range c.Browse(c.ctx, queue, "") {
		require.NoError(c.t, err)
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// Numbers returns "0", "1" and so on, n in all.
func Numbers(n int) []string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return numbers
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
