package exchange_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var seeds = flag.Int("seeds", 12, "how many runs of faults to try")

// A message's number is its publisher's times this, plus a count.
const perPublisher = 1_000_000

// A history says what became of each send, by number.
type history map[int]outcome

type outcome int

const (
	// unsure is for a message that may be lost: it is not persistent, or its engine
	// crashed before confirming it.
	unsure outcome = iota
	confirmed
	rolledBack
)

func TestEveryEventArrivesOnceAndInOrderWhateverFails(t *testing.T) {
	t.Parallel()
	settings := engine.Settings{Routes: []engine.Route{
		{From: to("topic:events.>"), To: []message.Destination{to("west.copies"), to("east.relay")}},
		{From: to("east.relay"), To: []message.Destination{to("west.copies"), to("relayed")}},
	}}
	for seed := range uint64(*seeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			onBus(t, settings, func(b *bus) { runFaults(b, seed) })
		})
	}
}

func runFaults(b *bus, seed uint64) {
	const virtual = "Consumer.east.VirtualTopic.events"
	b.east.client().consume(from(virtual)).Close(engine.Clean, 0)
	for _, m := range b.members() {
		m.client().consume(shared(m.name, "events.*", true)).Close(engine.Clean, 0)
	}
	b.set(func() { b.faults = rand.New(rand.NewPCG(seed, 0)) })

	var publishers sync.WaitGroup
	histories := make([]history, len(b.members()))
	for i, m := range b.members() {
		publishers.Go(func() { histories[i] = publishAndCrash(m, i*perPublisher, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	publishers.Wait()
	b.set(func() { b.faults = nil })
	b.late.Wait()
	b.rest()

	arrivals := map[string][]int{virtual: b.east.held(virtual), "west.copies": b.west.held("west.copies"), "relayed": b.main.held("relayed")}
	for _, m := range b.members() {
		arrivals[m.name] = m.held("subscription:" + m.name)
		for _, p := range m.Peers() {
			require.Zero(b, p.Waiting, "%s to %s", m.name, p.Name)
		}
	}
	for place, got := range arrivals {
		for i, h := range histories {
			h.check(b, place, slices.DeleteFunc(slices.Clone(got), func(n int) bool { return n/perPublisher != i }))
		}
	}
}

// publishAndCrash publishes on one engine, and now and then cuts its power: at a random
// moment, or at one of the coming syncs.
func publishAndCrash(m *member, n int, rng *rand.Rand) history {
	h := history{}
	for range 5 {
		syncsLeft := 1 + rng.IntN(80)
		var mu sync.Mutex
		m.fs.Inject(func(op simfs.Op, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			if op == simfs.Sync {
				syncsLeft--
			}
			if syncsLeft <= 0 {
				return simfs.ErrPowerCut
			}
			return nil
		})
		c, err := m.dial(engine.Client{})
		for rounds := 30; err == nil && rounds > 0 && h.publishSome(c, &n, rng); rounds-- {
			time.Sleep(time.Duration(rng.IntN(40)) * time.Millisecond)
		}
		m.crash(rng)
		time.Sleep(time.Duration(rng.IntN(300)) * time.Millisecond)
		m.start()
	}
	return h
}

// publishSome sends a few events, perhaps in a transaction, and reports whether the engine is still up.
func (h history) publishSome(c *client, n *int, rng *rand.Rand) bool {
	var tx *engine.Tx
	if rng.IntN(2) == 0 {
		tx = c.Begin(engine.TxOptions{})
	}
	var persistent []int
	first := *n + 1
	for range 1 + rng.IntN(4) {
		*n++
		m := note("topic:events."+strconv.Itoa(rng.IntN(3))+",topic:VirtualTopic.events", *n)
		if m.Persistent = rng.IntN(4) > 0; m.Persistent {
			persistent = append(persistent, *n)
		}
		if h[*n] = unsure; c.Send(m, engine.Origin{}, tx) != nil {
			return false
		}
	}
	if tx != nil && rng.IntN(4) == 0 {
		tx.Rollback()
		for i := first; i <= *n; i++ {
			h[i] = rolledBack
		}
		return true
	}
	if tx != nil && tx.Commit() != nil || !c.confirmed() {
		return false
	}
	for _, i := range persistent {
		h[i] = confirmed
	}
	return true
}

// A subscription hears all that is published once it is confirmed, though the letters
// that withdrew the topic earlier may still be on their way.
func TestANewSubscriptionMissesNothingWhateverFails(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			onBus(t, engine.Settings{}, func(b *bus) {
				rng := rand.New(rand.NewPCG(seed, 1))
				b.set(func() { b.faults = rand.New(rand.NewPCG(seed, 0)) })
				for round := range 4 {
					subscribeAndPublish(b, round, rng)
				}
			})
		})
	}
}

func subscribeAndPublish(b *bus, round int, rng *rand.Rand) {
	pick := func() *member { return b.members()[rng.IntN(len(b.members()))] }
	restartOne := func() {
		m := pick()
		m.crash(rng)
		m.start()
	}
	home, spec := pick(), shared("s"+strconv.Itoa(round), "t", true)
	home.client().consume(spec).Close(engine.Clean, 0)
	restartOne()
	for i, m := range b.members() {
		m.client().send(note("topic:t", i))
	}
	restartOne()
	time.Sleep(5 * time.Second)
	require.ElementsMatch(b, []int{0, 1, 2}, home.held("subscription:"+spec.Name))

	c := home.client()
	require.NoError(b, c.Unsubscribe(spec))
	require.True(b, c.confirmed())
	home.crash(rng) // so that its next letters withdraw the topic
	home.start()
	time.Sleep(time.Duration(rng.IntN(30)) * time.Millisecond)
}

func (h history) check(t testing.TB, place string, got []int) {
	for i, n := range got {
		require.True(t, i == 0 || got[i-1] < n, "%s has %d after %d", place, n, got[max(i-1, 0)])
		require.NotEqual(t, rolledBack, h[n], "%s has %d, which was rolled back", place, n)
	}
	for n, outcome := range h {
		_, found := slices.BinarySearch(got, n)
		require.True(t, found || outcome != confirmed, "%s lacks %d", place, n)
	}
}
