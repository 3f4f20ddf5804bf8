package openwire_test

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
	"github.com/tidings-mq/tidings/tidingstest"
)

var (
	orders      = wire.ID{Type: wire.TypeQueue, Name: "orders"}
	receipts    = wire.ID{Type: wire.TypeQueue, Name: "receipts"}
	deadLetters = wire.ID{Type: wire.TypeQueue, Name: "ActiveMQ.DLQ"}
)

// A client speaks raw frames, to do what the Java client will not do on demand.
// Its one producer and its consumers are in session 1.
type client struct {
	t       *testing.T
	broker  *tidingstest.Broker
	socket  net.Conn
	encoder wire.Encoder
	decoder wire.Decoder
	name    string
	// lastCommand and lastSequence carry over a reconnect.
	lastCommand  int32
	lastSequence int64
	// unread holds what arrived while the client waited for a response.
	unread []wire.Command
}

func dial(t *testing.T, b *tidingstest.Broker) *client {
	socket, err := net.Dial("tcp", b.OpenWire)
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(30*time.Second)))
	return &client{t: t, broker: b, socket: socket}
}

func (c *client) greet(version string) *client {
	offer := &wire.WireFormatInfo{Format: wire.Format{Version: 12, Tight: true, CacheSlots: 1024}, ProviderVersion: version}
	c.write(offer)
	format := offer.Agree(c.read().(*wire.WireFormatInfo))
	c.encoder.SetFormat(format)
	c.decoder.SetFormat(format)
	require.IsType(c.t, &wire.BrokerInfo{}, c.read())
	return c
}

func connect(t *testing.T, b *tidingstest.Broker, name string) *client {
	c := dial(t, b).greet("6.3.3")
	c.name = name
	c.must(&wire.ConnectionInfo{Connection: c.connection(), ClientID: name, FaultTolerant: true})
	return c
}

// reconnect logs in on a new socket, as a failover client does when its old one breaks.
func (c *client) reconnect() *client {
	next := dial(c.t, c.broker).greet("6.3.3")
	next.name, next.lastCommand, next.lastSequence = c.name, c.lastCommand, c.lastSequence
	next.must(&wire.ConnectionInfo{Connection: c.connection(), ClientID: c.name, FaultTolerant: true, Reconnect: true})
	return next
}

func (c *client) connection() wire.ID { return wire.ID{Type: wire.TypeConnectionID, Name: c.name} }

func (c *client) transaction(number int64) wire.ID {
	return wire.ID{Type: wire.TypeLocalTransaction, Name: c.name, Value: number}
}

func (c *client) producer() wire.ID {
	return wire.ID{Type: wire.TypeProducerID, Name: c.name, Session: 1, Value: 1}
}

func (c *client) write(command wire.Command) {
	if head := command.Head(); head.CommandID == 0 {
		c.lastCommand++
		head.CommandID = c.lastCommand
	}
	_, err := c.socket.Write(c.encoder.Append(nil, command))
	require.NoError(c.t, err)
}

func (c *client) read() wire.Command {
	var size uint32
	require.NoError(c.t, binary.Read(c.socket, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(c.socket, frame)
	require.NoError(c.t, err)
	command, err := c.decoder.Decode(frame)
	require.NoError(c.t, err)
	return command
}

func (c *client) next() wire.Command {
	if len(c.unread) == 0 {
		return c.read()
	}
	command := c.unread[0]
	c.unread = c.unread[1:]
	return command
}

// call sends a command and returns the exception in its response, if any.
func (c *client) call(command wire.Command) wire.Exception {
	command.Head().ResponseRequired = true
	c.write(command)
	for {
		got := c.read()
		if response, ok := got.(*wire.Response); ok && response.CorrelationID == command.Head().CommandID {
			return response.Exception
		}
		c.unread = append(c.unread, got)
	}
}

func (c *client) must(command wire.Command) {
	c.t.Helper()
	require.Zero(c.t, c.call(command))
}

func (c *client) expectHangUp() {
	_, err := io.Copy(io.Discard, c.socket)
	require.NoError(c.t, err)
}

func (c *client) message(to wire.ID, body string) *wire.Message {
	c.lastSequence++
	return &wire.Message{
		Kind: wire.TypeBytesMessage, ID: wire.MessageID{Producer: c.producer(), Sequence: c.lastSequence},
		Destination: to, Persistent: true, Priority: 4, Content: []byte(body),
	}
}

func (c *client) send(to wire.ID, bodies ...string) {
	for _, body := range bodies {
		c.must(c.message(to, body))
	}
}

func (c *client) consume(from wire.ID, prefetch int32) wire.ID {
	id := wire.ID{Type: wire.TypeConsumerID, Name: c.name, Session: 1, Value: int64(c.lastCommand)}
	c.must(&wire.ConsumerInfo{Consumer: id, Destination: from, Prefetch: prefetch})
	return id
}

func (c *client) receive(body string) *wire.MessageDispatch {
	c.t.Helper()
	dispatch, ok := c.next().(*wire.MessageDispatch)
	require.True(c.t, ok, "a dispatch is next")
	require.NotNil(c.t, dispatch.Message)
	require.Equal(c.t, body, string(dispatch.Message.Content))
	return dispatch
}

func ackOf(kind wire.AckKind, d *wire.MessageDispatch) *wire.MessageAck {
	return &wire.MessageAck{Consumer: d.Consumer, Kind: kind, First: d.Message.ID, Last: d.Message.ID, Count: 1}
}

func suppressionOf(d *wire.MessageDispatch) *wire.MessageAck {
	ack := ackOf(wire.AckPoison, d)
	ack.PoisonCause = wire.Exception{Class: "java.lang.Throwable", Message: "Suppressing duplicate delivery on connection"}
	return ack
}

func (c *client) logOut() { c.must(&wire.RemoveInfo{Object: c.connection(), LastDelivered: -1}) }

// drain takes the bodies that a queue holds.
func drain(t *testing.T, b *tidingstest.Broker, queue wire.ID) (bodies []string) {
	c := connect(t, b, "drain")
	defer c.logOut()
	consumer := c.consume(queue, 0)
	for {
		c.write(&wire.MessagePull{Consumer: consumer, Timeout: -1})
		dispatch := c.next().(*wire.MessageDispatch)
		if dispatch.Message == nil {
			return bodies
		}
		bodies = append(bodies, string(dispatch.Message.Content))
		c.write(ackOf(wire.AckStandard, dispatch))
	}
}
