package config

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// Engine returns the settings that concern destinations and messages.
func (c *Config) Engine() engine.Settings {
	s := engine.Settings{
		DuplicateWindow:    time.Duration(c.DuplicateWindow),
		SubscriptionExpiry: time.Duration(c.SubscriptionExpiry),
		Limits: engine.Limits{
			Destinations:        c.Limits.Destinations,
			Consumers:           c.Limits.Consumers,
			TransactionMessages: c.Limits.TransactionMessages,
			DuplicateKeys:       c.Limits.DuplicateKeys,
			Selectors: selector.Limits{
				TextBytes: int(c.Limits.SelectorSize), Nesting: c.Limits.SelectorDepth,
				XMLBytes: int(c.Limits.XMLSize), XMLDepth: c.Limits.XMLDepth,
			},
		},
	}
	for name, e := range sorted(c.Engines) {
		rule := engine.HomeRule{Name: name}
		for _, d := range destinations(e.Queues) {
			rule.Queues = append(rule.Queues, d.Name)
		}
		s.Engines = append(s.Engines, rule)
	}
	for pattern, queue := range sorted(c.Queues) {
		s.Queues = append(s.Queues, queue.rule(pattern))
	}
	for name, subscription := range sorted(c.Subscriptions) {
		s.Subscriptions = append(s.Subscriptions, subscription.rule(name))
	}
	for _, route := range c.Routes {
		s.Routes = append(s.Routes, route.rule())
	}
	for _, virtual := range c.VirtualTopics {
		s.VirtualTopics = append(s.VirtualTopics, virtual.rule())
	}
	return s
}

func (q Queue) rule(pattern string) engine.QueueRule {
	policy := engine.QueuePolicy{
		MaxDeliveries: q.MaxDeliveries,
		DeadLetter:    message.ParseDestination(q.DeadLetter, message.Queue).Name,
		AckDeadline:   time.Duration(q.AckDeadline),
		GroupBy:       q.GroupBy,
		MaxMessages:   q.MaxMessages,
	}
	for _, delay := range q.RetryDelays {
		policy.RetryDelays = append(policy.RetryDelays, time.Duration(delay))
	}
	return engine.QueueRule{Pattern: message.ParseDestination(pattern, message.Queue).Name, Policy: policy}
}

func (s Subscription) rule(name string) engine.SubscriptionRule {
	return engine.SubscriptionRule{
		Name:         name,
		Topic:        message.ParseDestination(s.Topic, message.Topic).Name,
		Selector:     s.Selector,
		Process:      s.Process,
		Suppressible: s.Suppressible,
		Correlate:    s.Correlate,
	}
}

func (r Route) rule() engine.Route {
	return engine.Route{From: message.ParseDestination(r.From, message.Queue), Selector: r.Selector, To: destinations(r.To), Keep: r.Keep}
}

func (v VirtualTopic) rule() engine.VirtualTopic {
	return engine.VirtualTopic{
		Topics:        message.ParseDestination(cmp.Or(v.Topics, engine.DefaultVirtualTopic.Topics), message.Topic).Name,
		Prefix:        cmp.Or(v.Prefix, engine.DefaultVirtualTopic.Prefix),
		SelectorAware: v.SelectorAware,
	}
}

// Broker returns the settings that concern connections.
func (c *Config) Broker() broker.Settings {
	s := broker.Settings{
		AllowAnonymous: c.AllowAnonymous,
		SpoolDirectory: c.DataDirectory(),
		Limits: broker.Limits{
			MessageBytes:  int(c.Limits.MessageSize),
			HeaderBytes:   int(c.Limits.HeaderSize),
			Connections:   c.Limits.Connections,
			LoginTimeout:  time.Duration(c.Limits.LoginTimeout),
			LoginBytes:    int(c.Limits.LoginSize),
			InflatedBytes: int(c.Limits.InflatedSize),
			StallTimeout:  time.Duration(c.Limits.StallTimeout),
			MemoryBytes:   c.MemoryLimit(),
		},
	}
	for name, u := range sorted(c.Users) {
		user := broker.User{Name: name, PasswordHash: u.PasswordHash, Certificate: u.Certificate, Admin: u.Admin}
		user.Permissions = map[engine.Action][]message.Destination{}
		for action, granted := range u.Permissions() {
			user.Permissions[action] = destinations(*granted)
		}
		s.Users = append(s.Users, user)
	}
	for name, f := range sorted(c.Factories) {
		s.Factories = append(s.Factories, broker.Factory{Users: f.Users, Target: f.target(), Factory: engine.Factory{
			Name:             name,
			ShareDurable:     engine.Sharing(f.Share.Durable),
			ShareNonDurable:  engine.Sharing(f.Share.NonDurable),
			Cluster:          f.Cluster,
			Scope:            engine.Scope(f.Scope),
			Linger:           time.Duration(f.Linger),
			SubscriptionHome: f.SubscriptionHome,
		}})
	}
	return s
}

// Permissions yields each action with the user's list for it.
func (u *User) Permissions() iter.Seq2[engine.Action, *[]string] {
	return func(yield func(engine.Action, *[]string) bool) {
		_ = yield(engine.ActionSend, &u.Send) && yield(engine.ActionConsume, &u.Consume) &&
			yield(engine.ActionCreate, &u.Create) && yield(engine.ActionManage, &u.Manage)
	}
}

// destinations takes a comma as the end of a name, as clients do.
func destinations(written []string) []message.Destination {
	var all []message.Destination
	for _, text := range written {
		all = append(all, message.ParseDestination(text, message.Queue).Members(nil)...)
	}
	return all
}

// sorted ranges over a map in the order of its keys, so that results repeat.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, m[name]) {
				return
			}
		}
	}
}
