package amqp

import (
	"math"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
)

// Qpid JMS restores a transacted session without its coordinator if the application is
// inside a send, acknowledgement or commit during the failover. Until its next commit,
// which it rolls back by itself, it then drops the acknowledgement of each message that
// the application takes (AmqpConsumer.handleAccepted). Only after that does it attach
// the coordinator, which at any other time comes before the session's first delivery.
//
// So some of the deliveries that precede a coordinator may be forgotten, and the rest are
// prefetched. The client takes them in order: the first that it accepts tells them apart.

// skipPatience is how long the broker waits for that before it takes back the oldest,
// in case all were forgotten. Its redelivery is then the first to be accepted.
const skipPatience = 2 * time.Second

// takenBack is the tag of a delivery that the client may yet accept, though it has
// returned to its queue.
const takenBack = 0

var errTakenBack = engine.Refuse(engine.ErrIllegalState, "it acknowledged a message that a failover had left in doubt")

// suspectSkips is called when Qpid JMS attaches a coordinator.
func (s *session) suspectSkips() {
	for _, l := range s.links {
		if k := l.consumer; k != nil && k.unsettled > 0 {
			k.suspectUpTo = k.lastTag
			k.probeSkips()
		}
	}
}

func (k *consumer) probeSkips() {
	c := k.session.connection
	c.socket.After(skipPatience, func() {
		if k.endpoint != nil && k.suspectUpTo != 0 && k.takeBack(k.suspectUpTo, 1) {
			c.settlement.flush()
			k.probeSkips()
		}
	})
}

// returnSkipped is called with each tag that the client accepts in a transaction.
func (k *consumer) returnSkipped(accepted uint64) {
	if k.suspectUpTo != 0 {
		k.takeBack(min(max(accepted, 1)-1, k.suspectUpTo), math.MaxInt)
		k.suspectUpTo = 0
	}
}

// takeBack fails the oldest deliveries up to a tag, and reports whether there were any.
func (k *consumer) takeBack(upTo uint64, most int) bool {
	s, taken := k.session, 0
	for _, id := range s.unsettledWithin(0, math.MaxUint32) {
		if d := s.unsettled[id]; d.consumer == k && d.tag != takenBack && d.tag <= upTo && taken < most {
			s.unsettled[id] = delivery{k, takenBack}
			s.connection.settlement.add(verdict{consumer: k, outcome: engine.Fail}, d.tag)
			taken++
		}
	}
	return taken > 0
}
