package message

import (
	"bytes"
	"errors"
	"math"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A Transfer is a message as an AMQP client sent it, read just far enough to route it.
// It points into the payload it was parsed from, and may be reused.
type Transfer struct {
	// ID is the message-id. Producer and Sequence are the values of
	// [amqp.ProducerAnnotation] and [amqp.SequenceAnnotation].
	ID, Producer, Sequence amqp.Raw
	// Sections locates the message's parts.
	Sections amqp.Sections

	payload    []byte
	header     amqp.Header
	properties [amqp.FieldCount]amqp.Raw

	destinationKind, replyKind amqp.Raw
	deliverAt, delay           int64
	directives                 bool
}

// Parse reads a delivery's payload without allocating. It checks the shape of every
// section, and leaves the values inside maps and the body for whoever needs them.
func (t *Transfer) Parse(payload []byte) (err error) {
	*t = Transfer{payload: payload}
	s := &t.Sections
	if *s, err = amqp.Split(payload); err != nil {
		return err
	}
	t.header, err = amqp.DecodeHeader(s.Header)
	err = errors.Join(err, s.Properties.Fields(t.properties[:]), amqp.CheckProperties(&t.properties),
		s.Annotations.CheckMap(), s.ApplicationProperties.CheckMap())
	t.ID = t.properties[amqp.FieldMessageID]
	t.readAnnotations()
	for name := range s.ApplicationProperties.Pairs() {
		// Testing the first letter spares most names the conversion to a string.
		if b := name.Bytes(); len(b) > 0 && (b[0] == DuplicateKey[0] || b[0] == ScheduledDelay[0]) {
			t.directives = t.directives || IsDirective(string(b))
		}
	}
	return err
}

func (t *Transfer) readAnnotations() {
	for key, value := range t.Sections.Annotations.Pairs() {
		switch string(key.Bytes()) {
		case amqp.DestinationKindAnnotation:
			t.destinationKind = value
		case amqp.ReplyKindAnnotation:
			t.replyKind = value
		case amqp.DeliveryTimeAnnotation:
			t.deliverAt, _ = value.Int()
		case amqp.DeliveryDelayAnnotation:
			t.delay, _ = value.Int()
		case amqp.ProducerAnnotation:
			t.Producer = value
		case amqp.SequenceAnnotation:
			t.Sequence = value
		}
	}
}

// To returns the address in the message's `to` property, and its kind if the sender
// stated one.
func (t *Transfer) To() (address []byte, kind Kind, stated bool) {
	kind, stated = annotatedKind(t.destinationKind)
	return t.properties[amqp.FieldTo].Bytes(), kind, stated
}

// Message copies the transfer into a message for a destination. The time is in Unix
// milliseconds. Resolve gives the kind of a reply address that came without one.
func (t *Transfer) Message(to Destination, now int64, resolve func(address string) Destination) *Message {
	m := &Message{Directives: t.directives, Encoding: AMQP, Data: t.data(to.Kind, resolve)}
	m.Destination, m.Persistent, m.Priority = to, t.header.Durable, min(t.header.Priority, MaxPriority)
	if expires, _ := t.properties[amqp.FieldExpiryTime].Int(); expires > 0 {
		m.Expires = expires
	} else if t.header.TTL > 0 {
		m.Expires = now + int64(t.header.TTL)
	}
	if t.deliverAt > now {
		m.DeliverAt = t.deliverAt
	} else if t.deliverAt <= 0 && t.delay > 0 {
		m.DeliverAt = now + min(t.delay, math.MaxInt64-now)
	}
	sequence, _ := t.properties[amqp.FieldGroupSequence].Int()
	m.Group, m.EndsGroup = string(t.properties[amqp.FieldGroupID].Bytes()), int32(sequence) < 0
	return m
}

// data returns the annotations and the bare message. It adds the kinds of `to` and
// `reply-to` where they are missing, as a JMS client would otherwise take both to be of
// the kind that it happens to consume from.
func (t *Transfer) data(kind Kind, resolve func(string) Destination) []byte {
	s := &t.Sections
	address, statedKind, stated := t.To()
	fixDestination := address != nil && (!stated || statedKind != kind)
	replyTo := t.properties[amqp.FieldReplyTo].Bytes()
	replyKind, stated := annotatedKind(t.replyKind)
	fixReply := len(replyTo) > 0 && !stated
	if !fixDestination && !fixReply {
		return bytes.Clone(t.payload[s.Preamble:])
	}

	const kindsSize = 64
	e := make(amqp.Encoder, 0, len(t.payload)+kindsSize).Describe(amqp.AnnotationsSection)
	entries := copyEntries(e.Open(), s.Annotations, amqp.DestinationKindAnnotation, amqp.ReplyKindAnnotation).
		Symbol(amqp.DestinationKindAnnotation).Byte(int8(kind))
	if fixReply {
		replyKind = resolve(string(replyTo)).Kind
	}
	if len(replyTo) > 0 {
		entries = entries.Symbol(amqp.ReplyKindAnnotation).Byte(int8(replyKind))
	}
	return append(entries.CloseMap(len(e)), s.Bare...)
}

// AppendDeliveryHeader appends the header section that goes in front of the Data of
// an AMQP message, given the number of failed deliveries and the time.
func (m *Message) AppendDeliveryHeader(b []byte, failures int, now int64) []byte {
	h := amqp.Header{Durable: m.Persistent, Priority: m.Priority, DeliveryCount: uint32(failures)}
	if left := m.Expires - now; m.Expires != 0 && left <= math.MaxUint32 {
		h.TTL = uint32(max(left, 1))
	}
	return amqp.Encoder(b).Header(h)
}
