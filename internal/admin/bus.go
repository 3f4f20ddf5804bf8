package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
)

// JoinBus makes the Admin answer for every engine of a bus.
func (a *Admin) JoinBus(node *bus.Node) { a.node.Store(node) }

var errAlone = huma.Error409Conflict("this broker runs alone, and is no node of a bus")

type busQuery struct {
	Replicas bool `query:"replicas" default:"true" doc:"Whether to ask the NATS servers about the logs, which takes a second if one has hung."`
}

func (a *Admin) getBus(ctx context.Context, in *busQuery) (*body[api.Bus], error) {
	node := a.node.Load()
	if node == nil {
		return nil, errAlone
	}
	return &body[api.Bus]{describeBus(ctx, node, in.Replicas)}, nil
}

type nodeQuery struct {
	Name string `query:"name" required:"true"`
}

func (a *Admin) removeNode(ctx context.Context, in *nodeQuery) (*body[api.Bus], error) {
	node := a.node.Load()
	switch {
	case node == nil:
		return nil, errAlone
	case !broker.IdentityOf(ctx).IsAdmin():
		return nil, huma.Error403Forbidden("only users with admin: true may remove a node")
	}
	if err := node.Remove(ctx, in.Name); err != nil {
		return nil, huma.Error409Conflict(err.Error())
	}
	return &body[api.Bus]{describeBus(ctx, node, false)}, nil
}

func describeBus(ctx context.Context, node *bus.Node, withReplicas bool) api.Bus {
	var replication cluster.Status
	if withReplicas {
		replication, _ = node.Replication(ctx) // it fails only with the node's link to NATS, which is then its problem
	}
	b := api.Bus{Node: node.Name(), Problem: problemOf(node.Ready()), Nodes: describeNodes(node, replication)}
	for _, name := range node.Engines() {
		host, activity := node.Locate(name)
		e := api.Engine{
			Name: name, Node: host, Prefer: node.Prefer(name), Epoch: activity.Epoch, Problem: problemOf(node.Health(name)),
			Connections: activity.Connections, Queues: activity.Queues, Subscriptions: activity.Subscriptions, Depth: activity.Depth,
			Forwarding: mapped(activity.Forwarding, func(f bus.Forwarding) api.Forwarding { return api.Forwarding(f) }),
		}
		for _, r := range replication.Replicas {
			if r.Engine == name {
				e.Replicas = append(e.Replicas, api.Replica{
					Node: r.Node, Leader: r.Leader, Online: r.Online, Current: r.Current, Lag: r.Lag, Bytes: r.Bytes, Damage: r.Damage,
				})
			}
		}
		b.Engines = append(b.Engines, e)
	}
	return b
}

// describeNodes also lists the nodes that have been down since this one started,
// which only the embedded NATS knows of.
func describeNodes(node *bus.Node, replication cluster.Status) []api.BusNode {
	nodes := mapped(node.Members(), func(m bus.Member) api.BusNode {
		return api.BusNode{
			Name: m.Node, Online: m.Present(), Version: m.Version, Started: m.Started, Problem: m.Problem,
			Diverged: m.Settings != node.Digest(),
		}
	})
	for _, server := range replication.Nodes {
		if node.Embedded() && !slices.ContainsFunc(nodes, func(n api.BusNode) bool { return n.Name == server.Name }) {
			nodes = append(nodes, api.BusNode{Name: server.Name})
		}
	}
	slices.SortFunc(nodes, func(a, b api.BusNode) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func problemOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
