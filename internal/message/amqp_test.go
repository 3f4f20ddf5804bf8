package message_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

func fullAMQPContent(body message.Body) *message.Content {
	return &message.Content{
		Envelope: message.Envelope{
			Destination: message.Destination{Kind: message.Topic, Name: "orders"},
			Persistent:  true, Priority: 7, Expires: 9000, DeliverAt: 5000, Group: "g", EndsGroup: true,
		},
		ID: "ID:a:1", CorrelationID: "ID:AMQP_ULONG:7", Type: "created", User: "app", Timestamp: 1234, GroupSequence: -1,
		ReplyTo:             message.Destination{Kind: message.TempQueue, Name: "replies"},
		OriginalDestination: message.Destination{Kind: message.Queue, Name: "first"},
		Properties: []message.Property{
			{Name: "byte", Value: int8(-1)}, {Name: "short", Value: int16(-2)}, {Name: "int", Value: int32(3)},
			{Name: "long", Value: int64(4)}, {Name: "float", Value: float32(1.5)}, {Name: "double", Value: 2.5},
			{Name: "flag", Value: true}, {Name: "text", Value: "é"}, {Name: "null"},
		},
		Body: body,
	}
}

var amqpBodies = map[string]message.Body{
	"none":       {},
	"text":       {Kind: message.TextBody, Data: []byte("héllo")},
	"empty text": {Kind: message.TextBody, Data: []byte{}},
	"null text":  {Kind: message.TextBody},
	"bytes":      {Kind: message.BytesBody, Data: make([]byte, 300)},
	"object":     {Kind: message.ObjectBody, Data: []byte{0xac, 0xed}},
	"map":        {Kind: message.MapBody, Map: []message.Property{{Name: "c", Value: message.Char('x')}}},
	"stream":     {Kind: message.StreamBody, Stream: []any{int32(1), nil, []byte{2}, []any{"nested"}}},
}

func receiveAMQP(t *testing.T, payload []byte, to message.Destination) *message.Message {
	t.Helper()
	var transfer message.Transfer
	require.NoError(t, transfer.Parse(payload))
	return transfer.Message(to, 1000, func(address string) message.Destination {
		return message.Destination{Kind: message.TempTopic, Name: address}
	})
}

func TestAMQPContentSurvivesDeliveryAndResending(t *testing.T) {
	for name, body := range amqpBodies {
		t.Run(name, func(t *testing.T) {
			want := fullAMQPContent(body)
			m, err := message.New(want, message.AMQP)
			require.NoError(t, err)
			payload := append(m.AppendDeliveryHeader(nil, 3, 1000), m.Data...)
			got, err := receiveAMQP(t, payload, want.Destination).Content()
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func TestAMQPFieldsAreInTheirJMSForms(t *testing.T) {
	m, err := message.New(fullAMQPContent(message.Body{}), message.AMQP)
	require.NoError(t, err)
	for name, want := range map[string]any{
		"JMSMessageID": "ID:a:1", "JMSCorrelationID": "ID:AMQP_ULONG:7", "JMSType": "created", "JMSXUserID": "app",
		"JMSTimestamp": int64(1234), "JMSXGroupSeq": int32(-1), "short": int16(-2), "text": "é", "absent": nil,
	} {
		assert.Equal(t, want, m.Field(name), name)
	}
}

func TestPlainAMQPMessageGainsKindsAndKeepsItsBareBytes(t *testing.T) {
	bare, err := amqp.Encoder(nil).Properties(&amqp.Properties{To: "news", ReplyTo: "back", ContentType: "application/json"}).
		Describe(amqp.ApplicationPropertiesSection).Value(amqp.Map{{Key: "n", Value: uint32(5)}, {Key: "_AMQ_DUPL_ID", Value: "k"}})
	require.NoError(t, err)
	bare = bare.Describe(amqp.DataSection).Binary([]byte("{")).Describe(amqp.DataSection).Binary([]byte("}"))
	payload := append(amqp.Encoder(nil).Header(amqp.Header{Priority: 200, TTL: 50}), bare...)

	m := receiveAMQP(t, payload, message.Destination{Kind: message.Topic, Name: "news"})
	s, err := amqp.Split(m.Data)
	require.NoError(t, err)
	assert.Equal(t, []byte(bare), s.Bare)
	assert.Equal(t, amqp.Raw(amqp.Encoder(nil).Byte(1)), s.Annotations.Lookup(amqp.DestinationKindAnnotation))
	assert.True(t, m.Directives)
	c, err := m.Content()
	require.NoError(t, err)
	assert.Equal(t, message.Destination{Kind: message.TempTopic, Name: "back"}, c.ReplyTo)
	assert.Equal(t, message.Body{Kind: message.TextBody, Data: []byte("{}")}, c.Body)
	assert.Equal(t, int64(5), m.Field("n"))
	assert.Equal(t, int64(1050), m.Expires)
	assert.Equal(t, uint8(9), m.Priority)
}

func TestAMQPAmendmentChangesOnlyWhatItNames(t *testing.T) {
	want := fullAMQPContent(amqpBodies["map"])
	m, err := message.New(want, message.AMQP)
	require.NoError(t, err)
	want.Envelope = message.Envelope{Destination: message.Destination{Name: "dead"}, Group: "g", EndsGroup: true}
	want.ID, want.OriginalDestination = "ID:b:2", m.Destination
	changed := message.Property{Name: "short", Value: "now text"}
	want.Properties = append(want.Properties[2:], changed)

	m, err = m.Amend(&message.Amendment{
		Envelope: want.Envelope, ID: want.ID, OriginalDestination: want.OriginalDestination,
		Set: []message.Property{changed}, Remove: []string{"byte"},
	})
	require.NoError(t, err)
	got, err := receiveAMQP(t, m.Data, want.Destination).Content()
	require.NoError(t, err)
	want.Priority = message.DefaultPriority
	assert.Equal(t, want, got)
}

func TestReceivingAnAMQPMessageCostsTwoAllocations(t *testing.T) {
	c := fullAMQPContent(amqpBodies["text"])
	c.Group = ""
	m, err := message.New(c, message.AMQP)
	require.NoError(t, err)
	var transfer message.Transfer
	assert.LessOrEqual(t, testing.AllocsPerRun(10, func() {
		err = transfer.Parse(m.Data)
		m = transfer.Message(c.Destination, 0, nil)
	}), 2.0)
	require.NoError(t, err)
}

// Whatever the broker accepts, it must be able to dead-letter.
func FuzzAMQPTransfer(f *testing.F) {
	for _, body := range amqpBodies {
		m, err := message.New(fullAMQPContent(body), message.AMQP)
		require.NoError(f, err)
		f.Add(m.Data)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if new(message.Transfer).Parse(payload) != nil {
			return
		}
		m := receiveAMQP(t, payload, message.Destination{Name: "q"})
		m, err := m.Amend(&message.Amendment{Set: []message.Property{{Name: "cause", Value: "x"}}})
		require.NoError(t, err)
		require.Equal(t, "x", m.Field("cause"))
		if c, err := m.Content(); err == nil {
			assert.Contains(t, c.Properties, message.Property{Name: "cause", Value: "x"})
		}
	})
}
