package engine

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var modelSeeds = flag.Int("seeds", 40, "how many seeds the model test runs")

const (
	orders      = "subscription:orders"
	redAddress  = "subscription:app/red"
	deadLetters = "queue:ActiveMQ.DLQ"
)

var modelSettings = Settings{
	Queues: []QueueRule{
		{Pattern: ">", Policy: QueuePolicy{MaxDeliveries: 3}},
		{Pattern: "a"}, {Pattern: "Consumer.x.VirtualTopic.t"}, {Pattern: "ActiveMQ.DLQ"},
	},
	Subscriptions: []SubscriptionRule{{Name: "orders", Topic: "VirtualTopic.t", Suppressible: true, Correlate: "key"}},
	Routes: []Route{
		{From: to("in"), Selector: "red", To: []message.Destination{to("a"), to("topic:VirtualTopic.t")}},
	},
}

var modelQueues = []string{"queue:a", "queue:in", "queue:Consumer.x.VirtualTopic.t", redAddress, orders, deadLetters}

type refMessage struct {
	N, Priority, Key, Failures int
	Red, Grouped               bool
}

// A reference is all that must survive a crash, in the plainest form.
type reference struct {
	Queues map[string][]refMessage
	// Instances maps a correlation key to its instance's state.
	Instances map[int]string
	Sent      map[int]bool
}

func (s reference) clone() reference {
	c := reference{map[string][]refMessage{}, maps.Clone(s.Instances), maps.Clone(s.Sent)}
	for name, q := range s.Queues {
		c.Queues[name] = slices.Clone(q)
	}
	return c
}

func (s reference) send(address string, m refMessage) {
	if s.Sent[m.N] {
		return
	}
	s.Sent[m.N] = true
	targets := []string{address}
	if address == "queue:in" && m.Red {
		targets, address = []string{"queue:a"}, "topic:VirtualTopic.t"
	} else if address == "topic:VirtualTopic.t" {
		targets = nil
	}
	if address == "topic:VirtualTopic.t" {
		targets = append(targets, "queue:Consumer.x.VirtualTopic.t", orders)
		if m.Red {
			targets = append(targets, redAddress)
		}
	}
	for _, name := range targets {
		s.Queues[name] = append(s.Queues[name], m)
	}
}

// next returns the index of the message due from a queue, or -1.
func (s reference) next(address string, onlyRed bool) int {
	best, passed := -1, map[int]bool{}
	for i, m := range s.Queues[address] {
		if m.Grouped || address == orders {
			if passed[m.Key] {
				continue
			}
			passed[m.Key] = true
		}
		if (m.Red || !onlyRed) && (best < 0 || m.Priority > s.Queues[address][best].Priority) {
			best = i
		}
	}
	return best
}

func (s reference) remove(address string, i int) {
	s.Queues[address] = slices.Delete(s.Queues[address], i, i+1)
}

func (s reference) fail(address string, i int) {
	m := &s.Queues[address][i]
	if m.Failures++; m.Failures == 3 {
		dead := *m
		dead.Failures = 0
		s.Queues[deadLetters] = append(s.Queues[deadLetters], dead)
		s.remove(address, i)
	}
}

// summary is what an operator can see of the state.
func (s reference) summary() string {
	text := fmt.Sprintln(s.Instances)
	for _, address := range modelQueues {
		q := slices.Clone(s.Queues[address])
		slices.SortStableFunc(q, func(a, b refMessage) int { return b.Priority - a.Priority })
		text += address
		for _, m := range q {
			text += fmt.Sprintf(" %d/%d", m.N, m.Failures)
		}
		text += "\n"
	}
	return text
}

type model struct {
	*rig
	rng  *rand.Rand
	conn *Conn
	now  reference
	// possible are the states that a crash may leave: the last synced one, and each since.
	possible       []reference
	count, crashes int
}

