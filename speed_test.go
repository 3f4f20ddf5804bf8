package tidings_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/tidingstest"
)

// The benchmarks move persistent 1 KiB messages, with the broker in the same process.

func fill(b *testing.B, client *clienttest.Client) {
	m, ctx := tidings.Bytes(make([]byte, 1024)), b.Context()
	var last *tidings.Confirmation
	for range b.N {
		last = client.SendAsync(ctx, queue, m)
	}
	require.NoError(b, last.Wait(ctx))
}

func BenchmarkPipelinedSend(b *testing.B) {
	client := clienttest.Dial(b, tidingstest.Start(b).URL)
	b.ResetTimer()
	fill(b, client)
}

func BenchmarkReceive(b *testing.B) {
	client := clienttest.Dial(b, tidingstest.Start(b).URL)
	fill(b, client)
	b.ResetTimer()
	consumer := client.Open(tidings.Subscription{From: queue})
	for range b.N {
		d, err := consumer.Receive(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		d.Ack()
	}
	require.NoError(b, consumer.Close())
}

func BenchmarkContainer(b *testing.B) {
	broker := tidingstest.Start(b)
	fill(b, clienttest.Dial(b, broker.URL))
	var handled atomic.Int64
	done := make(chan struct{})
	container := &listener.Container{URL: broker.URL}
	container.Add(listener.Listener{Name: "empty", Activation: listener.Activation{Destination: queue}, Handler: func(context.Context, *tidings.Message) error {
		if handled.Add(1) == int64(b.N) {
			close(done)
		}
		return nil
	}})
	b.ResetTimer()
	require.NoError(b, container.Start(b.Context()))
	<-done
	require.NoError(b, container.Drain(b.Context()))
}
