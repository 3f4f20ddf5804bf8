package gateway

import (
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
)

const (
	// Without a claim on the broker's budget, a connection holds at most unclaimedBytes
	// of unfinished messages, and sends none above largeBytes.
	unclaimedBytes = 256 << 10
	largeBytes     = maxPooledBytes
	// leastProgressBytes is what a sender who keeps others waiting must add to its
	// message within each stall time-out.
	leastProgressBytes = 256 << 10
	// spoolDelay is how long a slow consumer's message may keep others waiting before
	// it moves to disk.
	spoolDelay = time.Second
)

// A share is a socket's claim on a budget, with the timer that watches its use.
// The zero value claims nothing.
type share struct {
	claim     *broker.Claim
	stopWatch func()
}

func (h *share) release() {
	if h.claim != nil {
		h.claim.Release()
		h.stopWatch()
		*h = share{}
	}
}

func (h *share) waits() bool { return h.claim != nil && h.claim.Waits() }

// large is the state of the large message that is arriving, and the one that is leaving.
// The two have separate budgets, since a client may not read until it has written.
type large struct {
	in, out share
	// assembling is what the Session holds of unfinished messages.
	assembling int
	// arrived is the size of all that is unfinished, and checked what that was when
	// the sender's progress was last looked at, or zero if it has had to wait since.
	arrived, checked int
	parcel           *parcel // the write under way, if it is large
}

// Assembling tells the socket how many bytes of unfinished messages the Session
// holds, besides those that it has left unused.
func (s *Socket) Assembling(bytes int) { s.large.assembling = bytes }

// awaitRoom returns once the client may send more, given its unused bytes. Buffers
// double, so it claims twice what they hold.
func (s *Socket) awaitRoom(unused int) {
	l := &s.large
	if l.arrived = unused + l.assembling; l.arrived <= unclaimedBytes || s.ended {
		l.in.release()
		return
	}
	if l.in.claim == nil {
		l.in.claim, l.checked = s.broker.Arriving.Claim(s.wakeReader), 0
		s.watchSender()
	}
	for !s.ended && !l.in.claim.Grow(2*l.arrived) {
		l.checked = 0
		s.drained.Wait()
	}
}

func (s *Socket) wakeReader() { go s.call(s.drained.Signal) }

// watchSender drops a client that has stopped in the middle of a large message, if
// others wait for its memory. It loses nothing that it was told is safe.
func (s *Socket) watchSender() {
	l, timeout := &s.large, s.broker.Limits().StallTimeout
	l.in.stopWatch = s.After(timeout, func() {
		if l.checked > 0 && l.arrived-l.checked < leastProgressBytes && l.in.claim.IsInTheWay() {
			s.dismiss(engine.Refuse(engine.ErrLimit, "a large message made no progress for %v while others waited "+
				"for its memory; check the network, or raise limits.memory or limits.stall-timeout", timeout))
			return
		}
		if !l.in.waits() {
			l.checked = l.arrived
		}
		s.watchSender()
	})
}

// mayHandle reports whether there is memory for an event. If not, the writer is
// woken when there is.
func (s *Socket) mayHandle(event *engine.Event) bool {
	l := &s.large
	size := s.connection.Size(event)
	if size <= largeBytes {
		l.out.release()
		return true
	}
	if l.out.claim == nil {
		l.out.claim = s.broker.Leaving.Claim(s.wakeWriter)
		s.watchConsumer()
	}
	if !l.out.claim.Grow(2 * size) { // the message, and its frames
		return false
	}
	if need := len(s.Out) + size + size/64; need > cap(s.Out) {
		s.Out = regrow(s.Out, need) // at once, as growing by steps copies it again and again
	}
	s.WhenWritten(l.out.release)
	return true
}

// watchConsumer moves a message that the client is slow to read out of the way. A
// worker may well read nothing while it is busy with the message before.
func (s *Socket) watchConsumer() {
	l := &s.large
	l.out.stopWatch = s.After(spoolDelay, func() {
		switch inTheWay := l.out.claim.IsInTheWay(); {
		case inTheWay && l.parcel != nil:
			if err := l.parcel.spool(s.broker.SpoolDirectory()); err != nil {
				s.dismiss(engine.Refuse(engine.ErrLimit,
					"the client is slow to read a large message, which cannot wait on disk: %v", err))
			}
			l.out.release()
		case inTheWay && s.output.busy && len(s.Out) <= largeBytes:
			l.out.release() // An earlier write is stuck. The message claims again after it.
		default:
			s.watchConsumer()
		}
	})
}
