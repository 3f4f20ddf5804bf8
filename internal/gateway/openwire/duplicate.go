package openwire

import (
	"slices"
	"strings"

	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// An ackMode is what a consumer's acknowledgements have shown of its session's
// mode, which is never sent.
//
// A failover client hides a message that it has handed to the application before,
// and gives it up as poison. That usually means an acknowledgement was lost in a
// reconnect, and the message is done. But the application may still be working on
// it, and may yet fail. The mode tells the two apart.
type ackMode uint8

const (
	// unknownAcks leaves a suppressed message unsettled until the mode shows. If the
	// consumer closes first, the message returns to its queue.
	unknownAcks ackMode = iota
	// blanketAcks are automatic or cover all that went before. The client clears its
	// audit of whatever it has not acknowledged, so a suppressed message is done.
	blanketAcks
	// explicitAcks are individual or transacted. A suppressed message stays until
	// the application acknowledges it, and otherwise returns to its queue.
	explicitAcks
)

func isSuppression(ack *wire.MessageAck) bool {
	cause := ack.PoisonCause.Message
	return strings.HasPrefix(cause, "Suppressing duplicate delivery") || strings.HasPrefix(cause, "Duplicate delivery to")
}

func (k *consumer) noteSuppressed(ack *wire.MessageAck) {
	if index, found := k.held.search(ack.Last.BrokerSequence); found {
		k.countDiscarded(1)
		k.held.setAside(index, true)
		if k.mode == blanketAcks {
			k.acceptSuppressed()
		}
	}
	k.pullAgain()
}

// acceptSuppressed settles the messages whose acknowledgement was lost with an
// earlier socket. One that this socket delivered twice, because the engine took it
// back from a slow consumer, has not been processed.
func (k *consumer) acceptSuppressed() {
	if !k.connection.reconnected {
		return
	}
	k.held.copies = slices.DeleteFunc(k.held.copies, func(d delivery) bool {
		done := d.suppressed && !k.siblingHolds(d.identity)
		if done {
			k.accepted = append(k.accepted, d.tag)
		}
		return done
	})
}

// siblingHolds reports whether a consumer of the same destination on this
// connection, k included, has a message in hand.
func (k *consumer) siblingHolds(identity uint64) bool {
	for _, g := range k.connection.groups {
		for _, other := range g.consumers {
			sameAudit := other == k || (other.destination == k.destination && !k.destination.Kind.IsTopic())
			if sameAudit && indexOf(other.held.fresh, identity) >= 0 {
				return true
			}
		}
	}
	return false
}

// noteExpectedCopy recognises the receipt that a transacted client sends for a
// message that it has kept from before a reconnect. It throws the new dispatch
// away, and goes on with the one it has.
func (k *consumer) noteExpectedCopy(ack *wire.MessageAck) {
	if !k.connection.reconnected || !ack.First.IsNull() || ack.Count != 1 {
		return
	}
	if index, found := k.held.search(ack.Last.BrokerSequence); found {
		k.held.setAside(index, false)
		k.pullAgain()
	}
}

// coveredAcrossReconnect finds a range that starts with a message dispatched on an
// earlier socket. The client has those ahead of all that came on this one.
func (k *consumer) coveredAcrossReconnect(first, last *wire.MessageID) span {
	c, held := k.connection, &k.held
	if !c.reconnected {
		return span{}
	}
	// The client may not have met the new dispatch of a message that it names.
	for _, id := range []*wire.MessageID{first, last} {
		if identity := identityOf(id); !c.stamped(id) && indexOf(held.copies, identity) < 0 {
			if index := indexOf(held.fresh, identity); index >= 0 {
				held.setAside(index, false)
			}
		}
	}
	s := span{copies: held.copiesBetween(identityOf(first), identityOf(last))}
	if c.stamped(last) {
		s.to = held.upTo(last.BrokerSequence)
	}
	return s
}
