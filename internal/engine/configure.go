package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// DefaultPolicy is what a queue does where no rule says otherwise.
var DefaultPolicy = QueuePolicy{MaxDeliveries: 7, DeadLetter: "ActiveMQ.DLQ"}

// DefaultDuplicateWindow is how long a duplicate key is remembered unless set.
const DefaultDuplicateWindow = 10 * time.Minute

// Check reports the first thing wrong with the settings.
func (s Settings) Check() error {
	trusted := selector.Options{Trusted: true}
	for _, rule := range s.Subscriptions {
		_, err := selectorText{text: rule.Selector}.parse(trusted)
		if err == nil && rule.Correlate != "" {
			_, err = selector.ParseKey(rule.Correlate, trusted)
		}
		if err != nil {
			return fmt.Errorf("subscription %q: %w", rule.Name, err)
		}
	}
	if _, err := compileRoutes(s.Routes, trusted); err != nil {
		return err
	}
	return s.withDefaults().checkCycles()
}

func compileRoutes(routes []Route, o selector.Options) ([]*route, error) {
	var compiled []*route
	for _, r := range routes {
		s, err := selectorText{text: r.Selector}.parse(o)
		if err != nil {
			return nil, fmt.Errorf("route from %s: %w", r.From, err)
		}
		if i := slices.IndexFunc(r.To, func(d message.Destination) bool { return message.IsPattern(d.Name) }); i >= 0 {
			return nil, fmt.Errorf("route from %s: its target %s has a wildcard; name each target", r.From, r.To[i])
		}
		compiled = append(compiled, &route{r, s})
	}
	return compiled, nil
}

// feeds reports whether messages sent to d come to where a route starts.
func (s Settings) feeds(d message.Destination, r Route) bool {
	return r.startsAt(d) || d.Kind == message.Topic && r.From.Kind == message.Queue &&
		slices.ContainsFunc(s.VirtualTopics, func(v VirtualTopic) bool {
			source, ok := v.source(r.From.Name)
			return ok && message.Match(source, d.Name)
		})
}

func (s Settings) checkCycles() error {
	cleared := make([]bool, len(s.Routes))
	var follow func(path []int) error
	follow = func(path []int) error {
		last := path[len(path)-1]
		for i, r := range s.Routes {
			if cleared[i] || !slices.ContainsFunc(s.Routes[last].To, func(d message.Destination) bool { return s.feeds(d, r) }) {
				continue
			}
			if at := slices.Index(path, i); at >= 0 {
				cycle := ""
				for _, step := range path[at:] {
					cycle += s.Routes[step].From.String() + " -> "
				}
				return fmt.Errorf("routes form a cycle: %s%s; remove one of them", cycle, r.From)
			}
			if err := follow(append(path, i)); err != nil {
				return err
			}
		}
		cleared[last] = true
		return nil
	}
	for i := range s.Routes {
		if err := follow([]int{i}); err != nil {
			return err
		}
	}
	return nil
}

func (s Settings) withDefaults() Settings {
	if len(s.VirtualTopics) == 0 {
		s.VirtualTopics = []VirtualTopic{DefaultVirtualTopic}
	}
	s.DuplicateWindow = cmp.Or(s.DuplicateWindow, DefaultDuplicateWindow)
	s.Limits = Limits{
		Destinations:        cmp.Or(s.Limits.Destinations, DefaultLimits.Destinations),
		Consumers:           cmp.Or(s.Limits.Consumers, DefaultLimits.Consumers),
		TransactionMessages: cmp.Or(s.Limits.TransactionMessages, DefaultLimits.TransactionMessages),
		DuplicateKeys:       cmp.Or(s.Limits.DuplicateKeys, DefaultLimits.DuplicateKeys),
		Selectors:           s.Limits.Selectors,
	}
	s.Queues = slices.Clone(s.Queues)
	slices.SortStableFunc(s.Queues, func(a, b QueueRule) int { return message.CompareSpecificity(a.Pattern, b.Pattern) })
	return s
}

// Configure replaces the settings. It deletes no message: a queue or subscription
// that the settings no longer name stays until an operator deletes it.
func (e *Engine) Configure(s Settings) error {
	e.lock()
	defer e.unlock()
	if err := e.adopt(s); err != nil {
		return err
	}
	e.keys.Resize(e.settings.Limits.DuplicateKeys)
	return e.declare()
}

