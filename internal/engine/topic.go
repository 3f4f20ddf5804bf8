package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A topic is a name, or a pattern, with bindings. It holds nothing.
type topic struct {
	destination message.Destination
	bindings    map[*binding]bool
	index       selector.Index[*binding]

	// patterns and routes are those that match the name, and peers those that want
	// it, as of layout.
	patterns []*topic
	routes   []*route
	peers    []*peer
	layout   uint64
	visit    uint64

	// unmatched counts events that reached no queue, and discarded those dropped
	// with a subscription.
	published, unmatched, discarded uint64
	// usedAt is the steady time when the topic was last published to or bound.
	usedAt int64
	gaps
}

// A binding copies the messages of a topic that match a selector to a queue.
type binding struct {
	topic    *topic
	selector *selector.Selector
	queue    *queue
}

func (e *Engine) topic(d message.Destination) *topic {
	t := e.topics[d]
	if t == nil {
		t = &topic{destination: d, bindings: map[*binding]bool{}}
		e.topics[d] = t
		if t.isPattern() {
			e.patterns = append(e.patterns, t)
			e.layout++
		}
	}
	t.usedAt = e.steady()
	return t
}

func (t *topic) isPattern() bool {
	return t.destination.Kind == message.Topic && message.IsPattern(t.destination.Name)
}

// refresh brings the topic's patterns and routes up to date.
func (t *topic) refresh(e *Engine) {
	if t.layout == e.layout || t.destination.Kind != message.Topic {
		return
	}
	t.layout, t.patterns, t.routes = e.layout, nil, e.routesFrom(t.destination)
	if e.bus != nil {
		t.peers = e.bus.wanting(t.destination)
	}
	for _, pattern := range e.patterns {
		if message.Match(pattern.destination.Name, t.destination.Name) {
			t.patterns = append(t.patterns, pattern)
		}
	}
}

func (q *queue) newBinding(d message.Destination, s *selector.Selector) *binding {
	b := &binding{q.engine.topic(d), s, q}
	b.topic.bindings[b] = true
	b.topic.index.Add(s, b)
	if bus := q.engine.bus; bus != nil {
		bus.post(interests(d)...)
	}
	return b
}

func (b *binding) remove() {
	e, t := b.queue.engine, b.topic
	delete(t.bindings, b)
	t.index.Remove(b.selector, b)
	if e.bus != nil {
		e.bus.withdraw(interests(t.destination)...)
	}
	t.usedAt = e.steady()
	if len(t.bindings) == 0 && t.isPattern() && t.discarded == 0 {
		e.forgetTopic(t)
	}
}

func (e *Engine) forgetTopic(t *topic) {
	delete(e.topics, t.destination)
	if t.isPattern() {
		e.patterns = slices.DeleteFunc(e.patterns, func(other *topic) bool { return other == t })
		e.layout++
	}
}

// Topics without a binding are kept only for their counters: for a day, and no more
// than maxIdleTopics, since an application may give each event a topic of its own.
const (
	maxIdleTopics = 10_000
	idleTopicTime = 24 * time.Hour
)

func (e *Engine) forgetIdleTopics() {
	var idle []*topic
	for d, t := range e.topics {
		if len(t.bindings) == 0 && !d.Kind.IsTemporary() {
			t.index = selector.Index[*binding]{} // which is most of its memory
			idle = append(idle, t)
		}
	}
	slices.SortFunc(idle, func(a, b *topic) int { return cmp.Compare(b.usedAt, a.usedAt) })
	for i, t := range idle {
		if i >= maxIdleTopics || t.usedAt < e.steady()-idleTopicTime.Milliseconds() {
			e.forgetTopic(t)
		}
	}
}

func (q *queue) bind(d message.Destination, s *selector.Selector) {
	q.bindings = append(q.bindings, q.newBinding(d, s))
}

func (q *queue) unbind() {
	for _, b := range q.bindings {
		b.remove()
	}
	q.bindings = nil
}

// source returns the topic, or pattern, that a queue of this name would copy.
func (v VirtualTopic) source(queueName string) (string, bool) {
	rest := queueName
	for segment := range strings.SplitSeq(strings.TrimSuffix(v.Prefix, "."), ".") {
		first, after, ok := strings.Cut(rest, ".")
		if !ok || first == "*" || segment != "*" && segment != first {
			return "", false
		}
		rest = after
	}
	return rest, message.Match(v.Topics, rest)
}

// virtualTopicOf returns the rule that makes a queue a virtual topic's, and its topic.
func (e *Engine) virtualTopicOf(d message.Destination) (VirtualTopic, message.Destination, bool) {
	for _, v := range e.settings.VirtualTopics {
		if name, ok := v.source(d.Name); ok && d.Kind == message.Queue {
			return v, topicNamed(name), true
		}
	}
	return VirtualTopic{}, message.Destination{}, false
}

func (q *queue) bindVirtualTopic() {
	q.unbind()
	v, source, ok := q.engine.virtualTopicOf(q.destination)
	if !ok || q.isSucceeded() {
		return
	}
	if !v.SelectorAware || len(q.remembered) == 0 {
		q.bind(source, nil)
		return
	}
	for _, key := range q.remembered {
		// It parsed when its consumer came, and were that to change, nil loses nothing.
		s, _ := key.parse(q.engine.trusted())
		q.bind(source, s)
	}
}

// rememberSelector widens what a selector-aware queue collects to a new consumer's
// selector. The first consumer after a time with none starts afresh.
func (q *queue) rememberSelector(k *Consumer) {
	const most = 64
	if v, _, ok := q.engine.virtualTopicOf(q.destination); !ok || !v.SelectorAware {
		return
	}
	key := selectorText{k.filter.String(), k.spec.CoerceStrings}
	switch {
	case slices.Contains(q.remembered, key):
		return
	case len(q.seats) == 0:
		q.remembered = []selectorText{key}
	case len(q.remembered) < most:
		q.remembered = append(q.remembered, key)
	default:
		q.remembered = append(q.remembered[:most], selectorText{})
	}
	q.bindVirtualTopic()
	q.save()
}