func (m *model) observed() string {
	instances := map[int]string{}
	infos, err := m.Instances(orders, 0, 1000)
	require.NoError(m, err)
	for _, in := range infos {
		key, _ := strconv.Atoi(in.Key)
		require.NotContains(m, instances, key, "two instances have one key")
		instances[key] = in.State
	}
	text := fmt.Sprintln(instances)
	for _, address := range modelQueues {
		text += address
		for _, w := range m.held(address) {
			text += fmt.Sprintf(" %d/%d", w.Message.Field("n"), w.Failures)
		}
		text += "\n"
	}
	return text
}

func (m *model) changed() { m.possible = append(m.possible, m.now.clone()) }

func (m *model) sync() {
	m.rest()
	m.possible = []reference{m.now.clone()}
}

// sendOne sends a new message or resends a recent one, and returns its effect.
func (m *model) sendOne(tx *Tx) func() {
	m.count++
	ref := refMessage{
		N: m.count, Priority: 3 + m.rng.IntN(3), Key: m.rng.IntN(4), Red: m.rng.IntN(2) == 0, Grouped: m.rng.IntN(3) == 0,
	}
	if tx == nil && m.rng.IntN(6) == 0 {
		ref.N = max(1, m.count-m.rng.IntN(5))
	}
	address := []string{"queue:a", "queue:in", "topic:VirtualTopic.t"}[m.rng.IntN(3)]
	sent := note(address, ref.N, "red", ref.Red, "key", int32(ref.Key), "padding", string(make([]byte, m.rng.IntN(3000))))
	if sent.Priority = uint8(ref.Priority); ref.Grouped {
		sent.Group = strconv.Itoa(ref.Key)
	}
	require.NoError(m, m.conn.Send(sent, Origin{"producer", uint64(ref.N)}, tx))
	return func() { m.now.send(address, ref) }
}

// receive takes one message from a queue, and ends with it in some way.
func (m *model) receive() {
	m.sync()
	address := modelQueues[m.rng.IntN(len(modelQueues)-1)]
	spec := from(address)
	switch address {
	case redAddress:
		spec = redSubscription
	case orders:
		spec = from("Subscription.orders")
	default:
		spec.Selector = []string{"", "red"}[m.rng.IntN(2)]
	}
	k := m.consume(m.conn, spec, 1)
	defer k.Close(Clean, 0)
	i := m.now.next(address, spec.Selector != "")
	if i < 0 {
		m.expect(k)
		return
	}
	if got := m.inboxes[k]; address == orders && len(got) == 1 {
		// Keys run in parallel, so the first message of any key may come.
		key := int(got[0].Field("key").(int32))
		i = slices.IndexFunc(m.now.Queues[orders], func(r refMessage) bool { return r.Key == key })
	}
	ref := m.now.Queues[address][i]
	d := m.expect(k, ref.N)[0]
	require.Contains(m, []int{ref.Failures, ref.Failures + min(m.crashes, 1)}, d.Failures)

	switch m.rng.IntN(5) {
	case 0:
		return
	case 1:
		d.settle(Fail)
		m.fail(address, i)
	default:
		m.transact(d, address, i)
	}
}

func (m *model) fail(address string, i int) {
	// The last failure is counted first, and the move follows.
	counted := m.now.clone()
	counted.Queues[address][i].Failures++
	m.possible = append(m.possible, counted)
	m.now.fail(address, i)
	m.changed()
	if counted.Queues[address][i].Failures == 3 {
		m.sync()
	}
}

