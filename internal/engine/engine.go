// Package engine holds every JMS rule: queues, topics, subscriptions, routes,
// transactions and processes, as one state machine over one journal.
//
// One mutex guards all of it, and nothing waits for a disk or a socket while
// holding it. A call changes memory and describes the change in a journal record.
// Once that record is synced its messages become visible and its caller is
// confirmed. Work that needs a message's body from the disk runs beside the
// engine, as a chore.
package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// Options are an engine's surroundings. A zero field has the usual value.
type Options struct {
	// Name is the engine's name on a bus, and empty for a lone broker.
	Name string
	Now  func() time.Time
	// Uptime is the time since Open, whatever was done to the clock. Unset, it comes from Now.
	Uptime func() time.Duration
	Log    *slog.Logger
}

// An Engine is a running broker without its sockets.
type Engine struct {
	journal *journal.Journal
	log     *slog.Logger
	id      string
	// bus is nil for a lone broker.
	bus *bus
	// alarm and choreAdded wake the two goroutines of Run.
	alarm, choreAdded chan struct{}
	// selectorLimits is a copy of the setting, for selectors that run without the lock.
	selectorLimits atomic.Pointer[selector.Limits]

	mu sync.Mutex
	clock
	settings Settings
	routes   []*route
	stopped  error
	damage   error
	observer func(Fate)
	// counts and unmatched outlast the queues and topics that they add up.
	counts    [Removed + 1]uint64
	unmatched uint64

	catalog
	clients
	commits
	duplicates
	branches map[XID]*Tx
	timers   *btree.BTreeG[*timer]
	chores   []func()
	// sequence numbers timers, connections and walks over the routes.
	sequence     uint64
	lastInstance uint64
	tidyTimer    timer
	// expiringSince is the steady time since when this engine has had a subscription expiry.
	expiringSince int64
	// quietUntil is the steady time before which no further failed read is logged.
	quietUntil int64
	unreadable error // why that read failed

	// Scratch space for routing a message.
	walk    walk
	targets []target

	// What the current call leaves for unlock to finish.
	restless []*queue
	draining []*Consumer
	waking   []*Conn
}

// Open rebuilds an engine from its journal and applies the settings.
func Open(j *journal.Journal, s Settings, o Options) (*Engine, error) {
	e := newEngine(j, o)
	e.bus = newBus(e, o.Name)
	e.lock()
	defer e.unlock()
	if err := e.adopt(s); err != nil {
		return nil, err
	}
	if err := e.restore(); err != nil {
		return nil, err
	}
	return e, e.declare()
}

func newEngine(j *journal.Journal, o Options) *Engine {
	return &Engine{
		journal: j, clock: newClock(o), log: cmp.Or(o.Log, slog.Default()),
		alarm: make(chan struct{}, 1), choreAdded: make(chan struct{}, 1),
		catalog: newCatalog(), clients: newClients(), branches: map[XID]*Tx{},
		timers: btree.NewBTreeGOptions(timerBefore, btree.Options{NoLocks: true}),
	}
}

// Run serves until ctx ends, when it returns nil, or until the journal fails.
// Either way every connection is closed.
func (e *Engine) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	failure := make(chan error, 1)
	e.journal.Start(e.Synced, func(err error) { failure <- err })
	var workers sync.WaitGroup
	workers.Go(func() { e.keepTime(ctx) })
	workers.Go(func() { e.doChores(ctx) })
	defer workers.Wait()
	defer cancel()

	select {
	case <-ctx.Done():
		e.stop(Refuse(ErrUnavailable, "the broker is stopping"))
		return nil
	case err := <-failure:
		e.stop(Refuse(ErrUnavailable, "the broker's journal failed: %v", err))
		return err
	}
}

func (e *Engine) stop(cause error) {
	e.lock()
	defer e.unlock()
	e.stopped = cause
	for _, c := range e.confirms {
		if c.done != nil {
			c.done <- cause
		}
	}
	e.confirms = nil
	for _, q := range e.queues {
		q.closeHorizon()
	}
	for _, c := range e.conns {
		// The broker's stop is no fault of the messages in flight.
		c.evict(Clean, cause)
	}
	if e.bus != nil {
		for _, p := range e.bus.peers {
			p.wakeWaiters()
		}
	}
}

// ID names the engine. It survives restarts.
func (e *Engine) ID() string { return e.id }

// Health returns nil, or why the engine refuses sends or holds up deliveries.
func (e *Engine) Health() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.stopped, e.journal.Room(), e.readProblem())
}

// Damage returns nil, or the latest reason for withholding a message that could
// not be read.
func (e *Engine) Damage() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.damage
}

func (e *Engine) lock() {
	e.mu.Lock()
	e.readClock()
}

// unlock ends a call: it dispatches what the call made possible, hands its record
// to the journal, and wakes the connections that have new events.
func (e *Engine) unlock() {
	e.commit(nil)
	for len(e.restless) > 0 {
		e.dispatch()
		e.commit(nil)
	}
	e.finishDrains()

	var few [16]*Conn
	waking := append(few[:0], e.waking...)
	e.waking = reset(e.waking)
	e.mu.Unlock()
	for _, c := range waking {
		c.client.Wake()
	}
}

func (e *Engine) next() uint64 {
	e.sequence++
	return e.sequence
}

// permit returns an error unless the client may act on the destination.
func (c *Client) permit(action Action, d message.Destination) error {
	if c.May == nil || d.Kind.IsTemporary() || c.May(action, d) {
		return nil
	}
	return Refuse(ErrForbidden, "user %q may not %s %s; add it to users.%s.%s", c.User, verbs[action], d, c.User, action)
}

var verbs = map[Action]string{
	ActionSend: "send to", ActionConsume: "consume from", ActionCreate: "create", ActionManage: "manage",
}

// reset empties a scratch slice for reuse, unless one large call has bloated it.
func reset[T any](s []T) []T {
	if cap(s) > 1<<14 {
		return nil
	}
	clear(s)
	return s[:0]
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
