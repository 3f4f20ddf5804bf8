package trust

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

// A chore is one kind of traffic. It leaves the broker as it found it.
type chore func(round int)

// The broker remembers a bounded number of idle groups, idle topics and vanished
// producers. The chores fill those tables in the first third, which is not compared.
func TestAMixedSoakEndsAsItBegan(t *testing.T) {
	const samples, pace = 30, 50 * time.Millisecond
	r := start(t, "routes: [{from: 'topic:orders', to: routed}]\nqueues: {retried: {retry-delays: [5ms], max-deliveries: 2}}")
	chores := []chore{r.fanOut(), r.oddMessages(), r.visits(), r.largeMessages()}
	for protocol := range protocols {
		chores = append(chores, r.roundTrips(protocol))
	}
	gauges := []struct {
		name  string
		read  func() int
		slack int
	}{
		{"memory", func() int { now, _ := r.memory(); return now }, scaled(48, 8) * mib},
		{"goroutines", func() int { return r.metric("goroutines") }, 6},
		{"descriptors", r.descriptors, 6},
		{"disk", func() int { return r.metric("disk_bytes") }, 32 * mib},
	}
	readings := make([][]int, len(gauges))
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	round := 0
	for range samples {
		for end := time.Now().Add(time.Duration(scaled(0, 1)) * time.Minute); ; <-ticker.C {
			round++
			for _, do := range chores {
				do(round)
			}
			if time.Now().After(end) {
				break
			}
		}
		for i, gauge := range gauges {
			readings[i] = append(readings[i], gauge.read())
		}
	}
	t.Logf("%d rounds, %d messages, %d MiB written", round, r.metric("enqueued_total"), r.metric("journal_written_bytes_total")/mib)
	for i, gauge := range gauges {
		middle, last := median(readings[i][samples/3:2*samples/3]), median(readings[i][2*samples/3:])
		t.Logf("%s: %d in the middle third, %d in the last, of %v", gauge.name, middle, last, readings[i])
		require.LessOrEqual(t, last, middle+gauge.slack, gauge.name)
	}
	r.awaitMetric("depth", 0)
}

func median(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r *rig) roundTrips(protocol string) chore {
	sender, consumer, body := protocols[protocol](r), protocols[protocol](r), noise(4<<10)
	require.NoError(r.t, consumer.subscribe(protocol, "p = 'x'"))
	return func(int) {
		require.NoError(r.t, sender.send(protocol, "x", body))
		require.NoError(r.t, receiveExactly(consumer, body))
	}
}

func (r *rig) largeMessages() chore {
	sender, consumer, body := r.dialOpenWire(), r.dialSTOMP(), noise(5*mib)
	require.NoError(r.t, consumer.subscribe("large", ""))
	return func(round int) {
		if round%200 == 1 {
			require.NoError(r.t, sender.send("large", "", body))
			require.NoError(r.t, receiveExactly(consumer, body))
		}
	}
}

// fanOut publishes new groups in a transaction, to two subscriptions and a route.
func (r *rig) fanOut() chore {
	const count = 10
	conn, topic, body := r.dial(), tidings.Topic("orders"), noise(1<<10)
	consumers := []*tidings.Consumer{
		r.subscribe(conn, tidings.Subscription{From: topic, Name: "s", Durable: true, Shared: true}),
		r.subscribe(conn, tidings.Subscription{From: topic, Selector: "n >= 0"}),
		r.subscribe(conn, tidings.Subscription{From: tidings.Queue("routed")}),
	}
	return func(round int) {
		require.NoError(r.t, conn.Transact(r.ctx, func(tx *tidings.Tx) error {
			for n := range count {
				tx.Send(r.ctx, topic, inGroup(fmt.Sprint(round, ".", n), numbered(n, body)))
			}
			return nil
		}))
		for _, consumer := range consumers {
			r.drain(consumer, count)
		}
	}
}

// oddMessages are delayed, failed and dead-lettered. Every other one is not persistent.
func (r *rig) oddMessages() chore {
	conn, queue := r.dial(), tidings.Queue("retried")
	consumer := r.subscribe(conn, tidings.Subscription{From: queue})
	dead := r.subscribe(conn, tidings.Subscription{From: tidings.Queue("ActiveMQ.DLQ")})
	return func(round int) {
		m := numbered(0, nil).With(tidings.DuplicateKey, fmt.Sprint(round))
		m.NonPersistent, m.Priority = round%2 == 0, new(round%10)
		m.DeliverAt, m.Expires = time.Now().Add(5*time.Millisecond), time.Now().Add(time.Hour)
		require.NoError(r.t, conn.Send(r.ctx, queue, m))
		r.receive(consumer).Fail()
		r.receive(consumer).Fail()
		r.drain(dead, 1)
	}
}

// visits are short connections, with names that never come again.
func (r *rig) visits() chore {
	return func(round int) {
		name := fmt.Sprint("visitor.", round)
		conn, err := tidings.Dialer{ClientID: name, Timeout: patience()}.Dial(r.ctx, "amqp://"+r.AMQP)
		require.NoError(r.t, err)
		for _, s := range []tidings.Subscription{
			{From: tidings.TemporaryQueue()},
			{From: tidings.Topic(name), Selector: fmt.Sprintf("n = 0 OR visitor = '%s'", name)},
			{From: tidings.Topic(name + ".durable"), Name: name, Durable: true},
		} {
			consumer := r.subscribe(conn, s)
			require.NoError(r.t, conn.Send(r.ctx, consumer.Destination(), numbered(0, nil)))
			r.drain(consumer, 1)
			require.NoError(r.t, consumer.Close())
		}
		require.NoError(r.t, conn.Unsubscribe(r.ctx, name, ""))
		require.NoError(r.t, conn.Close())

		vanishing := r.dialOpenWire()
		require.NoError(r.t, vanishing.subscribe("openwire.visitors", ""))
		for producer := range int64(12) {
			m := vanishing.message("openwire.visitors", nil)
			m.ID.Producer.Value = producer
			require.NoError(r.t, vanishing.call(m))
			require.NoError(r.t, receiveExactly(vanishing, nil))
		}
		require.NoError(r.t, vanishing.subscribe("nothing", "")) // so that the acknowledgement has arrived
		require.NoError(r.t, vanishing.Close())
	}
}
