package testrig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Bus is several `tidings serve` processes that form a bus.
type Bus struct {
	// Nodes are named n1, n2 and so on.
	Nodes []*Broker

	t testing.TB
}

// BusOptions vary a bus. A zero field has its default.
type BusOptions struct {
	// Nodes is how many there are: three by default.
	Nodes int
	// Binary is the program to run, by default [Binary].
	Binary string
	// Flags returns what joins a node to the others, given a free address for each.
	// The default is --bus with its own address and --peers with all.
	Flags func(node int, addresses []string) []string
}

// StartBus starts nodes on empty data directories, each with its own copy of the
// configuration, and returns once all are ready.
func StartBus(t testing.TB, yaml string, o BusOptions) *Bus {
	t.Helper()
	if o.Binary == "" {
		o.Binary = Binary(t)
	}
	if o.Flags == nil {
		o.Flags = func(node int, addresses []string) []string {
			return []string{"--bus", addresses[node], "--peers", strings.Join(addresses, ",")}
		}
	}
	addresses := make([]string, cmp.Or(o.Nodes, 3))
	for i := range addresses {
		addresses[i] = FreeAddress(t)
	}
	b := &Bus{t: t}
	for i := range addresses {
		b.Nodes = append(b.Nodes, LaunchNode(t, o.Binary, fmt.Sprint("n", i+1), yaml, o.Flags(i, addresses)...))
	}
	b.AwaitReady()
	return b
}

// LaunchNode starts one node, and does not wait for it to be ready.
func LaunchNode(t testing.TB, binary, name, yaml string, flags ...string) *Broker {
	t.Helper()
	node := launchBroker(t, binary, yaml, append([]string{"--node", name}, flags...))
	node.Name = name
	return node
}

// AwaitReady waits until every node is ready.
func (b *Bus) AwaitReady() {
	b.t.Helper()
	for _, node := range b.Nodes {
		node.AwaitReady()
	}
}

// Active waits until a node says that it serves an engine, and returns that node.
// It passes over nodes that do not answer promptly.
func (b *Bus) Active(engine string) *Broker {
	b.t.Helper()
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if i := slices.IndexFunc(b.Nodes, func(node *Broker) bool { return node.Serves(engine) }); i >= 0 {
			return b.Nodes[i]
		}
	}
	b.t.Fatalf("gave up waiting until the engine %s is active", engine)
	return nil
}

// Serves reports whether an engine is active on the node. Its API must need no login.
func (b *Broker) Serves(engine string) bool {
	var bus struct {
		Engines []struct{ Name, Node string }
	}
	_, body, err := b.getWithin(time.Second, "/api/v1/bus?replicas=false")
	return err == nil && json.Unmarshal([]byte(body), &bus) == nil &&
		slices.Contains(bus.Engines, struct{ Name, Node string }{engine, b.Name})
}

// Others returns all nodes but one.
func (b *Bus) Others(than *Broker) []*Broker {
	return slices.DeleteFunc(slices.Clone(b.Nodes), func(node *Broker) bool { return node == than })
}

// AMQP returns the address of each node's AMQP listener.
func (b *Bus) AMQP() (all []string) {
	for _, node := range b.Nodes {
		all = append(all, node.AMQP)
	}
	return all
}
