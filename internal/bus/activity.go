package bus

import "github.com/tidings-mq/tidings/internal/engine"

// An Activity is an engine on the node that serves it.
type Activity struct {
	// ID names the engine's store.
	ID string
	// Epoch grows with each takeover.
	Epoch uint64
	// Problem is why the engine accepts no messages.
	Problem string

	Connections, Queues, Subscriptions, Depth int
	Forwarding                                []Forwarding
}

// Forwarding is what an engine holds for another.
type Forwarding struct {
	To      string
	Waiting int
	Failure string
}

func activityOf(e *engine.Engine, epoch uint64, problem error) Activity {
	totals := e.Totals()
	a := Activity{
		ID: e.ID(), Epoch: epoch, Problem: textOf(problem),
		Connections: totals.Connections, Queues: totals.Queues - totals.Subscriptions, Subscriptions: totals.Subscriptions, Depth: totals.All.Depth,
	}
	for _, peer := range e.Peers() {
		a.Forwarding = append(a.Forwarding, Forwarding{peer.Name, peer.Waiting, peer.Failure})
	}
	return a
}
