package engine

import (
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// Settings are what the operator configures. The zero value is the default.
type Settings struct {
	Queues        []QueueRule
	Subscriptions []SubscriptionRule
	Routes        []Route
	// VirtualTopics, if any, replace [DefaultVirtualTopic].
	VirtualTopics []VirtualTopic
	// Engines are those of the bus. Each engine is given the same settings, and creates
	// what has its home there.
	Engines []HomeRule
	Limits  Limits
	// DuplicateWindow is how long a duplicate key is remembered.
	DuplicateWindow time.Duration
	// SubscriptionExpiry deletes a durable subscription that has had no consumer
	// for so long. Zero keeps it for ever.
	SubscriptionExpiry time.Duration
}

// A HomeRule names an engine, and gives the patterns of the queues that it is home to.
type HomeRule struct {
	Name   string
	Queues []string
}

// A QueueRule sets the policy of the queues that match a pattern. The most
// specific pattern wins, field by field, and a zero field sets nothing. A plain
// name also creates the queue.
type QueueRule struct {
	Pattern string
	Policy  QueuePolicy
}

// A QueuePolicy says how a queue treats its messages.
type QueuePolicy struct {
	// MaxDeliveries is how often a message is tried before it is dead-lettered.
	MaxDeliveries int
	// RetryDelays are the waits after each failure. The last one repeats.
	RetryDelays []time.Duration
	// DeadLetter names the queue for poison and expired messages.
	DeadLetter string
	// AckDeadline takes back a message that a consumer holds for so long.
	AckDeadline time.Duration
	// GroupBy names the property that groups messages, in place of JMSXGroupID.
	GroupBy string
	// MaxMessages refuses sends while the queue holds so many.
	MaxMessages int
}

// A SubscriptionRule is a shared durable subscription that collects from start-up.
type SubscriptionRule struct {
	Name     string
	Topic    string
	Selector string
	// Process makes the subscription a process definition. Suppressible and
	// Correlate imply it.
	Process bool
	// Suppressible keeps a message that a running instance takes from also
	// starting a new one.
	Suppressible bool
	// Correlate is a property name or an XPath that gives a message's key.
	Correlate string
}

// A Route passes the messages sent to one destination on to others.
type Route struct {
	From     message.Destination
	Selector string
	To       []message.Destination
	// Keep leaves a copy in the queue that the route starts from.
	Keep bool
}

// A VirtualTopic copies each message of the topics that match a pattern to the
// existing queues named Prefix plus the topic's name.
type VirtualTopic struct {
	Topics string
	Prefix string
	// SelectorAware copies only what the queue's consumers last selected.
	SelectorAware bool
}

// DefaultVirtualTopic is ActiveMQ's naming convention.
var DefaultVirtualTopic = VirtualTopic{Topics: "VirtualTopic.>", Prefix: "Consumer.*."}

// Limits bound what clients can grow. A zero field has its default.
type Limits struct {
	Destinations        int
	Consumers           int
	TransactionMessages int
	DuplicateKeys       int
	Selectors           selector.Limits
}

// DefaultLimits are set above what applications bring.
var DefaultLimits = Limits{
	Destinations:        1_000_000,
	Consumers:           1_000_000,
	TransactionMessages: 1_000_000,
	DuplicateKeys:       1_000_000,
}
