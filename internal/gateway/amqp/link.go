package amqp

import (
	"errors"
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A link lasts from the client's attach to the client's detach.
type link struct {
	session *session
	handle  uint32
	// endpoint is nil once the broker has refused or ended the link. Frames that were
	// already under way are then ignored.
	endpoint endpoint
	// consumer is the endpoint of a link on which the client receives, and outlasts it.
	consumer *consumer
	// temporary is the dynamic node that lives as long as the link.
	temporary message.Destination
}

// An endpoint is the broker's end of a link: an [inbound] or a [consumer].
type endpoint interface {
	// start is called once the client has been sent the broker's attach.
	start()
	flow(p *wire.Flow)
	reportCredit()
	stop(how engine.Ending)
}

func (s *session) attach(p *wire.Attach) error {
	c := s.connection
	if s.links[p.Handle] != nil {
		return wire.Errorf(wire.HandleInUse, "handle %d on channel %d already has a link", p.Handle, s.channel)
	}
	if c.links >= maxLinks {
		return wire.Errorf(wire.ResourceLimitExceeded, "the connection has %d links; close producers and consumers after use", maxLinks)
	}
	l := &link{session: s, handle: p.Handle}
	s.links[p.Handle] = l
	c.links++

	reply := &wire.Attach{
		Name: p.Name, Handle: p.Handle, Role: !p.Role, Source: p.Source, Target: p.Target,
		SenderSettleMode: p.SenderSettleMode, ReceiverSettleMode: p.ReceiverSettleMode,
	}
	var err error
	if p.Role == wire.Sender {
		if err = l.attachInbound(p, reply); err != nil {
			reply.Target = nil
		}
	} else if err = l.attachConsumer(p, reply); err != nil {
		reply.Source = nil
	}
	c.answers.later(func() {
		if s.write(reply); l.endpoint != nil {
			l.endpoint.start()
		}
	})
	if err != nil {
		l.fail(err)
	}
	return fatal(err)
}

// fatal returns those errors that end the connection instead of one request, so that a
// client that reconnects by itself repeats the request.
func fatal(err error) error {
	if errors.Is(err, engine.ErrUnavailable) {
		return err
	}
	return nil
}

// node returns the destination that a terminus names, creating it if it is dynamic. It
// then writes the new address into the terminus.
func (l *link) node(t *wire.Terminus) (d message.Destination, err error) {
	conn := l.session.connection.engine
	kind, stated := nodeKind(t)
	if t.Dynamic {
		d.Kind = message.TempQueue
		if kind.IsTopic() {
			d.Kind = message.TempTopic
		}
		if d, err = conn.CreateTemporary(d); err == nil {
			l.temporary, t.Address = d, d.Name
		}
		return d, err
	}
	// A plain client may call a temporary queue that it replies to just a queue.
	if found := conn.Resolve(t.Address); !stated || found.Kind.IsTemporary() && found.Kind.IsTopic() == kind.IsTopic() {
		return found, nil
	}
	return message.ParseDestination(t.Address, kind), nil
}

func nodeKind(t *wire.Terminus) (kind message.Kind, stated bool) {
	if i := slices.IndexFunc(wire.NodeCapabilities[:], t.Has); i >= 0 {
		return message.Kind(i), true
	}
	if t.Has(wire.Shared) {
		return message.Topic, true
	}
	return message.Queue, false
}

func (l *link) reportCredit() {
	if l.endpoint != nil {
		l.endpoint.reportCredit()
	}
}

func (l *link) stop(how engine.Ending) {
	if l.endpoint != nil {
		l.endpoint.stop(how)
		l.endpoint = nil
	}
}

func (l *link) deleteTemporary() error {
	d := l.temporary
	if d.IsZero() {
		return nil
	}
	l.temporary = message.Destination{}
	return l.session.connection.engine.DeleteDestination(d)
}

// fail ends the link from the broker's side.
func (l *link) fail(cause error) {
	l.stop(engine.Lost)
	_ = l.deleteTemporary() // One that is still in use goes with the connection.
	l.session.connection.answers.later(func() {
		l.session.write(&wire.Detach{Handle: l.handle, Closed: true, Error: toWire(cause)})
	})
}

func (s *session) detach(p *wire.Detach) error {
	l, err := s.link(p.Handle)
	if err != nil {
		return err
	}
	c := s.connection
	delete(s.links, p.Handle)
	c.links--
	k := l.consumer
	if k != nil {
		k.forget()
	}
	if l.endpoint == nil {
		return nil // This answers the broker's detach, and must not end a subscription.
	}
	l.stop(ending(p.Error))
	err = l.deleteTemporary()
	if k != nil && p.Closed && p.Error == nil {
		err = errors.Join(err, k.unsubscribe())
	}
	reply := &wire.Detach{Handle: p.Handle, Closed: p.Closed, Error: toWire(err)}
	if k != nil {
		c.answers.CoverAcks()
	}
	c.answers.later(func() { s.write(reply) })
	return nil
}
