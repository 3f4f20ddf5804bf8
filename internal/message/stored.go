package message

import (
	"fmt"

	"github.com/tidings-mq/tidings/internal/pack"
)

// AppendHeader appends what the journal stores in front of m.Data.
func (m *Message) AppendHeader(b []byte) []byte {
	return pack.Writer(b).
		Byte(byte(m.Encoding)).Byte(byte(m.Destination.Kind)).String(m.Destination.Name).
		Bool(m.Persistent).Byte(m.Priority).Bool(m.EndsGroup).
		Int(m.Expires).Int(m.DeliverAt).String(m.Group)
}

// Unmarshal reads a header and the data after it. The message keeps b.
func Unmarshal(b []byte) (*Message, error) {
	r := pack.NewReader(b)
	m := &Message{Encoding: Encoding(r.Byte())}
	m.Destination = Destination{Kind(r.Byte()), r.String()}
	m.Persistent, m.Priority, m.EndsGroup = r.Bool(), r.Byte(), r.Bool()
	m.Expires, m.DeliverAt, m.Group = r.Int(), r.Int(), r.String()
	m.Data = r.Rest()
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("stored message: %w", err)
	}
	if m.Encoding < AMQP || m.Encoding > OpenWire || m.Destination.Kind > TempTopic {
		return nil, fmt.Errorf("stored message: unknown encoding %d or destination kind %d",
			m.Encoding, uint8(m.Destination.Kind))
	}
	return m, nil
}
