package goclient

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/listener"
)

const crashes = 4

// TestBrokerCrashesLoseAndDoubleNothing kills the broker while one connection
// pipelines sends, another commits, and a container copies what both send.
func TestBrokerCrashesLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	broker, ctx := testrig.StartBroker(t, ""), clienttest.Context(t)
	in, out := tidings.Queue("in"), tidings.Queue("out")
	handled := make(chan struct{})
	container := &listener.Container{URL: broker.AMQP, Log: slog.New(slog.DiscardHandler)}
	container.Add(listener.Listener{Name: "copy", Activation: listener.Activation{Destination: in, Concurrency: 2}, Handler: func(ctx context.Context, m *tidings.Message) error {
		select {
		case handled <- struct{}{}:
		default:
		}
		return listener.Send(ctx, out, tidings.Bytes(m.Body))
	}})
	require.NoError(t, container.Start(ctx))

	producing, stop := context.WithCancel(ctx)
	sender, committer := clienttest.Dial(t, broker.AMQP), clienttest.Dial(t, broker.AMQP)
	produced := make(chan []string)
	go produce(producing, t, produced, "s", func(texts []string) error {
		var sent []*tidings.Confirmation
		for _, text := range texts {
			sent = append(sent, sender.SendAsync(ctx, in, tidings.Text(text)))
		}
		var err error
		for _, confirmation := range sent {
			err = errors.Join(err, confirmation.Wait(ctx))
		}
		return err
	})
	go produce(producing, t, produced, "t", func(texts []string) error {
		return committer.Transact(ctx, func(tx *tidings.Tx) error {
			for _, text := range texts {
				tx.Send(ctx, in, tidings.Text(text))
			}
			return nil
		})
	})
	for range crashes {
		for range 100 {
			select {
			case <-handled:
			case <-ctx.Done():
				t.Fatal("the container has stalled")
			}
		}
		broker.CrashAndRestart()
	}
	stop()

	expected := append(<-produced, <-produced...)
	got := bodiesOf(sender.TakeFrom(out, len(expected)))
	require.NoError(t, container.Drain(ctx))
	assert.Equal(t, slices.Sorted(slices.Values(expected)), slices.Sorted(slices.Values(append(got, sender.Rest(out)...))))
	assert.Empty(t, sender.Rest(in))
}

// produce sends batches until ctx ends, and reports the texts of those that were not rolled back.
func produce(ctx context.Context, t *testing.T, report chan<- []string, prefix string, send func([]string) error) {
	var stored []string
	for batch := 0; ctx.Err() == nil; batch++ {
		var texts []string
		for i := range 10 {
			texts = append(texts, fmt.Sprint(prefix, batch, ".", i))
		}
		if err := send(texts); !errors.Is(err, tidings.ErrRolledBack) && assert.NoError(t, err) {
			stored = append(stored, texts...)
		}
	}
	report <- stored
}

func bodiesOf(messages []*tidings.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// forwardUnderKills runs `tidings forward` from the case's queue to two queues of the
// target, whose URIs start with prefix, and kills it again and again. Each queue must get
// each message once.
func forwardUnderKills(t *testing.T, c standardCase, target *clienttest.Client, prefix string) {
	first, second := tidings.Queue(c.queue.Name+"-first"), tidings.Queue(c.queue.Name+"-second")
	numbers := clienttest.Numbers(crashes * 1000)
	consumer := target.Open(tidings.Subscription{From: first})
	require.NoError(t, c.Send(c.ctx, c.queue, tidings.Text("not selected").With("stays", true)))
	forward := testrig.StartProcess(t, testrig.Binary(t),
		"forward", "--url", c.address, "--from", c.queue.String(), "--to", prefix+first.String(), "--to", prefix+second.String(),
		"--selector", "stays IS NULL", "--pool", "2")

	var got []string
	for part := range slices.Chunk(numbers, len(numbers)/crashes) {
		for _, text := range part {
			c.SendAsync(c.ctx, c.queue, tidings.Text(text))
		}
		got = append(got, target.Take(consumer, len(part)/2)...)
		forward.Kill()
		forward.Start()
		got = append(got, target.Take(consumer, len(part)/2)...)
	}
	// Once a fresh message has passed, the process is past its start and takes a signal well.
	c.Put(c.queue, "last")
	got = append(got, target.Take(consumer, 1)...)
	require.NoError(t, consumer.Close())
	expected := slices.Sorted(slices.Values(append(numbers, "last")))
	inSecond := bodiesOf(target.TakeFrom(second, len(expected)))
	forward.Stop()

	assert.Equal(t, expected, slices.Sorted(slices.Values(append(got, target.Rest(first)...))))
	assert.Equal(t, expected, slices.Sorted(slices.Values(append(inSecond, target.Rest(second)...))))
}

func forwardWithinTheBroker(t *testing.T, c standardCase) {
	forwardUnderKills(t, c, c.Client, "")
	assert.Equal(t, []string{"not selected"}, c.Rest(c.queue))
}

func forwardIntoTidings(t *testing.T, c standardCase) {
	target := testrig.StartBroker(t, "")
	forwardUnderKills(t, c, clienttest.Dial(t, target.AMQP), "amqp://"+target.AMQP+"/")
}
