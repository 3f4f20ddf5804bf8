package openwire

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	connection = ID{Type: TypeConnectionID, Name: "ID:host-1:1"}
	producer   = ID{Type: TypeProducerID, Name: connection.Name, Session: 2, Value: 70000}
	consumer   = ID{Type: TypeConsumerID, Name: connection.Name, Session: -1, Value: 3}
	queue      = ID{Type: TypeQueue, Name: "bestellungen.größe.📦"}
	local      = ID{Type: TypeLocalTransaction, Name: connection.Name, Value: 9}
	branch     = ID{Type: TypeXATransaction, Name: "\x00\xffglobal", Branch: "branch", Value: -7}

	formats = []Format{
		{Version: 12}, {Version: 12, Tight: true}, {Version: 12, CacheSlots: 1024},
		{Version: 12, Tight: true, CacheSlots: 1024}, {Version: 11, Tight: true, CacheSlots: 2},
	}
)

func sampleMessage() *Message {
	return &Message{
		Header: Header{CommandID: 7, ResponseRequired: true}, Kind: TypeTextMessage,
		ID:          MessageID{View: Text("ID:view"), Producer: producer, Sequence: 1 << 40, BrokerSequence: 5},
		Destination: queue, ReplyTo: ID{Type: TypeTempQueue, Name: "ID:host-1:1:4"}, Transaction: local,
		Group: "group", GroupSequence: -1, FirstOfGroup: true, Persistent: true, Priority: 9,
		Expiration: math.MaxInt64, Timestamp: 1 << 31, CorrelationID: Text{}, JMSType: TextOf("\x00"),
		User: Text(strings.Repeat("u", 40000)), Properties: []byte{0, 0, 0, 0}, Content: []byte("body"), Compressed: true,
	}
}

func sampleCommands() []Command {
	id := MessageID{Producer: producer, Sequence: 1}
	failure := Exception{"jakarta.jms.JMSException", "no"}
	many := make([]ID, 500)
	for i := range many {
		many[i] = branch
	}
	return []Command{
		&BrokerInfo{Broker: ID{Type: TypeBrokerID, Name: "b"}, Name: "tidings"},
		&ConnectionInfo{Connection: connection, ClientID: "c", User: "u", Password: "p", Reconnect: true},
		&ConnectionControl{FaultTolerant: true},
		&SessionInfo{Session: ID{Type: TypeSessionID, Name: connection.Name, Session: 1}},
		&ConsumerInfo{Consumer: consumer, Destination: queue, Prefetch: 9, Selector: "a=1", Subscription: "s", NoLocal: true},
		&ProducerInfo{Producer: producer, Window: 4096},
		&TransactionInfo{Connection: connection, Transaction: branch, Step: Prepare},
		&DestinationInfo{Connection: connection, Destination: queue, Remove: true},
		&RemoveSubscriptionInfo{Connection: connection, Subscription: "s"},
		&Signal{Kind: TypeKeepAliveInfo},
		&RemoveInfo{Object: consumer, LastDelivered: LastDeliveredUnknown},
		&ConnectionError{Exception: failure, Connection: connection},
		&ConsumerControl{Consumer: consumer, Close: true, Prefetch: 1},
		&ProducerAck{Producer: producer, Size: 1030},
		&MessagePull{Consumer: consumer, Destination: queue, Timeout: -1},
		&MessageDispatch{Consumer: consumer, Destination: queue},
		&MessageDispatch{Consumer: consumer, Destination: queue, Message: sampleMessage(), Redeliveries: 2},
		&MessageAck{Consumer: consumer, Transaction: local, Kind: AckPoison, Last: id, Count: 1, PoisonCause: failure},
		sampleMessage(),
		&Message{Kind: TypeBlobMessage, ID: id, BlobURL: Text("file:x"), Advisory: &DestinationInfo{Destination: queue}},
		&Response{Kind: TypeResponse, CorrelationID: 1},
		&Response{Kind: TypeExceptionResponse, Exception: failure},
		&Response{Kind: TypeIntegerResponse, Result: 3},
		&Response{Kind: TypeDataArrayResponse, Transactions: many},
	}
}

func codecs(f Format) (*Encoder, *Decoder) {
	e, d := &Encoder{}, &Decoder{}
	e.SetFormat(f)
	d.SetFormat(f)
	return e, d
}

