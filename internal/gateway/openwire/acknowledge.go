package openwire

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// acknowledge drops in silence what is stale: reconnects produce such
// acknowledgements, and an error would make Spring drop the whole connection.
func (c *connection) acknowledge(ack *wire.MessageAck) {
	c.replaying = false
	if k := c.consumer(ack.Consumer); k != nil {
		k.acknowledge(ack)
		if !k.listed {
			k.listed, c.acknowledging = true, append(c.acknowledging, k)
		}
	} else if t := c.transactions[ack.Transaction]; t != nil && consumes(ack) && !c.isWatcher(ack.Consumer) {
		t.tx.Doom(errNotHeld)
	}
	if ack.ResponseRequired {
		c.answers.CoverAcks()
	}
	c.answer(ack.Header)
}

// errNotHeld dooms a transaction that would otherwise commit its sends while the
// message that caused them goes to another consumer.
var errNotHeld = engine.Refuse(engine.ErrRolledBack,
	"it acknowledged a message that its consumer no longer holds, as happens in a reconnect; do its work again")

func consumes(ack *wire.MessageAck) bool {
	return ack.Kind == wire.AckStandard || ack.Kind == wire.AckIndividual
}

// flushAcks gives the engine a run of acknowledgements in one call per consumer.
func (c *connection) flushAcks() {
	for _, k := range c.acknowledging {
		if k.listed = false; !k.closed {
			k.settleAccepted()
			k.replenish()
		}
	}
	c.acknowledging = gateway.DropFirst(c.acknowledging, len(c.acknowledging))
}

func (k *consumer) settleAccepted() {
	if len(k.accepted) > 0 {
		k.source.Settle(engine.Accept, nil, "", k.accepted...)
		k.accepted = k.accepted[:0]
	}
}

func (k *consumer) acknowledge(ack *wire.MessageAck) {
	count := int(max(ack.Count, 0))
	switch {
	case ack.Kind == wire.AckDelivered:
		k.countDelivered(count)
		k.noteExpectedCopy(ack)
	case k.browser:
		k.acknowledgeBrowsed(ack.Kind, count)
	case consumes(ack) && !ack.Transaction.IsNull():
		k.take(ack)
	case consumes(ack):
		k.accept(ack)
	case k.spoiltByReconnect(ack):
		if ack.Kind == wire.AckPoison {
			k.giveUp(ack, engine.Release, "")
		}
	case ack.Kind == wire.AckRedelivered:
		k.source.Settle(engine.Retried, nil, "", k.tagsOf(k.covered(ack), nil)...)
	case ack.Kind == wire.AckExpired:
		k.countDelivered(1)
		k.giveUp(ack, engine.Expire, "")
	case ack.Kind == wire.AckPoison && isSuppression(ack):
		k.noteSuppressed(ack)
	case ack.Kind == wire.AckPoison:
		k.giveUp(ack, engine.Reject, poisonCause(ack.PoisonCause))
	}
}

// spoiltByReconnect reports whether a failed batch has a message that its consumer
// does not hold: the client kept it from an earlier socket, or let both that one
// and its new dispatch through. Such a batch can never commit, and the client
// retries it until it gives up all of it as poison. The others are not to blame.
func (k *consumer) spoiltByReconnect(ack *wire.MessageAck) bool {
	failed := ack.Kind == wire.AckRedelivered || (ack.Kind == wire.AckPoison && !isSuppression(ack))
	if !failed || !k.connection.reconnected {
		return false
	}
	s := k.covered(ack)
	return s.size() < int(ack.Count)
}

func poisonCause(e wire.Exception) string {
	if e.Message == "" {
		return "the consumer rejected the message"
	}
	return e.Message
}

func (k *consumer) acknowledgeBrowsed(kind wire.AckKind, count int) {
	if kind == wire.AckExpired {
		k.countDiscarded(count)
	} else if kind != wire.AckRedelivered {
		k.countAcknowledged(count)
	}
}

// covered finds the deliveries that an acknowledgement names. It trusts ids over counts.
func (k *consumer) covered(ack *wire.MessageAck) span {
	c, first, last := k.connection, &ack.First, &ack.Last
	switch {
	case last.IsNull():
		return span{}
	case first.IsNull() && (ack.Kind == wire.AckIndividual || ack.Count == 1):
		first = last
	case first.IsNull() && c.stamped(last):
		return span{to: k.held.upTo(last.BrokerSequence)}
	case first.IsNull():
		first = last
	}
	if c.stamped(first) && c.stamped(last) {
		return k.held.between(first.BrokerSequence, last.BrokerSequence)
	}
	return k.coveredAcrossReconnect(first, last)
}

