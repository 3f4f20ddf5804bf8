package tidings_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/tidingstest"
)

var (
	queue = tidings.Queue("work")
	topic = tidings.Topic("events")
)

func TestImportingTheClientCompilesNoBroker(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".", "./listener").Output()
	require.NoError(t, err)
	const module = "github.com/tidings-mq/tidings"
	assert.ElementsMatch(t, []string{module, module + "/listener", module + "/internal/wire/amqp", module + "/internal/wait"}, strings.Fields(string(out)))
}

func TestBadURLsAreRefusedWithoutShowingThePassword(t *testing.T) {
	for _, url := range []string{"http://u:secret@127.0.0.1:1", "amqp://u:secret@", "amqp://u:secret/x@127.0.0.1:1", "amqp://127.0.0.1:1?password=secret", "amqp://u:secret@127.0.0.1:1,", "failover:(tcp://u:secret@127.0.0.1:1)"} {
		_, err := tidings.Dial(t.Context(), url)
		require.ErrorIs(t, err, tidings.ErrInvalid, url)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestDialNamesEachAddressThatFailed(t *testing.T) {
	nobody := testrig.FreeAddress(t)
	stranger := startMeddler(t, tidingstest.Start(t).AMQP, func([]byte) []byte { return []byte("not AMQP") })
	_, err := tidings.Dial(clienttest.Context(t), nobody+","+stranger)
	require.ErrorIs(t, err, tidings.ErrDisconnected)
	assert.ErrorContains(t, err, nobody)
	assert.ErrorContains(t, err, "check the port")
}

func TestDialGivesUpOnAPortThatSaysNothing(t *testing.T) {
	mute := startMeddler(t, tidingstest.Start(t).AMQP, func([]byte) []byte { return []byte{} })
	_, err := tidings.Dialer{Timeout: time.Second}.Dial(clienttest.Context(t), mute)
	require.ErrorIs(t, err, tidings.ErrDisconnected)
	assert.ErrorContains(t, err, "check the port")
}

func TestResendsAreNotDuplicates(t *testing.T) {
	broker := tidingstest.Start(t)
	proxy := testrig.StartProxy(t, broker.AMQP)
	client, observer := clienttest.Dial(t, proxy.Address), clienttest.Dial(t, broker.URL)
	ctx, numbers := clienttest.Context(t), clienttest.Numbers(100)
	client.Put(queue, numbers[0])

	proxy.Stall()
	var sent []*tidings.Confirmation
	for _, text := range numbers[1:] {
		sent = append(sent, client.SendAsync(ctx, queue, tidings.Text(text)))
	}
	clienttest.Eventually(t, "the broker has them all", func() bool { return len(observer.Waiting(queue)) == len(numbers) })
	proxy.Strand()
	for _, confirmation := range sent {
		require.NoError(t, confirmation.Wait(ctx))
	}
	assert.Equal(t, numbers, observer.Rest(queue))
}

func TestCommitWhoseAnswerIsLostSucceeds(t *testing.T) {
	broker := tidingstest.Start(t)
	proxy := testrig.StartProxy(t, broker.AMQP)
	client, observer := clienttest.Dial(t, proxy.Address), clienttest.Dial(t, broker.URL)
	tx := begin(t, client, "once")

	proxy.Stall()
	result := make(chan error)
	go func() { result <- tx.Commit(clienttest.Context(t)) }()
	clienttest.Eventually(t, "the broker has committed", func() bool { return len(observer.Waiting(queue)) == 1 })
	proxy.Strand()
	require.NoError(t, <-result)
	assert.Equal(t, []string{"once"}, observer.Rest(queue))
}

func TestCommitThatNeverArrivesIsRolledBack(t *testing.T) {
	broker := tidingstest.Start(t)
	var breakNext atomic.Bool
	client := clienttest.Dial(t, startMeddler(t, broker.AMQP, func(data []byte) []byte {
		if bytes.Contains(data, []byte("x-opt-tidings-sequence")) && breakNext.Swap(false) {
			return nil
		}
		return data
	}))
	require.NoError(t, begin(t, client, "earlier").Commit(clienttest.Context(t)))
	tx := begin(t, client, "never")

	breakNext.Store(true)
	err := tx.Commit(clienttest.Context(t))
	assert.ErrorIs(t, err, tidings.ErrRolledBack)
	assert.NotErrorIs(t, err, tidings.ErrInDoubt)
	assert.Equal(t, []string{"earlier"}, client.Rest(queue))
}

func TestCommitStaysInDoubtOnAnotherBroker(t *testing.T) {
	first, second := tidingstest.Start(t), tidingstest.Start(t)
	proxy := testrig.StartProxy(t, first.AMQP)
	client, observer := clienttest.Dial(t, proxy.Address+","+second.AMQP), clienttest.Dial(t, first.URL)
	tx := begin(t, client, "somewhere")

	proxy.Stall()
	result := make(chan error)
	go func() { result <- tx.Commit(clienttest.Context(t)) }()
	clienttest.Eventually(t, "the broker has committed", func() bool { return len(observer.Waiting(queue)) == 1 })
	first.Stop()
	proxy.Cut()
	assert.ErrorIs(t, <-result, tidings.ErrInDoubt)
}

// begin returns a transaction with one send, which the broker has accepted.
func begin(t *testing.T, client *clienttest.Client, text string) *tidings.Tx {
	ctx := clienttest.Context(t)
	tx, err := client.Begin(ctx)
	require.NoError(t, err)
	require.NoError(t, tx.Send(ctx, queue, tidings.Text(text)).Wait(ctx))
	return tx
}

func TestBrokenSocketRollsBackAnOpenTransaction(t *testing.T) {
	proxy := testrig.StartProxy(t, tidingstest.Start(t).AMQP)
	client := clienttest.Dial(t, proxy.Address)
	tx := begin(t, client, "lost")
	proxy.Cut()
	client.Put(queue, "after")
	assert.ErrorIs(t, tx.Send(t.Context(), queue, tidings.Text("late")).Wait(t.Context()), tidings.ErrRolledBack)
	assert.ErrorIs(t, tx.Commit(t.Context()), tidings.ErrRolledBack)
	assert.Equal(t, []string{"after"}, client.Rest(queue))
}

func TestSubscriberMissesNothingAcrossAReconnect(t *testing.T) {
	broker := tidingstest.Start(t)
	proxy := testrig.StartProxy(t, broker.AMQP)
	client, publisher := clienttest.Dial(t, proxy.Address), clienttest.Dial(t, broker.URL)
	consumer := client.Open(tidings.Subscription{From: topic})
	proxy.Stall()
	publisher.Put(topic, "during")
	proxy.Strand()
	publisher.Put(topic, "after")
	assert.Equal(t, []string{"during", "after"}, client.Take(consumer, 2))
}

func TestSilentBrokerIsLeft(t *testing.T) {
	broker := tidingstest.Start(t)
	proxy := testrig.StartProxy(t, broker.AMQP)
	client := clienttest.DialWith(t, proxy.Address, tidings.Dialer{Timeout: 2 * time.Second, WaitForBroker: true})
	proxy.Stall()
	client.Put(queue, "through")
	assert.Equal(t, []string{"through"}, clienttest.Dial(t, broker.URL).Rest(queue))
}

func TestGivingUpEndsEverything(t *testing.T) {
	broker := tidingstest.Start(t)
	client := clienttest.DialWith(t, broker.URL, tidings.Dialer{ReconnectFor: 50 * time.Millisecond})
	consumer, ctx := client.Open(tidings.Subscription{From: queue}), clienttest.Context(t)
	broker.Stop()
	_, err := consumer.Receive(ctx)
	assert.ErrorIs(t, err, tidings.ErrDisconnected)
	<-client.Done()
	assert.ErrorIs(t, client.Send(ctx, queue, tidings.Text("")), tidings.ErrDisconnected)
}

func TestSendThatTimedOutOfflineIsNotSentLater(t *testing.T) {
	broker := tidingstest.Start(t)
	client := clienttest.Dial(t, broker.URL)
	broker.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, client.Send(ctx, queue, tidings.Text("given up")), context.DeadlineExceeded)
	broker.Restart()
	assert.Empty(t, client.Rest(queue))
}

func TestCloseWaitsForSendsAndAcknowledgements(t *testing.T) {
	broker := tidingstest.Start(t)
	client := clienttest.Dial(t, broker.URL)
	client.Put(queue, "acknowledged")
	consumer := client.Open(tidings.Subscription{From: queue})
	client.Take(consumer, 1)
	client.SendAsync(t.Context(), queue, tidings.Text("in flight"))
	require.NoError(t, client.Close())
	_, err := consumer.Receive(t.Context())
	assert.ErrorIs(t, err, tidings.ErrClosed)

	broker.Restart()
	assert.Equal(t, []string{"in flight"}, clienttest.Dial(t, broker.URL).Rest(queue))
}

func TestRefusals(t *testing.T) {
	broker := tidingstest.Start(t, tidingstest.Config("{queues: {work: {max-messages: 1}}, limits: {message-size: 1MiB}}"))
	client, ctx := clienttest.DialWith(t, broker.URL, tidings.Dialer{MaxMessageBytes: 1000}), clienttest.Context(t)
	client.Put(queue, "fills it")
	err := client.Send(ctx, queue, tidings.Text("too many"))
	assert.ErrorIs(t, err, tidings.ErrLimit)
	assert.ErrorContains(t, err, "queue:work")
	assert.ErrorIs(t, client.Send(ctx, topic, tidings.Bytes(make([]byte, 2<<20))), tidings.ErrLimit)

	other := tidings.Queue("other")
	err = client.Transact(ctx, func(tx *tidings.Tx) error {
		tx.Send(ctx, other, tidings.Text("goes down with it"))
		tx.Send(ctx, queue, tidings.Text("too many"))
		return nil
	})
	assert.ErrorIs(t, err, tidings.ErrRolledBack)
	assert.ErrorContains(t, err, "max-messages")

	client.Put(other, strings.Repeat("too large for this consumer", 10_000))
	assert.Empty(t, client.Rest(other))
	assert.Len(t, clienttest.Dial(t, broker.URL).TakeFrom(tidings.Queue("ActiveMQ.DLQ"), 1)[0].Body, 270_000)
}

func TestInvalidArgumentsAreRefused(t *testing.T) {
	client := clienttest.Dial(t, tidingstest.Start(t).URL)
	for _, m := range []*tidings.Message{
		tidings.Text("\xff"), {Priority: new(10)}, {Value: 1}, {Kind: tidings.BodyMap}, {Kind: tidings.BodyNone, Body: []byte("x")},
		tidings.Text("").With("p", struct{}{}), tidings.Text("").With("p", []any{}),
	} {
		assert.ErrorIs(t, client.Send(t.Context(), queue, m), tidings.ErrInvalid, "%+v", m)
	}
	for _, s := range []tidings.Subscription{
		{}, {From: queue, Name: "n", Shared: true}, {From: topic, Name: "n"}, {From: topic, Shared: true}, {From: topic, Name: "n", Durable: true},
		{From: topic, Name: "a|b", Shared: true}, {From: topic, Name: "n", Shared: true, Scope: "world"}, {From: queue, Prefetch: -1},
	} {
		_, err := client.Subscribe(t.Context(), s)
		assert.ErrorIs(t, err, tidings.ErrInvalid, "%+v", s)
	}
	assert.Empty(t, client.Rest(queue))
}

func TestPropertiesOfAReceivedMessageCanBeChanged(t *testing.T) {
	client := clienttest.Dial(t, tidingstest.Start(t).URL)
	require.NoError(t, client.Send(t.Context(), queue, tidings.Text("").With("kept", int8(1)).With("changed", 2).With("removed", 3)))
	received := client.TakeFrom(queue, 1)[0]
	require.NoError(t, client.Send(t.Context(), queue, received.Clone().With("changed", "two").With("removed", nil)))

	assert.Equal(t, map[string]any{"kept": int8(1), "changed": "two"}, maps.Collect(client.TakeFrom(queue, 1)[0].Properties()))
	assert.Equal(t, int64(2), received.Property("changed"))
	kept, ok := tidings.Property[int](received, "kept")
	assert.Equal(t, []any{1, true}, []any{kept, ok})
	_, ok = tidings.Property[string](received, "kept")
	assert.False(t, ok)
}

func TestBrowsingShowsEveryPage(t *testing.T) {
	client, numbers := clienttest.Dial(t, tidingstest.Start(t).URL), clienttest.Numbers(1024)
	client.Put(queue, numbers...)
	assert.Equal(t, numbers, client.Waiting(queue))
	assert.Equal(t, numbers, client.Rest(queue))
}

func TestExclusiveConsumerGetsEverything(t *testing.T) {
	client := clienttest.Dial(t, tidingstest.Start(t).URL)
	client.Open(tidings.Subscription{From: queue})
	exclusive := client.Open(tidings.Subscription{From: queue, Exclusive: true})
	numbers := clienttest.Numbers(10)
	client.Put(queue, numbers...)
	assert.Equal(t, numbers, client.Take(exclusive, len(numbers)))
}

func TestBrokerWithoutARelayGetsALinkPerDestination(t *testing.T) {
	client := clienttest.Dial(t, startMeddler(t, tidingstest.Start(t).AMQP, func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte("ANONYMOUS-RELAY"), []byte("SOMETHING-OTHER"))
	}))
	for i := range 300 {
		require.NoError(t, client.Send(t.Context(), tidings.Queue(fmt.Sprint("q", i)), &tidings.Message{Body: []byte("first"), NonPersistent: true}))
	}
	assert.Equal(t, []string{"first"}, client.Rest(tidings.Queue("q0")))
	assert.Equal(t, []string{"first"}, client.Rest(tidings.Queue("q299")))
}

// startMeddler relays to a server, passing the bytes of both directions through
// change. Where that returns nil, it hangs up.
func startMeddler(t *testing.T, server string, change func([]byte) []byte) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var group sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		group.Wait()
	})
	relay := func(to io.WriteCloser, from io.Reader) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			data := change(buffer[:n])
			if err != nil || data == nil {
				return
			}
			_, _ = to.Write(data)
		}
	}
	group.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if assert.NoError(t, err) {
				group.Go(func() { relay(far, near) })
				group.Go(func() { relay(near, far) })
			}
		}
	})
	return listener.Addr().String()
}
