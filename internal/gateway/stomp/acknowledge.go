package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
)

// ackSeparator joins the number of a subscription and the tag of a delivery in an
// ack header. It needs no escaping.
const ackSeparator = "-"

// A window is the deliveries that a subscription has been given and not finished.
type window struct {
	prefetch uint64
	// finished counts the deliveries that no longer take up the prefetch.
	finished  uint64
	ackPrefix string
	// held await the client's acknowledgement, in the order of their tags.
	held []delivery
	// accepted await the next call to the engine.
	accepted []uint64
}

type delivery struct {
	tag       uint64
	messageID string
}

func (sub *subscription) grantCredit() {
	if !sub.stopped {
		sub.consumer.Allow(sub.finished + sub.prefetch)
	}
}

func (sub *subscription) finish(deliveries int) {
	sub.finished += uint64(deliveries)
	sub.grantCredit()
}

func (sub *subscription) settle(outcome engine.Outcome, tx *engine.Tx, cause string, tags []uint64) {
	if !sub.browsing {
		sub.consumer.Settle(outcome, tx, cause, tags...)
	}
	sub.finish(len(tags))
}

// close returns what the client holds. STOMP does not tell which messages the
// application has seen. Only the oldest counts as failed: that ends a poison message,
// and does not wear out those prefetched behind it.
func (sub *subscription) close() {
	var seen uint64
	if len(sub.held) > 0 {
		seen = sub.held[0].tag
	}
	sub.consumer.Close(engine.Clean, seen)
	sub.held = nil
}

// gather notes that a subscription is about to add to its accepted deliveries.
func (t *subscriptionTable) gather(sub *subscription) {
	if len(sub.accepted) == 0 {
		t.unsettled = append(t.unsettled, sub)
	}
}

// settle passes the acknowledgements that have gathered to the engine.
func (s *session) settle() {
	t := &s.subscriptions
	for _, sub := range t.unsettled {
		sub.settle(engine.Accept, nil, "", sub.accepted)
		sub.accepted = sub.accepted[:0]
	}
	clear(t.unsettled)
	t.unsettled = t.unsettled[:0]
}

// acknowledge obeys an ACK or a NACK.
func (s *session) acknowledge(o *options, receipt string) error {
	id, requeue := o.Get("id", "message-id"), o.flag("requeue", true)
	tx, err := s.transaction(o)
	if err = cmp.Or(err, o.err); err != nil {
		return err
	}
	if id == "" {
		return errors.New("header id (STOMP 1.2) or message-id is missing")
	}
	sub, position := s.subscriptions.findDelivery(o.text("subscription"), id)
	switch {
	case sub == nil && (tx != nil || receipt != ""):
		return fmt.Errorf("message %.80q awaits no acknowledgement; check the id, and the ack header of the SUBSCRIBE", id)
	case sub == nil:
		s.ignoreAcknowledgement(id)
	case o.Command == "NACK" && requeue:
		sub.settle(engine.Fail, nil, "", sub.take(position, nil))
	case o.Command == "NACK":
		sub.settle(engine.Reject, nil, "a STOMP client sent NACK with requeue:false", sub.take(position, nil))
	case tx != nil:
		sub.settle(engine.Accept, tx, "", sub.take(position, nil))
	default:
		s.subscriptions.gather(sub)
		sub.accepted = sub.take(position, sub.accepted)
	}
	s.reply(reply{receipt: receipt, coversAcks: tx == nil})
	return nil
}

// ignoreAcknowledgement spares a client that acknowledges twice, or just after it
// has unsubscribed, the loss of its connection.
func (s *session) ignoreAcknowledgement(id string) {
	if !s.subscriptions.warned {
		s.subscriptions.warned = true
		s.socket.Log().Warn("ignoring acknowledgements of messages that await none", "first", fmt.Sprintf("%.80s", id))
	}
}

// findDelivery returns the subscription that holds a delivery, or nil, and the
// position there. The id is an ack header, or else the id of a message.
func (t *subscriptionTable) findDelivery(subscriptionID, id string) (*subscription, int) {
	if sub, position := t.findByAck(id); sub != nil {
		return sub, position
	}
	hasID := func(d delivery) bool { return d.messageID == id }
	if sub := t.byKey[subscriptionID]; sub != nil {
		if position := slices.IndexFunc(sub.held, hasID); position >= 0 {
			return sub, position
		}
		return nil, 0
	}
	for _, sub := range t.byKey {
		if position := slices.IndexFunc(sub.held, hasID); position >= 0 {
			return sub, position
		}
	}
	return nil, 0
}

func (t *subscriptionTable) findByAck(ack string) (*subscription, int) {
	if strings.HasPrefix(ack, "ID:") {
		return nil, 0
	}
	// Neither a subscription nor a tag is 0, which is what a failure to parse gives.
	numberText, tagText, _ := strings.Cut(ack, ackSeparator)
	number, _ := strconv.ParseUint(numberText, 10, 64)
	tag, _ := strconv.ParseUint(tagText, 10, 64)
	sub := t.byNumber[number]
	if sub == nil {
		return nil, 0
	}
	position, found := slices.BinarySearchFunc(sub.held, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	if !found {
		return nil, 0
	}
	return sub, position
}

// take removes what an acknowledgement of the delivery at a position covers, and
// appends its tags.
func (sub *subscription) take(position int, tags []uint64) []uint64 {
	count := position + 1
	if sub.ackMode == ackIndividual {
		// Moving it to the front costs little, since clients mostly go in order.
		taken := sub.held[position]
		copy(sub.held[1:], sub.held[:position])
		sub.held[0], count = taken, 1
	}
	for _, d := range sub.held[:count] {
		tags = append(tags, d.tag)
	}
	clear(sub.held[:count])
	sub.held = sub.held[count:]
	return tags
}
