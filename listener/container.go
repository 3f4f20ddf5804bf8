// Package listener runs functions as message listeners.
//
// A [Container] keeps each listener's subscription attached for as long as it runs,
// across reconnects. Receiving a message, handling it and the handler's own sends
// are one transaction. A failed message is retried after a delay and at last
// dead-lettered, and the messages of a group stay in order throughout.
package listener

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings"
)

// A Listener is a handler and the messages it is for.
type Listener struct {
	// Name is unique in the application. It is part of a generated subscription
	// name, so renaming a listener leaves its backlog behind.
	Name string
	// Channel picks the listener's default endpoint from [Settings.Channels].
	Channel string
	Activation
	Handler Handler

	// Timeout, if set, is the deadline of the handler's context.
	Timeout time.Duration
	// RetryDelays are the waits after each failure of a message; the last repeats.
	// Nil means 0.1, 0.5, 1, 2 and 5 s, and an empty slice no waiting. Meanwhile the
	// message's group waits too, and other messages go ahead.
	RetryDelays []time.Duration
	// MaxDeliveries dead-letters a message sooner than the broker's own limit would.
	MaxDeliveries int
	// CommitEach commits a message before the next is handled. Otherwise handling
	// runs ahead of committing, which is much faster, and after a crash the few
	// messages handled in between come again.
	CommitEach bool
}

// defaultRetryDelays spread the broker's seven attempts over about 14 seconds.
var defaultRetryDelays = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second}

// A Container runs the listeners of one instance of an application. Set its
// fields and add its listeners, then start it, once.
type Container struct {
	// Application is the same in every instance, and part of generated subscription names.
	Application string
	// URL and Dialer reach the broker, as in [tidings.Dialer.Dial].
	URL      string
	Dialer   tidings.Dialer
	Settings Settings
	// Log is told of failures. The default is [slog.Default].
	Log *slog.Logger

	mutex     sync.Mutex
	listeners []Listener
	started   bool
	running   atomic.Pointer[run]
}

// A run is the state of a started container.
type run struct {
	// conns holds a connection per client id. It does not change after Start.
	conns map[string]*tidings.Conn
	// When receiving ends no more messages are taken. When handling ends, so do
	// the handlers' contexts. Finishing outlasts it by cancelGrace.
	receiving, handling, finishing context.Context
	drain                          context.CancelFunc
	cancel                         context.CancelCauseFunc
	done                           chan struct{}
	err                            error // set before done closes
}

// cancelGrace is how long a cancelled container tries to commit finished work.
const cancelGrace = 5 * time.Second

// ErrNotStarted is returned for a container that [Container.Start] has not started.
var ErrNotStarted = errors.New("listener: the container is not started")

// Add adds listeners, which Start checks. It panics once the container is started.
func (c *Container) Add(listeners ...Listener) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.started {
		panic("listener: Add after Start")
	}
	c.listeners = append(c.listeners, listeners...)
}

// Start connects, and returns once every listener is subscribed. If it fails,
// nothing was handled and it may be called again.
//
// The end of ctx cancels the container: the handlers' contexts end, and their
// messages go back without losing an attempt. [Container.Drain] stops gently.
func (c *Container) Start(ctx context.Context) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.started {
		return errors.New("listener: the container was started before")
	}
	workers, err := c.plan()
	if err != nil {
		return err
	}
	r := &run{conns: map[string]*tidings.Conn{}, done: make(chan struct{})}
	if err := c.attach(ctx, r, workers); err != nil {
		return errors.Join(err, r.closeConns())
	}
	r.handling, r.cancel = context.WithCancelCause(ctx)
	r.receiving, r.drain = context.WithCancel(r.handling)
	c.started = true
	c.running.Store(r)
	go r.supervise(workers)
	return nil
}

// plan checks the listeners and returns their workers, not yet connected.
func (c *Container) plan() ([]*worker, error) {
	var workers []*worker
	names := map[string]bool{}
	owners := map[[2]string]string{} // listener names by client id and subscription name
	for _, l := range c.listeners {
		if l.Name == "" || names[l.Name] {
			return nil, fmt.Errorf("listener %q: each listener needs a name of its own", l.Name)
		}
		names[l.Name] = true
		w, err := c.newWorker(l)
		if err != nil {
			return nil, fmt.Errorf("listener %q: %w", l.Name, err)
		}
		key := [2]string{w.ClientID, w.subscription.Name}
		if w.subscription.Scope == tidings.ScopeCluster {
			key[0] = "" // The client id is no part of such a subscription's identity.
		}
		if other, taken := owners[key]; taken && w.subscription.Name != "" {
			return nil, fmt.Errorf("listeners %q and %q would each get part of subscription %q; give each its own, or name none", other, l.Name, w.subscription.Name)
		}
		owners[key] = l.Name
		for range max(w.Concurrency, 1) {
			workers = append(workers, new(*w))
		}
	}
	for name := range c.Settings.Listeners {
		if !names[name] {
			return nil, fmt.Errorf("the settings give an endpoint to %q, but no listener has that name", name)
		}
	}
	return workers, nil
}

