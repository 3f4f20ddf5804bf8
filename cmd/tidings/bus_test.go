package main

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func TestCredentialsArePrivateAndNeverReplaced(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bus.pem")
	outputOf(t, "", "bus", "credentials", file)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.True(t, runtime.GOOS == "windows" || info.Mode().Perm() == 0o600, info.Mode())

	code, _, stderr := typeCommand(t, "", "bus", "credentials", file)
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "choose another name")
	assert.NotEqual(t, outputOf(t, "", "bus", "credentials", "-"), outputOf(t, "", "bus", "credentials", "-"))
}

func TestNodeBeyondLoopbackOrWithUsersNeedsCredentials(t *testing.T) {
	code, _, stderr := typeCommand(t, "", "check", "--node", "n1", "--bus", "0.0.0.0:6222", "--peers", "n2:6222,n3:6222", writeTemporary(t, ""))
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "tidings bus credentials")

	_, _, stderr = typeCommand(t, "", "check", "--node", "n1", "--bus", "localhost:1", "--peers", "localhost:2,localhost:3",
		writeTemporary(t, "users: {a: {password-hash: $2a$10$abcdefghijklmnopqrstuuabcdefghijklmnopqrstuvwxyz01234}}"))
	assert.Contains(t, stderr, "bypass them; run tidings bus credentials")
}

// It follows docs/bus-operations.md, and reads the messages from nodes that never saw the backup.
func TestLoneBrokerGrowsIntoABusWhoseNodeIsReplaced(t *testing.T) {
	if testing.Short() {
		t.Skip("starts five brokers")
	}
	t.Parallel()
	directory, orders, sent := t.TempDir(), tidings.Queue("orders"), append(clienttest.Numbers(50), strings.Repeat("large", 1<<19))
	backup, restored, credentials := filepath.Join(directory, "backup"), filepath.Join(directory, "n3"), filepath.Join(directory, "bus.pem")
	lone := testrig.StartBroker(t, "")
	clienttest.Dial(t, "amqp://"+lone.AMQP).Put(orders, sent...)
	outputOf(t, "", "backup", backup, "--api", lone.HTTP)
	outputOf(t, "", "restore", backup, "--data", restored)
	outputOf(t, "", "bus", "credentials", credentials)

	var shared []string
	bus := testrig.StartBus(t, "", testrig.BusOptions{Flags: func(node int, addresses []string) []string {
		shared = []string{"--bus-credentials", credentials, "--peers", strings.Join(addresses, ",")}
		if node == 2 {
			return append(shared, "--bus", addresses[node], "--data", restored)
		}
		return append(shared, "--bus", addresses[node])
	}})
	added := testrig.LaunchNode(t, testrig.Binary(t), "n4", "", append(shared, "--bus", testrig.FreeAddress(t))...)
	added.AwaitReady()
	remove := []string{"bus", "remove", "n3", "--yes", "--api", added.HTTP}
	_, _, stderr := typeCommand(t, "", remove...)
	require.NotContains(t, stderr, "no such node")
	require.NotEmpty(t, stderr, "a running node was removed")

	bus.Nodes[2].Stop()
	added.Await("n3 is removed", func() bool { code, _, _ := typeCommand(t, "", remove...); return code == 0 })
	client := &api.Client{URL: "http://" + added.HTTP}
	added.Await("it has a replica", func() bool {
		now, err := api.Get[api.Bus](t.Context(), client, "/bus", nil)
		return err == nil && len(now.Nodes) == 3 && len(now.Engines[0].Replicas) == 3 &&
			now.Engines[0].Replicas[2].Node == "n4" && now.Engines[0].Replicas[2].Current
	})
	bus.Nodes[0].Stop()
	added.AwaitReady()
	assert.True(t, assert.ObjectsAreEqual(sent, clienttest.Dial(t, "amqp://"+added.AMQP).Waiting(orders)), "the messages differ")
}

