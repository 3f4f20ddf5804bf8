package message

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tidings-mq/tidings/internal/wire/openwire"
)

// openWireCodec works on the stored form that openwire_stored.go describes.
type openWireCodec struct{}

func (openWireCodec) field(m *Message, name string) any {
	var w openwire.Message
	if m.ToOpenWire(&w, nil) != nil {
		return nil
	}
	switch name {
	case "JMSMessageID":
		return w.ID.String()
	case "JMSCorrelationID":
		return nullableString(w.CorrelationID)
	case "JMSType":
		return nullableString(w.JMSType)
	case "JMSTimestamp":
		return w.Timestamp
	case "JMSXGroupSeq":
		return w.GroupSequence
	case "JMSXUserID":
		if w.User != nil {
			return w.User.String()
		}
	}
	return fromOpenWireValue(openwire.Lookup(w.Properties, name))
}

func nullableString(t openwire.Text) any {
	if t == nil {
		return nil
	}
	return t.String()
}

func (openWireCodec) content(m *Message) (*Content, error) {
	var w openwire.Message
	if err := m.ToOpenWire(&w, nil); err != nil {
		return nil, err
	}
	properties, err := openwire.ReadMap(w.Properties)
	if err != nil {
		return nil, fmt.Errorf("properties of message %s: %w", w.ID.String(), err)
	}
	body, err := openWireBody(&w)
	if err != nil {
		return nil, fmt.Errorf("body of message %s: %w", w.ID.String(), err)
	}
	c := &Content{
		ID:                  w.ID.String(),
		CorrelationID:       w.CorrelationID.String(),
		Type:                w.JMSType.String(),
		User:                w.User.String(),
		Timestamp:           w.Timestamp,
		GroupSequence:       w.GroupSequence,
		ReplyTo:             OpenWireDestination(w.ReplyTo),
		OriginalDestination: OpenWireDestination(w.OriginalDestination),
		Body:                body,
	}
	for _, p := range fromOpenWireMap(properties) {
		if contentType, ok := p.Value.(string); ok && p.Name == contentTypeProperty {
			c.ContentType = contentType
		} else {
			c.Properties = append(c.Properties, p)
		}
	}
	if w.BlobURL != nil {
		c.Properties = append(c.Properties, Property{blobURLProperty, w.BlobURL.String()})
	}
	return c, nil
}

// Properties for what only one of the encodings has a field for.
const (
	contentTypeProperty = "JMS_AMQP_ContentType"
	blobURLProperty     = "JMS_ActiveMQ_BlobURL"
)

func (openWireCodec) encode(c *Content) ([]byte, error) {
	w := openwire.Message{
		ID:                  openwire.MessageID{View: openwire.TextOf(c.ID)},
		CorrelationID:       openwire.TextOf(c.CorrelationID),
		JMSType:             openwire.TextOf(c.Type),
		User:                openwire.TextOf(c.User),
		Timestamp:           c.Timestamp,
		GroupSequence:       c.GroupSequence,
		ReplyTo:             c.ReplyTo.OpenWire(),
		OriginalDestination: c.OriginalDestination.OpenWire(),
	}
	headers := []openwire.Text{
		w.ID.View, w.CorrelationID, w.JMSType, w.User, openwire.TextOf(c.Group), openwire.TextOf(c.ReplyTo.Name),
	}
	for _, header := range headers {
		if len(header) > openwire.MaxTextBytes {
			return nil, fmt.Errorf("the header %.40q is longer than OpenWire's %d bytes", header, openwire.MaxTextBytes)
		}
	}
	entries := toOpenWireMap(c.Properties)
	if c.ContentType != "" {
		entries = append(entries, openwire.Entry{Name: contentTypeProperty, Value: c.ContentType})
	}
	if err := setOpenWireProperties(&w, entries); err != nil {
		return nil, err
	}
	if err := setOpenWireBody(&w, &c.Body); err != nil {
		return nil, err
	}
	// A message is converted anew for each delivery. Deriving its identity from its
	// bytes lets a client recognise it when it comes again.
	setIdentity(&w.ID, storeOpenWire(&w))
	return storeOpenWire(&w), nil
}

func (openWireCodec) amend(m *Message, a *Amendment) ([]byte, error) {
	var w openwire.Message
	if err := m.ToOpenWire(&w, nil); err != nil {
		return nil, err
	}
	entries, err := openwire.ReadMap(w.Properties)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e openwire.Entry) bool {
		return slices.Contains(a.Remove, e.Name) ||
			slices.ContainsFunc(a.Set, func(p Property) bool { return p.Name == e.Name })
	})
	if err := setOpenWireProperties(&w, append(entries, toOpenWireMap(a.Set)...)); err != nil {
		return nil, err
	}
	if !a.OriginalDestination.IsZero() {
		w.OriginalDestination = a.OriginalDestination.OpenWire()
	}
	if a.ID != "" {
		w.ID.View = openwire.TextOf(a.ID)
	}
	if a.ID != "" || a.Reissue {
		w.ID.View = openwire.TextOf(w.ID.String())
		setIdentity(&w.ID, []byte(rand.Text()))
	}
	return storeOpenWire(&w), nil
}

// setIdentity makes up the producer and sequence by which ActiveMQ clients tell
// messages apart, from bytes that no other message has. The sequence stays
// small, since a client steps through the gap between two of one producer.
func setIdentity(id *openwire.MessageID, unique []byte) {
	digest := sha256.Sum256(unique)
	id.Sequence = 1
	id.Producer = openwire.ID{
		Type:    openwire.TypeProducerID,
		Name:    "ID:tidings",
		Session: int64(binary.BigEndian.Uint64(digest[:]) >> 1),
		Value:   int64(binary.BigEndian.Uint64(digest[8:]) >> 1),
	}
}

func setOpenWireProperties(w *openwire.Message, entries []openwire.Entry) (err error) {
	w.Properties = nil
	if len(entries) > 0 {
		w.Properties, err = openwire.AppendMap(nil, entries)
	}
	return err
}
