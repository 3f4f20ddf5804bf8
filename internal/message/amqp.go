package message

import (
	"fmt"
	"slices"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// amqpCodec reads and writes AMQP 1.0 messages by the JMS mapping. Data holds the
// message annotations and the bare message. It has no header section: that differs
// with each delivery, and [Message.AppendDeliveryHeader] makes it from the envelope.
type amqpCodec struct{}

// amqpHeaders gives the position among the AMQP properties of each header that a
// selector can name.
var amqpHeaders = map[string]int{
	"JMSMessageID":     amqp.FieldMessageID,
	"JMSCorrelationID": amqp.FieldCorrelationID,
	"JMSType":          amqp.FieldSubject,
	"JMSTimestamp":     amqp.FieldCreationTime,
	"JMSXGroupSeq":     amqp.FieldGroupSequence,
	"JMSXUserID":       amqp.FieldUserID,
}

func (amqpCodec) field(m *Message, name string) any {
	s, err := amqp.Split(m.Data)
	if err != nil {
		return nil
	}
	if position, ok := amqpHeaders[name]; ok {
		var fields [amqp.FieldCount]amqp.Raw
		if s.Properties.Fields(fields[:position+1]) == nil && !fields[position].IsNull() {
			return amqpHeader(position, fields[position])
		}
	}
	v, err := s.ApplicationProperties.Lookup(name).Decode()
	if err != nil {
		return nil
	}
	return fromAMQP(v)
}

func amqpHeader(position int, raw amqp.Raw) any {
	number, _ := raw.Int()
	switch position {
	case amqp.FieldMessageID:
		id, _ := raw.Decode()
		return amqp.FormatMessageID(id)
	case amqp.FieldCorrelationID:
		id, _ := raw.Decode()
		return amqp.FormatCorrelationID(id)
	case amqp.FieldCreationTime:
		return number
	case amqp.FieldGroupSequence:
		return int32(number)
	}
	return string(raw.Bytes())
}

func (amqpCodec) content(m *Message) (*Content, error) {
	s, p, err := splitAMQP(m.Data)
	if err != nil {
		return nil, err
	}
	c := &Content{
		ID:            amqp.FormatMessageID(p.MessageID),
		CorrelationID: amqp.FormatCorrelationID(p.CorrelationID),
		Type:          p.Subject,
		User:          string(p.UserID),
		Timestamp:     int64(p.CreationTime),
		GroupSequence: int32(p.GroupSequence.Value),
		ContentType:   string(p.ContentType),
	}
	if p.ReplyTo != "" {
		kind, _ := annotatedKind(s.Annotations.Lookup(amqp.ReplyKindAnnotation))
		c.ReplyTo = ParseDestination(p.ReplyTo, kind)
	}
	if from := s.Annotations.Lookup(amqp.OriginalDestinationAnnotation).Bytes(); from != nil {
		c.OriginalDestination = ParseDestination(string(from), Queue)
	}
	if c.Properties, err = amqpProperties(s.ApplicationProperties); err != nil {
		return nil, fmt.Errorf("AMQP application-properties: %w", err)
	}
	if c.Body, err = amqpBody(&s, c.ContentType); err != nil {
		return nil, fmt.Errorf("AMQP body: %w", err)
	}
	if c.Body.Kind == ObjectBody {
		c.ContentType = ""
	}
	return c, nil
}

func splitAMQP(data []byte) (s amqp.Sections, p amqp.Properties, err error) {
	if s, err = amqp.Split(data); err == nil {
		p, err = amqp.DecodeProperties(s.Properties)
	}
	if err != nil {
		err = fmt.Errorf("AMQP message: %w", err)
	}
	return s, p, err
}

func annotatedKind(annotation amqp.Raw) (Kind, bool) {
	if n, ok := annotation.Int(); ok && n >= 0 && n <= int64(TempTopic) {
		return Kind(n), true
	}
	return Queue, false
}

func (amqpCodec) encode(c *Content) ([]byte, error) {
	const usualOverhead = 256
	e := make(amqp.Encoder, 0, usualOverhead+32*len(c.Properties)+len(c.Body.Data)).Describe(amqp.AnnotationsSection)
	annotations := e.Open().Symbol(amqp.MessageTypeAnnotation).Byte(jmsMessageTypes[c.Body.Kind])
	if !c.ReplyTo.IsZero() {
		annotations = annotations.Symbol(amqp.ReplyKindAnnotation).Byte(int8(c.ReplyTo.Kind))
	}
	e = annotateEnvelope(annotations, &c.Envelope, c.OriginalDestination).CloseMap(len(e))

	p := amqp.Properties{
		MessageID:     amqp.ParseID(c.ID),
		CorrelationID: amqp.ParseID(c.CorrelationID),
		Subject:       c.Type,
		ReplyTo:       c.ReplyTo.Name,
		ContentType:   amqp.Symbol(c.ContentType),
		CreationTime:  amqp.Timestamp(c.Timestamp),
		GroupSequence: amqp.Optional[uint32]{Value: uint32(c.GroupSequence), Set: c.GroupSequence != 0},
	}
	if c.User != "" {
		p.UserID = []byte(c.User)
	}
	if c.Body.Kind == ObjectBody {
		p.ContentType = amqp.ObjectContentType
	}
	addressTo(&p, &c.Envelope)
	e, err := appendApplicationProperties(e.Properties(&p), nil, c.Properties, nil)
	if err != nil {
		return nil, err
	}
	return appendAMQPBody(e, &c.Body)
}

// annotateEnvelope appends the annotations that follow from an envelope to an open map.
func annotateEnvelope(e amqp.Encoder, envelope *Envelope, original Destination) amqp.Encoder {
	e = e.Symbol(amqp.DestinationKindAnnotation).Byte(int8(envelope.Destination.Kind))
	if envelope.DeliverAt != 0 {
		e = e.Symbol(amqp.DeliveryTimeAnnotation).Long(envelope.DeliverAt)
	}
	if !original.IsZero() {
		e = e.Symbol(amqp.OriginalDestinationAnnotation).String(original.String())
	}
	return e
}

// addressTo sets the properties that follow from an envelope.
func addressTo(p *amqp.Properties, envelope *Envelope) {
	p.To, p.ExpiryTime, p.GroupID = envelope.Destination.Name, amqp.Timestamp(envelope.Expires), envelope.Group
	if envelope.EndsGroup && int32(p.GroupSequence.Value) >= 0 {
		p.GroupSequence = amqp.Some(^uint32(0))
	}
}

// copyEntries appends the entries of an encoded map to an open one, but for some keys.
func copyEntries(e amqp.Encoder, from amqp.Raw, except ...string) amqp.Encoder {
	for key, value := range from.Pairs() {
		if !slices.Contains(except, string(key.Bytes())) {
			e = e.Raw(key).Raw(value)
		}
	}
	return e
}

// appendApplicationProperties appends a section with the old properties, changed.
func appendApplicationProperties(e amqp.Encoder, old amqp.Raw, set []Property, remove []string) (amqp.Encoder, error) {
	if old.IsNull() && len(set) == 0 {
		return e, nil
	}
	e = e.Describe(amqp.ApplicationPropertiesSection)
	entries := e.Open()
	if !old.IsNull() {
		replaced := slices.Clone(remove)
		for _, p := range set {
			replaced = append(replaced, p.Name)
		}
		entries = copyEntries(entries, old, replaced...)
	}
	for _, p := range set {
		var err error
		if entries, err = entries.String(p.Name).Value(toAMQP(p.Value)); err != nil {
			return nil, fmt.Errorf("property %q: %w", p.Name, err)
		}
	}
	return entries.CloseMap(len(e)), nil
}

func (amqpCodec) amend(m *Message, a *Amendment) ([]byte, error) {
	s, p, err := splitAMQP(m.Data)
	if err != nil {
		return nil, err
	}
	stale := []string{amqp.DestinationKindAnnotation, amqp.DeliveryTimeAnnotation, amqp.DeliveryDelayAnnotation}
	if !a.OriginalDestination.IsZero() {
		stale = append(stale, amqp.OriginalDestinationAnnotation)
	}
	const usualGrowth = 256
	e := make(amqp.Encoder, 0, len(m.Data)+usualGrowth).Describe(amqp.AnnotationsSection)
	e = annotateEnvelope(copyEntries(e.Open(), s.Annotations, stale...), &a.Envelope, a.OriginalDestination).CloseMap(len(e))

	addressTo(&p, &a.Envelope)
	if a.ID != "" {
		p.MessageID = amqp.ParseID(a.ID)
	}
	if e, err = appendApplicationProperties(e.Properties(&p), s.ApplicationProperties, a.Set, a.Remove); err != nil {
		return nil, err
	}
	e = append(e, s.Body...)
	if len(s.Footer) > 0 {
		e = e.Describe(amqp.FooterSection).Raw(s.Footer)
	}
	return e, nil
}
