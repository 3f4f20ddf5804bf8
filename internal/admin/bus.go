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

func (a *Admin) engines() []string {
	if node := a.node.Load(); node != nil {
		return node.Engines()
	}
	return []string{broker.MainEngine}
}

// engineName is empty for a lone broker.
func (c call) engineName() string {
	if c.admin.node.Load() == nil {
		return ""
	}
	return subjectOf(c.ctx).engine
}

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

func (x exposition) bus(b api.Bus) {
	for _, n := range b.Nodes {
		x := x.with("node", n.Name)
		x.single("bus_node_online", "1 while the node is heard from.", flag(n.Online))
		x.single("bus_node_diverged", "1 if its queues, routes, factories or engines differ from this node's.", flag(n.Diverged))
	}
	for _, e := range b.Engines {
		x := x.with("engine", e.Name)
		x.single("bus_engine_ready", "1 while the engine accepts messages on some node.", flag(e.Problem == ""))
		for _, r := range e.Replicas {
			x := x.with("node", r.Node)
			x.single("bus_replica_current", "1 while the copy of the log is online and keeps up.", flag(r.Current))
			x.single("bus_replica_lag", "Writes that the log's leader has and this copy has not.", r.Lag)
			x.single("bus_replica_damaged", "1 if the copy is known to have lost something.", flag(r.Damage != ""))
		}
		if e.Node == "" {
			continue
		}
		x.with("node", e.Node).single("bus_engine_epoch", "Grows with each takeover; the node is where the engine is active.", e.Epoch)
		x.single("bus_engine_subscriptions", "Subscriptions and processes that the engine is home to.", e.Subscriptions)
		x.single("bus_engine_depth", "Messages that the engine holds.", e.Depth)
		for _, f := range e.Forwarding {
			x.with("to", f.To).single("bus_forward_waiting", "Messages that wait to be forwarded to another engine.", f.Waiting)
		}
	}
}

// busFindings are those of the whole bus, which the engine main reports.
func busFindings(b api.Bus) (findings []api.Finding) {
	add := func(code, severity, problem, fix string) {
		findings = append(findings, api.Finding{Code: code, Severity: severity, Problem: problem, Fix: fix})
	}
	for _, n := range b.Nodes {
		if !n.Online {
			add("node-down", api.SeverityWarning, "The node "+n.Name+" is down.", "Start it, or replace it and run `tidings bus remove`.")
		} else if n.Diverged {
			add("nodes-differ", api.SeverityError, "The queues, routes, factories or engines of "+n.Name+" differ from those of "+b.Node+".",
				"Give every node the same configuration, and send each SIGHUP. An engine follows the file of the node that it is on.")
		}
	}
	for _, e := range b.Engines {
		for _, r := range e.Replicas {
			if r.Damage != "" {
				add("replica-damaged", api.SeverityError, "The copy of engine "+e.Name+" on "+r.Node+" is damaged: "+r.Damage+".",
					"Watch `tidings bus status` until it has been refilled from a sound copy, and check that node's disk.")
			}
		}
	}
	return findings
}
