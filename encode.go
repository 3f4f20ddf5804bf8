package tidings

import (
	"cmp"
	"math"
	"time"
	"unicode/utf8"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

const maxPriority = 9

// jmsTypes holds the JMS mapping's number for each kind of body.
var jmsTypes = [...]int8{
	BodyBytes: amqp.JMSBytesMessage, BodyText: amqp.JMSTextMessage, BodyMap: amqp.JMSMapMessage,
	BodyStream: amqp.JMSStreamMessage, BodyObject: amqp.JMSObjectMessage, BodyNone: amqp.JMSMessage,
}

// A mark is a place in a producer's sequence. A Tidings broker remembers marks, so
// that it can drop a resent message and say whether a commit took place.
type mark struct {
	producer string
	sequence uint64
}

// annotate appends the mark, unless it is zero, to an open map of annotations.
func (k mark) annotate(e amqp.Encoder) amqp.Encoder {
	if k.producer == "" {
		return e
	}
	return e.Symbol(amqp.ProducerAnnotation).String(k.producer).Symbol(amqp.SequenceAnnotation).Ulong(k.sequence)
}

// check refuses what a consumer could not read.
func (m *Message) check(to Destination) error {
	switch {
	case to.IsZero() || !to.Kind.valid() || !m.ReplyTo.Kind.valid():
		return invalid("a destination needs a name and a kind; use Queue or Topic")
	case m.Priority != nil && (*m.Priority < 0 || *m.Priority > maxPriority):
		return invalid("priority %d is not between 0 and %d", *m.Priority, maxPriority)
	case m.Kind == BodyText && !utf8.Valid(m.Body):
		return invalid("the text is not UTF-8; send it as bytes")
	case !m.bodyFitsKind():
		return invalid("the message's Kind does not fit its Body of %d bytes and its Value of type %T", len(m.Body), m.Value)
	}
	for _, p := range m.changes {
		switch p.value.(type) {
		case []any, map[string]any:
			return invalid("property %q is a %T, but a property holds one value", p.name, p.value)
		}
	}
	return nil
}

func (m *Message) bodyFitsKind() (fits bool) {
	switch m.Kind {
	case BodyBytes, BodyText:
		return m.Value == nil
	case BodyObject:
		return m.Value == nil || len(m.Body) == 0
	case BodyMap:
		_, fits = m.Value.(map[string]any)
	case BodyStream:
		_, fits = m.Value.([]any)
	case BodyNone:
		fits = m.Value == nil
	}
	return fits && len(m.Body) == 0
}

// encode appends the message as Qpid JMS would write it.
func (m *Message) encode(e amqp.Encoder, to Destination, id string, origin mark) (amqp.Encoder, error) {
	now := time.Now()
	e = m.encodeAnnotations(e.Header(m.header(now)), to, origin).Properties(&amqp.Properties{
		MessageID: amqp.ParseID(id), CorrelationID: amqp.ParseID(m.CorrelationID),
		To: to.Name, ReplyTo: m.ReplyTo.Name, Subject: m.Type,
		ContentType: amqp.Symbol(m.contentType()), ContentEncoding: amqp.Symbol(m.ContentEncoding),
		CreationTime: cmp.Or(toTimestamp(m.Timestamp), toTimestamp(now)), ExpiryTime: toTimestamp(m.Expires),
		GroupID: m.Group, GroupSequence: amqp.Optional[uint32]{Value: uint32(m.GroupSequence), Set: m.GroupSequence != 0},
	})
	e, err := m.encodeProperties(e)
	if err != nil {
		return e, err
	}
	if e, err = m.encodeBody(e); err != nil {
		return e, invalid("the message's Value: %w", err)
	}
	return e, nil
}

func toTimestamp(t time.Time) amqp.Timestamp {
	if t.IsZero() {
		return 0
	}
	return amqp.Timestamp(t.UnixMilli())
}

func (m *Message) header(now time.Time) amqp.Header {
	header := amqp.Header{Durable: !m.NonPersistent, Priority: amqp.DefaultPriority}
	if m.Priority != nil {
		header.Priority = uint8(*m.Priority)
	}
	if !m.Expires.IsZero() {
		if left := m.Expires.Sub(now).Milliseconds(); left <= math.MaxUint32 {
			header.TTL = uint32(max(left, 1))
		}
	}
	return header
}

func (m *Message) contentType() string {
	switch {
	case m.Kind == BodyBytes:
		return cmp.Or(m.ContentType, amqp.BytesContentType)
	case m.Kind == BodyObject && m.Value == nil:
		return amqp.ObjectContentType
	}
	return m.ContentType
}

func (m *Message) encodeAnnotations(e amqp.Encoder, to Destination, origin mark) amqp.Encoder {
	e = e.Describe(amqp.AnnotationsSection)
	out := e.Open().Symbol(amqp.DestinationKindAnnotation).Byte(int8(to.Kind)).
		Symbol(amqp.MessageTypeAnnotation).Byte(jmsTypes[m.Kind])
	if !m.ReplyTo.IsZero() {
		out = out.Symbol(amqp.ReplyKindAnnotation).Byte(int8(m.ReplyTo.Kind))
	}
	if !m.DeliverAt.IsZero() {
		out = out.Symbol(amqp.DeliveryTimeAnnotation).Long(m.DeliverAt.UnixMilli())
	}
	return origin.annotate(out).CloseMap(len(e))
}

func (m *Message) encodeProperties(e amqp.Encoder) (out amqp.Encoder, err error) {
	if len(m.received)+len(m.changes) == 0 {
		return e, nil
	}
	e = e.Describe(amqp.ApplicationPropertiesSection)
	out = e.Open()
	for key, value := range m.received.Pairs() {
		if m.changed(string(key.Bytes())) < 0 {
			out = out.Raw(key).Raw(value)
		}
	}
	for _, p := range m.changes {
		if p.value == nil {
			continue
		}
		if out, err = out.String(p.name).Value(p.value); err != nil {
			return e, invalid("property %q: %w", p.name, err)
		}
	}
	return out.CloseMap(len(e)), nil
}

func (m *Message) encodeBody(e amqp.Encoder) (amqp.Encoder, error) {
	switch {
	case m.Kind == BodyStream:
		return e.Describe(amqp.SequenceSection).Value(m.Value)
	case m.Value != nil, m.Kind == BodyNone, m.Kind == BodyText && m.Body == nil:
		return e.Describe(amqp.ValueSection).Value(m.Value)
	case m.Kind == BodyText:
		return e.Describe(amqp.ValueSection).Text(m.Body), nil
	}
	return e.Describe(amqp.DataSection).Binary(m.Body), nil
}
