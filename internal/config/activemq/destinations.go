package activemq

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// mostDeliveries stands for a policy that never gives up.
const mostDeliveries = 65535

// maxRetryDelays bounds the steps of an exponential back-off. The last one repeats.
const maxRetryDelays = 20

func (m *importer) importQueues(broker *element) {
	for _, startUp := range broker.all("destinations") {
		for _, queue := range startUp.all("queue") {
			m.editQueues(queue.list("physicalName"), func(string, *config.Queue) {})
		}
		for _, topic := range startUp.all("topic") {
			m.leave(topic, "not needed; a topic needs no declaring")
		}
	}
	for _, plugin := range broker.all("redeliveryPlugin") {
		for _, policy := range plugin.all("redeliveryPolicy") {
			m.importRedelivery(policy)
		}
	}
	for _, entry := range broker.all("policyEntry") {
		entry.text("topic")
		if names := queuesOf(entry); len(names) > 0 {
			m.importDeadLetters(entry, names)
		}
	}
}

// queuesOf returns the queues that a policy is for. A default entry names none.
func queuesOf(policy *element) []string {
	if !slices.ContainsFunc([]string{"queue", "topic", "tempQueue", "tempTopic"}, func(name string) bool { return policy.attribute(name) != nil }) {
		return []string{">"}
	}
	return policy.list("queue")
}

func (m *importer) editQueues(patterns []string, edit func(pattern string, q *config.Queue)) {
	if m.config.Queues == nil {
		m.config.Queues = map[string]config.Queue{}
	}
	for _, pattern := range patterns {
		pattern = tidyPattern(pattern)
		queue := m.config.Queues[pattern]
		edit(pattern, &queue)
		m.config.Queues[pattern] = queue
	}
}

// tidyPattern drops what follows a `>` segment, which ActiveMQ ignores.
func tidyPattern(name string) string {
	segments := strings.Split(name, ".")
	if i := slices.Index(segments, ">"); i >= 0 {
		segments = segments[:i+1]
	}
	return strings.Join(segments, ".")
}

func (m *importer) importDeadLetters(entry *element, patterns []string) {
	for _, shared := range entry.all("sharedDeadLetterStrategy") {
		for _, queue := range shared.all("queue") {
			m.editQueues(patterns, func(_ string, q *config.Queue) { q.DeadLetter = queue.text("physicalName") })
		}
	}
	for _, individual := range entry.all("individualDeadLetterStrategy") {
		if slices.ContainsFunc(patterns, message.IsPattern) {
			m.leave(individual, "not carried over for a pattern; dead letters go to ActiveMQ.DLQ, marked with their origin. "+
				"Set dead-letter on each queue that needs its own")
			continue
		}
		prefix, suffix := individual.text("queuePrefix"), individual.text("queueSuffix")
		if individual.attribute("queuePrefix") == nil {
			prefix = "ActiveMQ.DLQ.Queue."
		}
		individual.convert("useQueueForQueueMessages", func(value string) bool { return value == "true" })
		m.editQueues(patterns, func(name string, q *config.Queue) { q.DeadLetter = prefix + name + suffix })
	}
}

func (m *importer) importRedelivery(policy *element) {
	patterns := queuesOf(policy)
	if len(patterns) == 0 {
		m.leave(policy, "not carried over; retries are set for queues that are named or matched")
		return
	}
	redeliveries := int(policy.number("maximumRedeliveries", 6))
	if redeliveries < 0 {
		redeliveries = mostDeliveries - 1
		m.notef(policy, "retries end after %d deliveries instead of never", mostDeliveries)
	}
	delays := retryDelays(policy, redeliveries)
	m.editQueues(patterns, func(_ string, q *config.Queue) {
		q.MaxDeliveries, q.RetryDelays = min(redeliveries+1, mostDeliveries), delays
	})
}

// retryDelays spells out a policy's waits, with ActiveMQ's defaults.
func retryDelays(policy *element, redeliveries int) []config.Duration {
	const longest = 365 * 24 * 60 * 60 * 1000
	delay, steady := policy.number("initialRedeliveryDelay", 1000), policy.number("redeliveryDelay", 1000)
	grows, factor := policy.flag("useExponentialBackOff", false), policy.number("backOffMultiplier", 5)
	ceiling := policy.number("maximumRedeliveryDelay", -1)
	if ceiling < 0 {
		ceiling = longest
	}
	var delays []config.Duration
	for range min(redeliveries, maxRetryDelays) {
		delays = append(delays, milliseconds(delay))
		if grows && factor > 1 && delay > 0 {
			delay = min(delay*factor, max(ceiling, steady))
		} else {
			delay = steady
		}
	}
	for len(delays) > 1 && delays[len(delays)-1] == delays[len(delays)-2] {
		delays = delays[:len(delays)-1]
	}
	return delays
}

func (m *importer) importVirtualDestinations(broker *element) {
	for _, e := range broker.all("virtualTopic") {
		if e.unresolved("name", "prefix") {
			m.leave(e, unresolvedAdvice)
			continue
		}
		m.config.VirtualTopics = append(m.config.VirtualTopics, config.VirtualTopic{
			Topics:        tidyPattern(cmp.Or(e.text("name"), ">")),
			Prefix:        cmp.Or(e.text("prefix"), engine.DefaultVirtualTopic.Prefix),
			SelectorAware: e.flag("selectorAware", false),
		})
	}
	for _, e := range broker.all("compositeQueue") {
		m.importComposite(e, message.Queue)
	}
	for _, e := range broker.all("compositeTopic") {
		m.importComposite(e, message.Topic)
	}
}

// importComposite makes one route for the plain targets, and one for each filtered target.
func (m *importer) importComposite(e *element, kind message.Kind) {
	if e.unresolved("name") {
		m.leave(e, unresolvedAdvice)
		return
	}
	from := message.Destination{Kind: kind, Name: tidyPattern(e.text("name"))}.String()
	keep := !e.flag("forwardOnly", true)
	plain := config.Route{From: from, To: slices.Concat(
		targets(e.all("queue"), "physicalName", message.Queue), targets(e.all("topic"), "physicalName", message.Topic))}
	routes := []config.Route{plain}
	for _, filtered := range e.all("filteredDestination") {
		if one := []*element{filtered}; !filtered.unresolved("selector") {
			to := slices.Concat(targets(one, "queue", message.Queue), targets(one, "topic", message.Topic))
			routes = append(routes, config.Route{From: from, Selector: filtered.text("selector"), To: to})
		}
	}
	for _, route := range routes {
		// Forwarding to itself is ActiveMQ's other way to keep a copy.
		route.Keep = kind == message.Queue && (keep || slices.Contains(route.To, from))
		if route.To = slices.DeleteFunc(route.To, func(to string) bool { return to == from }); len(route.To) > 0 {
			m.config.Routes = append(m.config.Routes, route)
		}
	}
	switch {
	case !keep && kind == message.Topic:
		m.notef(e, "the topic's own subscribers now get its messages too")
	case !keep && len(plain.To) == 0:
		m.notef(e, "messages that match no selector now stay in the queue instead of being dropped")
	}
}

func targets(elements []*element, attribute string, kind message.Kind) []string {
	var names []string
	for _, e := range elements {
		for _, name := range e.list(attribute) {
			names = append(names, message.ParseDestination(tidyPattern(name), kind).String())
		}
	}
	return names
}
