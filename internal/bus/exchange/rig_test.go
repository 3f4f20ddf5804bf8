package exchange_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/exchange"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var quiet = slog.New(slog.DiscardHandler)

// A network carries letters in memory. While it is faulty it loses, repeats and delays
// them, and loses their answers.
type network struct {
	mu       sync.Mutex
	handlers map[string]exchange.Handler
	faults   *rand.Rand
	late     sync.WaitGroup
	// muted names an engine whose letters are all lost.
	muted string
}

// A port is where one engine meets the network.
type port struct {
	*network
	engine string
}

func (p port) Call(ctx context.Context, to string, letter []byte) ([]byte, error) {
	var muted bool
	if p.set(func() { muted = p.muted == p.engine }); muted {
		return nil, errLost
	}
	return p.network.Call(ctx, to, letter)
}

var errLost = errors.New("the network lost it")

func (n *network) Serve(_ context.Context, name string, handle exchange.Handler) (func(), error) {
	n.set(func() { n.handlers[name] = handle })
	return func() { n.set(func() { delete(n.handlers, name) }) }, nil
}

func (n *network) set(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *network) deliver(ctx context.Context, to string, letter []byte) ([]byte, error) {
	var handle exchange.Handler
	if n.set(func() { handle = n.handlers[to] }); handle == nil {
		return nil, errors.New("it is not active")
	}
	return handle(ctx, letter)
}

func (n *network) Call(ctx context.Context, to string, letter []byte) ([]byte, error) {
	fate, delay := -1, time.Duration(0)
	n.set(func() {
		if n.faults != nil {
			fate, delay = n.faults.IntN(30), time.Duration(n.faults.IntN(3000))*time.Millisecond
		}
	})
	time.Sleep(delay / 200)
	if fate == 0 || fate == 1 {
		n.late.Go(func() {
			time.Sleep(delay)
			_, _ = n.deliver(context.Background(), to, letter) // Nobody waits for the answer.
		})
	}
	if fate == 1 || fate == 2 {
		return nil, errLost
	}
	answer, err := n.deliver(ctx, to, letter)
	if fate == 3 {
		return nil, errLost
	}
	return answer, err
}

// A bus is three running engines on simulated disks, in simulated time.
type bus struct {
	testing.TB
	network
	settings         engine.Settings
	main, east, west *member
}

type member struct {
	*engine.Engine
	bus  *bus
	name string
	fs   *simfs.FS
	// stop is nil while it is down.
	stop func()
}

var homes = []engine.HomeRule{{Name: "east", Queues: []string{"east.>", "Consumer.east.>", "Subscription.east"}}, {Name: "west", Queues: []string{"west.>"}}}

func newBus(t testing.TB, s engine.Settings) *bus {
	b := &bus{TB: t, settings: s, network: network{handlers: map[string]exchange.Handler{}}}
	b.settings.Engines = homes
	add := func(name string) *member { return &member{bus: b, name: name, fs: simfs.New()} }
	b.main, b.east, b.west = add("main"), add("east"), add("west")
	t.Cleanup(func() {
		for _, m := range b.members() {
			m.crash(rand.New(rand.NewPCG(1, 2)))
		}
		b.late.Wait()
	})
	return b
}

// onBus runs a test on engines that have started and met.
func onBus(t *testing.T, s engine.Settings, test func(*bus)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newBus(t, s)
		for _, m := range b.members() {
			m.start()
		}
		b.rest()
		test(b)
	})
}

func (b *bus) members() []*member { return []*member{b.main, b.east, b.west} }

// rest lets enough simulated time pass for all that can move to do so.
func (b *bus) rest() { time.Sleep(2 * time.Second) }

func (b *bus) configure() {
	for _, m := range b.members() {
		require.NoError(b, m.Configure(b.settings))
	}
	b.rest()
}

func (m *member) start() {
	b := m.bus
	log, err := disk.Open(m.fs, "data", disk.Options{SegmentBytes: 128 << 10, Log: quiet})
	require.NoError(b, err)
	j, err := journal.Open(log, journal.Options{Log: quiet})
	require.NoError(b, err)
	e, err := engine.Open(j, b.settings, engine.Options{Name: m.name, Log: quiet})
	require.NoError(b, err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = e.Run(ctx) }) // A crash makes it fail.
	running.Go(func() { assert.NoError(b, exchange.Run(ctx, e, port{&b.network, m.name}, quiet)) })
	m.Engine, m.stop = e, func() {
		cancel()
		running.Wait()
		_ = j.Close()
	}
}

