package amqp

import (
	"cmp"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A session is an AMQP session: links that share a window and a numbering of deliveries.
type session struct {
	connection *connection
	channel    uint16
	frames     *wire.Session
	links      map[uint32]*link
	// unsettled holds the broker's deliveries by id, until the client decides on them.
	unsettled map[uint32]delivery
	// stalled holds the consumers that wait for the client to open its window.
	stalled []*consumer
	// postponed is its part of the connection's count.
	postponed int
}

func (c *connection) begin(channel uint16, p *wire.Begin) error {
	if c.sessions[channel] != nil || p.RemoteChannel.Set || channel > maxChannel {
		return wire.Errorf(wire.NotAllowed, "cannot begin a session on channel %d; use a free one up to %d", channel, maxChannel)
	}
	s := &session{
		connection: c,
		channel:    channel,
		frames:     wire.NewSession(channel, min(cmp.Or(c.peerFrameBytes, maxFrameBytes), maxFrameBytes)),
		links:      map[uint32]*link{},
		unsettled:  map[uint32]delivery{},
	}
	c.sessions[channel] = s
	c.socket.Out = s.frames.OnBegin(c.socket.Out, p)
	reply := s.frames.Begin()
	reply.RemoteChannel = wire.Some(channel)
	c.answers.later(func() { s.write(reply) })
	return nil
}

func (s *session) dispatch(p wire.Performative) error {
	switch p := p.(type) {
	case *wire.Transfer:
		return s.transfer(p)
	case *wire.Disposition:
		s.disposition(p)
	case *wire.Flow:
		return s.flow(p)
	case *wire.Attach:
		return s.attach(p)
	case *wire.Detach:
		return s.detach(p)
	case *wire.End:
		s.end(ending(p.Error))
	default:
		return wire.Errorf(wire.NotAllowed, "the connection is already open")
	}
	return nil
}

func (s *session) link(handle uint32) (*link, error) {
	if l := s.links[handle]; l != nil {
		return l, nil
	}
	return nil, wire.Errorf(wire.UnattachedHandle, "handle %d on channel %d has no link", handle, s.channel)
}

func (s *session) transfer(p *wire.Transfer) error {
	socket := s.connection.socket
	socket.Out = s.frames.OnTransfer(socket.Out)
	l, err := s.link(p.Handle)
	if err != nil || l.endpoint == nil {
		return err
	}
	in, ok := l.endpoint.(*inbound)
	if !ok {
		return wire.Errorf(wire.NotAllowed, "handle %d on channel %d is a receiver, and cannot send", p.Handle, s.channel)
	}
	return in.transfer(p)
}

func (s *session) flow(p *wire.Flow) error {
	c := s.connection
	echo := p.Echo
	p.Echo = false // It is answered here, in order.
	c.socket.Out = s.frames.OnFlow(c.socket.Out, p)
	s.countPostponed(s.frames.Postponed())
	if len(s.stalled) > 0 && !s.frames.Blocked() {
		stalled := s.stalled
		s.stalled = nil
		for _, k := range stalled {
			k.stalled = false
			k.resume()
		}
	}
	if !p.Handle.Set {
		if echo {
			c.answers.later(func() { s.write(&wire.Flow{}) })
		}
		return nil
	}
	l, err := s.link(p.Handle.Value)
	if err != nil || l.endpoint == nil {
		return err
	}
	if l.endpoint.flow(p); echo {
		c.answers.later(l.reportCredit)
	}
	return nil
}

func (s *session) end(how engine.Ending) {
	c := s.connection
	// A temporary destination goes last, as it cannot be deleted under a consumer.
	for _, l := range s.links {
		l.stop(how)
	}
	for _, l := range s.links {
		_ = l.deleteTemporary() // One that is still in use goes with the connection.
	}
	c.links -= len(s.links)
	delete(c.sessions, s.channel)
	c.answers.afterAcks(func() {
		c.socket.Out = s.frames.Append(c.socket.Out, &wire.End{})
		s.countPostponed(0)
	})
}

// write sends a frame behind any transfers that wait for the client's window.
func (s *session) write(p wire.Performative) {
	socket := s.connection.socket
	socket.Out = s.frames.AppendInOrder(socket.Out, p)
	s.countPostponed(s.frames.Postponed())
}

func (s *session) countPostponed(frames int) {
	s.connection.postponed += frames - s.postponed
	s.postponed = frames
}

func (s *session) writeDisposition(p wire.Disposition) {
	socket := s.connection.socket
	socket.Out = s.frames.AppendDisposition(socket.Out, p)
}
