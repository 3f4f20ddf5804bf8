package message

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// jmsMessageTypes gives the value of the type annotation for each kind of body.
var jmsMessageTypes = [...]int8{
	NoBody:     amqp.JMSMessage,
	TextBody:   amqp.JMSTextMessage,
	BytesBody:  amqp.JMSBytesMessage,
	MapBody:    amqp.JMSMapMessage,
	StreamBody: amqp.JMSStreamMessage,
	ObjectBody: amqp.JMSObjectMessage,
}

// amqpBody decodes a body by its shape. The type annotation decides only what the
// shape leaves open. A lone value that is none of the JMS bodies becomes a stream of one.
func amqpBody(s *amqp.Sections, contentType string) (Body, error) {
	declared, annotated := declaredBody(s)
	_, value := amqp.Raw(s.Body).Described()
	switch {
	case s.BodyKind == amqp.DataSection || value.IsBinary():
		body := Body{Kind: BytesBody, Data: s.Data()}
		if contentType == amqp.ObjectContentType {
			body.Kind = ObjectBody
		} else if (declared == TextBody || !annotated && amqp.IsTextual(contentType)) && utf8.Valid(body.Data) {
			body.Kind = TextBody
		}
		return body, nil
	case value.IsNull() && !annotated && s.BodyKind == amqp.ValueSection:
		return Body{Kind: TextBody}, nil
	case value.IsNull():
		return Body{Kind: declared}, nil
	case value.Bytes() != nil:
		return Body{Kind: TextBody, Data: value.Bytes()}, nil
	case value.IsMap():
		entries, err := amqpProperties(value)
		return Body{Kind: MapBody, Map: entries}, err
	}
	stream, err := amqpStream(s)
	return Body{Kind: StreamBody, Stream: stream}, err
}

func declaredBody(s *amqp.Sections) (kind BodyKind, annotated bool) {
	n, ok := s.Annotations.Lookup(amqp.MessageTypeAnnotation).Int()
	if i := slices.Index(jmsMessageTypes[:], int8(n)); ok && i >= 0 {
		return BodyKind(i), true
	}
	return NoBody, false
}

func amqpStream(s *amqp.Sections) (stream []any, err error) {
	for part := range s.Parts() {
		v, err := part.Decode()
		if err != nil {
			return nil, err
		}
		v = fromAMQP(v)
		if items, ok := v.([]any); ok {
			stream = append(stream, items...)
		} else {
			stream = append(stream, v)
		}
	}
	return stream, nil
}

func amqpProperties(m amqp.Raw) (properties []Property, err error) {
	for key, value := range m.Pairs() {
		name := string(key.Bytes())
		if key.Bytes() == nil {
			k, err := key.Decode()
			if err != nil {
				return nil, err
			}
			name = fmt.Sprint(k)
		}
		v, err := value.Decode()
		if err != nil {
			return nil, err
		}
		properties = append(properties, Property{name, fromAMQP(v)})
	}
	return properties, m.CheckMap()
}

func appendAMQPBody(e amqp.Encoder, body *Body) (amqp.Encoder, error) {
	switch {
	case body.Kind == MapBody:
		return e.Describe(amqp.ValueSection).Value(toAMQP(body.Map))
	case body.Kind == StreamBody:
		return e.Describe(amqp.SequenceSection).Value(toAMQP(body.Stream))
	case body.Kind == NoBody, body.Kind != BytesBody && body.Data == nil:
		// AMQP requires a body section.
		return e.Describe(amqp.ValueSection).Null(), nil
	case body.Kind == TextBody:
		return e.Describe(amqp.ValueSection).Text(body.Data), nil
	}
	return e.Describe(amqp.DataSection).Binary(body.Data), nil
}

// fromAMQP returns the nearest JMS value, and may reuse v's storage for it. Unsigned
// numbers widen, and what JMS has no type for becomes text or bytes.
func fromAMQP(v any) any {
	switch v := v.(type) {
	case amqp.Symbol:
		return string(v)
	case amqp.UUID:
		return v.String()
	case amqp.Char:
		if v < 0 || v > math.MaxUint16 {
			return string(rune(v))
		}
		return Char(v)
	case amqp.Raw:
		return []byte(v[1:])
	case amqp.Described:
		return fromAMQP(v.Value)
	case []any:
		for i := range v {
			v[i] = fromAMQP(v[i])
		}
		return v
	case amqp.Map:
		entries := make([]Property, len(v))
		for i, p := range v {
			entries[i] = Property{fmt.Sprint(p.Key), fromAMQP(p.Value)}
		}
		return entries
	}
	return signedNumber(v)
}

func signedNumber(v any) any {
	switch v := v.(type) {
	case uint8:
		return int16(v)
	case uint16:
		return int32(v)
	case uint32:
		return int64(v)
	case uint64:
		if v > math.MaxInt64 {
			return fmt.Sprint(v)
		}
		return int64(v)
	case amqp.Timestamp:
		return int64(v)
	}
	return v
}

func toAMQP(v any) any {
	switch v := v.(type) {
	case Char:
		return amqp.Char(v)
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = toAMQP(v[i])
		}
		return items
	case []Property:
		entries := make(amqp.Map, len(v))
		for i, p := range v {
			entries[i] = amqp.Pair{Key: p.Name, Value: toAMQP(p.Value)}
		}
		return entries
	}
	return v
}
