// Package cluster connects a node to NATS JetStream, which is either embedded in the
// node or an external cluster, and looks after the replicas that the node holds.
//
// Every server must sync each write. An embedded one takes connections only from its
// own process, and routes only from loopback or from holders of the bus's credentials.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/vfs"
)

const (
	reconnectDelay = 100 * time.Millisecond
	// stepDownTimeout bounds the courtesies of a planned stop.
	stepDownTimeout = 2 * time.Second
)

// A Cluster is one node's link to NATS. Its methods are goroutine-safe.
type Cluster struct {
	options  Options
	lock     io.Closer
	embedded *embedded // nil if NATS is external
	// The logs have a connection to themselves, so that no other traffic delays them.
	// There is none to the system account if the servers are monitored over HTTP.
	conn, logs, system *nats.Conn

	health   health
	failed   chan error
	stop     context.CancelFunc
	watchers sync.WaitGroup
	closing  sync.Once

	mu      sync.Mutex
	streams map[string]*jetstream.Stream
}

// Start locks the data directory and connects. It does not wait for other nodes.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.Log = cmp.Or(o.Log, slog.Default())
	c := &Cluster{options: o, streams: map[string]*jetstream.Stream{}, failed: make(chan error, 1), stop: func() {}}
	c.health = health{reports: map[string]report{}, verdicts: map[string]verdict{}, size: jetstream.Replicas}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := c.claimDirectory(); err != nil {
		return err
	}
	if c.options.URL == "" {
		err = c.startEmbedded()
	} else {
		err = c.connectExternal(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.announceSeeds(); err != nil {
		return err
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	return c.watch(ctx)
}

func (c *Cluster) claimDirectory() (err error) {
	dir := c.options.Data
	if err := vfs.OS.MakeDir(dir); err != nil {
		return err
	}
	if c.lock, err = vfs.OS.Lock(filepath.Join(dir, "lock")); err != nil {
		return fmt.Errorf("open data directory %s: %w; give each node a directory of its own", dir, err)
	}
	return nil
}

func (c *Cluster) startEmbedded() (err error) {
	e := newEmbedded(c.options)
	if err := e.start(); err != nil {
		return err
	}
	c.embedded, c.failed = e, e.fatal
	if c.system, err = c.connect("", "system", e.login(systemAccount)...); err != nil {
		return err
	}
	return c.connectBus(e.login(busAccount)...)
}

func (c *Cluster) connectBus(login ...nats.Option) (err error) {
	if c.conn, err = c.connect(c.options.URL, "nodes", login...); err != nil {
		return err
	}
	// An append that cannot be sent now must fail, and not turn up later.
	c.logs, err = c.connect(c.options.URL, "logs", append(login, nats.ReconnectBufSize(-1))...)
	return err
}

func (c *Cluster) connect(url, purpose string, options ...nats.Option) (*nats.Conn, error) {
	if !strings.Contains(url, "tls://") {
		// The cluster may tell of servers beyond loopback, which must not be reached in the clear.
		options = append(options, nats.IgnoreDiscoveredServers())
	}
	conn, err := nats.Connect(url, append(options,
		nats.Name("tidings "+c.options.Node+" "+purpose), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectDelay), nats.ReconnectJitter(reconnectDelay, reconnectDelay),
		nats.PingInterval(routePingInterval), nats.MaxPingsOutstanding(routePingsOut), nats.Timeout(10*time.Second),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.options.Log.Warn("trouble on a connection to NATS", "connection", purpose, "cause", err)
		}))...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return conn, nil
}

// Conn is for traffic between nodes. It reconnects by itself. Subjects that begin
// with tidings.log are taken.
func (c *Cluster) Conn() *nats.Conn { return c.conn }

// JetStream uses Conn.
func (c *Cluster) JetStream() js.JetStream {
	api, _ := js.New(c.conn) // Only an option can make it fail.
	return api
}

// Stream returns an engine's log, which need not exist yet.
func (c *Cluster) Stream(engine string) *jetstream.Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[engine] == nil {
		c.streams[engine] = jetstream.New(c.logs, c.streamOptions(engine))
	}
	return c.streams[engine]
}

func (c *Cluster) streamOptions(engine string) jetstream.Options {
	o := jetstream.Options{
		Engine: engine, Node: c.options.Node, ScratchDirectory: filepath.Join(c.options.Data, "scratch", engine),
		Limits: c.options.limits(), ReplicaSpace: func() journal.Space { return c.health.space(engine) },
		Seed:    c.findSeed(engine),
		Silence: c.options.Silence, Timeout: c.options.Timeout, Log: c.options.Log,
	}
	if c.embedded != nil {
		o.Server = c.options.Node
		o.MayLead = func(server string) bool { return c.health.verdict(server, engine).Damage == "" }
	}
	return o
}

// Failed yields the reason why the node must stop, if one arises.
func (c *Cluster) Failed() <-chan error { return c.failed }

// Close passes on what this node leads, and stops. Journals must be closed first.
// Further calls do nothing.
func (c *Cluster) Close() (err error) {
	c.closing.Do(func() {
		c.stop()
		c.watchers.Wait()
		if c.logs != nil && c.embedded != nil {
			c.stepDown()
		}
		for _, conn := range []*nats.Conn{c.conn, c.logs, c.system} {
			if conn != nil {
				_ = conn.FlushTimeout(reconnectDelay)
				conn.Close()
			}
		}
		if c.embedded != nil {
			c.embedded.stop()
		}
		if c.lock != nil {
			err = c.lock.Close()
		}
	})
	return err
}

// stepDown spares the other nodes the wait for an election.
func (c *Cluster) stepDown() {
	ctx, cancel := context.WithTimeout(context.Background(), stepDownTimeout)
	defer cancel()
	s := c.embedded.server.Load()
	for _, replica := range replicasOf(c.localState()) {
		if replica.Leader {
			c.Stream(replica.Engine).StepDown(ctx)
		}
	}
	if s.JetStreamIsLeader() && s.NumRemotes() > 0 && c.command(ctx, server.JSApiLeaderStepDown, struct{}{}) == nil {
		// The next leader may need this node's vote.
		for ctx.Err() == nil && (s.JetStreamIsLeader() || metaLeader(c.localState()) == "") {
			time.Sleep(5 * time.Millisecond)
		}
	}
}
