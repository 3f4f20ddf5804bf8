package amqp_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

// A peer speaks frame by frame on one session, for what real clients cannot be made to do.
type peer struct {
	t      testing.TB
	socket net.Conn
	in     *bufio.Reader
	// window is the session's incoming window, counted from its first transfer.
	window     uint32
	deliveries uint32
	handles    uint32
}

func dial(t testing.TB, b *tidingstest.Broker) *peer {
	socket, err := net.Dial("tcp", b.AMQP)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(30*time.Second)))
	return &peer{t: t, socket: socket, in: bufio.NewReader(socket), window: 1 << 20}
}

func connect(t testing.TB, b *tidingstest.Broker) *peer { return dial(t, b).open(&wire.Open{}) }

func (p *peer) open(open *wire.Open) *peer {
	p.writeBytes([]byte(wire.ProtocolHeader))
	p.write(open, &wire.Begin{IncomingWindow: p.window})
	require.Equal(p.t, wire.ProtocolHeader, string(p.readBytes(8)))
	expect[*wire.Open](p)
	expect[*wire.Begin](p)
	return p
}

func (p *peer) writeBytes(b []byte) {
	_, err := p.socket.Write(b)
	require.NoError(p.t, err)
}

// write sends frames in one piece.
func (p *peer) write(frames ...wire.Performative) {
	var out []byte
	for _, frame := range frames {
		out = wire.AppendFrame(out, 0, frame)
	}
	p.writeBytes(out)
}

func (p *peer) readBytes(n uint32) []byte {
	p.t.Helper()
	b := make([]byte, n)
	_, err := io.ReadFull(p.in, b)
	require.NoError(p.t, err)
	return b
}

// read returns the next frame, which is nil for a heart-beat.
func (p *peer) read() wire.Performative {
	p.t.Helper()
	size := binary.BigEndian.Uint32(p.readBytes(4))
	frame, err := new(wire.Parser).Parse(p.readBytes(size - 4)[4:])
	require.NoError(p.t, err)
	return frame
}

func expect[T wire.Performative](p *peer) T {
	p.t.Helper()
	frame := p.read()
	wanted, ok := frame.(T)
	require.True(p.t, ok, "wanted %T, got %T %+v", wanted, frame, frame)
	return wanted
}

func (p *peer) attach(a *wire.Attach) *wire.Attach {
	p.t.Helper()
	p.handles++
	if a.Handle = p.handles; a.Name == "" {
		a.Name = fmt.Sprint("link", p.handles)
	}
	p.write(a)
	return expect[*wire.Attach](p)
}

func (p *peer) sender(target wire.Terminus) (handle uint32) {
	p.t.Helper()
	handle = p.attach(&wire.Attach{Target: &target}).Handle
	expect[*wire.Flow](p)
	return handle
}

func (p *peer) receiver(address string) (handle uint32) {
	p.t.Helper()
	return p.attach(&wire.Attach{Role: wire.Receiver, Source: &wire.Terminus{Address: address}}).Handle
}

func (p *peer) credit(handle, deliveryCount, credit uint32, drain bool) *wire.Flow {
	return &wire.Flow{
		IncomingWindow: p.window, Handle: wire.Some(handle),
		DeliveryCount: wire.Some(deliveryCount), LinkCredit: wire.Some(credit), Drain: drain,
	}
}

func text(body string) []byte { return wire.Encoder(nil).Describe(wire.ValueSection).String(body) }

func (p *peer) transfer(handle uint32, payload []byte) *wire.Transfer {
	p.deliveries++
	return &wire.Transfer{Handle: handle, DeliveryID: wire.Some(p.deliveries), DeliveryTag: []byte{}, Payload: payload}
}

// send returns the state that the broker gives to a transfer.
func (p *peer) send(t *wire.Transfer) wire.State {
	p.t.Helper()
	p.write(t)
	return expect[*wire.Disposition](p).State
}

// fill sends so many numbered messages to an address.
func (p *peer) fill(address string, count int) {
	p.t.Helper()
	handle := p.sender(wire.Terminus{Address: address})
	var transfers []wire.Performative
	for n := range count {
		transfers = append(transfers, p.transfer(handle, text(fmt.Sprint(n))))
	}
	p.write(transfers...)
	for {
		if d, ok := p.read().(*wire.Disposition); ok && d.Last == p.deliveries {
			return
		}
	}
}

// receive returns the text and the delivery-count of the next message.
func (p *peer) receive() (body string, failures uint32) {
	p.t.Helper()
	s, err := wire.Split(expect[*wire.Transfer](p).Payload)
	require.NoError(p.t, err)
	header, err := wire.DecodeHeader(s.Header)
	require.NoError(p.t, err)
	_, value := wire.Raw(s.Body).Described()
	return string(value.Bytes()), header.DeliveryCount
}

func (p *peer) expectTexts(texts ...string) {
	p.t.Helper()
	for _, want := range texts {
		got, _ := p.receive()
		require.Equal(p.t, want, got)
	}
}

// expectExactly asserts all that an address holds, by draining it.
func (p *peer) expectExactly(address string, texts ...string) {
	p.t.Helper()
	p.write(p.credit(p.receiver(address), 0, 100, true))
	p.expectTexts(texts...)
	expect[*wire.Flow](p)
}
