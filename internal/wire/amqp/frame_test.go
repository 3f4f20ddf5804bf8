package amqp_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

var (
	someError = &amqp.Error{Condition: amqp.NotFound, Description: "gone", Info: someMap}
	someMap   = amqp.Map{{Key: amqp.Symbol("k"), Value: "v"}}
	someNames = []amqp.Symbol{"a", "b"}
	seven     = amqp.Some(uint32(7))
)

var performatives = []amqp.Performative{
	&amqp.Open{ContainerID: "c"},
	&amqp.Open{
		ContainerID: "c", Hostname: "h", MaxFrameSize: 512, ChannelMax: amqp.Some(uint16(0)), IdleTimeout: 1,
		OfferedCapabilities: someNames, DesiredCapabilities: someNames[:1], Properties: someMap,
	},
	&amqp.Begin{RemoteChannel: amqp.Some(uint16(0)), NextOutgoingID: 1, IncomingWindow: 2, OutgoingWindow: 3, HandleMax: seven},
	&amqp.Attach{Name: "n", InitialDeliveryCount: 2, Target: &amqp.Terminus{Coordinator: true, Capabilities: someNames}},
	&amqp.Attach{
		Name: "n", Handle: 1, Role: amqp.Receiver, SenderSettleMode: amqp.SendSettled, MaxMessageSize: 9, Properties: someMap,
		Target: &amqp.Terminus{Dynamic: true, DynamicProperties: someMap, Capabilities: someNames},
		Source: &amqp.Terminus{
			Address: "q", Durable: 2, ExpiryPolicy: amqp.ExpireNever, Timeout: 3, DistributionMode: amqp.DistributeCopy,
			Filter: someMap, DefaultOutcome: amqp.State{Outcome: amqp.Modified, DeliveryFailed: true, RetryDelay: 500}, Outcomes: someNames,
		},
	},
	&amqp.Flow{NextIncomingID: seven, IncomingWindow: 1, NextOutgoingID: 2, Handle: seven, LinkCredit: seven, Drain: true},
	&amqp.Transfer{
		Handle: 1, DeliveryID: seven, DeliveryTag: []byte{1}, MessageFormat: seven, More: true, Aborted: true,
		State: amqp.State{Transaction: []byte{9}}, Payload: []byte("body"),
	},
	&amqp.Disposition{Role: amqp.Receiver, First: 1, Last: 2, State: amqp.State{Outcome: amqp.Declared, Transaction: []byte{9}}},
	&amqp.Disposition{Settled: true, State: amqp.State{Outcome: amqp.Rejected, Transaction: []byte{9}, Error: someError}},
	&amqp.Detach{Handle: 1, Closed: true, Error: someError},
	&amqp.End{},
	&amqp.Close{Error: someError},
	&amqp.SASLMechanisms{Mechanisms: someNames},
	&amqp.SASLInit{Mechanism: amqp.Plain, Response: amqp.PlainResponse("u", "p"), Hostname: "h"},
	&amqp.SASLChallenge{Challenge: []byte{}},
	&amqp.SASLResponse{Response: []byte{1}},
	&amqp.SASLOutcome{Code: amqp.SASLOK},
}

func parseAll(t *testing.T, data []byte, maxSize uint32) (parsed []amqp.Performative) {
	t.Helper()
	for len(data) > 0 {
		frame, n, err := amqp.ReadFrame(data, maxSize)
		require.NoError(t, err)
		require.Positive(t, n)
		p, err := new(amqp.Parser).Parse(frame.Body)
		require.NoError(t, err)
		parsed, data = append(parsed, p), data[n:]
	}
	return parsed
}

func TestPerformativesSurviveEncoding(t *testing.T) {
	var data []byte
	for _, p := range performatives {
		data = amqp.AppendFrame(data, 3, p)
	}
	assert.Equal(t, performatives, parseAll(t, data, 512))
}

func TestOversizeFrameIsRefusedByItsHeader(t *testing.T) {
	_, _, err := amqp.ReadFrame([]byte("\x00\x00\x02\x01\x02\x00\x00\x00"), 512)
	require.ErrorContains(t, err, "513 bytes")
}

func TestSessionSplitsDeliveriesAndKeepsToTheWindow(t *testing.T) {
	s := amqp.NewSession(0, 512)
	body := bytes.Repeat([]byte("0123456789"), 200)
	out := s.OnBegin(nil, &amqp.Begin{IncomingWindow: 2})
	out = s.Send(out, &amqp.Delivery{Payload: body[600:], State: amqp.State{Transaction: []byte{1}}}, body[:600])
	out = s.AppendInOrder(out, &amqp.Detach{})
	require.Len(t, parseAll(t, out, 512), 2)
	require.True(t, s.Blocked())

	out = s.OnFlow(out, &amqp.Flow{NextIncomingID: amqp.Some(uint32(1)), IncomingWindow: 2})
	require.Len(t, parseAll(t, out, 512), 3, "one frame was still in transit")
	frames := parseAll(t, s.OnFlow(out, &amqp.Flow{IncomingWindow: 100}), 512)
	require.Len(t, frames, 6)
	assert.Equal(t, &amqp.Detach{}, frames[5])

	join := func(limit int) (a amqp.Assembler, progress amqp.Progress) {
		for _, frame := range frames[:5] {
			require.Equal(t, amqp.Incomplete, progress)
			transfer, ok := frame.(*amqp.Transfer)
			require.True(t, ok)
			var err error
			progress, err = a.Add(transfer, limit)
			require.NoError(t, err)
			require.LessOrEqual(t, a.Buffered(), limit)
		}
		return a, progress
	}
	a, progress := join(len(body))
	assert.Equal(t, amqp.Complete, progress)
	assert.Equal(t, amqp.Delivery{Payload: body, State: amqp.State{Transaction: []byte{1}}}, a.Delivery)
	_, progress = join(len(body) - 1)
	assert.Equal(t, amqp.TooLarge, progress)
}

func TestBusyFramesAllocateNothing(t *testing.T) {
	s := amqp.NewSession(0, 0)
	out := s.OnBegin(make([]byte, 0, 1024), s.Begin())
	payload := make([]byte, 100)
	var parser amqp.Parser
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		data := s.Send(out, &amqp.Delivery{Payload: payload}, nil)
		data = s.AppendDisposition(s.AppendFlow(data, amqp.Flow{}), amqp.Disposition{State: amqp.State{Outcome: amqp.Accepted}})
		for len(data) > 0 {
			frame, n, _ := amqp.ReadFrame(data, 512)
			if _, err := parser.Parse(frame.Body); err != nil {
				t.Fatal(err)
			}
			data = data[n:]
		}
	}))
}

// Whatever parses can be sent back, as the broker does with a link's termini.
func FuzzFrame(f *testing.F) {
	for _, p := range performatives {
		f.Add(amqp.AppendFrame(nil, 0, p))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, _, _ := amqp.ReadFrame(data, 1<<16)
		if p, _ := new(amqp.Parser).Parse(frame.Body); p != nil {
			require.Len(t, parseAll(t, amqp.AppendFrame(nil, 0, p), 1<<24), 1)
		}
	})
}
