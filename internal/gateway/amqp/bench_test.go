package amqp_test

import (
	"bufio"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

// BenchmarkThroughAQueue sends, receives and accepts non-persistent messages of 1 KiB.
// Its client allocates nothing, so the allocations are the broker's.
func BenchmarkThroughAQueue(b *testing.B) {
	const batch = 100
	p := connect(b, tidingstest.Start(b))
	sender, receiver := p.sender(wire.Terminus{Address: "q"}), p.receiver("q")
	p.in = bufio.NewReaderSize(p.socket, 256<<10)
	m, err := message.New(&message.Content{
		Envelope: message.Envelope{Destination: message.Destination{Name: "q"}}, ID: "ID:producer-1", Timestamp: 1,
		Properties: []message.Property{{Name: "region", Value: "EU"}, {Name: "amount", Value: int64(1000)}},
		Body:       message.Body{Kind: message.BytesBody, Data: make([]byte, 1024)},
	}, message.AMQP)
	require.NoError(b, err)

	session := wire.NewSession(0, 0)
	out := session.OnBegin(nil, session.Begin())
	var parser wire.Parser
	b.ReportAllocs()
	b.ResetTimer()
	for done := uint32(0); int(done) < b.N; done += batch {
		out = session.AppendFlow(out, *p.credit(receiver, done, batch, false))
		for range batch {
			out = session.Send(out, &wire.Delivery{Handle: sender, Payload: m.Data}, nil)
		}
		p.writeBytes(out)
		p.skipTransfers(&parser, batch)
		out = session.AppendDisposition(out[:0], wire.Disposition{
			Role: wire.Receiver, First: done, Last: done + batch - 1, Settled: true, State: wire.State{Outcome: wire.Accepted},
		})
	}
}

func (p *peer) skipTransfers(parser *wire.Parser, count int) {
	for count > 0 {
		data, err := p.in.Peek(4)
		if err == nil {
			data, err = p.in.Peek(int(binary.BigEndian.Uint32(data)))
		}
		if err != nil {
			p.t.Fatal(err)
		}
		frame, _ := parser.Parse(data[8:])
		if _, ok := frame.(*wire.Transfer); ok {
			count--
		}
		_, _ = p.in.Discard(len(data))
	}
}
