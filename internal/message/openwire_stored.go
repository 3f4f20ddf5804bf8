package message

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/pack"
	"github.com/tidings-mq/tidings/internal/wire/openwire"
)

// An OpenWire frame depends on its connection's options and cache, so a message
// is stored in a form of its own, written with package pack:
//
//	kind, compressed
//	producer (connection, session, value), sequence, id view
//	timestamp, group sequence, correlation id, type, user
//	reply-to, original destination        each a kind and a name
//	blob URL, blob type                   for a blob message only
//	properties, content                   as the producer encoded them
//
// Names are UTF-8. A field that may be null follows a flag that says it is there,
// and the content runs to the end. The envelope holds the other headers.

// FromOpenWire makes a message of a send, and keeps none of its memory.
func FromOpenWire(w *openwire.Message) (*Message, error) {
	if w.ID.IsNull() {
		return nil, errors.New("the message has no id")
	}
	m := &Message{Encoding: OpenWire, Envelope: Envelope{
		Destination: OpenWireDestination(w.Destination),
		Persistent:  w.Persistent,
		Priority:    uint8(min(max(int8(w.Priority), 0), MaxPriority)),
		EndsGroup:   w.Group != "" && w.GroupSequence < 0,
		Expires:     max(w.Expiration, 0),
		Group:       w.Group,
	}}
	err := openwire.CheckMap(w.Properties, func(name openwire.Text) {
		// A name that fits the conversion's stack buffer is not allocated.
		m.Directives = m.Directives || IsDirective(string(name[:min(len(name), 32)]))
	})
	if err != nil {
		return nil, fmt.Errorf("properties of message %s: %w", w.ID.String(), err)
	}
	m.Data = storeOpenWire(w)
	return m, nil
}

// ToOpenWire fills w from a message in the OpenWire encoding. The slices in w
// point into m. Names may be nil.
func (m *Message) ToOpenWire(w *openwire.Message, names *openwire.Names) error {
	r := pack.NewReader(m.Data)
	*w = openwire.Message{
		Destination: m.Destination.OpenWire(),
		Persistent:  m.Persistent,
		Priority:    m.Priority,
		Expiration:  m.Expires,
		Group:       m.Group,
	}
	w.Kind, w.Compressed = openwire.Type(r.Byte()), r.Bool()
	w.ID.Producer = openwire.ID{
		Type: openwire.TypeProducerID, Name: names.Of(r.Bytes()), Session: r.Int(), Value: r.Int(),
	}
	w.ID.Sequence, w.ID.View = r.Int(), readNullable(r)
	w.Timestamp, w.GroupSequence = r.Int(), int32(r.Int())
	w.CorrelationID, w.JMSType, w.User = readNullable(r), readNullable(r), readNullable(r)
	w.ReplyTo, w.OriginalDestination = readDestinationID(r, names), readDestinationID(r, names)
	if w.Kind == openwire.TypeBlobMessage {
		w.BlobURL, w.BlobType = readNullable(r), readNullable(r)
	}
	w.Properties = readNullable(r)
	if r.Bool() {
		w.Content = r.Rest()
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("stored OpenWire message: %w", err)
	}
	if !w.Kind.IsMessage() {
		return fmt.Errorf("stored OpenWire message: unknown kind %d", w.Kind)
	}
	return nil
}

func storeOpenWire(w *openwire.Message) []byte {
	var scratch [512]byte
	id := &w.ID
	head := pack.Writer(scratch[:0]).Byte(byte(w.Kind)).Bool(w.Compressed).
		String(id.Producer.Name).Int(id.Producer.Session).Int(id.Producer.Value).Int(id.Sequence)
	head = writeNullable(head, id.View).Int(w.Timestamp).Int(int64(w.GroupSequence))
	head = writeNullable(head, w.CorrelationID, w.JMSType, w.User)
	head = writeDestinationID(writeDestinationID(head, w.ReplyTo), w.OriginalDestination)
	if w.Kind == openwire.TypeBlobMessage {
		head = writeNullable(head, w.BlobURL, w.BlobType)
	}
	head = writeNullable(head, w.Properties).Bool(w.Content != nil)
	data := make([]byte, len(head)+len(w.Content))
	copy(data[copy(data, head):], w.Content)
	return data
}

func writeNullable(w pack.Writer, fields ...[]byte) pack.Writer {
	for _, field := range fields {
		if w = w.Bool(field != nil); field != nil {
			w = w.Bytes(field)
		}
	}
	return w
}

func readNullable(r *pack.Reader) []byte {
	if !r.Bool() {
		return nil
	}
	return r.Bytes()
}

func writeDestinationID(w pack.Writer, id openwire.ID) pack.Writer {
	if id.IsNull() {
		return w.Bool(false)
	}
	return w.Bool(true).Byte(byte(OpenWireDestination(id).Kind)).String(id.Name)
}

func readDestinationID(r *pack.Reader, names *openwire.Names) openwire.ID {
	if !r.Bool() {
		return openwire.ID{}
	}
	return Destination{Kind(r.Byte()) % (TempTopic + 1), names.Of(r.Bytes())}.OpenWire()
}

// OpenWireDestination returns the destination that id names.
func OpenWireDestination(id openwire.ID) Destination {
	if id.IsNull() {
		return Destination{}
	}
	return Destination{Kind(id.Type - openwire.TypeQueue), id.Name}
}

// OpenWire returns d as OpenWire names it, which lists the kinds in the same order.
func (d Destination) OpenWire() openwire.ID {
	if d.IsZero() {
		return openwire.ID{}
	}
	return openwire.ID{Type: openwire.TypeQueue + openwire.Type(d.Kind), Name: d.Name}
}
