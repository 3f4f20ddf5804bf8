package amqp

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

const product = "Tidings"

const (
	// idleTimeout is how long a silent client keeps its connection. It is told half of
	// that (AMQP 2.4.5), or less if it holds a client id: see [pulse].
	idleTimeout = time.Minute
	// fastestHeartbeat bounds what a client's own idle-time-out can ask of the broker.
	fastestHeartbeat = 50 * time.Millisecond
)

var capabilities = []wire.Symbol{
	wire.SoleConnection, wire.AnonymousRelay, wire.DelayedDelivery, wire.SharedSubscriptions, wire.Tidings,
}

// greet answers a protocol header. A client may leave out SASL, and is then anonymous.
func (c *connection) greet(data []byte) (int, error) {
	const size = len(wire.ProtocolHeader)
	if len(data) < size {
		return 0, nil
	}
	switch header := string(data[:size]); {
	case header == wire.ProtocolHeader:
		c.socket.Out = append(c.socket.Out, wire.ProtocolHeader...)
		c.phase = awaitingOpen
	case header == wire.SASLHeader && c.phase == awaitingHeader:
		c.socket.Out = append(c.socket.Out, wire.SASLHeader...)
		c.write(&wire.SASLMechanisms{Mechanisms: c.mechanisms()})
		c.phase = awaitingSASL
	default:
		c.socket.Out = append(c.socket.Out, wire.SASLHeader...)
		return size, fmt.Errorf("%q is not an AMQP 1.0 header; check the client's protocol, port and TLS setting", header)
	}
	return size, nil
}

func (c *connection) mechanisms() []wire.Symbol {
	var offered []wire.Symbol
	if c.socket.CertificateUser() != "" {
		offered = append(offered, wire.External)
	}
	offered = append(offered, wire.Plain)
	if c.socket.Broker().AdmitsAnonymous() {
		offered = append(offered, wire.Anonymous)
	}
	return offered
}

func (c *connection) authenticate(p wire.Performative) error {
	err := engine.Refuse(broker.ErrLogin, "the client did not choose one of the SASL mechanisms %v", c.mechanisms())
	switch p := p.(type) {
	case *wire.SASLInit:
		switch {
		case p.Mechanism == wire.Plain && len(p.Response) == 0:
			c.write(&wire.SASLChallenge{})
			return nil
		case p.Mechanism == wire.Plain:
			err = c.checkPassword(p.Response)
		case slices.Contains(c.mechanisms(), p.Mechanism):
			err = c.socket.Authenticate("", "")
		}
	case *wire.SASLResponse:
		err = c.checkPassword(p.Response)
	}
	switch {
	case err == nil:
		c.write(&wire.SASLOutcome{Code: wire.SASLOK})
		c.phase = awaitingHeaderAfterSASL
	case errors.Is(err, broker.ErrLogin):
		c.write(&wire.SASLOutcome{Code: wire.SASLRefused})
	default:
		c.write(&wire.SASLOutcome{Code: wire.SASLTemporary})
	}
	return err
}

func (c *connection) checkPassword(response []byte) error {
	user, password, ok := wire.ParsePlain(response)
	if !ok {
		return engine.Refuse(broker.ErrLogin, "the SASL PLAIN response lacks a user name or password")
	}
	return c.socket.Authenticate(user, password)
}

func (c *connection) open(first wire.Performative) error {
	p, ok := first.(*wire.Open)
	if !ok {
		return wire.Errorf(wire.NotAllowed, "the first frame must be an open")
	}
	c.id = p.Properties.Text(wire.ConnectionIDProperty)
	if err := c.connect(broker.Login{VirtualHost: p.Hostname, Client: identify(p)}); err != nil {
		return err
	}
	storeID, err := c.socket.StoreID()
	if err != nil {
		return err
	}
	c.phase, c.peerFrameBytes = serving, p.MaxFrameSize

	promisedSilence := idleTimeout / 2
	if c.pulse != nil {
		promisedSilence = claimSilence
	}
	c.write(&wire.Open{
		ContainerID:         storeID,
		MaxFrameSize:        maxFrameBytes,
		ChannelMax:          wire.Some[uint16](maxChannel),
		IdleTimeout:         uint32(promisedSilence.Milliseconds()),
		OfferedCapabilities: capabilities,
		Properties:          wire.Map{{Key: wire.Symbol("product"), Value: product}}.WithFailoverServers(c.socket.Visitor().Nodes(), p.Hostname),
	})
	var beatEvery time.Duration
	if p.IdleTimeout > 0 {
		beatEvery = max(time.Duration(p.IdleTimeout)*time.Millisecond/2, fastestHeartbeat)
	}
	c.socket.KeepAlive(idleTimeout, beatEvery, func() { c.socket.Out = append(c.socket.Out, wire.Heartbeat...) })
	return nil
}
