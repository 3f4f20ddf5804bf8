package amqp

import (
	"bytes"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// answers holds what a connection owes its client until the engine confirms the work
// behind it. They are given in the order of their requests. All that one read brings
// shares a confirmation, and a run of accepted sends shares a disposition.
type answers struct {
	waiting []answer
	// given and requested count answers since the connection began. A confirmation's
	// token is the count that it covers.
	given, requested uint64
	// awaitAcks is set when the next confirmation must cover acknowledgements too.
	awaitAcks bool
}

// An answer is a disposition on a session, or else a function to call.
type answer struct {
	session     *session
	disposition wire.Disposition
	call        func()
}

// later calls f once the connection's work so far is durable.
func (a *answers) later(f func()) { a.waiting = append(a.waiting, answer{call: f}) }

// afterAcks is later for an answer that also vouches for acknowledgements.
func (a *answers) afterAcks(f func()) {
	a.awaitAcks = true
	a.later(f)
}

// settle reports the state of a delivery that the client sent. It keeps the state.
func (a *answers) settle(s *session, id uint32, state wire.State) {
	if a.unrequested() && state.Outcome == wire.Accepted {
		last := &a.waiting[len(a.waiting)-1]
		if d := &last.disposition; last.session == s && d.Last+1 == id &&
			d.State.Outcome == wire.Accepted && bytes.Equal(d.State.Transaction, state.Transaction) {
			d.Last = id
			return
		}
	}
	d := wire.Disposition{Role: wire.Receiver, First: id, Last: id, Settled: true, State: state}
	a.waiting = append(a.waiting, answer{session: s, disposition: d})
}

func (a *answers) total() uint64     { return a.given + uint64(len(a.waiting)) }
func (a *answers) unrequested() bool { return a.requested < a.total() }

// request asks for the confirmation of the answers added since the last call.
func (a *answers) request(from *engine.Conn) {
	if !a.unrequested() {
		return
	}
	a.requested = a.total()
	if a.awaitAcks {
		a.awaitAcks = false
		from.ConfirmAcks(a.requested)
	} else {
		from.Confirm(a.requested)
	}
}

// give sends the answers that a confirmation covers. They may add others.
func (a *answers) give(token uint64) {
	n := int(token - a.given)
	for i := range n {
		if next := &a.waiting[i]; next.call != nil {
			next.call()
		} else {
			next.session.writeDisposition(next.disposition)
		}
	}
	clear(a.waiting[:n])
	if a.given = token; n == len(a.waiting) {
		a.waiting = a.waiting[:0]
	} else {
		a.waiting = a.waiting[n:]
	}
}
