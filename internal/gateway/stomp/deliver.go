package stomp

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// notify tells the client of an event of a subscription.
func (s *session) notify(sub *subscription, event *engine.Event) {
	switch event.Kind {
	case engine.Delivered:
		s.deliver(sub, event)
	case engine.BrowseEnded:
		w := s.begin("MESSAGE")
		w.Header("destination", sub.address)
		w.Optional("subscription", sub.id)
		w.Header("message-id", "0")
		w.Header("browser", "end")
		s.socket.Out = w.End(nil)
	default:
		s.refuse("", fmt.Errorf("subscription %.40q: %w", sub.key(), event.Err))
	}
}

func (s *session) deliver(sub *subscription, event *engine.Event) {
	m, err := s.conn.Load(event)
	if err != nil {
		sub.finish(1)
		return
	}
	c, err := m.Content()
	if err != nil {
		sub.consumer.Settle(engine.Reject, nil, "it cannot be converted for STOMP: "+err.Error(), event.Tag)
		sub.finish(1)
		return
	}
	ack := sub.ackPrefix + strconv.FormatUint(event.Tag, 10)
	// An AMQP message need not have an id, but a MESSAGE must.
	id := cmp.Or(c.ID, ack)

	w := s.begin("MESSAGE")
	w.Header("destination", s.source(sub, cmp.Or(event.Destination, c.Destination)))
	w.Optional("subscription", sub.id)
	w.Header("message-id", id)
	if sub.ackMode != ackAuto && s.parser.Version >= wire.V12 {
		w.Header("ack", ack)
	}
	writeDeliveryState(&w, event)
	w.Optional("reply-to", s.format(c.ReplyTo))
	w.Optional("original-destination", s.format(originalDestination(c, event.Destination)))
	writeHeaders(&w, c)
	s.socket.Out = writeBody(&w, c, sub.asXStream)

	if sub.ackMode == ackAuto {
		s.acceptWhenWritten(sub, event.Tag)
	} else {
		sub.held = append(sub.held, delivery{tag: event.Tag, messageID: id})
	}
}

// source names a destination as the client did, if it is the subscription's own.
func (s *session) source(sub *subscription, d message.Destination) string {
	if d == sub.destination {
		return sub.address
	}
	return s.format(d)
}

// originalDestination is where a dead letter came from, or where a message that
// reached its queue by another name was sent.
func originalDestination(c *message.Content, queue message.Destination) message.Destination {
	if c.OriginalDestination.IsZero() && !queue.IsZero() && queue != c.Destination {
		return c.Destination
	}
	return c.OriginalDestination
}

func writeDeliveryState(w *wire.Writer, event *engine.Event) {
	if event.Failures > 0 {
		w.Header("redelivered", "true")
		w.Number("JMSXDeliveryCount", int64(event.Failures)+1)
	}
	if event.FirstOfGroup {
		w.Header("JMSXGroupFirstForConsumer", "true")
	}
}
