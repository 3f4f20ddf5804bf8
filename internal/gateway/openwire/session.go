// Package openwire serves ActiveMQ Classic's clients, unchanged.
//
// Much of JMS happens inside those clients: they redeliver after a rollback,
// suppress what they take for duplicates, and replay their state after a
// reconnect. This package follows what the client holds, and tells the engine
// what that means for each delivery.
package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

const (
	// framingBytes is what a frame may hold beyond the limits on a message.
	framingBytes = 32 << 10
	// headBytes is how much of an oversize frame is read before the rest is discarded.
	headBytes = 64 << 10
)

// A session is one client's socket. Its [gateway.Socket] calls it one call at a time.
type session struct {
	socket  *gateway.Socket
	decoder wire.Decoder
	encoder wire.Encoder
	// jmsPackage is where the client keeps the JMS classes. The handshake sets it.
	jmsPackage string
	// discarding counts the bytes of an oversize frame that are still to come.
	discarding int
	// connection is nil until the first login.
	connection *connection
	// response is reused, since nearly every persistent send needs one.
	response wire.Response
}

// NewSession starts OpenWire on a socket.
func NewSession(socket *gateway.Socket) gateway.Session {
	s := &session{socket: socket}
	s.write(newOffer())
	return s
}

func (s *session) write(command wire.Command) {
	s.socket.Out = s.encoder.Append(s.socket.Out, command)
}

func (s *session) loggedIn() bool { return s.connection != nil && !s.connection.closed }

// Receive obeys the frames in data, and then tells the engine what they add up to.
func (s *session) Receive(data []byte) (used int, err error) {
	for n := -1; n != 0 && err == nil; used += n {
		n, err = s.receiveFrame(data[used:])
	}
	s.decoder.Forget()
	if s.connection != nil {
		s.connection.flushAcks()
		s.connection.answers.Request(s.connection.conn)
	}
	return used, err
}

// receiveFrame uses no bytes if data holds too few.
func (s *session) receiveFrame(data []byte) (used int, err error) {
	if s.discarding > 0 {
		used = min(s.discarding, len(data))
		s.discarding -= used
		return used, nil
	}
	if len(data) <= wire.PrefixBytes {
		return 0, nil
	}
	size, frame := int(int32(binary.BigEndian.Uint32(data))), data[wire.PrefixBytes:]
	if err := s.admit(wire.Type(frame[0]), size); err != nil {
		return 0, err
	}
	if limits := s.socket.Broker().Limits(); size > limits.MessageBytes+limits.HeaderBytes+framingBytes {
		return s.refuseOversize(frame, size)
	}
	if len(frame) < size {
		return 0, nil
	}
	command, err := s.decoder.Decode(frame[:size])
	if err != nil {
		return 0, err
	}
	return wire.PrefixBytes + size, s.obey(command)
}

// admit judges a frame by its start, so that nothing but the login is parsed for
// a client that has not logged in.
func (s *session) admit(t wire.Type, size int) error {
	switch {
	case (s.jmsPackage == "") != (t == wire.TypeWireFormatInfo) || size < 1:
		return errors.New("a frame is not OpenWire or is out of place; check the client's protocol and port")
	case s.connection != nil:
		return nil
	case size > s.socket.Broker().Limits().LoginBytes:
		return fmt.Errorf("a frame of %d bytes came before the login; check the client's protocol", size)
	}
	switch t {
	case wire.TypeWireFormatInfo, wire.TypeKeepAliveInfo, wire.TypeConnectionControl,
		wire.TypeConnectionInfo, wire.TypeShutdownInfo:
		return nil
	default:
		return fmt.Errorf("a command of type %d came before the login", t)
	}
}

// refuseOversize answers a message that is too large to buffer. Closing the socket
// would make a failover client send it again for ever.
func (s *session) refuseOversize(frame []byte, size int) (used int, err error) {
	head := min(size, headBytes)
	if len(frame) < head {
		return 0, nil
	}
	m, err := s.decoder.DecodeHead(frame[:head])
	if err != nil || !s.loggedIn() {
		return 0, fmt.Errorf("a frame of %d bytes is over the limit and is not a send", size)
	}
	s.connection.refuseSend(m, size, tooLarge(m, size, s.socket.Broker().Limits().MessageBytes, "message"))
	s.discarding = size - head
	return wire.PrefixBytes + head, nil
}

// obey returns an error only to end the socket. A refusal goes to the client.
func (s *session) obey(command wire.Command) error {
	switch c := command.(type) {
	case *wire.WireFormatInfo:
		return s.shakeHands(c)
	case *wire.ConnectionInfo:
		return s.logIn(c)
	case *wire.Signal:
		return s.obeySignal(c)
	case *wire.ConnectionControl:
		s.respond(c.Header)
	case *wire.Response:
		// A failover client replays one with an XA step that is still unanswered.
	default:
		if s.loggedIn() {
			s.connection.obey(command)
		} else if command.Head().ResponseRequired {
			s.refuse(*command.Head(), engine.Refuse(engine.ErrIllegalState, "the connection is closed"))
		}
	}
	return nil
}

func (s *session) obeySignal(signal *wire.Signal) error {
	if signal.Kind == wire.TypeKeepAliveInfo {
		if signal.ResponseRequired {
			s.sendKeepAlive()
		}
		return nil
	}
	s.respond(signal.Header)
	if signal.Kind == wire.TypeShutdownInfo {
		return io.EOF
	}
	return nil
}

// respond reports success at once, if the client asked to hear of it.
func (s *session) respond(to wire.Header) {
	if to.ResponseRequired {
		s.response = wire.Response{Kind: wire.TypeResponse, CorrelationID: to.CommandID}
		s.write(&s.response)
	}
}

// refuse reports a failure to its caller or, if nobody waits, to the application's
// exception listener.
func (s *session) refuse(to wire.Header, cause error) {
	exception := exceptionFor(cause, s.jmsPackage)
	if to.ResponseRequired {
		s.write(&wire.Response{Kind: wire.TypeExceptionResponse, CorrelationID: to.CommandID, Exception: exception})
	} else {
		s.write(&wire.ConnectionError{Exception: exception})
	}
}

// Handle translates an event of the engine.
func (s *session) Handle(event *engine.Event) error {
	s.connection.handle(event)
	return nil
}

// Close has nothing to release: the Socket stops the timers and closes the connection.
func (s *session) Close() {}
