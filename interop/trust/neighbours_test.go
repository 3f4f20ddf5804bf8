package trust

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// repeat does something over and over, until that fails or stop is called.
func repeat(do func() error) (count *atomic.Int64, stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	count = new(atomic.Int64)
	running.Go(func() {
		for !stopped.Load() && do() == nil {
			count.Add(1)
		}
	})
	return count, func() { stopped.Store(true); running.Wait() }
}

func TestClientsThatFloodTakeNobodysService(t *testing.T) {
	const limit = 64 * mib
	small := string(stompSend("flood", "", 1000)) + string(make([]byte, 1001))
	for name, frame := range map[string]string{
		"persistent":     small,
		"non-persistent": "SEND\ndestination:/queue/flood\npersistent:false\n\n" + string(bytes.Repeat([]byte("x"), 1000)) + "\x00",
		"subscriptions":  "SUBSCRIBE\nid:1\ndestination:/topic/t\nselector:n = 1\n\n\x00UNSUBSCRIBE\nid:1\n\n\x00",
		"transactions":   "BEGIN\ntransaction:t\n\n\x00" + string(stompSend("flood", "transaction:t\n", 0)) + "\x00ABORT\ntransaction:t\n\n\x00",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "limits: {memory: %d}", limit)
			b, flooder := r.startBystander(), r.dialSTOMP()
			burst := bytes.Repeat([]byte(frame), 100)
			bursts, stop := repeat(func() error { _, err := flooder.Write(burst); return err })
			defer stop()
			r.Await("the flood is under way", func() bool { return bursts.Load() >= int64(scaled(50, 5000)) })
			r.awaitService(b)
			stop()
			require.NoError(t, flooder.send("flood", "", nil), "the flood was slowed, not refused")
			r.requirePeakWithin(limit)
		})
	}
}

func TestClientsThatConnectInALoopTakeNobodysServiceAndLeaveNothing(t *testing.T) {
	r := start(t, "")
	b := r.startBystander()
	r.awaitService(b)
	goroutines, descriptors := r.metric("goroutines"), r.descriptors()
	for address, greeting := range map[string]string{
		r.AMQP:     "AMQP\x03\x01\x00\x00",
		r.OpenWire: "\x00\x00\x01",
		r.STOMP:    stompConnect + "SUBSCRIBE\nid:1\ndestination:/temp-queue/replies\n\n\x00BEGIN\ntransaction:t\n\n\x00",
	} {
		visits, stop := repeat(func() error {
			socket, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			_, err = io.WriteString(socket, greeting)
			return errors.Join(err, socket.(*net.TCPConn).SetLinger(0), socket.Close())
		})
		r.awaitService(b)
		r.Await("clients have come and gone", func() bool { return visits.Load() >= int64(scaled(300, 10_000)) })
		stop()
	}
	r.awaitMetric("connections", 1)
	r.awaitMetric("queues", 1)
	const slack = 4 // for the journal's files, and the request that asks
	r.Await("goroutines and descriptors are back", func() bool {
		return r.metric("goroutines") <= goroutines+slack && r.descriptors() <= descriptors+slack
	})
}

func TestStalledAndOfflineSubscribersCostDiskAndCatchUp(t *testing.T) {
	const limit, size = 48 * mib, 64 << 10
	count, topic, body := scaled(2, 10)*limit/size, tidings.Topic("t"), noise(size)
	durable := func(name string) tidings.Subscription {
		return tidings.Subscription{From: topic, Name: name, Durable: true, Shared: true, Prefetch: 100}
	}
	r := start(t, "limits: {memory: %d}", limit)
	publisher, conn := r.dial(), r.dial()
	healthy := r.subscribe(conn, durable("healthy"))
	pass := func() {
		for done := 0; done < count; done += 64 {
			r.fill(publisher, 64, to(topic, body))
			r.drain(healthy, 64)
		}
	}
	if *testrig.Full {
		r.measure("alone", pass)
	}

	require.NoError(t, r.subscribe(conn, durable("offline")).Close())
	stalled := r.dialSTOMP()
	require.NoError(t, stalled.call([]byte("SUBSCRIBE\nid:1\ndestination:/topic/t\nack:client-individual\nreceipt:r\n\n\x00")))
	r.measure("beside a stalled and an offline subscriber", pass)

	returned := r.subscribe(conn, durable("offline"))
	for done := 0; done < count; done += 64 {
		r.drain(returned, 64)
		for range 64 {
			require.NoError(t, receiveExactly(stalled, body), "after %d", done)
		}
	}
	r.awaitMetric("depth", 0)
	r.requirePeakWithin(limit)
}
