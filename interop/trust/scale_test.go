package trust

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

// With -full these have ten times the usual size, and log what each step costs.

var work = tidings.Queue("work")

// to makes numbered messages for fill.
func to(d tidings.Destination, body []byte) func(int) (tidings.Destination, *tidings.Message) {
	return func(n int) (tidings.Destination, *tidings.Message) { return d, numbered(n, body) }
}

func TestAHugeBacklogIsServedRightAfterACrash(t *testing.T) {
	count := scaled(10_000, 10_000_000)
	r := start(t, "")
	r.measure("fill", func() { r.fill(r.dial(), count, to(work, noise(1000))) })
	r.requirePeakWithin(scaled(128, 400) * mib)
	r.Kill()
	r.measure("restart, send and first delivery", func() {
		r.Start()
		conn := r.dial()
		require.NoError(t, conn.Send(r.ctx, work, numbered(count, nil)))
		consumer := r.subscribe(conn, tidings.Subscription{From: work})
		r.drain(consumer, 1)
	})
	r.awaitMetric("depth", count)
	r.measure("first page", func() { require.Contains(t, r.Get("/api/v1/queue/messages?address=queue:work"), `"next"`) })
	r.requirePeakWithin(scaled(128, 400) * mib)
}

func TestManyConnectionsEachGetAnEvent(t *testing.T) {
	count := scaled(200, 10_000)
	r := start(t, "")
	peers := make([]*stompPeer, count)
	r.measure("connect and subscribe", func() {
		for n := range peers {
			peers[n] = r.dialSTOMP()
			require.NoError(t, peers[n].call([]byte("SUBSCRIBE\nid:1\ndestination:/topic/t\nack:client\nreceipt:r\n\n\x00")))
		}
	})
	r.measure("publish to all", func() {
		require.NoError(t, r.dial().Send(r.ctx, tidings.Topic("t"), tidings.Bytes([]byte("event"))))
		for _, p := range peers {
			require.NoError(t, receiveExactly(p, []byte("event")))
		}
	})
	r.requirePeakWithin(64*mib + count*(32<<10))
}

func TestManySubscriptionsSurviveACrashAndGetTheirOwnEvents(t *testing.T) {
	const clients = 100
	count, topic := scaled(1000, 100_000), tidings.Topic("t")
	nth := func(n int) tidings.Subscription {
		return tidings.Subscription{From: topic, Name: fmt.Sprint("s", n), Durable: true, Shared: true, Selector: fmt.Sprint("n = ", n)}
	}
	r := start(t, "")
	conn := r.dial()
	r.measure("subscribe", func() {
		together(t, clients, func(first int) error {
			for n := first; n < count; n += clients {
				consumer, err := conn.Subscribe(r.ctx, nth(n))
				if err == nil {
					err = consumer.Close()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
	r.measure("publish one for each", func() { r.fill(conn, count, to(topic, nil)) })
	r.Kill()
	r.measure("restart", r.Start)
	require.Equal(t, count, r.metric("subscriptions"))
	require.Equal(t, count, r.metric("depth"))
	require.EqualValues(t, count-1, r.receive(r.subscribe(r.dial(), nth(count-1))).Property("n"))
	r.requirePeakWithin(64*mib + count*(6<<10))
}

func TestManyQueuesSurviveACrashAndFeedOnePattern(t *testing.T) {
	count := scaled(1000, 100_000)
	r := start(t, "")
	r.measure("send one to each", func() {
		r.fill(r.dial(), count, func(n int) (tidings.Destination, *tidings.Message) {
			return tidings.Queue(fmt.Sprint("q.", n)), numbered(n, nil)
		})
	})
	r.Kill()
	r.measure("restart", r.Start)
	r.measure("list 10,000", func() { require.Contains(t, r.Get("/api/v1/queues?limit=10000"), `"queue:q.0"`) })
	r.measure("drain", func() { r.drainInAnyOrder(tidings.Queue("q.*"), count) })
	r.requirePeakWithin(64*mib + count*(6<<10))
}

func TestManyGroupsSurviveACrashAndAreForgottenOnceDone(t *testing.T) {
	count := scaled(10_000, 1_000_000)
	r := start(t, "")
	r.measure("send one to each", func() {
		r.fill(r.dial(), count, func(n int) (tidings.Destination, *tidings.Message) {
			return work, inGroup(fmt.Sprint("customer-", n), numbered(n, nil))
		})
	})
	r.Kill()
	r.measure("restart", r.Start)
	r.measure("drain", func() { r.drainInAnyOrder(work, count) })
	require.Contains(t, r.Get("/metrics"), `tidings_queue_groups{address="queue:work"} 0`)
	r.requirePeakWithin(96*mib + count*400)
}

func TestManyScheduledMessagesSurviveACrashAndComeDueTogether(t *testing.T) {
	count := scaled(10_000, 1_000_000)
	r := start(t, "")
	due := time.Now().Add(time.Duration(scaled(1, 90)) * time.Second)
	r.measure("schedule", func() {
		r.fill(r.dial(), count, func(n int) (tidings.Destination, *tidings.Message) {
			m := numbered(n, nil)
			m.DeliverAt = due.Add(time.Duration(n*7919%1000) * time.Millisecond)
			return work, m
		})
	})
	r.Kill()
	r.measure("restart", r.Start)
	r.measure("wait and drain", func() { r.drainInAnyOrder(work, count) })
	require.False(t, time.Now().Before(due))
	r.requirePeakWithin(96*mib + count*200)
}

func TestAHugeTransactionTakesEffectWholeOrNotAtAll(t *testing.T) {
	count, body := scaled(5000, 100_000), noise(1000)
	r := start(t, "")
	sendAll := func(tx *tidings.Tx) error {
		var last *tidings.Confirmation
		for n := range count {
			last = tx.Send(r.ctx, work, numbered(n, body))
		}
		return last.Wait(r.ctx)
	}
	open, err := r.dial().Begin(r.ctx)
	require.NoError(t, err)
	require.NoError(t, sendAll(open))
	r.CrashAndRestart()
	require.Zero(t, r.metric("depth"))

	conn := r.dial()
	r.measure("send and commit", func() { require.NoError(t, conn.Transact(r.ctx, sendAll)) })
	r.requirePeakWithin(192 * mib)
	r.CrashAndRestart()
	consumer := r.subscribe(r.dial(), tidings.Subscription{From: work})
	r.measure("drain", func() { r.drain(consumer, count) })
}
