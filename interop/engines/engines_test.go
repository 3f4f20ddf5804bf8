package engines

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const threeEngines = `
engines:
  main: {prefer: [n1]}
  east: {prefer: [n2], queues: ["east.>"]}
  west: {prefer: [n3], queues: ["west.>"]}
factories:
  east: {users: [east], subscription-home: east}
  west: {users: [west], subscription-home: west}
  astray: {users: [astray], subscription-home: east, target: {engine: west}}
`

// startBus returns once each engine is on its preferred node, where it stays.
func startBus(t testing.TB) *testrig.Bus {
	bus := testrig.StartBus(t, threeEngines, testrig.BusOptions{})
	for i, engine := range []string{"main", "east", "west"} {
		node := bus.Nodes[i]
		node.Await("it serves "+engine, func() bool { return node.Serves(engine) })
	}
	return bus
}

func dial(t testing.TB, factory string, addresses ...string) *clienttest.Client {
	return clienttest.DialWith(t, strings.Join(addresses, ","), tidings.Dialer{Factory: factory})
}

func TestEngines(t *testing.T) {
	bus := startBus(t)
	var steady sync.WaitGroup
	for name, test := range map[string]func(*testing.T, *testrig.Bus){
		"Java": javaClients, "the wrong engine": wrongEngine, "a large request": largeRequest, "the console": console,
	} {
		steady.Go(func() { t.Run(name, func(t *testing.T) { test(t, bus) }) })
	}
	steady.Wait()
	t.Run("a crash of sender and receiver", func(t *testing.T) { crash(t, bus) })
}

func javaClients(t *testing.T, bus *testrig.Bus) {
	jvm := testrig.StartJVMFor(t, "jakarta", bus.Nodes[0])
	var flavours sync.WaitGroup
	defer flavours.Wait()
	for _, flavour := range []string{"tight", "qpid"} {
		flavours.Go(func() { jvm.Run(t, flavour, "engines") })
	}
}

func console(t *testing.T, bus *testrig.Bus) {
	testrig.Need(t, "chromium", "Chromium")
	assert.Zero(t, testrig.StartScript(t, bus.Nodes[0], testrig.NodeJS(t), "--test", "--test-reporter=spec", "../node/bus.test.js").Wait())
}

func wrongEngine(t *testing.T, bus *testrig.Bus) {
	const engines = "has its home on the engine east, and this connection is on the engine west; set factories.astray.target"
	_, err := dial(t, "astray", bus.Nodes[1].AMQP).Subscribe(clienttest.Context(t),
		tidings.Subscription{From: tidings.Topic("orders"), Name: "billing", Shared: true})
	require.ErrorContains(t, err, "subscription:~billing to topic:orders "+engines)

	socket, err := net.Dial("tcp", bus.Nodes[1].STOMP)
	require.NoError(t, err)
	defer socket.Close()
	require.NoError(t, socket.SetDeadline(time.Now().Add(testrig.Patience)))
	fmt.Fprint(socket, "CONNECT\naccept-version:1.2\nhost:astray\n\n\x00SUBSCRIBE\nid:1\ndestination:/queue/east.orders\n\n\x00")
	frames := bufio.NewReader(socket)
	for _, want := range []string{"^CONNECTED", "(?s)^\n*ERROR.*east.orders " + engines} {
		frame, err := frames.ReadString(0)
		require.NoError(t, err)
		require.Regexp(t, want, frame)
	}
}

// largeRequest needs letters of several NATS messages, both ways.
func largeRequest(t *testing.T, bus *testrig.Bus) {
	ctx, service := clienttest.Context(t), tidings.Queue("west.echo")
	client, server := dial(t, "east", bus.Nodes[0].AMQP), dial(t, "west", bus.Nodes[0].AMQP)
	requests := server.Open(tidings.Subscription{From: service})
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() {
		if d, err := requests.Receive(ctx); assert.NoError(t, err) {
			assert.NoError(t, server.Reply(ctx, &d.Message, tidings.Bytes(d.Body)))
		}
	})
	text := strings.Repeat("0123456789", 300_000)
	reply, err := client.Request(ctx, service, tidings.Text(text))
	require.NoError(t, err)
	require.True(t, text == string(reply.Body))
}

// crash kills the node of east while east and west publish to each other.
func crash(t *testing.T, bus *testrig.Bus) {
	ctx := clienttest.Context(t)
	publishing, stop := context.WithCancel(ctx)
	defer stop()
	var directions, flowing sync.WaitGroup
	for from, to := range map[string]string{"east": "west", "west": "east"} {
		topic, publisher, subscriber := tidings.Topic("from."+from), dial(t, from, bus.AMQP()...), dial(t, to, bus.AMQP()...)
		subscription := tidings.Subscription{From: topic, Name: to, Durable: true, Shared: true}
		require.NoError(t, subscriber.Open(subscription).Close())
		flowing.Add(1)
		directions.Go(func() {
			t.Run(from+" to "+to, func(t *testing.T) {
				sent := publish(publishing, t, publisher, topic, sync.OnceFunc(flowing.Done))
				require.NoError(t, publisher.Send(ctx, topic, tidings.Text("end")))
				consumer, err := subscriber.Subscribe(ctx, subscription)
				require.NoError(t, err)
				for _, want := range append(sent, "end") {
					d, err := consumer.Receive(ctx)
					require.NoError(t, err)
					require.Equal(t, want, string(d.Body))
					d.Ack()
				}
			})
		})
	}
	flowing.Wait()
	bus.Nodes[1].Kill()
	bus.Active("east")
	stop()
	directions.Wait()
}

// publish sends numbers, a few at a time, until running ends. It returns those that were confirmed.
func publish(running context.Context, t *testing.T, c *clienttest.Client, to tidings.Destination, flowing func()) (sent []string) {
	defer flowing()
	for ctx := clienttest.Context(t); running.Err() == nil; {
		var batch []*tidings.Confirmation
		for range 5 {
			sent = append(sent, strconv.Itoa(len(sent)))
			batch = append(batch, c.SendAsync(ctx, to, tidings.Text(sent[len(sent)-1])))
		}
		for _, confirmation := range batch {
			require.NoError(t, confirmation.Wait(ctx))
		}
		if len(sent) >= 500 {
			flowing()
		}
	}
	return sent
}
