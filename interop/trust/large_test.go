package trust

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func receiveExactly(p peer, want []byte) error {
	got, err := p.receive()
	if err == nil && !bytes.Equal(got, want) {
		err = errors.New("the body differs")
	}
	return err
}

// Twenty messages arrive at once, and twenty leave while twenty more arrive. Half of
// the consumers speak another protocol than the sender.
func TestTwentyHugeMessagesAtOnceStayWithinMemory(t *testing.T) {
	const clients = 20
	limit, body := scaled(192, 1024)*mib, noise(scaled(10, 100)*mib-1024)
	for protocol, other := range map[string]string{"amqp": "openwire", "openwire": "stomp", "stomp": "amqp"} {
		t.Run(protocol, func(t *testing.T) {
			r := start(t, "limits: {memory: %d}", limit)
			b := r.startBystander()
			var senders, consumers [clients]peer
			for n := range clients {
				senders[n], consumers[n] = protocols[protocol](r), protocols[[]string{protocol, other}[n%2]](r)
			}
			r.measure("in", func() {
				together(t, clients, func(n int) error { return senders[n].send(fmt.Sprint("first.", n), "", body) })
			})
			r.measure("in and out", func() {
				together(t, 2*clients, func(n int) error {
					if n >= clients {
						return senders[n-clients].send("second", "", body)
					}
					return errors.Join(consumers[n].subscribe(fmt.Sprint("first.", n), ""), receiveExactly(consumers[n], body))
				})
			})
			r.awaitService(b)
			r.requirePeakWithin(limit)
		})
	}
}

func TestTheLargestMessageFollowsTheMemoryLimit(t *testing.T) {
	r := start(t, "limits: {memory: 64MiB}")
	p := r.dialOpenWire()
	require.ErrorContains(t, p.send("q", "", make([]byte, 100*mib)), "limits.message-size")
	require.NoError(t, p.send("q", "", make([]byte, 7*mib)))
	r.requirePeakWithin(64 * mib)
}

func TestASenderThatStallsInALargeMessageMakesWay(t *testing.T) {
	r := start(t, "limits: {memory: 64MiB, message-size: 32MiB, stall-timeout: 1s}")
	stalled := r.dialSTOMP()
	// This is more than the sockets hold, so the broker has read most of it.
	_, err := stalled.Write(append(stompSend("q", "", 32*mib), make([]byte, 24*mib)...))
	require.NoError(t, err)

	require.NoError(t, r.dialSTOMP().send("q", "", make([]byte, 5*mib)))
	_, _, err = stalled.read()
	require.ErrorContains(t, err, "limits.stall-timeout")
	require.Equal(t, 1, r.metric("depth"))
}

func TestConsumersThatDoNotReadLargeMessagesKeepThemAndHoldUpNobody(t *testing.T) {
	const limit = 128 * mib
	r := start(t, "limits: {memory: %d}", limit)
	body, sender := noise(15*mib), r.dialSTOMP()

	busy := r.dialSTOMP()
	require.NoError(t, busy.subscribe("busy", ""))
	require.NoError(t, sender.send("busy", "", body))
	_, err := busy.in.Peek(1)
	require.NoError(t, err)

	web, _, err := websocket.Dial(r.ctx, "ws://"+r.HTTP+"/stomp", nil)
	require.NoError(t, err)
	defer func() { _ = web.CloseNow() }()
	web.SetReadLimit(-1)
	require.NoError(t, web.Write(r.ctx, websocket.MessageText, []byte(stompConnect+"SUBSCRIBE\nid:1\ndestination:/queue/web\n\n\x00")))
	_, _, err = web.Read(r.ctx)
	require.NoError(t, err)
	require.NoError(t, sender.send("web", "", body))
	_, frame, err := web.Reader(r.ctx)
	require.NoError(t, err)

	eager := r.dialSTOMP()
	require.NoError(t, eager.subscribe("eager", ""))
	require.NoError(t, sender.send("eager", "", body))
	require.NoError(t, receiveExactly(eager, body))

	require.NoError(t, receiveExactly(busy, body))
	whole, err := io.ReadAll(frame)
	require.NoError(t, err)
	require.True(t, bytes.HasSuffix(whole, append(body, 0)), "the frame is one WebSocket message")
	require.Zero(t, r.metric("failed_total"))
	r.requirePeakWithin(limit)
}

func TestALargeMessageKeepsItsPlaceThroughATransactionAndACrash(t *testing.T) {
	r := start(t, "")
	conn, queue := r.dial(), tidings.Queue("q")
	bodies := [][]byte{nil, noise(5 * mib), nil}
	r.fill(conn, len(bodies), func(n int) (tidings.Destination, *tidings.Message) { return queue, numbered(n, bodies[n]) })
	require.NoError(t, conn.Transact(r.ctx, func(tx *tidings.Tx) error {
		for n, body := range bodies {
			tx.Send(r.ctx, queue, numbered(len(bodies)+n, body))
		}
		return nil
	}))
	require.Less(t, r.metric("journal_written_bytes_total"), 11*mib, "each body is written once")
	r.CrashAndRestart()
	r.drain(r.subscribe(r.dial(), tidings.Subscription{From: queue}), 2*len(bodies))
}