// crash cuts the engine's power, if it is up.
func (m *member) crash(rng *rand.Rand) {
	if m.stop != nil {
		m.fs.Inject(func(simfs.Op, string) error { return simfs.ErrPowerCut })
		m.stop()
		m.fs.Crash(rng)
		m.stop = nil
	}
}

func (m *member) down() { m.crash(rand.New(rand.NewPCG(1, 2))) }

func (m *member) peer(name string) engine.PeerInfo {
	for _, p := range m.Peers() {
		if p.Name == name {
			return p
		}
	}
	m.bus.Fatalf("%s has no peer %s", m.name, name)
	return engine.PeerInfo{}
}

// A client is a connection that keeps the events it has not been asked for.
type client struct {
	testing.TB
	*engine.Conn
	woken  chan struct{}
	events []engine.Event
}

func (m *member) dial(who engine.Client) (*client, error) {
	c := &client{TB: m.bus, woken: make(chan struct{}, 1)}
	who.Wake = func() {
		select {
		case c.woken <- struct{}{}:
		default:
		}
	}
	var err error
	c.Conn, err = m.Connect(who)
	return c, err
}

func (m *member) connect(who engine.Client) *client {
	m.bus.Helper()
	c, err := m.dial(who)
	require.NoError(m.bus, err)
	return c
}

func (m *member) client() *client { return m.connect(engine.Client{}) }

// confirmed waits until the client's work is durable, and reports false if its engine stops first.
func (c *client) confirmed() bool {
	for c.Confirm(1); ; <-c.woken {
		confirmed := false
		for _, ev := range c.Events(nil) {
			switch ev.Kind {
			case engine.Closed:
				return false
			case engine.Confirmed:
				confirmed = true
			default:
				c.events = append(c.events, ev)
			}
		}
		if confirmed {
			return true
		}
	}
}

func to(address string) message.Destination { return message.ParseDestination(address, message.Queue) }

func from(address string) engine.Subscribe { return engine.Subscribe{Destination: to(address)} }

func shared(name, topic string, durable bool) engine.Subscribe {
	return engine.Subscribe{Destination: to("topic:" + topic), Name: name, Shared: true, Global: true, Durable: durable}
}

// note makes persistent message number n, with properties given as name, value, ...
func note(address string, n int, properties ...any) *message.Message {
	c := &message.Content{
		Envelope:   message.Envelope{Destination: to(address), Persistent: true, Priority: message.DefaultPriority},
		ID:         "ID:" + strconv.Itoa(n),
		Properties: []message.Property{{Name: "n", Value: int32(n)}},
	}
	for i := 0; i < len(properties); i += 2 {
		c.Properties = append(c.Properties, message.Property{Name: properties[i].(string), Value: properties[i+1]})
	}
	m, err := message.New(c, message.AMQP)
	if err != nil {
		panic(err)
	}
	return m
}

func number(m *message.Message) int { return int(m.Field("n").(int32)) }

func (c *client) send(messages ...*message.Message) {
	c.Helper()
	for _, m := range messages {
		require.NoError(c, c.Send(m, engine.Origin{}, nil))
	}
	require.True(c, c.confirmed())
}

func (c *client) consume(spec engine.Subscribe) *engine.Consumer {
	c.Helper()
	k, err := c.Subscribe(spec)
	require.NoError(c, err)
	require.True(c, c.confirmed())
	k.Allow(1 << 30)
	return k
}

// take returns the events that have come once the bus is at rest.
func (c *client) take() []engine.Event {
	time.Sleep(2 * time.Second)
	events := slices.Concat(c.events, c.Events(nil))
	c.events = nil
	return events
}

// expect checks the numbers of the client's new deliveries, and returns those.
func (c *client) expect(want ...int) (deliveries []engine.Event) {
	c.Helper()
	var got []int
	for _, ev := range c.take() {
		if ev.Kind == engine.Delivered {
			m, err := c.Load(&ev)
			require.NoError(c, err)
			got, deliveries = append(got, number(m)), append(deliveries, ev)
		}
	}
	require.Equal(c, want, got)
	return deliveries
}

// held returns the numbers of the messages that wait at an address.
func (m *member) held(address string) (ns []int) {
	m.bus.Helper()
	require.NoError(m.bus, m.Browse(context.Background(), engine.Selection{Address: address}, 0, func(w engine.Waiting) bool {
		ns = append(ns, number(w.Message))
		return true
	}))
	return ns
}

func (m *member) expectHeld(address string, want ...int) {
	m.bus.Helper()
	m.bus.rest()
	require.Equal(m.bus, want, m.held(address), "%s on %s", address, m.name)
}