// stamped reports whether a message id comes from a dispatch on this socket.
func (c *connection) stamped(id *wire.MessageID) bool {
	return id.BrokerSequence >= c.firstStamp && id.BrokerSequence <= c.lastStamp
}

// tagsOf appends the tags in a span, which the application has evidently seen.
func (k *consumer) tagsOf(s span, tags []uint64) []uint64 {
	k.held.each(s, func(d *delivery) { tags = append(tags, d.tag) })
	if s.to > s.from {
		k.seen = max(k.seen, k.held.fresh[s.to-1].tag)
	}
	return tags
}

func (k *consumer) accept(ack *wire.MessageAck) {
	s := k.covered(ack)
	k.reorders = k.reorders || (ack.Count > 1 && s.size() > int(ack.Count)) || k.reversed(ack)
	if k.reorders && ack.Kind == wire.AckStandard && s.to > s.from {
		k.acceptOvertaking(k.held.fresh[s.from], k.held.fresh[s.to-1], int(max(ack.Count, 0)))
	} else {
		k.accepted = k.tagsOf(s, k.accepted)
		k.release(s)
	}
	if ack.Kind == wire.AckIndividual {
		k.mode = explicitAcks
	} else if k.mode == unknownAcks {
		k.mode = blanketAcks
		k.acceptSuppressed()
	}
}

func (k *consumer) reversed(ack *wire.MessageAck) bool {
	return k.connection.stamped(&ack.First) && k.connection.stamped(&ack.Last) && ack.First.BrokerSequence > ack.Last.BrokerSequence
}

// acceptOvertaking serves a client that sorts its buffer by priority, whose ranges
// span messages that it has not handed out. All that is sure is that each end came
// after the earlier messages of at least its priority. The rest waits for a later range.
func (k *consumer) acceptOvertaking(early, late delivery, count int) {
	k.held.fresh = slices.DeleteFunc(k.held.fresh, func(d delivery) bool {
		sure := (d.tag <= early.tag && d.priority >= early.priority) || (d.tag <= late.tag && d.priority >= late.priority)
		if sure {
			k.accepted = append(k.accepted, d.tag)
		}
		return sure
	})
	k.countAcknowledged(count)
}

// take acknowledges in a transaction. The deliveries stay in the ledger until it
// commits, since after a rollback the client acknowledges them again.
func (k *consumer) take(ack *wire.MessageAck) {
	k.mode = explicitAcks
	t := k.connection.transactions[ack.Transaction]
	if t == nil {
		return // its commit is refused
	}
	s := k.covered(ack)
	if s.size() < int(max(ack.Count, 1)) {
		t.tx.Doom(errNotHeld)
	}
	k.countAcknowledged(k.firstAcknowledged(s))
	k.held.each(s, func(d *delivery) { d.takenBy = t })
	if t.taken == nil {
		t.taken = map[*consumer]int{}
	}
	t.taken[k] += s.size()
	k.settleAccepted()
	tags := k.tagsOf(s, k.accepted)
	k.source.Settle(engine.Accept, t.tx, "", tags...)
	k.accepted = tags[:0]
}

func (k *consumer) giveUp(ack *wire.MessageAck, outcome engine.Outcome, cause string) {
	s := k.covered(ack)
	var tags []uint64
	k.held.each(s, func(d *delivery) { tags = append(tags, d.tag) })
	k.release(s)
	k.source.Settle(outcome, nil, cause, tags...)
}

// release takes settled deliveries out of the ledger and frees their credit.
func (k *consumer) release(s span) {
	k.countAcknowledged(k.firstAcknowledged(s))
	k.held.remove(s)
}

// firstAcknowledged counts the deliveries in a span that no acknowledgement has covered.
func (k *consumer) firstAcknowledged(s span) (count int) {
	k.held.each(s, func(d *delivery) {
		if d.takenBy == nil && !d.suppressed {
			count++
		}
	})
	return count
}

// countDelivered notes messages that have left the client's buffer unacknowledged.
func (k *consumer) countDelivered(count int) {
	k.consumed = min(k.consumed+uint64(count), k.lastTag)
}

// countAcknowledged notes messages that may have been counted as delivered before.
func (k *consumer) countAcknowledged(count int) {
	k.acknowledged = min(k.acknowledged+uint64(count), k.lastTag)
	k.consumed = max(k.consumed, k.acknowledged)
}

// countDiscarded notes messages that the application never had.
func (k *consumer) countDiscarded(count int) {
	k.countDelivered(count)
	k.countAcknowledged(count)
}
