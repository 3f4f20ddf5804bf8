package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/exchange"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
)

const (
	letterSubject = "tidings.letter"
	// headStart is how long a node waits for each one that an engine prefers to it.
	headStart = 250 * time.Millisecond
	// An engine moves to a node that it prefers once both it and that node have been
	// up for firstSettling. The time doubles, up to lastSettling, while it keeps coming back.
	firstSettling = 5 * time.Second
	lastSettling  = 5 * time.Minute
)

// ErrMoving ends a tenure in favour of a node that the engine prefers.
var ErrMoving = errors.New("the engine is moving")

// A claim is what a node knows of its own part in one engine. Node.mu guards it.
type claim struct {
	// obstacle is why the node's last look at the engine's log failed.
	obstacle error
	// activity is set while the engine is served here.
	activity func() Activity
	// moved is when the engine last left for a preferred node, and settling how long
	// that node had to wait.
	moved    time.Time
	settling time.Duration
}

func (n *Node) claimOn(engine string) *claim {
	if n.claims[engine] == nil {
		n.claims[engine] = new(claim)
	}
	return n.claims[engine]
}

func (n *Node) update(engine string, change func(*claim)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n.claimOn(engine))
}

// Obstruct notes why this node could not take an engine over, or that nothing stands in the way.
func (n *Node) Obstruct(engine string, cause error) {
	n.update(engine, func(c *claim) { c.obstacle = cause })
}

// rank is a node's place in an engine's preference. Those not named share the last.
func (n *Node) rank(engine, node string) int {
	preferred := n.Prefer(engine)
	if i := slices.Index(preferred, node); i >= 0 {
		return i
	}
	return len(preferred)
}

// successors returns the other nodes that are fit to serve an engine, best first.
func (n *Node) successors(engine string) []Member {
	fit := slices.DeleteFunc(n.Members(), func(m Member) bool { return !m.fit() || m.Node == n.Name() })
	slices.SortStableFunc(fit, func(a, b Member) int { return n.rank(engine, a.Node) - n.rank(engine, b.Node) })
	return fit
}

// A Tenure is an engine's log, for as long as this node is its writer.
type Tenure struct {
	*jetstream.Log

	node   *Node
	engine string
}

// Acquire stands by until an engine's log comes free and this node wins it.
func (n *Node) Acquire(ctx context.Context, engine string) (*Tenure, error) {
	log, err := n.cluster.Stream(engine).Acquire(ctx, jetstream.Claim{
		Delay:   headStart * time.Duration(n.rank(engine, n.Name())),
		Waiting: func(_ jetstream.Writer, err error) { n.Obstruct(engine, err) },
	})
	if err != nil {
		return nil, err
	}
	return &Tenure{log, n, engine}, nil
}

// Exchange carries letters between the engine and the others until ctx ends.
func (t *Tenure) Exchange(ctx context.Context, e *engine.Engine) error {
	return exchange.Run(ctx, e, exchange.OverNATS(t.node.nats, letterSubject), t.node.log)
}

// Hold tells the bus that the engine is served here, until ctx ends or the engine
// should move, when it returns [ErrMoving]. Either way it names the next writer.
func (t *Tenure) Hold(ctx context.Context, e *engine.Engine, health func() error) error {
	n := t.node
	began, settling := time.Now(), firstSettling
	n.update(t.engine, func(c *claim) {
		if time.Since(c.moved) < lastSettling {
			settling = min(2*c.settling, lastSettling)
		}
		c.activity = func() Activity { return activityOf(e, t.Epoch(), health()) }
	})
	n.announce()
	defer n.announce()
	defer n.update(t.engine, func(c *claim) { c.activity = nil })

	for ticker := time.Tick(reportEvery); ; {
		select {
		case <-ticker:
		case <-ctx.Done():
			if next := n.successors(t.engine); len(next) > 0 {
				t.HandTo(next[0].Node)
			}
			return nil
		}
		if time.Since(began) < settling {
			continue
		}
		if better := t.betterNode(ctx, settling); better != "" {
			t.HandTo(better)
			n.update(t.engine, func(c *claim) { c.moved, c.settling = time.Now(), settling })
			return fmt.Errorf("%w to %s, which it prefers", ErrMoving, better)
		}
	}
}

// betterNode returns a node that the engine prefers to this one, and that has
// settled and caught up, or else "".
func (t *Tenure) betterNode(ctx context.Context, settling time.Duration) string {
	n := t.node
	better := slices.DeleteFunc(n.successors(t.engine), func(m Member) bool {
		return n.rank(t.engine, m.Node) >= n.rank(t.engine, n.Name()) || time.Since(m.FitSince) < settling
	})
	if len(better) == 0 {
		return ""
	}
	status, err := n.Replication(ctx)
	for _, m := range better {
		unready := func(r cluster.Replica) bool {
			return r.Engine == t.engine && r.Node == m.Node && (!r.Current || r.Damage != "")
		}
		if err == nil && !slices.ContainsFunc(status.Replicas, unready) {
			return m.Node
		}
	}
	return ""
}
