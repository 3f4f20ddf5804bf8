package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	reportSubject  = "tidings.log.reports"
	reportInterval = 500 * time.Millisecond
	reportLifetime = 3 * time.Second
)

// A report is what a node tells the others about its disk and its replicas.
type report struct {
	Node string
	// FreeBytes is what new messages may still take.
	FreeBytes int64
	Replicas  map[string]verdict // by engine

	expires time.Time
}

// A verdict is the result of checking a replica. The zero value means not checked yet.
type verdict struct {
	Sound  bool
	Damage string
	// Age carries since to other nodes, whose clocks differ.
	Age time.Duration

	// since is when the check began that first found the damage, or last found none.
	since, checked time.Time
}

// health keeps the latest report of each node.
type health struct {
	mu      sync.Mutex
	reports map[string]report
	// verdicts are on this node's replicas, by engine.
	verdicts map[string]verdict
	// size is the number of nodes in the bus.
	size int
}

func (h *health) hear(r report, lifetime time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for engine, v := range r.Replicas {
		v.since = time.Now().Add(-v.Age)
		r.Replicas[engine] = v
	}
	r.expires = time.Now().Add(lifetime)
	h.reports[r.Node] = r
}

// fresh returns the reports of the nodes that are still being heard, and the bus's size.
func (h *health) fresh() (map[string]report, int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.reports, func(_ string, r report) bool { return time.Now().After(r.expires) })
	return maps.Clone(h.reports), h.size
}

func (h *health) verdict(node, engine string) verdict {
	reports, _ := h.fresh()
	return reports[node].Replicas[engine]
}

func (h *health) own(engine string) verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.verdicts[engine]
}

func (h *health) judge(engine string, v verdict) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.verdicts[engine] = v
}

// space is the room of the fullest node that has a replica of an engine's log.
func (h *health) space(engine string) journal.Space {
	space := journal.Space{FreeBytes: math.MaxInt64 / 2, Full: journal.ErrFull}
	reports, _ := h.fresh()
	for _, r := range reports {
		if _, holds := r.Replicas[engine]; holds && r.FreeBytes < space.FreeBytes {
			space.FreeBytes = r.FreeBytes
			space.Full = fmt.Errorf("%w: the disk of %s is nearly full; free some space there, or consume or purge messages", journal.ErrFull, r.Node)
		}
	}
	return space
}

// Problem returns nil, or why this node can have nothing confirmed. It does no I/O.
func (c *Cluster) Problem() error {
	if !c.logs.IsConnected() {
		return errors.New("this node has lost its connection to NATS")
	}
	if reports, size := c.health.fresh(); c.embedded != nil && len(reports) <= size/2 {
		return fmt.Errorf("this node reaches %d of the bus's %d nodes, counting itself, which is not a majority", max(len(reports), 1), size)
	}
	return nil
}

// watch starts the goroutines that run until Close.
func (c *Cluster) watch(ctx context.Context) error {
	if c.embedded == nil {
		c.repeat(ctx, externalInterval, c.checkExternal)
		return nil
	}
	_, err := c.logs.Subscribe(reportSubject, func(m *nats.Msg) {
		var r report
		if json.Unmarshal(m.Data, &r) == nil {
			c.health.hear(r, reportLifetime)
		}
	})
	c.repeat(ctx, reportInterval, c.report)
	c.repeat(ctx, reportInterval, c.tendReplicas)
	return err
}

func (c *Cluster) repeat(ctx context.Context, interval time.Duration, chore func(context.Context)) {
	c.watchers.Go(func() {
		for running := true; running; running = wait.For(ctx, interval) {
			chore(ctx)
		}
	})
}

func (c *Cluster) report(context.Context) {
	c.embedded.checkRunning()
	state := c.localState()
	c.health.mu.Lock()
	if state.Meta != nil {
		c.health.size = max(state.Meta.Size, jetstream.Replicas)
	}
	c.health.mu.Unlock()

	// A disk that cannot be measured counts as full.
	room, _ := disk.Room(vfs.OS, c.options.Data, c.options.limits())
	r := report{Node: c.options.Node, FreeBytes: room.FreeBytes, Replicas: map[string]verdict{}}
	for _, replica := range replicasOf(state) {
		v := c.health.own(replica.Engine)
		v.Age = time.Since(v.since)
		r.Replicas[replica.Engine] = v
	}
	data, _ := json.Marshal(r)              // It has only plain fields.
	_ = c.logs.Publish(reportSubject, data) // Another soon follows.
}