func TestEveryCommandSurvivesEveryFormat(t *testing.T) {
	for _, format := range formats {
		t.Run(fmt.Sprintf("%+v", format), func(t *testing.T) {
			e, d := codecs(format)
			for range 2 { // the second round is served from the cache
				for i, command := range sampleCommands() {
					got, err := d.Decode(e.Append(nil, command)[PrefixBytes:])
					require.NoError(t, err)
					require.Equal(t, sampleCommands()[i], got)
				}
			}
		})
	}
}

func TestHandshakeAgreesOnTheLesserOffer(t *testing.T) {
	offer := &WireFormatInfo{
		Format: Format{Version: 11, Tight: true, CacheSlots: 200}, NoDelay: true,
		MaxInactivity: time.Second, MaxFrameSize: 9, ProviderVersion: "5.19.0",
	}
	got, err := new(Decoder).Decode(new(Encoder).Append(nil, offer)[PrefixBytes:])
	require.NoError(t, err)
	require.Equal(t, offer, got)
	own := WireFormatInfo{Format: Format{Version: 12, CacheSlots: 1024}}
	require.Equal(t, Format{Version: 11, CacheSlots: 200}, own.Agree(offer))
}

func TestTruncatedFramesAreMalformed(t *testing.T) {
	for _, format := range formats {
		for _, command := range sampleCommands() {
			e, _ := codecs(format)
			frame := e.Append(nil, command)[PrefixBytes:]
			for _, size := range []int{0, 1, 3, len(frame) / 2, len(frame) - 1} {
				_, d := codecs(format)
				_, err := d.Decode(frame[:size])
				require.ErrorIs(t, err, ErrMalformed, "%T cut to %d bytes", command, size)
			}
		}
	}
}

func TestForeignObjectsAreRefused(t *testing.T) {
	for name, frame := range map[string]string{
		"a command of broker networks": "5b 00000001 00",
		"a queue in place of an id":    "04 00000001 00 01 ffff 01 64 01 0001 71",
		"a slot beyond the cache":      "04 00000001 00 00 7000",
		"a negative slot":              "04 00000001 00 00 ffff",
		"a handshake without magic":    "01 4163746976654d00 0000000c 00",
	} {
		_, d := codecs(Format{Version: 12, CacheSlots: 8})
		raw, err := hex.DecodeString(strings.ReplaceAll(frame, " ", ""))
		require.NoError(t, err)
		_, err = d.Decode(raw)
		require.ErrorIs(t, err, ErrMalformed, name)
	}
}

func TestHeadOfADiscardedMessageKeepsTheCacheInStep(t *testing.T) {
	e, d := codecs(Format{Version: 12, Tight: true, CacheSlots: 1024})
	head, err := d.DecodeHead(e.Append(nil, sampleMessage())[PrefixBytes:500])
	require.NoError(t, err)
	require.Equal(t, local, head.Transaction)
	next, err := d.Decode(e.Append(nil, sampleMessage())[PrefixBytes:])
	require.NoError(t, err)
	require.Equal(t, sampleMessage(), next)
}

func TestMessagesPassWithoutAllocating(t *testing.T) {
	e, d := codecs(Format{Version: 12, Tight: true, CacheSlots: 1024})
	m := sampleMessage()
	m.Group = ""
	var frame []byte
	require.Zero(t, testing.AllocsPerRun(10, func() {
		frame = e.Append(frame[:0], m)
		if _, err := d.Decode(frame[PrefixBytes:]); err != nil {
			t.Fatal(err)
		}
	}))
}

func FuzzDecode(f *testing.F) {
	for i, format := range formats {
		for _, command := range sampleCommands() {
			e, _ := codecs(format)
			frame := e.Append(nil, command)[PrefixBytes:]
			f.Add(uint8(i), frame[:min(len(frame), 1000)])
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, frame []byte) {
		format := formats[int(choice)%len(formats)]
		e, d := codecs(format)
		command, err := d.Decode(frame)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		_, d = codecs(format)
		again, err := d.Decode(e.Append(nil, command)[PrefixBytes:])
		require.NoError(t, err)
		require.Equal(t, command.Type(), again.Type())
		require.Equal(t, command.Head(), again.Head())
	})
}

func BenchmarkDispatch(b *testing.B) {
	e, _ := codecs(Format{Version: 12, Tight: true, CacheSlots: 1024})
	dispatch := &MessageDispatch{Consumer: consumer, Destination: queue, Message: &Message{
		Kind: TypeBytesMessage, ID: MessageID{Producer: producer, Sequence: 1}, Destination: queue, Content: make([]byte, 1024),
	}}
	var frame []byte
	for b.Loop() {
		frame = e.Append(frame[:0], dispatch)
	}
}
