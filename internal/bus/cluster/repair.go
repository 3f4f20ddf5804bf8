package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	// checkInterval is how often a replica is read through, besides at start-up.
	checkInterval = 24 * time.Hour
	// secondLookDelay lets JetStream finish whatever it was doing to the files.
	secondLookDelay = 250 * time.Millisecond
)

// tendReplicas checks those of this node's replicas that are due, and repairs the damaged.
func (c *Cluster) tendReplicas(ctx context.Context) {
	for _, r := range replicasOf(c.localState()) {
		if c.checkDue(r) {
			c.checkReplica(ctx, r.Engine)
		}
		if c.health.own(r.Engine).Damage != "" {
			c.repair(ctx, r.Engine)
		}
	}
}

func (c *Cluster) checkDue(r Replica) bool {
	own := c.health.own(r.Engine)
	if !own.Sound {
		// Damage may pass: a gap is mended once the log has been trimmed beyond it.
		return own.Damage == "" || time.Since(own.checked) >= time.Minute
	}
	reports, _ := c.health.fresh()
	for _, other := range reports {
		if theirs := other.Replicas[r.Engine]; theirs.Damage != "" && own.since.Before(theirs.since) {
			return true // It will refill only from a replica that has just been checked.
		}
	}
	return r.Damage != "" || time.Since(own.checked) >= checkInterval
}

func (c *Cluster) checkReplica(ctx context.Context, engine string) {
	began := time.Now()
	damage, err := c.findDamage(ctx, engine)
	if damage != "" && wait.For(ctx, secondLookDelay) {
		damage, err = c.findDamage(ctx, engine)
	}
	if err != nil || ctx.Err() != nil {
		return
	}
	v := verdict{Sound: damage == "", Damage: damage, since: began, checked: time.Now()}
	if known := c.health.own(engine); damage != "" && known.Damage != "" {
		v.since = known.since
	} else if damage != "" {
		c.options.Log.Error("this node's replica is damaged; it will be refilled once all the other replicas are online and one is sound",
			"engine", engine, "damage", damage)
	}
	c.health.judge(engine, v)
}

func (c *Cluster) localReplica(engine string) (found Replica) {
	for _, r := range replicasOf(c.localState()) {
		if r.Engine == engine {
			found = r
		}
	}
	return found
}

// findDamage fails if it cannot tell.
func (c *Cluster) findDamage(ctx context.Context, engine string) (damage string, err error) {
	r := c.localReplica(engine)
	if r.Records == 0 {
		return "", errors.New("the replica has yet to be filled")
	}
	check := blockCheck{
		directory: filepath.Join(c.embedded.streamDirectory(engine), "msgs"), stream: jetstream.StreamName(engine),
		first: func() uint64 { return c.localReplica(engine).First }, last: r.Last,
	}
	if damage, err = check.run(ctx); damage != "" || r.Damage != "" || err != nil {
		return cmp.Or(damage, r.Damage), err
	}
	// A replica that has lost its oldest block looks as if it had been trimmed.
	writer, err := c.Stream(engine).Writer(ctx)
	if err == nil && writer.Floor == 0 {
		err = errors.New("the writer has not said where the log begins")
	}
	if err != nil || r.First <= writer.Floor {
		return "", err
	}
	return fmt.Sprintf("records %d to %d are missing", writer.Floor, r.First-1), nil
}

// repair takes the next step, if it is safe: it has a sound replica lead, and then
// empties this node's, which JetStream refills from the leader.
func (c *Cluster) repair(ctx context.Context, engine string) {
	status, err := c.Status(ctx)
	if err != nil || status.Leader == "" {
		return
	}
	found := c.health.own(engine).since
	vouched := func(node string) bool {
		v := c.health.verdict(node, engine)
		return v.Sound && !v.since.Before(found)
	}
	replicas := slices.DeleteFunc(status.Replicas, func(r Replica) bool { return r.Engine != engine })
	leader := slices.IndexFunc(replicas, func(r Replica) bool { return r.Leader })
	if leader < 0 || !slices.ContainsFunc(replicas, func(r Replica) bool { return vouched(r.Node) }) {
		return
	}
	if !vouched(replicas[leader].Node) {
		if replicas[leader].Damage != "" {
			c.Stream(engine).MoveLeader(ctx, vouched)
		}
		return
	}
	if c.othersCanSpare(replicas) {
		c.refill(engine)
	}
}

// othersCanSpare reports whether this node may restart its server, and lose a replica.
// Of several nodes with damage, the first by name goes first.
func (c *Cluster) othersCanSpare(replicas []Replica) bool {
	for _, r := range replicas {
		waits := r.Damage != "" && r.Node > c.options.Node
		if r.Node != c.options.Node && (!r.Current || !waits && !c.health.verdict(r.Node, r.Engine).Sound) {
			return false
		}
	}
	reports, size := c.health.fresh()
	return len(reports)-1 > size/2
}

func (c *Cluster) refill(engine string) {
	c.options.Log.Warn("emptying the damaged replica, to refill it from a sound one", "engine", engine)
	var group string
	eachLog(c.localState(), func(e string, stream server.StreamDetail) {
		if e == engine {
			group = stream.Cluster.RaftGroup
		}
	})
	if group == "" {
		return
	}
	c.stepDown()
	c.embedded.stop()
	// If this is cut short, what remains of the stream is found damaged again.
	err := errors.Join(os.RemoveAll(c.embedded.raftDirectory(group)), os.RemoveAll(c.embedded.streamDirectory(engine)))
	if err == nil {
		err = c.embedded.start()
	}
	if err != nil {
		c.embedded.fail(fmt.Errorf("repair the replica of engine %s: %w", engine, err))
	}
	c.health.judge(engine, verdict{})
}
