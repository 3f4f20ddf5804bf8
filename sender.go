package tidings

import (
	"fmt"
	"slices"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// maxSenders bounds the idle links kept for a broker that needs one per destination.
const maxSenders = 256

func (c *Conn) senderTo(to Destination) *sender {
	if c.relay {
		to = Destination{}
	}
	if s := c.senders[to]; s != nil {
		return s
	}
	if len(c.senders) >= maxSenders {
		c.dropIdleSenders()
	}
	s := &sender{conn: c, target: &amqp.Terminus{}}
	if !c.relay {
		s.target = to.terminus()
	}
	c.senders[to] = s
	return s
}

func (c *Conn) dropIdleSenders() {
	busy := map[*sender]bool{}
	if c.socket != nil {
		for _, p := range c.socket.unsettled {
			if p != nil {
				busy[p.sender] = true
			}
		}
	}
	for to, s := range c.senders {
		if len(s.unsent) == 0 && !busy[s] {
			delete(c.senders, to)
			if s.link != nil {
				s.link.detach(true)
			}
		}
	}
}

func (d Destination) terminus() *amqp.Terminus {
	return &amqp.Terminus{Address: d.Name, Capabilities: []amqp.Symbol{amqp.NodeCapabilities[d.Kind]}}
}

// A sender writes messages for one target in order, as the broker gives credit. It
// attaches a link whenever it needs one. The connection's lock guards it.
type sender struct {
	conn   *Conn
	target *amqp.Terminus
	link   *link
	unsent []*Confirmation
}

func (s *sender) add(p *Confirmation, payload *amqp.Encoder) {
	p.sender, p.payload = s, payload
	s.conn.unconfirmed++
	s.conn.unconfirmedBytes += len(*payload)
	s.unsent = append(s.unsent, p)
	s.pump()
}

func (s *sender) pump() {
	socket := s.conn.socket
	if socket == nil || len(s.unsent) == 0 {
		return
	}
	if s.link == nil || s.link.err != nil {
		name := fmt.Sprintf("tidings:sender:%s:%d", s.conn.id, s.conn.nextSerial())
		s.link = socket.attach(&amqp.Attach{Name: name, Role: amqp.Sender, Source: &amqp.Terminus{}, Target: s.target})
		s.link.sender = s
	}
	taken := 0
	for ; taken < len(s.unsent) && s.link.credit > 0 && s.link.open(); taken++ {
		s.transfer(s.unsent[taken])
	}
	clear(s.unsent[:taken])
	if taken == len(s.unsent) {
		s.unsent = s.unsent[:0]
	} else {
		s.unsent = s.unsent[taken:]
	}
}

func (s *sender) transfer(p *Confirmation) {
	l, socket := s.link, s.link.socket
	if p.resolved {
		return
	}
	if limit := l.answer.MaxMessageSize; limit > 0 && uint64(len(*p.payload)) > limit {
		p.resolve(fail(ErrLimit, "the message has %d bytes and the broker takes %d; split it, or raise limits.message-size",
			len(*p.payload), limit))
		return
	}
	delivery := amqp.Delivery{Handle: l.request.Handle, Payload: *p.payload}
	if p.tx != nil {
		delivery.State.Transaction = p.tx.id
	}
	socket.out = socket.session.Send(socket.out, &delivery, nil)
	l.count++
	l.credit--
	p.written = true
	// Behind a send in flight, more are likely to follow. Waiting for any of them flushes.
	if socket.unsettled = append(socket.unsettled, p); len(socket.unsettled) == 1 && p.tx == nil {
		socket.flush()
	} else {
		socket.flushSoon()
	}
}

// requeue puts the sends that a broken socket left unanswered before the unsent
// ones, and fails all that belong to a transaction, which ended with the socket.
func (s *sender) requeue(unanswered []*Confirmation, lost error) {
	s.unsent = slices.DeleteFunc(append(unanswered, s.unsent...), func(p *Confirmation) bool {
		if p.tx != nil {
			p.resolve(rolledBack(lost))
		} else if s.target.Coordinator {
			p.resolve(lost)
		}
		return p.resolved
	})
}

func (s *sender) failUnsent(cause error) {
	for _, p := range s.unsent {
		p.resolve(cause)
	}
	s.unsent = nil
}

func (s *sender) onDetach(l *link) {
	s.failUnsent(l.err)
	for i, p := range l.socket.unsettled {
		if p != nil && p.sender == s {
			p.resolve(l.err)
			l.socket.unsettled[i] = nil
		}
	}
	l.socket.trimUnsettled()
}

// onOutcome resolves the sends that a disposition answers.
func (s *socket) onOutcome(d *amqp.Disposition) {
	var err error
	switch d.State.Outcome {
	case amqp.Accepted, amqp.Declared:
	case amqp.Rejected, amqp.Released, amqp.Modified:
		err = refusal(d.State.Error, "did not take the message")
	default:
		if !d.Settled {
			return
		}
	}
	// Ids wrap around, so they are compared by their distance from the oldest.
	first, last := int32(d.First-s.firstUnsettled), int32(d.Last-s.firstUnsettled)
	for i := max(int(first), 0); i <= int(last) && i < len(s.unsettled); i++ {
		if p := s.unsettled[i]; p != nil {
			if d.State.Outcome == amqp.Declared {
				p.declared = slices.Clone(d.State.Transaction)
			}
			p.resolve(err)
			s.unsettled[i] = nil
		}
	}
	if !d.Settled {
		s.out = s.session.AppendDisposition(s.out, amqp.Disposition{Role: amqp.Sender, First: d.First, Last: d.Last, Settled: true})
	}
	s.trimUnsettled()
}

func (s *socket) trimUnsettled() {
	for len(s.unsettled) > 0 && s.unsettled[0] == nil {
		s.unsettled = s.unsettled[1:]
		s.firstUnsettled++
	}
}
