package admin

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

type flowQuery struct {
	Search string `query:"search" doc:"Keep the nodes whose address contains this text, and their neighbours."`
	Limit  int    `query:"limit"  default:"200" minimum:"1" maximum:"10000" doc:"The most nodes to return."`
}

// A graph is a flow under construction.
type graph struct {
	nodes        map[string]*api.Node
	destinations []message.Destination
	edges        []api.Edge
}

func (c call) flow(in *flowQuery) (api.Flow, error) {
	g := graph{nodes: map[string]*api.Node{}}
	topics := c.topics()
	for _, t := range topics {
		n := g.nodeFor(t.Destination)
		n.In, n.Lost = t.Published, t.Unmatched+t.Discarded
	}
	for _, q := range c.queues() {
		g.addQueue(q)
	}
	routes := c.Engine.Routes()
	for _, r := range routes {
		for _, d := range append([]message.Destination{r.From}, r.To...) {
			if c.knows(d) && !message.IsPattern(d.Name) {
				g.nodeFor(d)
			}
		}
	}
	for _, r := range routes {
		for _, to := range r.To {
			g.link(r.From, api.Edge{To: to.String(), Kind: "route", Selector: r.Selector})
		}
	}
	for _, t := range topics {
		if message.IsPattern(t.Destination.Name) {
			g.link(t.Destination, api.Edge{To: t.Destination.String(), Kind: "subscription"})
		}
	}
	return g.excerpt(Searching{in.Search}, in.Limit), nil
}

func (g *graph) nodeFor(d message.Destination) *api.Node {
	address := d.String()
	if g.nodes[address] == nil {
		g.nodes[address] = &api.Node{Address: address, Kind: api.KindQueue}
		g.destinations = append(g.destinations, d)
		if d.Kind.IsTopic() {
			g.nodes[address].Kind = api.KindTopic
		}
	}
	return g.nodes[address]
}

func (g *graph) addQueue(q *engine.QueueInfo) {
	g.nodes[q.Address] = &api.Node{
		Address: q.Address, Kind: kindOf(q), Paused: q.Paused, Backlog: backlogOf(q), Consumers: len(q.Consumers),
		In: q.Enqueued, Out: q.Acknowledged, Lost: q.Expired, DeadLettered: q.DeadLettered,
	}
	binding := api.Edge{To: q.Address, Kind: "subscription"}
	if q.Subscription != nil {
		binding.Selector = q.Subscription.Selector
	} else {
		g.destinations = append(g.destinations, q.Destination)
	}
	for _, topic := range q.Topics {
		binding.From = topic.String()
		g.edges = append(g.edges, binding)
	}
	if q.DeadLettered > 0 {
		g.edges = append(g.edges, api.Edge{From: q.Address, To: deadLetterOf(q), Kind: "dead-letter"})
	}
}

func deadLetterOf(q *engine.QueueInfo) string {
	return message.Destination{Kind: message.Queue, Name: q.Policy.DeadLetter}.String()
}

// link adds an edge from a destination, or from each that a pattern matches.
func (g *graph) link(from message.Destination, edge api.Edge) {
	sources := []message.Destination{from}
	if message.IsPattern(from.Name) {
		sources = g.destinations
	}
	for _, d := range sources {
		if covers(from, d) && !message.IsPattern(d.Name) {
			edge.From = d.String()
			g.edges = append(g.edges, edge)
		}
	}
}

// excerpt returns up to limit nodes, with the edges between them. Those with losses
// or a backlog come first, each with the nodes that feed it.
func (g *graph) excerpt(s Searching, limit int) api.Flow {
	wanted, feeders := maps.Clone(g.nodes), map[string][]string{}
	maps.DeleteFunc(wanted, func(address string, _ *api.Node) bool { return !s.finds(address) })
	for _, e := range g.edges {
		if from, to := g.nodes[e.From], g.nodes[e.To]; from != nil && to != nil && (s.finds(e.From) || s.finds(e.To)) {
			wanted[e.From], wanted[e.To] = from, to
			feeders[e.To] = append(feeders[e.To], e.From)
		}
	}
	kept := map[string]bool{}
	for _, n := range slices.SortedFunc(maps.Values(wanted), byConcern) {
		for _, address := range append([]string{n.Address}, feeders[n.Address]...) {
			if len(kept) < limit {
				kept[address] = true
			}
		}
	}
	return api.Flow{
		Nodes:   mapped(slices.Sorted(maps.Keys(kept)), func(address string) api.Node { return *g.nodes[address] }),
		Edges:   append([]api.Edge{}, slices.DeleteFunc(g.edges, func(e api.Edge) bool { return !kept[e.From] || !kept[e.To] })...),
		Omitted: len(wanted) - len(kept),
	}
}

func byConcern(a, b *api.Node) int {
	return cmp.Or(cmp.Compare(b.Lost+b.DeadLettered, a.Lost+a.DeadLettered),
		cmp.Compare(b.Depth, a.Depth), cmp.Compare(b.In, a.In), cmp.Compare(a.Address, b.Address))
}
