package trust

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/wire/openwire"
)

func (r *rig) requireMetrics(want map[string]int) {
	r.t.Helper()
	for name, value := range want {
		require.Equal(r.t, value, r.metric(name), name)
	}
}

func TestAnAcknowledgementAfterItsDeadlineSkewsNoCounter(t *testing.T) {
	r := start(t, "queues: {work: {ack-deadline: 1s}}")
	conn, idler := r.dial(), r.dialOpenWire()
	r.fill(conn, 2, to(work, nil))
	require.NoError(t, idler.subscribe(work.Name, ""))
	r.awaitMetric("failed_total", 1)

	_, err := idler.receive()
	require.NoError(t, err)
	require.NoError(t, idler.subscribe("nothing", "")) // so that the acknowledgement has arrived
	r.requireMetrics(map[string]int{"depth": 2, "in_flight": 0, "acknowledged_total": 0, "failed_total": 1})
	require.Equal(t, 2, r.receive(r.subscribe(conn, tidings.Subscription{From: work})).Deliveries)
}

func TestAResentMessageIsCountedAsADuplicateAndGoesNowhere(t *testing.T) {
	r := start(t, "")
	first := r.dialOpenWire()
	m := first.message(work.Name, nil)
	require.NoError(t, first.call(m))
	require.NoError(t, first.Close())

	again := r.dialOpenWireAs(first.name)
	require.NoError(t, again.call(&openwire.ProducerInfo{Producer: m.ID.Producer}))
	require.NoError(t, again.call(m))
	r.requireMetrics(map[string]int{"duplicates_total": 1, "depth": 1, "enqueued_total": 1, "dead_lettered_total": 0})
}

func TestARetryThatACrashCutsShortFeedsItsSubscriptionOnce(t *testing.T) {
	const count = 3000
	r := start(t, "subscriptions: {a: {topic: t}, b: {topic: t}}")
	conn, b := r.dial(), tidings.Queue("Subscription.b")
	r.fill(conn, count, to(tidings.Topic("t"), noise(1<<10)))
	consumer := r.subscribe(conn, tidings.Subscription{From: b})
	for range count {
		r.receive(consumer).Reject(nil)
	}
	require.NoError(t, conn.Close())
	r.awaitMetric("dead_lettered_total", count)

	// The first message to return shows that a part of the retry is synced.
	watcher := r.subscribe(r.dial(), tidings.Subscription{From: b, Prefetch: 1})
	dead := api.Selection{Address: "queue:ActiveMQ.DLQ"}
	cutShort := make(chan error, 1)
	go func() { cutShort <- r.change("/queue/retry", dead) }()
	r.receive(watcher)
	r.Kill()
	_ = watcher.Close() // so that it does not come back; it may fail, as the broker is gone
	t.Logf("the first retry ended with %v", <-cutShort)

	r.Start()
	require.Equal(t, 2*count, r.metric("depth"), "each event is in a, and in either b or the dead letters")
	require.NoError(t, r.change("/queue/retry", dead))
	t.Logf("the second moved %d of %d", r.metric("removed_total"), count)
	r.drain(r.subscribe(r.dial(), tidings.Subscription{From: tidings.Queue("Subscription.a")}), count)
	r.drainInAnyOrder(b, count)
}