func (c *Container) newWorker(l Listener) (w *worker, err error) {
	if l.Handler == nil {
		return nil, errors.New("it has no handler")
	}
	if l.Activation, err = c.Settings.activation(c.Application, l); err != nil {
		return nil, err
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	l.ClientID = cmp.Or(l.ClientID, c.Dialer.ClientID)
	if l.RetryDelays == nil {
		l.RetryDelays = defaultRetryDelays
	}
	w = &worker{Listener: l, container: c, log: c.logger().With("listener", l.Name), window: 1}
	w.subscription, err = l.subscription(c.Application, l.Name, c.Dialer.Instance)
	return w, err
}

func (c *Container) logger() *slog.Logger { return cmp.Or(c.Log, slog.Default()) }

func (c *Container) attach(ctx context.Context, r *run, workers []*worker) error {
	if _, err := c.connect(ctx, r, c.Dialer.ClientID); err != nil {
		return err
	}
	for _, w := range workers {
		var err error
		w.run = r
		if w.conn, err = c.connect(ctx, r, w.ClientID); err == nil {
			w.consumer, err = w.conn.Subscribe(ctx, w.subscription)
		}
		if err != nil {
			return fmt.Errorf("listener %q: %w", w.Name, err)
		}
	}
	return nil
}

func (c *Container) connect(ctx context.Context, r *run, clientID string) (*tidings.Conn, error) {
	if conn := r.conns[clientID]; conn != nil {
		return conn, nil
	}
	dialer := c.Dialer
	dialer.ClientID, dialer.SharedClientID = clientID, true
	dialer.Log = cmp.Or(dialer.Log, c.logger())
	conn, err := dialer.Dial(ctx, c.URL)
	if err == nil {
		r.conns[clientID] = conn
	}
	return conn, err
}

// supervise runs the workers until the container is drained or cancelled, or a
// connection ends for good.
func (r *run) supervise(workers []*worker) {
	defer close(r.done)
	finishing, abandon := context.WithCancel(context.WithoutCancel(r.handling))
	defer abandon()
	r.finishing = finishing
	stop := context.AfterFunc(r.handling, func() { time.AfterFunc(cancelGrace, abandon) })

	var group sync.WaitGroup
	for _, w := range workers {
		group.Go(w.work)
	}
	for _, conn := range r.conns {
		group.Go(func() {
			select {
			case <-conn.Done():
				r.cancel(conn.Err())
			case <-r.receiving.Done():
			}
		})
	}
	group.Wait()
	stop()
	r.err = errors.Join(context.Cause(r.handling), r.closeConns())
	r.cancel(nil)
}

func (r *run) closeConns() (err error) {
	for _, conn := range r.conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}

// Drain takes no more messages, lets the running handlers finish, commits their
// work and disconnects. If ctx ends first, it cancels the container.
func (c *Container) Drain(ctx context.Context) error {
	if r := c.running.Load(); r != nil {
		r.drain()
		defer context.AfterFunc(ctx, func() { r.cancel(context.Cause(ctx)) })()
	}
	return c.Wait()
}

// Wait returns once the container has stopped and every handler has returned. The
// error is nil after a drain, and otherwise says why it stopped.
func (c *Container) Wait() error {
	r := c.running.Load()
	if r == nil {
		return ErrNotStarted
	}
	<-r.done
	return r.err
}

// Run starts the container and drains it when ctx ends, allowing the handlers
// grace to finish. It suits a context from [os/signal.NotifyContext].
func (c *Container) Run(ctx context.Context, grace time.Duration) error {
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	keepRunning := context.AfterFunc(ctx, cancel)
	if err := c.Start(lifetime); err != nil {
		return err
	}
	keepRunning()
	select {
	case <-c.running.Load().done:
	case <-ctx.Done():
	}
	deadline, release := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer release()
	return c.Drain(deadline)
}

// Send sends m and waits for the broker to confirm it. In one of this container's
// handlers it joins the handler's transaction instead, as [Send] does.
func (c *Container) Send(ctx context.Context, to tidings.Destination, m *tidings.Message) error {
	if j := jobOf(ctx); j != nil && j.container == c {
		return Send(ctx, to, m)
	}
	r := c.running.Load()
	if r == nil {
		return ErrNotStarted
	}
	return r.conns[c.Dialer.ClientID].Send(ctx, to, m)
}
