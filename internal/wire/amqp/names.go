package amqp

// Capabilities of a connection or link, as the JMS mapping names them.
const (
	SoleConnection      Symbol = "sole-connection-for-container"
	AnonymousRelay      Symbol = "ANONYMOUS-RELAY"
	DelayedDelivery     Symbol = "DELAYED_DELIVERY"
	SharedSubscriptions Symbol = "SHARED-SUBS"
)

// Capabilities of a terminus. A subscription that is Global has no client id in its key.
const (
	QueueNode          Symbol = "queue"
	TopicNode          Symbol = "topic"
	TemporaryQueueNode Symbol = "temporary-queue"
	TemporaryTopicNode Symbol = "temporary-topic"
	Shared             Symbol = "shared"
	Global             Symbol = "global"

	LocalTransactions             Symbol = "amqp:local-transactions"
	MultipleTransactions          Symbol = "amqp:multi-txns-per-ssn"
	MultipleSessionsInTransaction Symbol = "amqp:multi-ssns-per-txn"
)

// NodeCapabilities lists the kinds of node in the order in which
// [DestinationKindAnnotation] numbers them.
var NodeCapabilities = [...]Symbol{QueueNode, TopicNode, TemporaryQueueNode, TemporaryTopicNode}

// The keys under which a source's filter set usually holds [SelectorFilter] and
// [NoLocalFilter].
const (
	SelectorKey Symbol = "jms-selector"
	NoLocalKey  Symbol = "no-local"
)

// EstablishmentFailed is the property of an open that a close with an error will follow.
const EstablishmentFailed Symbol = "amqp:connection-establishment-failed"

// ContainerIDField, under the key InvalidFieldKey in the info of an [InvalidField]
// error, says that the client id is in use.
const (
	InvalidFieldKey  Symbol = "invalid-field"
	ContainerIDField Symbol = "container-id"
)

// Message annotations of the JMS mapping.
const (
	// DestinationKindAnnotation and ReplyKindAnnotation hold a signed byte: an index
	// into [NodeCapabilities].
	DestinationKindAnnotation = "x-opt-jms-dest"
	ReplyKindAnnotation       = "x-opt-jms-reply-to"
	// MessageTypeAnnotation holds one of the JMS message types.
	MessageTypeAnnotation = "x-opt-jms-msg-type"
	// DeliveryTimeAnnotation holds Unix milliseconds, and DeliveryDelayAnnotation
	// milliseconds from arrival.
	DeliveryTimeAnnotation  = "x-opt-delivery-time"
	DeliveryDelayAnnotation = "x-opt-delivery-delay"
)

// The JMS message types.
const (
	JMSMessage int8 = iota
	JMSObjectMessage
	JMSMapMessage
	JMSBytesMessage
	JMSStreamMessage
	JMSTextMessage
)

// The content types that the JMS mapping gives to data sections.
const (
	BytesContentType  = "application/octet-stream"
	ObjectContentType = "application/x-java-serialized-object"
)

// What Tidings adds to AMQP.
const (
	// Tidings is the connection capability that offers all of the below.
	Tidings Symbol = "TIDINGS"

	// ConnectionIDProperty, in an open, is a string that is unique to the client's
	// connection and the same on each reconnect, which then evicts the stale socket.
	ConnectionIDProperty Symbol = "tidings:connection-id"
	// InstanceProperty, in an open, names this copy of the application across restarts.
	InstanceProperty Symbol = "tidings:instance"

	// ProducerAnnotation (a string that starts with the connection id) and
	// SequenceAnnotation (a rising ulong) let the broker drop a resent message. On a
	// discharge they mark the commit, for [CommittedProperty].
	ProducerAnnotation = "x-opt-tidings-producer"
	SequenceAnnotation = "x-opt-tidings-sequence"
	// KeepAnnotation (true), on a discharge, asks that the deliveries accepted in the
	// transaction be unsettled again, and not failed, should the commit be refused. A
	// coordinator that knows it has the capability KeepsDeliveries.
	KeepAnnotation         = "x-opt-tidings-keep"
	KeepsDeliveries Symbol = "tidings:keeps-deliveries"
	// RetryDelayAnnotation, in a modified outcome with delivery-failed, is how many
	// milliseconds the message waits, unless its queue has retry delays of its own.
	RetryDelayAnnotation = "x-opt-tidings-retry-delay"
	// OriginalDestinationAnnotation says where a dead letter came from, as in `queue:NAME`.
	OriginalDestinationAnnotation = "x-opt-tidings-original-destination"

	// CommittedProperty, in a receiver's attach, is the list [producer, sequence] and
	// asks whether the commit with that mark took place. In the answer it is a boolean.
	CommittedProperty Symbol = "tidings:committed"
	// ScopeProperty, in a receiver's attach, is `cluster` or `instance`.
	ScopeProperty Symbol = "tidings:scope"
	// PriorityProperty (an integer) and ExclusiveProperty (a boolean), in a receiver's
	// attach, rank it among a queue's consumers.
	PriorityProperty  Symbol = "priority"
	ExclusiveProperty Symbol = "exclusive"
)