func (e *Engine) adopt(s Settings) (err error) {
	if err := s.Check(); err != nil {
		return err
	}
	if e.settings.SubscriptionExpiry == 0 {
		e.expiringSince = e.steady()
	}
	e.settings = s.withDefaults()
	e.layout++
	if e.bus != nil {
		e.bus.configure()
	}
	e.selectorLimits.Store(&s.Limits.Selectors)
	e.routes, err = compileRoutes(s.Routes, e.trusted())
	return err
}

// declare creates what the settings name, and brings every queue in line with them.
func (e *Engine) declare() error {
	if err := e.declareSubscriptions(); err != nil {
		return err
	}
	for _, rule := range e.settings.Queues {
		if !message.IsPattern(rule.Pattern) && e.homeOf(queueNamed(rule.Pattern)) == nil {
			e.ensureQueue(rule.Pattern)
		}
	}
	for _, r := range e.routes {
		for _, d := range append([]message.Destination{r.From}, r.To...) {
			switch {
			case message.IsPattern(d.Name), e.homeOf(d) != nil:
			case d.Kind == message.Queue:
				e.ensureQueue(d.Name)
			default:
				e.topic(d)
			}
		}
	}
	queues := e.sortedQueues()
	for _, q := range queues {
		q.configure()
		if q.subscription != nil && q.durable {
			q.watchIdle()
		}
	}
	e.commit(nil)
	for _, q := range queues {
		if q.applyRoutes(); q.process != nil {
			q.process.resumeRegrouping()
		}
	}
	if e.bus != nil {
		e.bus.yieldSubscriptions()
	}
	return nil
}

func (e *Engine) declareSubscriptions() error {
	for _, q := range e.queues {
		if s := q.subscription; s != nil && s.configured {
			s.configured = false
			delete(e.named, queueNamed(SubscriptionPrefix+s.name))
		}
	}
	for _, rule := range e.settings.Subscriptions {
		alias := queueNamed(SubscriptionPrefix + rule.Name)
		if e.homeOf(alias) != nil {
			continue
		}
		s := &subscription{identity: identity{name: rule.Name, durable: true}, shared: true, idleSince: e.steady()}
		filter, err := selectorText{text: rule.Selector}.parse(e.trusted())
		if err != nil {
			return err
		}
		s.terms = terms{topic: message.ParseDestination(rule.Topic, message.Topic), selector: selectorText{text: filter.String()}}

		q := e.queues[s.address()]
		if plain := e.named[alias]; plain != nil && q == nil {
			// Consumers came before the configuration did, and made a plain queue.
			q = plain
			q.unname()
			q.destination = message.Destination{}
		}
		if q == nil {
			q = e.newQueue(e.newQueueID(), true)
		}
		if q.subscription != nil {
			e.stopTimer(&q.subscription.lapse)
		}
		s.configured, e.named[alias] = true, q
		q.subscribe(s, filter)
		if err := q.defineProcess(rule); err != nil {
			return err
		}
		q.save()
	}
	return nil
}

// configure works out a queue's policy, routes and virtual topic. A subscription
// follows the rules for its topic's name, and those for `Subscription.NAME` above them.
func (q *queue) configure() {
	e := q.engine
	if e.bus != nil {
		q.place()
	}
	q.policy = DefaultPolicy
	if s := q.subscription; s != nil {
		q.policy.apply(e.settings.Queues, s.topic.Name)
		if s.name != "" {
			q.policy.apply(slices.DeleteFunc(slices.Clone(e.settings.Queues), func(r QueueRule) bool {
				return r.Pattern == ">"
			}), SubscriptionPrefix+s.name)
		}
		return
	}
	q.policy.apply(e.settings.Queues, q.destination.Name)
	if q.destination.Name != SchedulerQueue {
		q.routes = e.routesFrom(q.destination)
		q.bindVirtualTopic()
	}
}

// apply overlays the rules that match a name. They come least specific first.
func (p *QueuePolicy) apply(rules []QueueRule, name string) {
	for _, rule := range rules {
		if !message.Match(rule.Pattern, name) {
			continue
		}
		over := rule.Policy
		p.MaxDeliveries = cmp.Or(over.MaxDeliveries, p.MaxDeliveries)
		p.DeadLetter = cmp.Or(over.DeadLetter, p.DeadLetter)
		p.AckDeadline = cmp.Or(over.AckDeadline, p.AckDeadline)
		p.GroupBy = cmp.Or(over.GroupBy, p.GroupBy)
		p.MaxMessages = cmp.Or(over.MaxMessages, p.MaxMessages)
		if over.RetryDelays != nil {
			p.RetryDelays = over.RetryDelays
		}
	}
}
