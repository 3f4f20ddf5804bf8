package tidings

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// decode fills m from an encoded message, and keeps nothing of payload. A message
// that names no destination, or no kind of one, takes it from the consumer's.
func (m *Message) decode(payload []byte, from Destination) error {
	sections, err := amqp.Split(payload)
	if err != nil {
		return err
	}
	m.Destination, m.ReplyTo.Kind = from, from.Kind
	jmsType := m.decodeAnnotations(sections.Annotations)
	m.received = bytes.Clone(sections.ApplicationProperties)
	return errors.Join(
		m.decodeFields(sections.Properties), m.decodeHeader(sections.Header),
		m.received.CheckMap(), m.decodeBody(&sections, jmsType),
	)
}

const noJMSType = -1

func (m *Message) decodeAnnotations(annotations amqp.Raw) (jmsType int8) {
	jmsType = noJMSType
	for key, value := range annotations.Pairs() {
		n, ok := value.Int()
		switch name := key.Bytes(); {
		case !ok:
		case string(name) == amqp.MessageTypeAnnotation:
			jmsType = int8(n)
		case string(name) == amqp.DestinationKindAnnotation && Kind(n).valid():
			m.Destination.Kind = Kind(n)
		case string(name) == amqp.ReplyKindAnnotation && Kind(n).valid():
			m.ReplyTo.Kind = Kind(n)
		case string(name) == amqp.DeliveryTimeAnnotation:
			m.DeliverAt = decodeTime(value)
		}
	}
	return jmsType
}

func (m *Message) decodeHeader(raw amqp.Raw) error {
	header, err := amqp.DecodeHeader(raw)
	m.NonPersistent, m.Deliveries = !header.Durable, int(header.DeliveryCount)+1
	if header.Priority != amqp.DefaultPriority {
		m.Priority = new(min(int(header.Priority), maxPriority))
	}
	if header.TTL != 0 && m.Expires.IsZero() {
		m.Expires = time.Now().Add(time.Duration(header.TTL) * time.Millisecond)
	}
	return err
}

func (m *Message) decodeFields(properties amqp.Raw) error {
	var f [amqp.FieldCount]amqp.Raw
	err := properties.Fields(f[:])
	m.ID, m.CorrelationID = decodeID(f[amqp.FieldMessageID], amqp.FormatMessageID), decodeID(f[amqp.FieldCorrelationID], amqp.FormatCorrelationID)
	// The comparisons spare the usual message two allocations.
	if to := f[amqp.FieldTo].Bytes(); len(to) > 0 && string(to) != m.Destination.Name {
		m.Destination.Name = string(to)
	}
	if contentType := f[amqp.FieldContentType].Bytes(); string(contentType) != amqp.BytesContentType {
		m.ContentType = string(contentType)
	}
	if m.ReplyTo.Name = string(f[amqp.FieldReplyTo].Bytes()); m.ReplyTo.IsZero() {
		m.ReplyTo = Destination{}
	}
	m.Type, m.Group = string(f[amqp.FieldSubject].Bytes()), string(f[amqp.FieldGroupID].Bytes())
	m.ContentEncoding = string(f[amqp.FieldContentEncoding].Bytes())
	m.Timestamp, m.Expires = decodeTime(f[amqp.FieldCreationTime]), decodeTime(f[amqp.FieldExpiryTime])
	sequence, _ := f[amqp.FieldGroupSequence].Uint()
	m.GroupSequence = int32(sequence)
	return err
}

func decodeID(raw amqp.Raw, format func(any) string) string {
	if text := raw.Bytes(); raw.IsString() && bytes.HasPrefix(text, []byte("ID:")) && !bytes.HasPrefix(text, []byte("ID:AMQP_")) {
		return string(text)
	}
	id, _ := raw.Decode()
	return format(id)
}

func decodeTime(raw amqp.Raw) time.Time {
	if milliseconds, _ := raw.Int(); milliseconds != 0 {
		return time.UnixMilli(milliseconds)
	}
	return time.Time{}
}

func (m *Message) decodeBody(sections *amqp.Sections, jmsType int8) (err error) {
	switch sections.BodyKind {
	case amqp.DataSection:
		m.Body = bytes.Clone(sections.Data())
		m.Kind = m.dataKind(jmsType)
	case amqp.SequenceSection:
		items := []any{}
		for part := range sections.Parts() {
			value, err := decodeValue(bytes.Clone(part))
			if err != nil {
				return err
			}
			list, _ := value.([]any)
			items = append(items, list...)
		}
		m.Value, m.Kind = items, BodyStream
	default:
		_, value := amqp.Raw(sections.Body).Described()
		err = m.decodeValueBody(bytes.Clone(value), jmsType)
	}
	return err
}

func (m *Message) dataKind(jmsType int8) BodyKind {
	textual := strings.HasPrefix(m.ContentType, "text/") || m.ContentType == "application/json" || m.ContentType == "application/xml"
	switch {
	case m.ContentType == amqp.ObjectContentType:
		return BodyObject
	case jmsType == amqp.JMSTextMessage, jmsType == noJMSType && textual && m.ContentEncoding == "" && utf8.Valid(m.Body):
		return BodyText
	}
	return BodyBytes
}

func (m *Message) decodeValueBody(value amqp.Raw, jmsType int8) (err error) {
	switch {
	case value.IsString(), value.IsNull() && jmsType == amqp.JMSTextMessage:
		m.Body, m.Kind = value.Bytes(), BodyText
	case value.IsBinary():
		m.Body = value.Bytes()
		m.Kind = m.dataKind(jmsType)
	case value.IsNull() && jmsType == amqp.JMSBytesMessage:
		m.Kind = BodyBytes
	case value.IsNull():
		m.Kind = BodyNone
	default:
		m.Kind = BodyObject
		m.Value, err = decodeValue(value)
		if _, ok := m.Value.(map[string]any); ok && jmsType != amqp.JMSObjectMessage {
			m.Kind = BodyMap
		} else if value.IsList() && jmsType != amqp.JMSObjectMessage {
			m.Kind = BodyStream
		}
	}
	return err
}

func decodeValue(raw amqp.Raw) (any, error) {
	value, err := raw.Decode()
	if err != nil {
		return nil, err
	}
	return plain(value), nil
}

// plain replaces the codec's types with Go's own, where Go has one.
func plain(value any) any {
	switch v := value.(type) {
	case amqp.Symbol:
		return string(v)
	case amqp.Timestamp:
		return time.UnixMilli(int64(v))
	case []any:
		for i := range v {
			v[i] = plain(v[i])
		}
	case amqp.Map:
		if slices.ContainsFunc(v, func(p amqp.Pair) bool { _, named := plain(p.Key).(string); return !named }) {
			return v
		}
		entries := make(map[string]any, len(v))
		for _, p := range v {
			name, _ := plain(p.Key).(string)
			entries[name] = plain(p.Value)
		}
		return entries
	}
	return value
}
