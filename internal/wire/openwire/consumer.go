package openwire

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	Consumer    ID
	Browser     bool
	Destination ID
	Prefetch    int32
	Selector    string
	// Subscription names a durable subscription.
	Subscription string
	NoLocal      bool
	Exclusive    bool
	Priority     uint8
}

// Type implements [Command].
func (*ConsumerInfo) Type() Type { return TypeConsumerInfo }

func (i *ConsumerInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Consumer, consumers)
	c.bool(&i.Browser)
	c.cached(&i.Destination, destinations)
	c.int32(&i.Prefetch)
	c.skipInt32()  // limit of pending messages
	c.skipFlags(1) // dispatch asynchronously
	c.string(&i.Selector)
	if c.Version >= 10 {
		c.skipText() // client id, which the login has settled
	}
	c.string(&i.Subscription)
	c.bool(&i.NoLocal)
	c.bool(&i.Exclusive)
	c.skipFlags(1) // retroactive
	c.byte(&i.Priority)
	c.skipIDs(brokers)
	c.skipObject() // additional predicate
	c.skipFlags(3) // network subscription, optimised acknowledgement, no range acknowledgements
	c.skipIDs(consumers)
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection   ID
	Subscription string
}

// Type implements [Command].
func (*RemoveSubscriptionInfo) Type() Type { return TypeRemoveSubscriptionInfo }

func (i *RemoveSubscriptionInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Connection, connections)
	c.string(&i.Subscription)
	c.skipText() // client id, which the login has settled
}

// ConsumerControl sets a consumer's prefetch or, from the broker, closes it.
type ConsumerControl struct {
	Header
	Destination ID
	Close       bool
	Consumer    ID
	Prefetch    int32
}

// Type implements [Command].
func (*ConsumerControl) Type() Type { return TypeConsumerControl }

func (k *ConsumerControl) fields(c *coder) {
	k.Header.fields(c)
	c.id(&k.Destination, destinations)
	c.bool(&k.Close)
	c.id(&k.Consumer, consumers)
	c.int32(&k.Prefetch)
	c.skipFlags(3) // flush, start, stop
}

// MessagePull asks for one message for a consumer whose prefetch is zero.
type MessagePull struct {
	Header
	Consumer    ID
	Destination ID
	// Timeout is in milliseconds. Zero waits for ever, and less does not wait.
	Timeout int64
}

// Type implements [Command].
func (*MessagePull) Type() Type { return TypeMessagePull }

func (p *MessagePull) fields(c *coder) {
	p.Header.fields(c)
	c.cached(&p.Consumer, consumers)
	c.cached(&p.Destination, destinations)
	c.int64(&p.Timeout)
	c.skipText() // correlation id
	c.messageID(new(MessageID))
}

// MessageDispatch delivers a message. Without one it ends a pull or a browse.
type MessageDispatch struct {
	Header
	Consumer     ID
	Destination  ID
	Message      *Message
	Redeliveries int32
}

// Type implements [Command].
func (*MessageDispatch) Type() Type { return TypeMessageDispatch }

func (d *MessageDispatch) fields(c *coder) {
	d.Header.fields(c)
	c.cached(&d.Consumer, consumers)
	c.cached(&d.Destination, destinations)
	kind := TypeNull
	if d.Message != nil {
		kind = d.Message.Kind
	}
	if kind = c.object(kind); c.admit(kind, family{TypePlainMessage, TypeBlobMessage}) {
		if c.reading {
			d.Message = &Message{Kind: kind}
		}
		d.Message.fields(c)
	}
	c.int32(&d.Redeliveries)
}

// An AckKind says what became of the messages that a [MessageAck] covers.
type AckKind uint8

// The kinds of acknowledgement.
const (
	// AckDelivered settles nothing: the messages have left the client's buffer.
	AckDelivered AckKind = 0
	// AckPoison gives the messages up.
	AckPoison AckKind = 1
	// AckStandard consumes the messages.
	AckStandard AckKind = 2
	// AckRedelivered says that the client will itself deliver the messages again.
	AckRedelivered AckKind = 3
	// AckIndividual consumes only the last message.
	AckIndividual AckKind = 4
	// AckExpired says that the message has expired by the client's clock.
	AckExpired AckKind = 6
)

// A MessageAck covers the messages dispatched to a consumer from First to Last.
// A null First means the oldest.
type MessageAck struct {
	Header
	Destination ID
	Transaction ID
	Consumer    ID
	Kind        AckKind
	First, Last MessageID
	Count       int32
	PoisonCause Exception
}

// Type implements [Command].
func (*MessageAck) Type() Type { return TypeMessageAck }

func (a *MessageAck) fields(c *coder) {
	a.Header.fields(c)
	c.cached(&a.Destination, destinations)
	c.cached(&a.Transaction, transactions)
	c.cached(&a.Consumer, consumers)
	c.byte((*uint8)(&a.Kind))
	c.messageID(&a.First)
	c.messageID(&a.Last)
	c.int32(&a.Count)
	a.PoisonCause.fields(c)
}
