package admin

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// knows reports whether the user has a use for a destination, and so may see its figures.
func (c call) knows(d message.Destination) bool {
	return c.who.May(engine.ActionConsume, d) || c.who.May(engine.ActionSend, d) || c.who.May(engine.ActionManage, d)
}

// sees reports whether the user may know of a queue and its figures.
func (c call) sees(q *engine.QueueInfo) bool {
	if q.Subscription == nil {
		return c.knows(q.Destination)
	}
	return c.reads(q) || c.manages(q)
}

// reads reports whether the user could consume a queue's messages.
func (c call) reads(q *engine.QueueInfo) bool {
	if !c.mayAll(engine.ActionConsume, q.Topics) {
		return false
	}
	s := q.Subscription
	if s == nil {
		return c.who.May(engine.ActionConsume, q.Destination)
	}
	if s.Configured {
		return c.who.May(engine.ActionConsume, message.Destination{Kind: message.Queue, Name: engine.SubscriptionPrefix + s.Name}) || c.manages(q)
	}
	return s.User == "" || s.User == c.who.Name || c.manages(q)
}

// manages reports whether the user may change a queue. For a subscription that
// takes the permission on its topics.
func (c call) manages(q *engine.QueueInfo) bool {
	if q.Subscription == nil {
		return c.who.May(engine.ActionManage, q.Destination)
	}
	return c.mayAll(engine.ActionManage, q.Topics)
}

func (c call) mayAll(action engine.Action, destinations []message.Destination) bool {
	return !slices.ContainsFunc(destinations, func(d message.Destination) bool { return !c.who.May(action, d) })
}

// A need is a right on a queue that an operation calls for.
type need struct {
	verb string
	met  func(call, *engine.QueueInfo) bool
}

var (
	toSee    = need{"see", call.sees}
	toRead   = need{"consume from", call.reads}
	toManage = need{"manage", call.manages}
)

// queue describes a queue on which the user has all the given rights.
func (c call) queue(address string, needs ...need) (*engine.QueueInfo, error) {
	q, err := c.Engine.Queue(address)
	if err != nil {
		return nil, err
	}
	for _, n := range needs {
		if !n.met(c, &q) {
			return nil, c.forbid(n.verb, q.Address)
		}
	}
	return &q, nil
}

func (c call) forbid(verb, object string) error {
	return engine.Refuse(engine.ErrForbidden, "user %q may not %s %s; grant it under users", c.who.Name, verb, object)
}

// queues returns those that the user sees, in order of address.
func (c call) queues() []*engine.QueueInfo {
	all := c.Engine.Queues()
	seen := make([]*engine.QueueInfo, 0, len(all))
	for i := range all {
		if c.sees(&all[i]) {
			seen = append(seen, &all[i])
		}
	}
	return seen
}

// topics returns those that the user knows, in order of name.
func (c call) topics() []engine.TopicInfo {
	return slices.DeleteFunc(c.Engine.Topics(), func(t engine.TopicInfo) bool { return !c.knows(t.Destination) })
}

// seesAddress is like sees, for a topic too, and for what does not exist. Of a
// subscription that has gone, only an administrator may know.
func (c call) seesAddress(address string) bool {
	if c.who.IsAdmin() {
		return true
	}
	if q, err := c.Engine.Queue(address); err == nil {
		return c.sees(&q)
	}
	d := message.ParseDestination(address, message.Queue)
	return d.String() == address && c.knows(d)
}
