package openwire

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// A transacted client gives up, unseen, a message that has failed more often than
// its limit, unless this property shows that the broker is managing the retries.
const (
	clientRedeliveryLimit   = 6
	redeliveryDelayProperty = "redeliveryDelay"
)

// outgoing is the storage that a connection reuses for every dispatch.
type outgoing struct {
	dispatch wire.MessageDispatch
	message  wire.Message
	names    wire.Names
}

func (k *consumer) deliver(event *engine.Event) {
	c, out := k.connection, &k.connection.outgoing
	k.lastTag = event.Tag
	if err := k.load(event, &out.message); err != nil {
		k.skip(event.Tag, err)
		return
	}
	c.lastStamp++
	out.message.ID.BrokerSequence, out.message.FirstOfGroup = c.lastStamp, event.FirstOfGroup
	if !k.browser {
		d := delivery{tag: event.Tag, stamp: c.lastStamp, priority: out.message.Priority}
		if c.reconnected {
			d.identity = identityOf(&out.message.ID)
		}
		k.held.add(d)
	}
	k.pulling.end()
	out.dispatch = wire.MessageDispatch{
		Consumer: k.id, Destination: out.message.Destination, Message: &out.message, Redeliveries: int32(event.Failures),
	}
	c.write(&out.dispatch)
	out.message = wire.Message{} // lets go of the body
}

// errGone is the result of loading a message that the engine has already dealt with.
var errGone = errors.New("the message is gone")

func (k *consumer) load(event *engine.Event, out *wire.Message) error {
	stored, err := k.connection.conn.Load(event)
	if err != nil {
		return errGone
	}
	m, err := stored.In(message.OpenWire)
	if err == nil && (event.Managed || event.Failures > clientRedeliveryLimit) {
		m, err = m.Amend(&message.Amendment{
			Envelope: m.Envelope, Set: []message.Property{{Name: redeliveryDelayProperty, Value: int64(0)}},
		})
	}
	if err == nil {
		err = m.ToOpenWire(out, &k.connection.outgoing.names)
	}
	if err != nil {
		return fmt.Errorf("the message cannot be given to an OpenWire client: %w", err)
	}
	if stored.Encoding != message.OpenWire {
		// Its identity comes from its bytes, which another message may share.
		out.ID.Sequence = int64(event.MessageID)
	}
	if through := k.through(event, m.Destination); through != m.Destination {
		if out.OriginalDestination.IsNull() {
			out.OriginalDestination = out.Destination
		}
		out.Destination = through.OpenWire()
	}
	return nil
}

// through returns the one destination by which a message reached the consumer.
// The client's audit for duplicates is kept by destination, so the copies of a
// message pass it only if each names its own.
func (k *consumer) through(event *engine.Event, addressed message.Destination) message.Destination {
	if !event.Destination.IsZero() {
		return event.Destination
	}
	if addressed == k.destination || len(k.members) == 0 {
		return addressed
	}
	for _, topic := range addressed.Members(make([]message.Destination, 0, 4)) {
		for _, wanted := range k.members {
			if topic.Kind == wanted.Kind && message.Match(wanted.Name, topic.Name) {
				return topic
			}
		}
	}
	return k.members[0] // a route led here
}

// skip passes over a delivery that cannot be made, and returns its credit.
func (k *consumer) skip(tag uint64, cause error) {
	if !k.browser && !errors.Is(cause, errGone) {
		k.source.Settle(engine.Reject, nil, cause.Error(), tag)
	}
	k.countDiscarded(1)
	k.replenish()
	if k.pulling.waiting {
		k.pullAgain()
	}
}

func (k *consumer) dispatchNothing() {
	k.connection.write(&wire.MessageDispatch{Consumer: k.id, Destination: k.destination.OpenWire()})
}
