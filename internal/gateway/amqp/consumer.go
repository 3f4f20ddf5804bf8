package amqp

import (
	"fmt"
	"maps"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

const (
	// lookahead is how many deliveries the engine may run ahead of the socket, however
	// much credit the client grants.
	lookahead = 2048
	// resumeBytes is how much of a backlog is written before the socket gets its turn.
	resumeBytes = 256 << 10
)

// A consumer is the end of a link on which the client receives.
//
// The link counts credit in deliveries written, and the engine in tags handed out. The
// two drift apart with each drain and each message that is passed over, so the engine's
// allowance is always worked out afresh, as lastTag plus the link's credit.
type consumer struct {
	*link

	request engine.Subscribe
	// engine is nil on a link that has only asked a question.
	engine          *engine.Consumer
	settled         bool
	maxMessageBytes uint64
	defaultOutcome  wire.State
	started         bool

	deliveryCount, credit uint32
	lastTag, allowed      uint64
	unsettled             int
	// suspectUpTo is the last tag whose acknowledgement the client may have skipped.
	suspectUpTo uint64

	// drain is the client's latest wish. The engine runs one drain at a time: draining
	// is set while it does, and outdated if a flow has come in the meantime.
	drain, draining, outdated bool

	// backlog holds the events behind a delivery that cannot be written yet.
	backlog []engine.Event
	stalled bool
}

func (k *consumer) start() {
	k.started = true
	k.allow()
}

func (k *consumer) flow(p *wire.Flow) {
	if p.LinkCredit.Set {
		k.credit = p.Credit(k.deliveryCount)
	}
	k.drain, k.outdated = p.Drain, k.draining
	if k.engine == nil && k.request.Durable && k.credit > 0 {
		if err := k.subscribe(); err != nil {
			k.fail(err)
			return
		}
	}
	k.resume()
	k.allow()
}

// allow passes the link's credit on to the engine.
func (k *consumer) allow() {
	if !k.started || k.draining || k.engine == nil || k.endpoint == nil {
		return
	}
	k.allowed = k.lastTag + uint64(min(k.credit, lookahead))
	k.engine.Allow(k.allowed)
	if k.drain {
		k.draining, k.outdated = true, false
		k.engine.Drain()
	}
}

func (k *consumer) reportCredit() {
	k.session.write(&wire.Flow{
		Handle: wire.Some(k.handle), DeliveryCount: wire.Some(k.deliveryCount),
		LinkCredit: wire.Some(k.credit), Drain: k.drain && k.credit == 0,
	})
}

func (k *consumer) stop(how engine.Ending) {
	if k.engine != nil {
		k.engine.Close(how, 0)
	}
	k.backlog = nil
}

// forget waits for the client's detach even when the broker ended the link. Until then
// the client may accept a message in a transaction, which the engine must hear of to
// make the commit fail.
func (k *consumer) forget() {
	if k.unsettled > 0 {
		maps.DeleteFunc(k.session.unsettled, func(_ uint32, d delivery) bool { return d.consumer == k })
	}
}

func (k *consumer) receive(event *engine.Event) {
	switch {
	case k.endpoint == nil:
	case event.Kind == engine.ConsumerClosed:
		k.fail(event.Err)
	case len(k.backlog) > 0 || k.mustWait(event):
		k.backlog = append(k.backlog, *event)
	default:
		k.translate(event)
	}
}

// mustWait also arranges for resume to be called when the wait is over. A browser waits
// for credit that was taken back, as it has no way to return a message.
func (k *consumer) mustWait(event *engine.Event) bool {
	if event.Kind != engine.Delivered {
		return false
	}
	blocked := k.session.frames.Blocked()
	if blocked && !k.stalled {
		k.stalled = true
		k.session.stalled = append(k.session.stalled, k)
	}
	return blocked || k.credit == 0 && k.request.Browse
}

func (k *consumer) resume() {
	c := k.session.connection
	for len(k.backlog) > 0 && c.phase == serving && !k.mustWait(&k.backlog[0]) {
		if len(c.socket.Out) > resumeBytes {
			c.answers.later(k.resume)
			return
		}
		event := &k.backlog[0]
		k.backlog = k.backlog[1:]
		k.translate(event)
		*event = engine.Event{}
	}
}

func (k *consumer) translate(event *engine.Event) {
	switch event.Kind {
	case engine.Delivered:
		if event.Tag <= k.lastTag {
			return // It was recalled.
		}
		k.lastTag = event.Tag
		k.deliver(event)
		if k.allowed < k.lastTag+uint64(min(k.credit, lookahead/2)) {
			k.allow()
		}
	case engine.Drained:
		k.drained()
	default: // The end of a browse shows in the client's next drain.
	}
}

// drained uses up the credit that is left (AMQP 2.6.7), unless the engine stopped short
// of it for a reason other than having no more.
func (k *consumer) drained() {
	k.draining = false
	if k.outdated || k.credit > 0 && k.lastTag >= k.allowed {
		k.allow()
		return
	}
	k.deliveryCount += k.credit
	k.credit, k.allowed = 0, k.lastTag
	k.reportCredit()
	k.drain = false
}

func (k *consumer) deliver(event *engine.Event) {
	c := k.session.connection
	if k.credit == 0 {
		k.lastTag = k.engine.Recall(event.Tag)
		k.allowed = k.lastTag
		return
	}
	m, err := c.engine.Load(event)
	if err != nil {
		return // The engine has dealt with the message.
	}
	if m, err = m.In(message.AMQP); err != nil {
		k.engine.Settle(engine.Reject, nil, fmt.Sprintf("cannot be converted to AMQP: %v", err), event.Tag)
		return
	}
	var now int64
	if m.Expires != 0 {
		now = time.Now().UnixMilli()
	}
	c.header = m.AppendDeliveryHeader(c.header[:0], event.Failures, now)
	if size := uint64(len(c.header) + len(m.Data)); k.maxMessageBytes != 0 && size > k.maxMessageBytes {
		k.link.stop(engine.Clean) // No message is to blame.
		k.fail(wire.Errorf(wire.MessageSizeExceeded,
			"the next message has %d bytes; raise the link's max-message-size of %d", size, k.maxMessageBytes))
		return
	}
	k.write(m.Data, event.Tag)
}

func (k *consumer) write(data []byte, tag uint64) {
	s := k.session
	socket := s.connection.socket
	d := wire.Delivery{Handle: k.handle, Settled: k.settled, Payload: data}
	socket.Out = s.frames.Send(socket.Out, &d, s.connection.header)
	k.deliveryCount++
	k.credit--
	switch {
	case k.request.Browse:
	case k.settled:
		k.engine.Settle(engine.Accept, nil, "", tag)
	default:
		s.unsettled[d.ID] = delivery{k, tag}
		k.unsettled++
	}
}
