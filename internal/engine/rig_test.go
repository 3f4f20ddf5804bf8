package engine

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

// A rig is an engine on a simulated disk and clock. Nothing happens until the
// test makes it.
type rig struct {
	*testing.T
	*Engine
	name       string
	settings   Settings
	cacheBytes int64
	fs         *simfs.FS
	time       time.Time
	stepped    time.Duration
	logged     bytes.Buffer
	inboxes    map[*Consumer][]delivery
	closed     map[*Consumer]error
	open       []*Conn
}

type delivery struct {
	Event
	*message.Message
}

func (d delivery) n() int { return int(d.Field("n").(int32)) }

func (d delivery) settle(o Outcome) { d.Consumer.Settle(o, nil, "", d.Tag) }

func newRig(t *testing.T, s Settings) *rig {
	r := newIdleRig(t, s)
	r.start()
	return r
}

// newIdleRig returns a rig whose disk is still empty.
func newIdleRig(t *testing.T, s Settings) *rig {
	return &rig{T: t, settings: s, fs: simfs.New(), time: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

const dataDir = "data"

func (r *rig) start() {
	logger := slog.New(slog.NewTextHandler(&r.logged, nil))
	log, err := disk.Open(r.fs, dataDir, disk.Options{SegmentBytes: 128 << 10, Log: logger})
	require.NoError(r, err)
	j, err := journal.Open(log, journal.Options{Log: logger, CacheBytes: r.cacheBytes})
	require.NoError(r, err)
	started := r.time.Add(-r.stepped)
	r.Engine, err = Open(j, r.settings, Options{
		Name: r.name, Now: func() time.Time { return r.time }, Log: logger,
		Uptime: func() time.Duration { return r.time.Add(-r.stepped).Sub(started) },
	})
	require.NoError(r, err)
	r.inboxes, r.closed, r.open = map[*Consumer][]delivery{}, map[*Consumer]error{}, nil
	r.rest()
}

// crash cuts the power, so that only what is synced survives.
func (r *rig) crash() {
	r.fs.Crash(rand.New(rand.NewPCG(1, 2)))
	r.start()
}

// rest runs timers, chores and syncs until nothing is left to do.
func (r *rig) rest() {
	for busy := true; busy; {
		ticket, err := r.journal.Flush()
		require.NoError(r, err)
		r.Synced(ticket)
		for r.Tick() == 0 {
			continue
		}
		busy = r.collect() || r.last > r.synced
	}
}

// collect runs chores and sorts events into inboxes, and reports whether there were any.
func (r *rig) collect() (busy bool) {
	for r.DoChore() {
		busy = true
	}
	for _, c := range r.open {
		for _, ev := range c.Events(nil) {
			busy = true
			switch ev.Kind {
			case Delivered:
				m, err := c.Load(&ev)
				if errors.Is(err, errPostponed) {
					continue
				}
				require.NoError(r, err)
				r.inboxes[ev.Consumer] = append(r.inboxes[ev.Consumer], delivery{ev, m})
			case ConsumerClosed:
				r.closed[ev.Consumer] = ev.Err
			}
		}
	}
	return busy
}

func (r *rig) pass(d time.Duration) {
	r.time = r.time.Add(d)
	r.rest()
}

func (r *rig) connect(client Client) *Conn {
	c, err := r.Connect(client)
	require.NoError(r, err)
	r.open = append(r.open, c)
	return c
}

func to(address string) message.Destination { return message.ParseDestination(address, message.Queue) }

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

func inGroup(group string, m *message.Message) *message.Message {
	m.Group = group
	return m
}

func (r *rig) send(c *Conn, messages ...*message.Message) {
	r.Helper()
	for _, m := range messages {
		require.NoError(r, c.Send(m, Origin{}, nil))
	}
	r.rest()
}

func (r *rig) consume(c *Conn, spec Subscribe, credit uint64) *Consumer {
	r.Helper()
	k, err := c.Subscribe(spec)
	require.NoError(r, err)
	k.Allow(credit)
	r.rest()
	return k
}

func from(address string) Subscribe { return Subscribe{Destination: to(address)} }

// take returns what has been delivered to a consumer since the last take.
func (r *rig) take(k *Consumer) []delivery {
	r.rest()
	got := r.inboxes[k]
	delete(r.inboxes, k)
	return got
}

func numbers(deliveries []delivery) []int {
	ns := []int{}
	for _, d := range deliveries {
		ns = append(ns, d.n())
	}
	return ns
}

// expect checks the numbers of a consumer's new deliveries, and returns those.
func (r *rig) expect(k *Consumer, want ...int) []delivery {
	r.Helper()
	got := r.take(k)
	require.Equal(r, append([]int{}, want...), numbers(got))
	return got
}

// held lists the messages that wait at an address.
func (r *rig) held(address string) []Waiting {
	var all []Waiting
	require.NoError(r, r.Browse(r.Context(), Selection{Address: address}, 0, func(w Waiting) bool {
		all = append(all, w)
		return true
	}))
	return all
}

func (r *rig) expectHeld(address string, want ...int) []Waiting {
	r.Helper()
	r.rest()
	held, got := r.held(address), []int{}
	for _, w := range held {
		got = append(got, int(w.Message.Field("n").(int32)))
	}
	require.Equal(r, append([]int{}, want...), got, address)
	return held
}

func (r *rig) topicInfo(name string) TopicInfo {
	for _, t := range r.Topics() {
		if t.Destination.Name == name {
			return t
		}
	}
	r.Fatalf("no topic %s", name)
	return TopicInfo{}
}
