package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings-mq/tidings/internal/journal/jetstream"
)

// A Status describes the NATS servers, which are the nodes unless NATS is external.
type Status struct {
	// Leader decides on membership and on new logs. It is empty without a majority.
	Leader   string
	Nodes    []Node
	Replicas []Replica
}

// A Node is a member of the cluster.
type Node struct {
	Name   string
	Online bool
}

// A Replica is one node's copy of one engine's log.
type Replica struct {
	Engine, Node            string
	Leader, Online, Current bool
	// Lag counts the writes that the leader has and this replica has not.
	Lag uint64
	// These are zero unless the node is online.
	First, Last, Records, Bytes uint64
	// Checked says that its node has read it through and found it sound.
	Checked bool
	// Damage is empty unless the replica is known to have lost something.
	Damage string
}

// eachLog visits the engines' logs among a server's streams.
func eachLog(s serverState, visit func(engine string, stream server.StreamDetail)) {
	for _, account := range s.AccountDetails {
		for _, stream := range account.Streams {
			if engine, ok := jetstream.EngineOf(stream.Name); ok && stream.Cluster != nil {
				visit(engine, stream)
			}
		}
	}
}

// replicasOf describes a server's own replicas. Only their leaders know their lag.
func replicasOf(s serverState) (replicas []Replica) {
	eachLog(s, func(engine string, stream server.StreamDetail) {
		state, leads := stream.State, stream.Cluster.Leader == s.name
		r := Replica{
			Engine: engine, Node: s.name, Leader: leads, Online: true, Current: leads,
			First: state.FirstSeq, Last: state.LastSeq, Records: state.Msgs, Bytes: state.Bytes,
		}
		// A log is trimmed only at its head, so any gap is a loss.
		if span := r.Last - r.First + 1; r.Records > 0 && r.Records < span {
			r.Damage = fmt.Sprintf("%d records between %d and %d are missing", span-r.Records, r.First, r.Last)
		}
		replicas = append(replicas, r)
	})
	return replicas
}

// Status asks every server. It takes a second if one has hung.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	states, err := c.survey(ctx)
	if err != nil {
		return Status{}, err
	}
	var status Status
	if nodes := members(states); len(nodes) > 0 {
		status.Leader = nodes[0].Name
		status.Nodes = slices.DeleteFunc(nodes, func(n Node) bool { return answered(states, n.Name) })
		for i := range status.Nodes {
			status.Nodes[i].Online = false
		}
	}
	for _, s := range states {
		status.Nodes = append(status.Nodes, Node{Name: s.name, Online: true})
		for _, r := range replicasOf(s) {
			v := c.health.verdict(r.Node, r.Engine)
			r.Checked, r.Damage = v.Sound, cmp.Or(v.Damage, r.Damage)
			status.Replicas = append(status.Replicas, r)
		}
	}
	for _, s := range states {
		eachLog(s, func(engine string, stream server.StreamDetail) {
			if stream.Cluster.Leader == s.name {
				status.addFollowers(engine, stream)
			}
		})
	}
	slices.SortFunc(status.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(status.Replicas, func(a, b Replica) int { return cmp.Or(cmp.Compare(a.Engine, b.Engine), cmp.Compare(a.Node, b.Node)) })
	return status, nil
}

func (s *Status) addFollowers(engine string, leader server.StreamDetail) {
	for _, peer := range leader.Cluster.Replicas {
		i := slices.IndexFunc(s.Replicas, func(r Replica) bool { return r.Engine == engine && r.Node == peer.Name })
		if i < 0 {
			i, s.Replicas = len(s.Replicas), append(s.Replicas, Replica{Engine: engine, Node: peer.Name})
		}
		// For a while, a leader takes a replica that has been emptied to be current.
		r := &s.Replicas[i]
		r.Lag, r.Current = peer.Lag, peer.Current && r.Online && (r.Records > 0 || leader.State.Msgs == 0)
	}
}

const removeTimeout = 10 * time.Second

// Remove takes a stopped node out of the bus for good. Its replicas are rebuilt on
// other nodes. It refuses while that could cost a log a copy that it needs.
func (c *Cluster) Remove(ctx context.Context, node string) error {
	if c.embedded == nil {
		return errors.New("the servers of an external NATS cluster are not the bus's to remove")
	}
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	status, err := c.Status(ctx)
	if err == nil {
		err = status.mayRemove(node)
	}
	if err == nil {
		err = c.command(ctx, server.JSApiRemoveServer, server.JSApiMetaServerRemoveRequest{Server: node})
	}
	if err != nil {
		return fmt.Errorf("remove node %s: %w", node, err)
	}
	return nil
}

func (s *Status) mayRemove(node string) error {
	i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Name == node })
	switch {
	case s.Leader == "":
		return errors.New("the bus has no leader; start a majority of its nodes")
	case i < 0:
		return errors.New("the bus has no such node")
	case s.Nodes[i].Online:
		return errors.New("it is running; stop it first")
	case len(s.Nodes) <= jetstream.Replicas:
		return fmt.Errorf("a bus needs %d nodes; start its successor first", jetstream.Replicas)
	}
	for _, r := range s.Replicas {
		if r.Node != node && (!r.Current || r.Damage != "") {
			return fmt.Errorf("the replica of engine %s on %s is behind or damaged; try again once it has caught up", r.Engine, r.Node)
		}
	}
	return nil
}