func TestEveryNodeShowsAndMendsEveryEngine(t *testing.T) {
	if testing.Short() {
		t.Skip("starts three brokers")
	}
	bus := testrig.StartBus(t, "history: 1MiB\nengines: {east: {queues: ['east.>']}}\nfactories: {east: {target: {engine: east}}}", testrig.BusOptions{})
	t.Run("a topic's verbs spare a subscription of the same address", func(t *testing.T) { changeNamesakes(t, bus.Nodes[0]) })
	for _, node := range bus.Nodes {
		t.Setenv("TIDINGS_API", node.HTTP)
		t.Setenv("TIDINGS_URL", "amqp://"+node.AMQP)
		outputOf(t, "", "send", "east.orders", "forwarded", "--correlation-id", node.Name)
		outputOf(t, "", "send", "orders", "local")
		node.Await("the message is at its home", func() bool { return depthsOf(t, "queue")["queue:east.orders"] == 1 })

		assert.Regexp(t, `queue:orders on main .*\nqueue:east.orders on east`, outputOf(t, "", "queue", "list"))
		assert.NotContains(t, outputOf(t, "", "queue", "list", "--engine", "east"), "queue:orders")
		assert.Contains(t, outputOf(t, "", "trace", node.Name), "queue:east.orders: waiting")
		assert.Contains(t, outputOf(t, "", "queue", "browse", "east.orders"), "forwarded")
		outputOf(t, "", "queue", "purge", "east.orders", "--yes")
		assert.Regexp(t, `(?s)n3 .*online.*east +n\d .*ready.*east +n3 .*main +east +\d+ +flowing`, outputOf(t, "", "bus", "status"))
		assert.Contains(t, node.Get("/metrics"), `tidings_bus_forward_waiting{engine="main",to="east"}`)
		assert.Contains(t, node.Get("/metrics"), `tidings_bus_replica_lag{engine="east",node="n2"}`)
	}

	code, _, stderr := typeCommand(t, "", "queue", "list", "--engine", "west")
	assert.Equal(t, exitNotFound, code)
	assert.Contains(t, stderr, "name one of: main, east")
	bus.Nodes[0].Stop()
	bus.Nodes[2].Await("doctor misses n1", func() bool {
		_, findings, _ := typeCommand(t, "", "doctor")
		return strings.Contains(findings, "The node n1 is down")
	})

	bus.Nodes[1].Kill()
	bus.Nodes[2].Await("no engine is active", func() bool {
		now, err := api.Get[api.Bus](t.Context(), &api.Client{URL: "http://" + bus.Nodes[2].HTTP}, "/bus", url.Values{"replicas": {"false"}})
		return err == nil && now.Engines[0].Node+now.Engines[1].Node == "" && strings.Contains(now.Problem, "majority")
	})
	code, findings, _ := typeCommand(t, "", "doctor")
	assert.Equal(t, exitUnwell, code)
	assert.Equal(t, 1, strings.Count(findings, "not-ready"), findings)
	assert.Contains(t, findings, "The node n1 is down")
	_, status, _ := typeCommand(t, "", "status")
	assert.Contains(t, status, "main on no node")
}

// changeNamesakes needs engines that are new, so that both give out the same number.
func changeNamesakes(t *testing.T, node *testrig.Broker) {
	t.Setenv("TIDINGS_API", node.HTTP)
	for factory, topic := range map[string]string{"": "spared", "east": "meant"} {
		conn, err := tidings.Dialer{Factory: factory}.Dial(t.Context(), "amqp://"+node.AMQP)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Subscribe(t.Context(), tidings.Subscription{From: tidings.Topic(topic)})
		require.NoError(t, err)
	}
	both := resultOf[[]api.Queue](t, "subscription list")
	require.Equal(t, both[0].Address, both[1].Address)

	outputOf(t, "", "topic", "pause", "meant")
	outputOf(t, "", "send", "topic:meant", "held back", "--url", "amqp://"+node.AMQP)
	node.Await("it is held", func() bool { return strings.Contains(outputOf(t, "", "topic", "browse", "meant"), "held back") })
	assert.Contains(t, outputOf(t, "", "topic", "show", "meant"), "on east (paused)")
	assert.Contains(t, outputOf(t, "", "topic", "purge", "meant", "--yes"), "purged 1 message")
	outputOf(t, "", "topic", "delete", "meant", "--yes")
	assert.Equal(t, both[:1], resultOf[[]api.Queue](t, "subscription list --engine main"))
}
