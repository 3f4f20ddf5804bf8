// Package message holds the broker's one message type and converts it between
// encodings.
//
// A message stays in the encoding it arrived in, beside the few fields that the
// engine needs for every message. The rest is parsed when a selector, an
// operator or a consumer of another protocol asks for it.
package message

// An Encoding is the format of a message's bytes. The values are stored.
type Encoding uint8

// The encodings. STOMP messages and those the broker makes are kept as AMQP.
const (
	AMQP Encoding = iota + 1
	OpenWire
)

// The JMS priorities (JMS 3.4.10).
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// An Envelope is what the engine needs to know of every message. Times are Unix
// milliseconds, and zero means none.
type Envelope struct {
	// Destination is where the sender addressed the message. It may be composite.
	Destination Destination
	Persistent  bool
	Priority    uint8
	EndsGroup   bool
	Expires     int64
	DeliverAt   int64
	Group       string
}

// A Message is immutable once it is sent, so any goroutine may read it.
type Message struct {
	Envelope
	// Directives is set when a property tells the broker to do something: its
	// name satisfies [IsDirective]. It spares all other messages the look-ups,
	// and is not stored.
	Directives bool
	Encoding   Encoding
	Data       []byte
}

// A codec reads and writes one encoding.
type codec interface {
	field(m *Message, name string) any
	content(m *Message) (*Content, error)
	encode(c *Content) ([]byte, error)
	amend(m *Message, a *Amendment) ([]byte, error)
}

func (e Encoding) codec() codec {
	if e == OpenWire {
		return openWireCodec{}
	}
	return amqpCodec{}
}

// New encodes content as a message.
func New(c *Content, encoding Encoding) (*Message, error) {
	data, err := encoding.codec().encode(c)
	if err != nil {
		return nil, err
	}
	m := &Message{Envelope: c.Envelope, Encoding: encoding, Data: data}
	for _, p := range c.Properties {
		m.Directives = m.Directives || IsDirective(p.Name)
	}
	return m, nil
}

// Field returns a property, or a header by its selector name (JMS 3.8.1.1). It
// returns nil when the message has none or cannot be parsed that far.
func (m *Message) Field(name string) any {
	switch name {
	case "JMSDeliveryMode":
		if m.Persistent {
			return "PERSISTENT"
		}
		return "NON_PERSISTENT"
	case "JMSPriority":
		return int32(m.Priority)
	case "JMSExpiration":
		return m.Expires
	case "JMSXGroupID":
		if m.Group == "" {
			return nil
		}
		return m.Group
	}
	return m.Encoding.codec().field(m, name)
}

// Content decodes the whole message. The result may share memory with m.
func (m *Message) Content() (*Content, error) {
	c, err := m.Encoding.codec().content(m)
	if err != nil {
		return nil, err
	}
	c.Envelope = m.Envelope
	return c, nil
}

// In returns the message in the given encoding, converting only if it must.
func (m *Message) In(encoding Encoding) (*Message, error) {
	if m.Encoding == encoding {
		return m, nil
	}
	c, err := m.Content()
	if err != nil {
		return nil, err
	}
	return New(c, encoding)
}

// An Amendment is a change that the broker makes to its own copy of a message,
// such as a dead letter.
type Amendment struct {
	// Envelope replaces the message's own.
	Envelope Envelope
	// Set adds or replaces properties, and Remove drops them.
	Set    []Property
	Remove []string
	// ID, if set, replaces the JMSMessageID.
	ID string
	// OriginalDestination, if set, records where the message came from.
	OriginalDestination Destination
	// Reissue gives the copy a new identity under the same JMSMessageID, since
	// ActiveMQ clients discard a message whose identity they have seen.
	Reissue bool
}

// Amend returns a changed copy in the same encoding. The body stays as it is.
func (m *Message) Amend(a *Amendment) (*Message, error) {
	data, err := m.Encoding.codec().amend(m, a)
	if err != nil {
		return nil, err
	}
	return &Message{Envelope: a.Envelope, Encoding: m.Encoding, Data: data}, nil
}
