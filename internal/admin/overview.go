package admin

import (
	"context"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// overview answers also while there is no store, to say why.
func (a *Admin) overview(ctx context.Context, _ *struct{}) (*body[api.Overview], error) {
	return &body[api.Overview]{a.survey(a.begin(ctx))}, nil
}

func (a *Admin) survey(c call, down error) api.Overview {
	o := api.Overview{Version: a.version, Started: a.started, Time: time.Now(), User: c.who.Name, Admin: c.who.IsAdmin()}
	if node := a.node.Load(); node != nil {
		o.Node, o.Engine, o.Engines = node.Name(), c.engineName(), node.Engines()
	}
	if down != nil {
		o.Node, o.Problem = "", down.Error()
		return o
	}
	o.Problem = problemOf(a.ready())
	if err := c.Engine.Damage(); err != nil {
		o.Damage = err.Error()
	}
	totals, stats := c.Engine.Totals(), c.Journal.Stats()
	o.History = c.History != nil
	o.Connections, o.Consumers, o.PreparedBranches = totals.Connections, totals.Consumers, totals.PreparedBranches
	o.Queues, o.Subscriptions, o.Topics = totals.Queues-totals.Subscriptions, totals.Subscriptions, totals.Topics
	o.Backlog, o.Counters = backlogOf(&totals.All), countersOf(&totals.All)
	o.Unmatched, o.Duplicates = totals.Unmatched, totals.Duplicates
	o.DiskBytes, o.FreeBytes, o.Syncs = stats.DiskBytes, stats.FreeBytes, stats.Syncs
	return o
}

type listQuery struct {
	Searching
	Paging
}

func (c call) listTopics(in *listQuery) (api.Page[api.Topic], error) {
	topics := slices.DeleteFunc(c.topics(), func(t engine.TopicInfo) bool { return !in.finds(t.Destination.String()) })
	return pageOf(topics, in.Paging, c.describeTopic)
}

func (c call) getTopic(in *Addressing) (api.Topic, error) {
	d := message.ParseDestination(in.Address, message.Topic)
	if !c.knows(d) {
		return api.Topic{}, c.forbid("see", d.String())
	}
	for _, t := range c.Engine.Topics() {
		if t.Destination == d {
			return c.describeTopic(t), nil
		}
	}
	return api.Topic{}, engine.Refuse(engine.ErrNotFound, "%s has no subscription, and has had no event lately", d)
}

func (c call) describeTopic(t engine.TopicInfo) api.Topic {
	return api.Topic{
		Address: t.Destination.String(), Engine: c.engineName(), Subscriptions: t.Bindings,
		Published: t.Published, Unmatched: t.Unmatched, Discarded: t.Discarded, Gaps: t.Gaps,
	}
}

// listConnections shows a user who is no administrator only that user's own.
func (c call) listConnections(in *listQuery) (api.Page[api.Connection], error) {
	connections := slices.DeleteFunc(c.Engine.Connections(), func(i engine.ConnectionInfo) bool {
		return !c.who.IsAdmin() && i.User != c.who.Name || !slices.ContainsFunc([]string{i.ID, i.ClientID, i.User, i.Address}, in.finds)
	})
	return pageOf(connections, in.Paging, func(i engine.ConnectionInfo) api.Connection { return api.Connection(i) })
}
