package message

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/wire/openwire"
)

func openWireSample(body Body) *Content {
	return &Content{
		Envelope: Envelope{Destination: Destination{Topic, "orders"}, Persistent: true, Priority: 7, Group: "g"},
		ID:       "ID:AMQP_ULONG:7", CorrelationID: "c📦", Type: "t", User: "u", Timestamp: 1234, GroupSequence: 2,
		ReplyTo: Destination{TempQueue, "replies"}, OriginalDestination: Destination{Queue, "first"},
		ContentType: "application/json", Properties: []Property{{"n", int32(1)}, {"s", "x"}}, Body: body,
	}
}

func openWireForm(t *testing.T, m *Message) *openwire.Message {
	var w openwire.Message
	require.NoError(t, m.ToOpenWire(&w, nil))
	return &w
}

func TestOpenWireKeepsEveryKindOfContent(t *testing.T) {
	for _, body := range []Body{
		{}, {Kind: TextBody}, {Kind: TextBody, Data: []byte{}}, {Kind: TextBody, Data: []byte("a\x00📦")},
		{Kind: BytesBody, Data: []byte{0xff}}, {Kind: ObjectBody, Data: []byte{0xac, 0xed}},
		{Kind: MapBody, Map: []Property{{"c", Char('x')}, {"m", []Property{{"l", []any{Char('y'), nil}}}}}},
		{Kind: StreamBody, Stream: []any{true, []byte{1}, 0.5}},
	} {
		m, err := New(openWireSample(body), OpenWire)
		require.NoError(t, err)
		got, err := m.Content()
		require.NoError(t, err)
		require.Equal(t, openWireSample(body), got)
	}
}

func TestOpenWireFields(t *testing.T) {
	m, err := New(openWireSample(Body{}), OpenWire)
	require.NoError(t, err)
	for name, want := range map[string]any{
		"JMSMessageID": "ID:AMQP_ULONG:7", "JMSCorrelationID": "c📦", "JMSType": "t", "JMSTimestamp": int64(1234),
		"JMSXGroupSeq": int32(2), "JMSXUserID": "u", "n": int32(1), "absent": nil,
	} {
		require.Equal(t, want, m.Field(name), name)
	}
}

func TestOpenWireIdentityIsStableUntilReissued(t *testing.T) {
	convert := func(text string) *Message {
		m, err := New(openWireSample(Body{Kind: TextBody, Data: []byte(text)}), OpenWire)
		require.NoError(t, err)
		return m
	}
	m := convert("a")
	identity := openWireForm(t, m).ID.Producer
	require.Equal(t, identity, openWireForm(t, convert("a")).ID.Producer)
	require.NotEqual(t, identity, openWireForm(t, convert("b")).ID.Producer)

	amended, err := m.Amend(&Amendment{Set: []Property{{"n", "new"}}, Remove: []string{"s"}})
	require.NoError(t, err)
	require.Equal(t, identity, openWireForm(t, amended).ID.Producer)
	require.Equal(t, "new", amended.Field("n"))
	require.Nil(t, amended.Field("s"))

	reissued, err := m.Amend(&Amendment{Reissue: true})
	require.NoError(t, err)
	require.NotEqual(t, identity, openWireForm(t, reissued).ID.Producer)
	require.Equal(t, m.Field("JMSMessageID"), reissued.Field("JMSMessageID"))
}

func TestOpenWireRefusesAHeaderItCannotCarry(t *testing.T) {
	_, err := New(&Content{CorrelationID: strings.Repeat("x", 70000)}, OpenWire)
	require.ErrorContains(t, err, "longer than OpenWire's 65535 bytes")
}

func TestOpenWireSendIsStoredWithTwoAllocations(t *testing.T) {
	properties, err := openwire.AppendMap(nil, []openwire.Entry{{Name: ScheduledDelay, Value: int64(5)}})
	require.NoError(t, err)
	sent := &openwire.Message{
		Kind: openwire.TypeBytesMessage, Destination: openwire.ID{Type: openwire.TypeQueue, Name: "q"},
		ID:         openwire.MessageID{Producer: openwire.ID{Type: openwire.TypeProducerID, Name: "ID:c", Session: 1, Value: 2}, Sequence: 3},
		Properties: properties, Content: make([]byte, 1024), Priority: 4,
	}
	var m *Message
	require.LessOrEqual(t, testing.AllocsPerRun(10, func() { m, err = FromOpenWire(sent) }), 2.0)
	require.NoError(t, err)
	require.True(t, m.Directives)
	require.Equal(t, "ID:c:1:2:3", m.Field("JMSMessageID"))
	require.Equal(t, sent, openWireForm(t, m))
}

func FuzzOpenWireContent(f *testing.F) {
	m, err := New(openWireSample(Body{Kind: MapBody, Map: []Property{{"k", "v"}}}), OpenWire)
	require.NoError(f, err)
	f.Add(m.Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		m := &Message{Encoding: OpenWire, Data: data}
		id := m.Field("JMSMessageID")
		if c, err := m.Content(); err == nil {
			require.Equal(t, c.ID, id)
		}
	})
}
