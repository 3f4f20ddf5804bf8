package engines

import (
	"fmt"
	"sync"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// BenchmarkCPU reports each node's CPU time for a persistent event of 1 KiB that a durable
// subscription on east, on n2, consumes. The publisher is on east too, or on west, on n3.
func BenchmarkCPU(b *testing.B) {
	bus := startBus(b)
	for _, path := range []struct {
		name, factory string
		node          int
	}{{"one-engine", "east", 1}, {"forwarded", "west", 2}} {
		b.Run(path.name, func(b *testing.B) {
			topic := tidings.Topic(path.name)
			publisher := dial(b, path.factory, bus.Nodes[path.node].AMQP)
			consumer := dial(b, "east", bus.Nodes[1].AMQP).Open(tidings.Subscription{From: topic, Name: path.name, Durable: true, Shared: true})
			before := cpuSeconds(b, bus)
			b.ResetTimer()
			pump(b, publisher.Conn, topic, consumer)
			for i, after := range cpuSeconds(b, bus) {
				b.ReportMetric((after-before[i])*1e6/float64(b.N), fmt.Sprintf("n%d-µs/msg", i+1))
			}
		})
	}
}

// pump keeps a bounded number of messages on their way, so that no backlog builds up.
func pump(b *testing.B, publisher *tidings.Conn, to tidings.Destination, consumer *tidings.Consumer) {
	onTheWay, event := make(chan struct{}, 2000), tidings.Bytes(make([]byte, 1<<10))
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() {
		var last *tidings.Confirmation
		for range b.N {
			onTheWay <- struct{}{}
			last = publisher.SendAsync(b.Context(), to, event)
		}
		assert.NoError(b, last.Wait(b.Context()))
	})
	for range b.N {
		d, err := consumer.Receive(b.Context())
		require.NoError(b, err)
		d.Ack()
		<-onTheWay
	}
}

func cpuSeconds(b *testing.B, bus *testrig.Bus) (all []float64) {
	for _, node := range bus.Nodes {
		process, err := procfs.NewProc(node.PID())
		require.NoError(b, err)
		stat, err := process.Stat()
		require.NoError(b, err)
		all = append(all, stat.CPUTime())
	}
	return all
}
