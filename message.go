package tidings

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A BodyKind is one of the JMS message types (JMS 3.11).
type BodyKind uint8

// The kinds of body.
const (
	BodyBytes  BodyKind = iota // Body holds any bytes
	BodyText                   // Body holds UTF-8
	BodyMap                    // Value holds a map[string]any
	BodyStream                 // Value holds a []any
	BodyObject                 // Body holds a serialised Java object, or Value any AMQP value
	BodyNone
)

// A Message is persistent unless it says otherwise. Sending does not change it or
// keep it, so it may be reused at once, and a received one may be sent on.
type Message struct {
	Kind  BodyKind
	Body  []byte
	Value any

	// ID is the JMSMessageID. If it is empty, each send generates one.
	ID            string
	CorrelationID string
	ReplyTo       Destination
	// Type is the JMSType.
	Type            string
	ContentType     string
	ContentEncoding string
	// Group is the JMSXGroupID. A group's messages go to one consumer, in order.
	Group         string
	GroupSequence int32
	// NonPersistent lets the broker lose the message when it restarts.
	NonPersistent bool
	// Priority runs from 0 to 9, as in `Priority: new(7)`. Nil means 4.
	Priority *int
	// Timestamp is the time of sending unless set.
	Timestamp time.Time
	// Expires and DeliverAt, if set, bound the time of delivery.
	Expires, DeliverAt time.Time

	// Destination is where a received message was sent. Sending ignores it.
	Destination Destination
	// Deliveries counts the attempts to deliver a received message, from 1.
	Deliveries int

	// Properties stay as they arrived until one is asked for. Changes shadow them.
	received amqp.Raw
	changes  []property
}

type property struct {
	name  string
	value any
}

// DuplicateKey is the property that makes a send idempotent: the broker confirms
// and drops a message whose key it has seen lately.
const DuplicateKey = "_AMQ_DUPL_ID"

// Text returns a text message.
func Text(text string) *Message { return &Message{Kind: BodyText, Body: []byte(text)} }

// Bytes returns a bytes message.
func Bytes(body []byte) *Message { return &Message{Body: body} }

// With sets a property and returns m. The value is a bool, a string, a number,
// []byte or a [time.Time]; an int travels as a long. Nil removes the property.
func (m *Message) With(name string, value any) *Message {
	// Copies of m share the old slice.
	changes := append(make([]property, 0, len(m.changes)+1), m.changes...)
	if i := m.changed(name); i >= 0 {
		changes[i].value = value
	} else {
		changes = append(changes, property{name, value})
	}
	m.changes = changes
	return m
}

func (m *Message) changed(name string) int {
	return slices.IndexFunc(m.changes, func(p property) bool { return p.name == name })
}

// Property returns a property's value, or nil. See also the function [Property].
func (m *Message) Property(name string) any {
	if i := m.changed(name); i >= 0 {
		return m.changes[i].value
	}
	value, _ := decodeValue(m.received.Lookup(name))
	return value
}

// Properties yields the properties. [maps.Collect] makes a map of them.
func (m *Message) Properties() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for key, raw := range m.received.Pairs() {
			name := string(key.Bytes())
			if value, _ := decodeValue(raw); m.changed(name) < 0 && !yield(name, value) {
				return
			}
		}
		for _, p := range m.changes {
			if p.value != nil && !yield(p.name, p.value) {
				return
			}
		}
	}
}

// Property returns a property if it has type T. As in JMS, narrower numbers
// widen: to int or int64 if they are integers, and otherwise to float64.
func Property[T any](m *Message, name string) (value T, ok bool) {
	found := m.Property(name)
	if value, ok = found.(T); ok {
		return value, true
	}
	switch wanted := any(&value).(type) {
	case *int64:
		*wanted, ok = widen(found)
	case *int:
		var n int64
		n, ok = widen(found)
		*wanted = int(n)
	case *float64:
		var f float32
		f, ok = found.(float32)
		*wanted = float64(f)
	}
	return value, ok
}

func widen(value any) (int64, bool) {
	switch n := value.(type) {
	case int8:
		return int64(n), true
	case int16:
		return int64(n), true
	case int32:
		return int64(n), true
	case int64:
		return n, true
	case int:
		return int64(n), true
	}
	return 0, false
}

// Clone returns a copy with its own Body. Value is shared.
func (m *Message) Clone() *Message {
	clone := *m
	clone.Body = bytes.Clone(m.Body)
	return &clone
}

// InReplyTo returns a copy of m that is correlated with a request: by the
// request's correlation id or, lacking one, its message id.
func (m *Message) InReplyTo(request *Message) *Message {
	reply := *m
	reply.CorrelationID = cmp.Or(request.CorrelationID, request.ID)
	return &reply
}
