package tidings

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// dial returns a socket that is logged in and has begun its one session.
func (c *Conn) dial(ctx context.Context, a address) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, c.dialer.Timeout)
	defer cancel()
	connect := (&net.Dialer{}).DialContext
	if a.secure {
		connect = (&tls.Dialer{Config: c.dialer.TLS}).DialContext
	}
	stream, err := connect(ctx, "tcp", a.String())
	if err != nil {
		return nil, fail(ErrDisconnected, "connect to %s: %w", a, err)
	}
	s := newSocket(c, stream)
	keep := context.AfterFunc(ctx, func() { _ = stream.Close() })
	if err = s.login(a); err == nil {
		err = s.open(a)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err == nil {
		return s, nil
	}
	_ = stream.Close()
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("it did not finish the AMQP handshake in time; check the port: %w", err)
	}
	// A broker that is stopping, or amid a takeover, is as good as unreachable.
	refused, ok := errors.AsType[*BrokerError](err)
	if ok && refused.Condition != string(amqp.ConnectionForced) || errors.Is(err, ErrForbidden) {
		return nil, fmt.Errorf("connect to %s: %w", a, err)
	}
	return nil, fail(ErrDisconnected, "connect to %s: %w", a, err)
}

// greet starts a layer of the protocol with its header and any frames that may follow at once.
func (s *socket) greet(header string, frames []byte) error {
	if _, err := s.stream.Write(append([]byte(header), frames...)); err != nil {
		return err
	}
	for len(s.unread) < len(header) {
		if err := s.fill(); err != nil {
			return err
		}
	}
	answer := s.unread[:len(header)]
	if s.unread = s.unread[len(header):]; string(answer) != header {
		return fmt.Errorf("it answered %q, which is not AMQP 1.0 with SASL; check the port, and amqp:// against amqps://", answer)
	}
	return nil
}

// expect reads the next performative, which must be a P.
func expect[P amqp.Performative](s *socket) (wanted P, err error) {
	for {
		p, err := s.next()
		switch p := p.(type) {
		case *amqp.Close:
			return wanted, refusal(p.Error, "closed the connection")
		case P:
			return p, nil
		case nil:
			if err == nil {
				err = s.fill()
			}
			if err != nil {
				return wanted, err
			}
		default:
			return wanted, fmt.Errorf("the broker sent %T where %T belongs", p, wanted)
		}
	}
}

func (s *socket) login(a address) error {
	if err := s.greet(amqp.SASLHeader, nil); errors.Is(err, io.EOF) {
		return fmt.Errorf("it hung up; check the port, and amqp:// against amqps://: %w", err)
	} else if err != nil {
		return err
	}
	offer, err := expect[*amqp.SASLMechanisms](s)
	if err != nil {
		return err
	}
	choice := &amqp.SASLInit{Mechanism: amqp.Anonymous, Response: []byte{}, Hostname: cmp.Or(s.conn.dialer.Factory, a.host)}
	if a.user != "" {
		choice.Mechanism, choice.Response = amqp.Plain, amqp.PlainResponse(a.user, a.password)
	} else if a.secure && slices.Contains(offer.Mechanisms, amqp.External) {
		choice.Mechanism = amqp.External
	}
	if !slices.Contains(offer.Mechanisms, choice.Mechanism) {
		return fail(ErrForbidden, "the broker takes logins by %v and not %s; check that a user and password are given", offer.Mechanisms, choice.Mechanism)
	}
	if _, err := s.stream.Write(amqp.AppendFrame(nil, 0, choice)); err != nil {
		return err
	}
	switch outcome, err := expect[*amqp.SASLOutcome](s); {
	case err != nil:
		return err
	case outcome.Code == amqp.SASLTemporary:
		return errors.New("the broker cannot check logins just now")
	case outcome.Code != amqp.SASLOK:
		return fail(ErrForbidden, "the broker refused the login of user %q; check the user and password", a.user)
	}
	return nil
}

func (s *socket) open(a address) (err error) {
	if err := s.greet(amqp.ProtocolHeader, amqp.AppendFrame(nil, 0, s.conn.openFrame(a))); err != nil {
		return err
	}
	if s.broker, err = expect[*amqp.Open](s); err != nil {
		return err
	}
	s.session = amqp.NewSession(0, s.broker.MaxFrameSize)
	if s.broker.Properties.Get(amqp.EstablishmentFailed) == nil {
		if _, err := s.stream.Write(s.session.Append(nil, s.session.Begin())); err != nil {
			return err
		}
	}
	begin, err := expect[*amqp.Begin](s)
	if err == nil {
		s.out = s.session.OnBegin(s.out, begin)
	}
	return err
}

func (c *Conn) openFrame(a address) *amqp.Open {
	d := c.dialer
	open := &amqp.Open{
		ContainerID: cmp.Or(d.ClientID, "ID:"+c.id), Hostname: cmp.Or(d.Factory, a.host), MaxFrameSize: maxFrameBytes,
		// Half, so that a heartbeat on time is never taken for silence (AMQP 2.4.5).
		IdleTimeout:         uint32(d.Timeout.Milliseconds() / 2),
		DesiredCapabilities: []amqp.Symbol{amqp.Tidings, amqp.AnonymousRelay, amqp.DelayedDelivery, amqp.SharedSubscriptions},
		Properties:          amqp.Map{{Key: amqp.Symbol("product"), Value: "tidings-go"}, {Key: amqp.ConnectionIDProperty, Value: c.id}},
	}
	if d.ClientID != "" && !d.SharedClientID {
		open.DesiredCapabilities = append(open.DesiredCapabilities, amqp.SoleConnection)
	}
	if d.Instance != "" {
		open.Properties = append(open.Properties, amqp.Pair{Key: amqp.InstanceProperty, Value: d.Instance})
	}
	return open
}
