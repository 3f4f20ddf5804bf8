package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus/relay"
	"github.com/tidings-mq/tidings/internal/engine"
)

const (
	// patience is how long a client is kept waiting for an engine that is not active.
	// It covers most takeovers, so that clients need not back off, and is less than
	// the Java clients wait for a greeting.
	patience = 8 * time.Second
	// knockTimeout is how long a node may take to accept a stream.
	knockTimeout = 2 * time.Second
	lookEvery    = 100 * time.Millisecond
)

// await calls try after each change on the bus until it succeeds. It gives up at once
// if this node is cut off, since another may serve the client.
func (n *Node) await(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		changed := n.Changed()
		if err := n.Problem(); err != nil {
			return engine.Refuse(engine.ErrUnavailable, "node %s: %v", n.Name(), err)
		}
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return engine.Refuse(engine.ErrUnavailable, "%v", err)
		}
	}
}

// Reach waits a while for the engine in a passport, and has its node accept the
// bearer. The stream is nil if that is this node.
func (n *Node) Reach(ctx context.Context, p broker.Passport) (*relay.Stream, error) {
	return n.reachWithin(ctx, patience, p)
}

func (n *Node) reachWithin(ctx context.Context, limit time.Duration, p broker.Passport) (stream *relay.Stream, err error) {
	err = n.await(ctx, limit, func(ctx context.Context) (err error) {
		switch node, _ := n.Locate(p.Engine); node {
		case "":
			return n.whyInactive(p.Engine)
		case n.Name():
			return nil
		default:
			if stream, err = n.knock(ctx, node, p); err != nil {
				return fmt.Errorf("engine %s cannot be reached on %s: %w", p.Engine, node, err)
			}
			return nil
		}
	})
	return stream, err
}

func (n *Node) knock(ctx context.Context, node string, p broker.Passport) (*relay.Stream, error) {
	stream, err := n.streams.Dial(ctx, node)
	if err != nil {
		return nil, err
	}
	var accepted bool
	_ = stream.SetDeadline(time.Now().Add(knockTimeout)) // a stream that has failed fails below too
	if err = stream.Send(p); err == nil {
		err = stream.Receive(&accepted)
	}
	if err == nil && !accepted {
		err = errors.New("it has stopped there")
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	_ = stream.SetDeadline(time.Time{})
	return stream, nil
}

// answer is the other side of knock.
func (n *Node) answer(stream *relay.Stream) {
	var p broker.Passport
	if stream.Receive(&p) != nil {
		return
	}
	node, _ := n.Locate(p.Engine)
	if here := node == n.Name(); stream.Send(here) == nil && here {
		n.options.Serve(stream, p)
	}
}

// EngineID implements [broker.Bus]. An id never changes, so an old report will do.
func (n *Node) EngineID(ctx context.Context, engine string) (id string, err error) {
	err = n.await(ctx, patience, func(context.Context) error {
		if id = n.knownID(engine); id == "" {
			return n.whyInactive(engine)
		}
		return nil
	})
	return id, err
}
