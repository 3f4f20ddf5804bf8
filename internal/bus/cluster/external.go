package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal/jetstream"
)

// minPayloadBytes is the default of NATS.
const minPayloadBytes = 1 << 20

var errUnsynced = errors.New("does not sync every write, so a power cut could lose confirmed messages; " +
	"set sync_interval: always in its jetstream block and restart it")

func (c *Cluster) connectExternal(ctx context.Context) (err error) {
	login, err := c.options.loadLogin()
	if err != nil {
		return err
	}
	if err := c.connectBus(slices.Concat(login.transport, login.user)...); err != nil {
		return err
	}
	if !c.options.monitored() {
		if c.system, err = c.connect(c.options.SystemURL, "system", login.transport...); err != nil {
			return fmt.Errorf("--nats-system: %w", err)
		}
	}
	if limit := c.conn.MaxPayload(); limit < minPayloadBytes {
		return fmt.Errorf("NATS has a max_payload of %d bytes; raise it to at least 1MB", limit)
	}
	states, err := c.survey(ctx)
	if err != nil {
		return fmt.Errorf("find out whether NATS syncs every write: %w; check --nats-system", err)
	}
	return c.vet(states)
}

// vet refuses a cluster unless every server that is online is seen to sync.
func (c *Cluster) vet(states []serverState) error {
	size := 0
	for _, s := range states {
		if !s.Disabled && !s.Config.SyncAlways {
			return fmt.Errorf("NATS server %s %w", s.name, errUnsynced)
		} else if s.Meta != nil {
			size = max(size, s.Meta.Size)
		}
	}
	if size < jetstream.Replicas {
		return fmt.Errorf("--nats needs a cluster of at least %d servers with JetStream, and this has %d", jetstream.Replicas, max(size, 1))
	}
	nodes := members(states)
	if len(nodes) == 0 && len(states) < size {
		return fmt.Errorf("only %d of %d NATS servers answer, and their leader is not among them; start them, or list them all in --nats-system", len(states), size)
	}
	for _, n := range append(nodes, Node{Name: c.conn.ConnectedServerName(), Online: true}) {
		if n.Online && n.Name != "" && !answered(states, n.Name) {
			return fmt.Errorf("cannot tell whether NATS server %s syncs every write; make sure that --nats-system reaches it", n.Name)
		}
	}
	return nil
}

// externalInterval is how soon a server that joins without syncing is noticed.
const externalInterval = 5 * time.Second

// checkExternal stops the node if a server no longer syncs, and measures their room.
func (c *Cluster) checkExternal(ctx context.Context) {
	states, err := c.survey(ctx)
	if err != nil {
		return
	}
	if err := c.vet(states); errors.Is(err, errUnsynced) && len(c.failed) == 0 {
		c.failed <- err
	}
	for _, s := range states {
		r := report{Node: s.name, FreeBytes: s.Config.MaxStore - s.Config.MaxStore/8 - int64(s.Store), Replicas: map[string]verdict{}}
		for _, replica := range replicasOf(s) {
			r.Replicas[replica.Engine] = verdict{Damage: replica.Damage}
		}
		c.health.hear(r, 2*externalInterval)
	}
}
