package bus

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus/relay"
)

const (
	placementSubject = "tidings.node.placed"
	// preferredPatience is how long a preferred target is waited for. It covers a handover.
	preferredPatience = time.Second
	// maxPlacements bounds the connections whose engine a node remembers.
	maxPlacements = 100_000
)

// A placement is the engine that a connection with a preferred target has got. Only
// that engine can tell the connection's resends from new messages, so every node
// remembers it for the reconnect.
type placement struct{ Connection, Engine string }

// Place implements [broker.Bus].
func (n *Node) Place(ctx context.Context, t broker.Target, connectionID string, p broker.Passport) (string, broker.Relay, error) {
	if earlier, placed := n.placements.Get(connectionID); placed && t.Preferred {
		t = broker.Target{Engine: earlier}
	}
	p.Engine = t.Engine
	reach := n.Reach
	if t.Preferred {
		reach = func(ctx context.Context, wanted broker.Passport) (stream *relay.Stream, err error) {
			p.Engine, stream, err = n.reachAny(ctx, wanted)
			return stream, err
		}
	}
	stream, err := reach(ctx, p)
	if err != nil {
		return "", nil, err
	}
	if t.Preferred && connectionID != "" {
		n.publishPlacement(placement{connectionID, p.Engine})
	}
	if stream == nil {
		return p.Engine, nil, nil
	}
	return p.Engine, func(ctx context.Context, client net.Conn, said []byte) {
		defer stream.Close()
		if _, err := stream.Write(said); err == nil {
			stream.Splice(ctx, client)
		}
	}, nil
}

// reachAny tries the engine in the passport, then main, then the others by name.
func (n *Node) reachAny(ctx context.Context, p broker.Passport) (engine string, _ *relay.Stream, _ error) {
	wanted := p.Engine
	stream, failure := n.reachWithin(ctx, preferredPatience, p)
	if failure == nil {
		return wanted, stream, nil
	}
	for _, p.Engine = range n.Engines() {
		if p.Engine == wanted {
			continue
		}
		if stream, err := n.reachWithin(ctx, lookEvery, p); err == nil {
			return p.Engine, stream, nil
		}
	}
	return "", nil, failure
}

// Engines returns main, and then the other engines in alphabetical order.
func (n *Node) Engines() []string {
	others := slices.Sorted(maps.Keys(n.settings.Load().Prefer))
	return append([]string{broker.MainEngine}, slices.DeleteFunc(others, func(name string) bool { return name == broker.MainEngine })...)
}

func (n *Node) publishPlacement(p placement) {
	n.placements.Add(p.Connection, p.Engine)
	if text, err := json.Marshal(p); err == nil {
		_ = n.nats.Publish(placementSubject, text) // a node that misses it places a reconnect afresh
	}
}

func (n *Node) hearPlacement(m *nats.Msg) {
	var p placement
	if json.Unmarshal(m.Data, &p) == nil {
		n.placements.Add(p.Connection, p.Engine)
	}
}
