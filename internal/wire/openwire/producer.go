package openwire

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	Producer ID
	// Destination is null for a producer that names one with each send.
	Destination ID
	// Window, if positive, asks for a [ProducerAck] for each send without a response.
	Window int32
}

// Type implements [Command].
func (*ProducerInfo) Type() Type { return TypeProducerInfo }

func (i *ProducerInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Producer, producers)
	c.cached(&i.Destination, destinations)
	c.skipIDs(brokers)
	c.skipFlags(1) // dispatch asynchronously
	c.int32(&i.Window)
}

// WindowOverhead is what a message takes of its producer's window, beyond the
// bytes of its content and properties.
const WindowOverhead = 1024

// A ProducerAck gives Size bytes of its window back to a producer.
type ProducerAck struct {
	Header
	Producer ID
	Size     int32
}

// Type implements [Command].
func (*ProducerAck) Type() Type { return TypeProducerAck }

func (a *ProducerAck) fields(c *coder) {
	a.Header.fields(c)
	c.id(&a.Producer, producers)
	c.int32(&a.Size)
}

// A Message is sent by a producer, and nested in a [MessageDispatch].
type Message struct {
	Header
	Kind                Type
	ID                  MessageID
	Destination         ID
	OriginalDestination ID
	ReplyTo             ID
	Transaction         ID
	Group               string
	GroupSequence       int32
	FirstOfGroup        bool
	Persistent          bool
	Priority            uint8
	Expiration          int64
	Timestamp           int64
	CorrelationID       Text
	JMSType             Text
	User                Text
	// Properties is an encoded map. See [Lookup] and [ReadMap].
	Properties []byte
	// Content is the encoded body. See [Message.Body].
	Content    []byte
	Compressed bool
	// BlobURL and BlobType say where a [TypeBlobMessage] keeps its body.
	BlobURL, BlobType Text
	// Advisory is the news that an advisory message brings.
	Advisory *DestinationInfo
}

// Type implements [Command].
func (m *Message) Type() Type { return m.Kind }

func (m *Message) fields(c *coder) {
	m.Header.fields(c)
	producer := m.ID.Producer // the message id repeats it
	c.cached(&producer, producers)
	c.cached(&m.Destination, destinations)
	c.cached(&m.Transaction, transactions)
	c.cached(&m.OriginalDestination, destinations)
	c.messageID(&m.ID)
	c.cached(new(ID), transactions) // original transaction
	c.string(&m.Group)
	c.int32(&m.GroupSequence)
	c.text(&m.CorrelationID)
	c.bool(&m.Persistent)
	c.int64(&m.Expiration)
	c.byte(&m.Priority)
	c.id(&m.ReplyTo, destinations)
	c.int64(&m.Timestamp)
	c.text(&m.JMSType)
	if !c.headOnly {
		m.fieldsFromContent(c)
	}
}

func (m *Message) fieldsFromContent(c *coder) {
	c.bytes(&m.Content)
	c.bytes(&m.Properties)
	if c.nested(TypeDestinationInfo, m.Advisory != nil) {
		if c.reading {
			m.Advisory = &DestinationInfo{}
		}
		m.Advisory.fields(c)
	}
	c.cached(new(ID), consumers) // target consumer
	c.bool(&m.Compressed)
	c.skipInt32()      // redelivery counter, which the dispatch overrides
	c.skipIDs(brokers) // path
	c.skipInt64()      // arrival
	c.text(&m.User)
	c.skipFlags(2)     // bridged, droppable
	c.skipIDs(brokers) // cluster
	c.skipInt64()      // broker in time
	c.skipInt64()      // broker out time
	if c.Version >= 10 {
		c.bool(&m.FirstOfGroup)
	}
	if m.Kind == TypeBlobMessage {
		c.text(&m.BlobURL)
		c.text(&m.BlobType)
		c.skipFlags(1) // deleted by the broker
	}
}
