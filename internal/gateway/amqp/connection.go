// Package amqp serves AMQP 1.0 clients, by the JMS mapping that Qpid JMS follows. It
// translates links to producers and consumers, dispositions to outcomes, and a
// coordinator's messages to transactions; the engine makes every decision.
//
// The broker answers on the channel and with the handle that the client chose. That is
// safe, though a client may reuse either as soon as it has let go, because answers keep
// the order of their requests: see [answers].
package amqp

import (
	"io"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// What one connection may use. Beyond each the request is refused.
const (
	maxFrameBytes   = 1 << 20
	maxChannel      = 1<<15 - 1
	maxLinks        = 100_000
	maxTransactions = 100_000
	maxPostponed    = 100_000
)

// A phase is what a connection expects next.
type phase uint8

const (
	awaitingHeader phase = iota
	awaitingSASL
	awaitingHeaderAfterSASL
	awaitingOpen
	serving
	closing
)

// A connection is one client's socket. The Socket makes one call at a time, which
// guards it and all its sessions and links.
type connection struct {
	socket *gateway.Socket
	engine *engine.Conn
	phase  phase
	// id is the client's own name for the connection, if it gave one.
	id             string
	pulse          *pulse
	peerFrameBytes uint32
	// now is when the bytes in hand arrived, in Unix milliseconds.
	now int64

	sessions map[uint16]*session
	links    int
	// postponed counts the answers that wait behind transfers for a session's window.
	postponed int
	// buffered is the size of all unfinished deliveries.
	buffered        int
	transactions    map[string]*transaction
	lastTransaction uint64

	answers    answers
	settlement settlement

	// These only save allocations.
	parser   wire.Parser
	transfer message.Transfer
	header   []byte
	producer string
}

// NewSession returns the AMQP side of a socket.
func NewSession(s *gateway.Socket) gateway.Session {
	return &connection{socket: s, sessions: map[uint16]*session{}, transactions: map[string]*transaction{}}
}

func (c *connection) Receive(data []byte) (used int, err error) {
	c.now = time.Now().UnixMilli()
	c.pulse.hearing()
	for n := 1; n > 0 && err == nil; used += n {
		n, err = c.receiveOne(data[used:])
	}
	c.settlement.flush()
	c.pulse.heard()
	c.parser, c.transfer = wire.Parser{}, message.Transfer{} // they point into buffers that may be large
	c.socket.Assembling(c.buffered)
	if err != nil {
		return used, c.abort(err)
	}
	c.answers.Request(c.engine)
	return used, nil
}

// receiveOne consumes a protocol header or a frame, if data holds a whole one.
func (c *connection) receiveOne(data []byte) (int, error) {
	switch c.phase {
	case awaitingHeader, awaitingHeaderAfterSASL:
		return c.greet(data)
	case closing:
		return len(data), nil
	default:
	}
	frame, n, err := wire.ReadFrame(data, maxFrameBytes)
	if n == 0 {
		return 0, err
	}
	p, err := c.parser.Parse(frame.Body)
	switch {
	case p == nil:
		return n, err
	case c.phase == awaitingSASL:
		return n, c.authenticate(p)
	case c.phase == awaitingOpen:
		return n, c.open(p)
	}
	return n, c.dispatch(frame.Channel, p)
}

func (c *connection) dispatch(channel uint16, p wire.Performative) error {
	if _, more := p.(*wire.Disposition); !more {
		c.settlement.flush()
	}
	switch p := p.(type) {
	case *wire.Begin:
		return c.begin(channel, p)
	case *wire.Close:
		c.close(p)
		return nil
	}
	s := c.sessions[channel]
	if s == nil {
		return wire.Errorf(wire.NotAllowed, "channel %d has no session; send a begin first", channel)
	}
	return s.dispatch(p)
}

// close answers once the client's last acknowledgements are durable.
func (c *connection) close(p *wire.Close) {
	c.phase = closing
	c.engine.Close(ending(p.Error))
	c.answers.afterAcks(func() {
		c.write(&wire.Close{})
		c.socket.End(io.EOF)
	})
}

// ending says how a client left. One that leaves in good order has already reported the
// messages its application saw, so the rest were only prefetched.
func ending(cause *wire.Error) engine.Ending {
	if cause != nil {
		return engine.Lost
	}
	return engine.Clean
}

// abort tells the client why the connection ends, if it is far enough along to listen.
func (c *connection) abort(cause error) error {
	if c.phase == awaitingOpen {
		c.write(&wire.Open{ContainerID: product, Properties: wire.Map{{Key: wire.EstablishmentFailed, Value: true}}})
	}
	if c.phase >= awaitingOpen {
		c.write(&wire.Close{Error: toWire(cause)})
	}
	return cause
}

func (c *connection) write(p wire.Performative) {
	c.socket.Out = wire.AppendFrame(c.socket.Out, 0, p)
}

func (c *connection) Handle(event *engine.Event) error {
	switch {
	case event.Kind == engine.Confirmed:
		c.answers.Give(event.Tag, (*answer).give)
	case event.Kind == engine.Closed:
		c.write(&wire.Close{Error: wire.Errorf(wire.ConnectionForced, "%v", event.Err)})
		return nil
	case event.Consumer != nil && c.phase == serving:
		if k, ok := event.Consumer.Context().(*consumer); ok {
			k.receive(event)
		}
	}
	if c.postponed > maxPostponed {
		return c.abort(wire.Errorf(wire.ResourceLimitExceeded,
			"over %d answers wait for a session's incoming window; open it before asking for more", maxPostponed))
	}
	c.answers.Request(c.engine)
	return nil
}

func (c *connection) Close() {}
