// Package bus makes a broker one node of several. It decides which node serves each
// engine, tells every node where that is, and opens streams to it.
//
// Safety is not its concern: only the holder of a log's latest fence can have a
// write confirmed, whatever the nodes believe of each other.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/relay"
)

var errLeaving = errors.New("the node is stopping")

// Options describe a node.
type Options struct {
	cluster.Options

	Version   string
	Listeners []Listener
	// Serve handles a client that another node has passed on for an engine of this one.
	Serve func(*relay.Stream, broker.Passport)
}

// Settings are the part of a node's options that a reload may change.
type Settings struct {
	// Prefer has every engine, with the nodes that it should be active on, best first.
	Prefer map[string][]string
	// Digest stands for the configuration that all nodes should share.
	Digest string
}

// A Node is this process's part in a bus. Its methods are goroutine-safe.
type Node struct {
	*roster

	options    Options
	log        *slog.Logger
	started    time.Time
	cluster    *cluster.Cluster
	streams    *relay.Switch
	placements *lru.Cache[string, string] // engines by connection id
	settings   atomic.Pointer[Settings]
	leaving    <-chan struct{}
	stop       context.CancelFunc
	running    sync.WaitGroup

	mu     sync.Mutex
	claims map[string]*claim // by engine
}

// Join starts a node, and does not wait for the others. Once ctx ends, the node
// tells them that it is leaving.
func Join(ctx context.Context, o Options, s Settings) (_ *Node, err error) {
	n := &Node{options: o, log: o.Log, started: time.Now(), leaving: ctx.Done(), claims: map[string]*claim{}}
	n.Configure(s)
	n.placements, _ = lru.New[string, string](maxPlacements) // fails only for a bad size
	if n.cluster, err = cluster.Start(ctx, o.Options); err != nil {
		return nil, err
	}
	n.roster = newRoster(n.cluster.Conn(), n.report)
	_, err = n.nats.Subscribe(placementSubject, n.hearPlacement)
	if err = errors.Join(err, markDirectory(o.Data, o.Node), n.listen(o.Node)); err == nil {
		n.streams, err = relay.Open(n.cluster.Conn(), o.Node, n.answer, o.Log)
	}
	if err != nil {
		return nil, errors.Join(err, n.cluster.Close())
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.running.Go(func() { n.keepAnnouncing(ctx) })
	return n, nil
}

// Close leaves the bus. Every [Tenure] must have ended.
func (n *Node) Close() error {
	n.streams.Close()
	n.stop()
	n.running.Wait()
	n.announce()
	return n.cluster.Close()
}

// Configure applies new settings.
func (n *Node) Configure(s Settings) { n.settings.Store(&s) }

// Name returns the node's name.
func (n *Node) Name() string { return n.options.Node }

// Digest returns that of the node's [Settings].
func (n *Node) Digest() string { return n.settings.Load().Digest }

// Embedded reports whether each node runs a NATS server of its own name.
func (n *Node) Embedded() bool { return n.options.URL == "" }

// Prefer returns the nodes that an engine should be active on, best first.
func (n *Node) Prefer(engine string) []string { return n.settings.Load().Prefer[engine] }

// Failed yields the reason why the node cannot go on, if one arises.
func (n *Node) Failed() <-chan error { return n.cluster.Failed() }

// Problem returns nil, or why this node can serve nobody.
func (n *Node) Problem() error {
	select {
	case <-n.leaving:
		return errLeaving
	default:
		return n.cluster.Problem()
	}
}

func (n *Node) report() Report {
	r := Report{
		Node: n.Name(), Version: n.options.Version, Started: n.started, Settings: n.Digest(),
		Problem: textOf(n.Problem()), Listeners: n.options.Listeners, Active: map[string]Activity{},
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for engine, c := range n.claims {
		if c.activity != nil {
			r.Active[engine] = c.activity()
		}
	}
	return r
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Ready returns nil if this node can serve the clients of every engine, or else why not.
func (n *Node) Ready() error {
	err := n.Problem()
	for _, engine := range n.Engines() {
		err = cmp.Or(err, n.Health(engine))
	}
	return err
}

// Health returns nil if an engine accepts messages on some node, or else why not.
func (n *Node) Health(engine string) error {
	node, activity := n.Locate(engine)
	switch {
	case node == "":
		return n.whyInactive(engine)
	case activity.Problem != "":
		return fmt.Errorf("engine %s on %s: %s", engine, node, activity.Problem)
	}
	return nil
}

func (n *Node) whyInactive(engine string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return fmt.Errorf("engine %s is not active on any node: %w", engine,
		cmp.Or(n.claimOn(engine).obstacle, errors.New("a node is about to take it over")))
}

// Replication asks the NATS servers about themselves and their replicas.
func (n *Node) Replication(ctx context.Context) (cluster.Status, error) { return n.cluster.Status(ctx) }

// Remove takes a stopped node out of the bus for good.
func (n *Node) Remove(ctx context.Context, node string) error {
	var err error
	if n.Embedded() {
		err = n.cluster.Remove(ctx, node)
	} else {
		err = n.checkRetired(node) // It has no replicas, and need only be forgotten.
	}
	if err != nil {
		return err
	}
	n.forget(node)
	return n.nats.Publish(removalSubject, []byte(node))
}
