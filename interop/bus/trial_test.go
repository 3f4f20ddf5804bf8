//go:build unix

package bus

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// A fault breaks a bus and mends it again.
type fault struct {
	name   string
	strike func(*trial)
}

// The brief faults end at a random moment before or during the takeover that they set off.
var faults = []fault{
	{"kill -9", (*trial).kill},
	{"rolling restart", (*trial).restartInTurn},
	{"partition", (*trial).partition},
	{"SIGSTOP", (*trial).freeze},
	{"kill -9 of all", (*trial).killAll},
	{"brief kill -9", (*trial).killBriefly},
	{"brief partition", (*trial).partitionBriefly},
	{"brief SIGSTOP", (*trial).freezeBriefly},
}

const longestBriefFault = 7 * time.Second

// A trial is one bus under load. It belongs to its test's goroutine.
type trial struct {
	*testrig.Bus
	t       *testing.T
	number  int
	network *network
	load    *load
	random  *rand.Rand
	// pauses are the longest waits for a confirmation through a spared node, in the current fault.
	pauses []time.Duration
}

func newTrial(t *testing.T, number int) *trial {
	return &trial{t: t, number: number, network: newNetwork(t), random: rand.New(rand.NewPCG(*seed, uint64(number)))}
}

// start runs the bus and its load. The binary may be empty, and a node's further flags nil.
func (r *trial) start(l layout, binary string, further func(node int) []string) {
	r.Bus = testrig.StartBus(r.t, l.yaml, testrig.BusOptions{Binary: binary, Flags: func(node int, addresses []string) []string {
		flags := r.network.flags(node, addresses)
		if further != nil {
			flags = append(flags, further(node)...)
		}
		return flags
	}})
	r.load = startLoad(r.t, r.Nodes, l.engines)
}

// suffer runs a fault, waits until every client is served again, and returns the pauses that it measured.
func (r *trial) suffer(f fault) []time.Duration {
	r.t.Logf("%s %s", time.Now().Format(time.TimeOnly), f.name)
	r.pauses = nil
	f.strike(r)
	r.settle()
	return r.pauses
}

func (r *trial) settle() {
	r.AwaitReady()
	r.load.awaitSuccess(r.load.clients, time.Now())
}

// victim picks the active node of an engine, and returns in the middle of a burst of load.
func (r *trial) victim() *testrig.Broker {
	node := r.Active(r.load.engines[r.random.IntN(len(r.load.engines))])
	r.t.Log("  on", node.Name)
	r.load.burst(r.random)
	return node
}

// anyVictim may also pick a standby.
func (r *trial) anyVictim() *testrig.Broker {
	if r.random.IntN(3) > 0 {
		return r.victim()
	}
	r.load.burst(r.random)
	return r.Nodes[r.random.IntN(len(r.Nodes))]
}

// outlast waits until every engine serves through the spared nodes, mends the fault,
// and measures the longest pause since it began. So a pause on a node's return counts too.
func (r *trial) outlast(spared []*testrig.Broker, began time.Time, mend func()) {
	witnesses := r.load.witnesses(spared)
	r.load.awaitSuccess(witnesses, time.Now())
	mend()
	r.settle()
	r.pauses = append(r.pauses, r.load.longestPause(witnesses, began))
}

func (r *trial) linger() { time.Sleep(time.Duration(r.random.Int64N(int64(longestBriefFault)))) }

func (r *trial) kill() {
	node, began := r.victim(), time.Now()
	node.Kill()
	r.outlast(r.Others(node), began, node.Process.Start)
}

func (r *trial) killBriefly() {
	node := r.anyVictim()
	node.Kill()
	r.linger()
	node.Process.Start()
}

func (r *trial) killAll() { r.killAllAnd(func() {}) }

func (r *trial) killAllAnd(whileDown func()) {
	r.load.burst(r.random)
	began := time.Now()
	for _, node := range r.Nodes {
		node.Signal(syscall.SIGKILL)
	}
	for _, node := range r.Nodes {
		node.Kill()
	}
	whileDown()
	for _, node := range r.Nodes {
		node.Process.Start()
	}
	r.outlast(r.Nodes, began, func() {})
}

func (r *trial) restartInTurn() {
	for _, i := range r.random.Perm(len(r.Nodes)) {
		r.load.burst(r.random)
		node, began := r.Nodes[i], time.Now()
		node.Stop()
		r.outlast(r.Others(node), began, node.Process.Start)
	}
}

func (r *trial) freeze() {
	node, began := r.victim(), time.Now()
	node.Signal(syscall.SIGSTOP)
	r.outlast(r.Others(node), began, func() { node.Signal(syscall.SIGCONT) })
}

func (r *trial) freezeBriefly() {
	node := r.anyVictim()
	node.Signal(syscall.SIGSTOP)
	r.linger()
	node.Signal(syscall.SIGCONT)
}

// partition cuts the active node off. If any way round the proxies were left, no other
// node would take over, and this one's witnesses would have sends confirmed.
func (r *trial) partition() {
	node, began := r.victim(), time.Now()
	r.outlast(r.Others(node), began, r.part(node, r.Others(node)))
}

// partitionBriefly may leave the node in touch with one of the others.
func (r *trial) partitionBriefly() {
	node := r.anyVictim()
	heal := r.part(node, r.Others(node)[r.random.IntN(2):])
	r.linger()
	heal()
}

func (r *trial) part(node *testrig.Broker, others []*testrig.Broker) (heal func()) {
	index := slices.Index(r.Nodes, node)
	for _, other := range others {
		r.network.part(index, slices.Index(r.Nodes, other))
	}
	from := time.Now()
	return func() {
		if len(others) == len(r.Nodes)-1 {
			r.load.isolated(isolation{node.Name, from, time.Now()})
		}
		r.network.heal(index, r.random.IntN(2) == 0)
	}
}
