package server_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// runsBrokers marks a test of real processes, which the race detector would not see into.
func runsBrokers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a bus")
	}
	t.Parallel()
}

func startBus(t *testing.T, yaml string) *testrig.Bus {
	runsBrokers(t)
	return testrig.StartBus(t, yaml, testrig.BusOptions{})
}

func dialNodes(t *testing.T, dialer tidings.Dialer, nodes ...*testrig.Broker) *tidings.Conn {
	t.Helper()
	var urls []string
	for _, node := range nodes {
		urls = append(urls, "amqp://"+node.AMQP)
	}
	return dial(t, dialer, strings.Join(urls, ","))
}

// A stompClient speaks just enough STOMP.
type stompClient struct {
	t      *testing.T
	conn   net.Conn
	frames *bufio.Reader
}

func dialSTOMP(t *testing.T, node *testrig.Broker) *stompClient { return dialSTOMPAt(t, node.STOMP) }

func dialSTOMPAt(t *testing.T, address string) *stompClient {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return &stompClient{t, conn, bufio.NewReader(conn)}
}

// ask sends frames in one write, and returns the next frame.
func (c *stompClient) ask(frames ...string) string {
	c.t.Helper()
	for i := range frames {
		frames[i] += "\x00"
	}
	_, err := fmt.Fprint(c.conn, strings.Join(frames, ""))
	require.NoError(c.t, err)
	frame, err := c.frames.ReadString(0)
	require.NoError(c.t, err)
	return strings.TrimLeft(frame, "\n")
}

func TestAnyNodeServesAnyClient(t *testing.T) {
	bus := startBus(t, "")
	active := bus.Active("main")
	first, second := bus.Others(active)[0], bus.Others(active)[1]
	large := strings.Repeat("0123456789", 600_000)

	stomp := dialSTOMP(t, first)
	assert.Contains(t, stomp.ask("CONNECT\naccept-version:1.2\n\n", "SEND\ndestination:/queue/orders\nreceipt:1\n\nbehind the login"), "CONNECTED")
	assert.Contains(t, stomp.ask(), "receipt-id:1")
	relayed := dialNodes(t, tidings.Dialer{}, second)
	require.NoError(t, send(t, relayed, "orders", large))
	receive(t, dialNodes(t, tidings.Dialer{}, active), "orders", "behind the login")
	receive(t, relayed, "orders", large)

	web, _, err := websocket.Dial(patient(t), "ws://"+first.HTTP+"/stomp", nil) //nolint:bodyclose // the connection owns it
	require.NoError(t, err)
	t.Cleanup(func() { _ = web.CloseNow() })
	web.SetReadLimit(-1)
	require.NoError(t, send(t, relayed, "pages", large))
	require.NoError(t, web.Write(patient(t), websocket.MessageText,
		[]byte("CONNECT\naccept-version:1.2\n\n\x00SUBSCRIBE\nid:1\ndestination:/queue/pages\n\n\x00")))
	for _, end := range []string{"\n\n\x00", large + "\x00"} {
		_, frame, err := web.Read(patient(t))
		require.NoError(t, err)
		assert.True(t, strings.HasSuffix(strings.TrimRight(string(frame), "\n"), end), "each frame is one WebSocket message")
	}
}

func TestRollingRestartLosesAndRepeatsNothing(t *testing.T) {
	bus := startBus(t, "")
	conn := dialNodes(t, tidings.Dialer{}, bus.Active("main")) // it is told of the others
	var sent []string
	for round := range 3 {
		active := bus.Active("main")
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			active.Signal(syscall.SIGTERM)
			active.Wait()
		}()
		var longest time.Duration
		for stopping := true; stopping; {
			select {
			case <-stopped:
				stopping = false
			default:
			}
			began := time.Now()
			sent = append(sent, fmt.Sprint(len(sent)))
			require.NoError(t, send(t, conn, "orders", sent[len(sent)-1]))
			longest = max(longest, time.Since(began))
		}
		t.Logf("round %d: the longest send took %v", round, longest)
		assert.Zero(t, active.Wait())
		active.Start()
	}
	require.NoError(t, send(t, conn, "orders", "end"))
	receive(t, conn, "orders", append(sent, "end")...)
}

func TestMajorityTakesOverAndMinoritySaysWhyNot(t *testing.T) {
	bus := startBus(t, "")
	first := bus.Active("main")
	conn := dialNodes(t, tidings.Dialer{}, bus.Nodes...)
	require.NoError(t, send(t, conn, "orders", "before"))

	first.Kill()
	began := time.Now()
	require.NoError(t, send(t, conn, "orders", "during"))
	t.Logf("service resumed after %v", time.Since(began))
	receive(t, conn, "orders", "before", "during")

	last := bus.Active("main")
	for _, node := range bus.Others(last) {
		node.Kill()
	}
	last.Await("it says that it is alone", func() bool {
		status, reason := get(t, "http://"+last.HTTP+"/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(reason, "reaches 1 of the bus's 3 nodes")
	})
	assert.Contains(t, dialSTOMP(t, last).ask("CONNECT\n\n"), "not a majority")
}

func TestOnlyAnAdministratorMayRemoveANode(t *testing.T) {
	credentials, err := cluster.NewCredentials()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "bus.pem")
	require.NoError(t, os.WriteFile(file, credentials, 0o600))
	bus := startBus(t, fmt.Sprintf("bus: {credentials: %q}\nallow-anonymous: true\nusers: {anonymous: {manage: ['queue:>', 'topic:>']}}", file))
	request, err := http.NewRequest(http.MethodDelete, "http://"+bus.Active("main").HTTP+"/api/v1/bus/node?name=any", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusForbidden, response.StatusCode)
}