func (m *model) transact(d delivery, address string, i int) {
	xid := XID{Global: strconv.Itoa(m.count)}
	tx, xa := m.conn.Begin(TxOptions{}), address != orders && m.rng.IntN(3) == 0
	if xa {
		var err error
		tx, err = m.conn.BeginXA(xid, TxOptions{})
		require.NoError(m, err)
	}
	d.Consumer.Settle(Accept, tx, "", d.Tag)
	effects := []func(){func() { m.now.remove(address, i) }}
	if address == orders {
		effects = append(effects, m.step(d, tx))
	}
	for range m.rng.IntN(3) {
		effects = append(effects, m.sendOne(tx))
	}
	if xa {
		_, err := m.conn.PrepareXA(xid)
		require.NoError(m, err)
		if m.rest(); m.rng.IntN(2) == 0 {
			m.restart()
			require.Equal(m, []XID{xid}, m.conn.RecoverXA())
		}
	}

	commit := m.rng.IntN(4) > 0
	switch {
	case xa && commit:
		require.NoError(m, m.conn.CommitXA(xid, false))
	case xa:
		require.NoError(m, m.conn.RollbackXA(xid))
	case commit:
		require.NoError(m, tx.Commit())
	default:
		tx.Rollback()
	}
	if commit {
		for _, effect := range effects {
			effect()
		}
		m.changed()
	} else {
		m.fail(address, i)
	}
	if xa {
		m.sync()
	}
}

// step plays a worker: an instance lists the messages of its key, until it ends.
func (m *model) step(d delivery, tx *Tx) func() {
	key := int(d.Field("key").(int32))
	state, running := m.now.Instances[key]
	require.Equal(m, map[bool]string{false: StartEvent, true: MessageEvent}[running], d.Field(EventProperty))
	require.Equal(m, state, d.Field(StateProperty))
	state += fmt.Sprint(d.n(), ",")
	end := m.rng.IntN(5) == 0
	require.NoError(m, m.conn.Send(note("Process.orders", 0,
		InstanceProperty, d.Field(InstanceProperty), StateProperty, state,
		SubscribeProperty, fmt.Sprint("key = ", key), EndProperty, end), Origin{}, tx))
	return func() {
		if m.now.Instances[key] = state; end {
			delete(m.now.Instances, key)
		}
	}
}

func (m *model) restart() {
	m.crashes++
	m.fs.Crash(m.rng)
	m.start()
	m.conn = m.connect(Client{ClientID: "app"})
}

// crash cuts the power, perhaps in the middle of a write or a checkpoint.
func (m *model) crash() {
	left := m.rng.IntN(4)
	m.fs.Inject(func(simfs.Op, string) error {
		if left--; left < 0 {
			return simfs.ErrPowerCut
		}
		return nil
	})
	if _, err := m.journal.Flush(); err == nil {
		m.possible = m.possible[len(m.possible)-1:]
		_ = m.journal.Maintain()
	}
	m.restart()

	observed := m.observed()
	at := slices.IndexFunc(m.possible, func(s reference) bool { return s.summary() == observed })
	require.GreaterOrEqual(m, at, 0, "recovered:\n%s\nlast synced:\n%s\nlatest:\n%s",
		observed, m.possible[0].summary(), m.now.summary())
	m.now = m.possible[at]
	m.sync()
}

var redSubscription = Subscribe{Destination: to("topic:VirtualTopic.t"), Name: "red", Durable: true, Selector: "red"}

func TestRandomOperationsAndCrashesAgreeWithAReference(t *testing.T) {
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{rig: newRig(t, modelSettings), rng: rand.New(rand.NewPCG(seed, 0))}
			m.cacheBytes = []int64{0, 1}[seed%2]
			m.now = reference{map[string][]refMessage{}, map[int]string{}, map[int]bool{}}
			m.conn = m.connect(Client{ClientID: "app"})
			m.consume(m.conn, redSubscription, 0).Close(Clean, 0)
			m.sync()
			for range 300 {
				switch n := m.rng.IntN(100); {
				case n < 35:
					m.sendOne(nil)()
					m.changed()
				case n < 88:
					m.receive()
				case n < 94:
					m.sync()
					require.NoError(t, m.journal.Maintain())
					require.Equal(t, m.now.summary(), m.observed())
				default:
					m.crash()
				}
			}
		})
	}
}
