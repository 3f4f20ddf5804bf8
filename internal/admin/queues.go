package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// Addressing is the part of a query that names its object. It is no part of the
// path, as a name may hold slashes and dots.
type Addressing struct {
	Address string `query:"address" required:"true" doc:"Such as queue:orders, subscription:billing or topic:orders."`
}

type queueQuery struct {
	Searching
	Paging

	Kind  string `query:"kind"  enum:"queue,subscription,process" doc:"The default is all kinds."`
	Topic string `query:"topic" doc:"Keep those that copy this topic, by its name or by a pattern."`
	Sort  string `query:"sort"  enum:"address,depth" default:"address" doc:"By depth, the deepest come first."`
}

func (in *queueQuery) admits(q *engine.QueueInfo) bool {
	if in.Kind != "" && in.Kind != kindOf(q) || !in.finds(q.Address) {
		return false
	}
	return in.Topic == "" || slices.ContainsFunc(q.Topics, func(bound message.Destination) bool {
		return covers(bound, message.ParseDestination(in.Topic, message.Topic))
	})
}

// covers reports whether a destination is, or fits, a pattern.
func covers(pattern, d message.Destination) bool {
	return pattern.Kind == d.Kind && message.Match(pattern.Name, d.Name)
}

func (c call) listQueues(in *queueQuery) (api.Page[api.Queue], error) {
	queues := slices.DeleteFunc(c.queues(), func(q *engine.QueueInfo) bool { return !in.admits(q) })
	if in.Sort == "depth" {
		slices.SortStableFunc(queues, func(a, b *engine.QueueInfo) int { return cmp.Compare(b.Depth, a.Depth) })
	}
	return pageOf(queues, in.Paging, c.summarize)
}

func (c call) getQueue(in *Addressing) (api.Queue, error) {
	q, err := c.queue(in.Address, toSee)
	if err != nil {
		return api.Queue{}, err
	}
	described, p := c.summarize(q), q.Policy
	described.Consumers = mapped(q.Consumers, func(k engine.ConsumerInfo) api.Consumer { return api.Consumer(k) })
	described.Policy = &api.Policy{
		MaxDeliveries: p.MaxDeliveries, DeadLetter: p.DeadLetter, RetryDelays: mapped(p.RetryDelays, time.Duration.String),
		GroupBy: p.GroupBy, MaxMessages: p.MaxMessages,
	}
	if p.AckDeadline > 0 {
		described.Policy.AckDeadline = p.AckDeadline.String()
	}
	return described, nil
}

func (c call) summarize(q *engine.QueueInfo) api.Queue {
	return api.Queue{
		Address: q.Address, Engine: c.engineName(), Kind: kindOf(q), Durable: q.Durable, Paused: q.Paused,
		Topics: mapped(q.Topics, message.Destination.String), Backlog: backlogOf(q), Counters: countersOf(q),
		Oldest: c.sentAt(q.Oldest), Groups: q.Groups, ConsumerCount: len(q.Consumers),
		Subscription: (*api.Subscription)(q.Subscription), Process: (*api.Process)(q.Process),
	}
}

func (c call) sentAt(id uint64) time.Time {
	if id == 0 {
		return time.Time{}
	}
	return c.Engine.SentAt(id)
}

func kindOf(q *engine.QueueInfo) string {
	switch {
	case q.Process != nil:
		return api.KindProcess
	case q.Subscription != nil:
		return api.KindSubscription
	}
	return api.KindQueue
}

func backlogOf(q *engine.QueueInfo) api.Backlog {
	return api.Backlog{Depth: q.Depth, InFlight: q.InFlight, Delayed: q.Delayed}
}

func countersOf(q *engine.QueueInfo) api.Counters {
	return api.Counters{
		Enqueued: q.Enqueued, Delivered: q.Dispatched, Acknowledged: q.Acknowledged,
		Failed: q.Failed, DeadLettered: q.DeadLettered, Expired: q.Expired, Removed: q.Removed,
	}
}

type partsQuery struct {
	Addressing
	Paging
}

// listGroups needs the right to read, since a group's name is part of its messages.
func (c call) listGroups(in *partsQuery) (page api.Page[api.Group], err error) {
	q, err := c.queue(in.Address, toRead)
	if err != nil {
		return page, err
	}
	position, err := in.position()
	if err != nil {
		return page, err
	}
	// The one past the page's end shows that there is a next.
	groups, err := c.Engine.Groups(q.Address, int(min(position, uint64(q.Groups)))+in.Limit+1)
	if err != nil {
		return page, err
	}
	page, err = pageOf(groups, in.Paging, func(g engine.GroupInfo) api.Group {
		return api.Group{Name: g.Name, Waiting: g.Waiting, InFlight: g.InFlight, Oldest: c.sentAt(g.Oldest), Owner: g.Owner}
	})
	page.Total = q.Groups
	return page, err
}

func (c call) listInstances(in *partsQuery) (page api.Page[api.Instance], err error) {
	q, err := c.queue(in.Address, toRead)
	if err != nil {
		return page, err
	}
	after, err := in.position()
	if err != nil {
		return page, err
	}
	instances, err := c.Engine.Instances(q.Address, after, in.Limit+1)
	if err != nil {
		return page, err
	}
	if len(instances) > in.Limit {
		instances = instances[:in.Limit]
		page.Next = cursorAt(instances[in.Limit-1].ID)
	}
	if q.Process != nil {
		page.Total = q.Process.Instances
	}
	page.Items = mapped(instances, func(i engine.InstanceInfo) api.Instance {
		claims := mapped(i.Claims, func(claim engine.ClaimInfo) api.Claim { return api.Claim(claim) })
		return api.Instance{ID: i.ID, Key: i.Key, State: i.State, Claims: claims, Timeout: i.Timeout}
	})
	return page, nil
}
