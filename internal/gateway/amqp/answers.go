package amqp

import (
	"bytes"

	"github.com/tidings-mq/tidings/internal/gateway"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// answers holds what a connection owes its client. A run of accepted sends shares
// a disposition.
type answers struct{ gateway.Answers[answer] }

// An answer is a disposition on a session, or else a function to call.
type answer struct {
	session     *session
	disposition wire.Disposition
	call        func()
}

// later calls f once the connection's work so far is durable.
func (a *answers) later(f func()) { a.Add(answer{call: f}) }

// afterAcks is later for an answer that also vouches for acknowledgements.
func (a *answers) afterAcks(f func()) {
	a.CoverAcks()
	a.later(f)
}

// settle reports the state of a delivery that the client sent. It keeps the state.
func (a *answers) settle(s *session, id uint32, state wire.State) {
	if last := a.Latest(); last != nil && state.Outcome == wire.Accepted {
		if d := &last.disposition; last.session == s && d.Last+1 == id &&
			d.State.Outcome == wire.Accepted && bytes.Equal(d.State.Transaction, state.Transaction) {
			d.Last = id
			return
		}
	}
	d := wire.Disposition{Role: wire.Receiver, First: id, Last: id, Settled: true, State: state}
	a.Add(answer{session: s, disposition: d})
}

func (a *answer) give() {
	if a.call != nil {
		a.call()
	} else {
		a.session.writeDisposition(a.disposition)
	}
}
