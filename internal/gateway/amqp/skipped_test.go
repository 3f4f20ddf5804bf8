package amqp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

// lateCoordinator plays Qpid JMS after a failover: messages 0 to 2 arrive, and only
// then is a coordinator attached and a transaction declared.
func lateCoordinator(t *testing.T) (p *peer, coordinator uint32, transaction []byte) {
	t.Parallel()
	p = connect(t, tidingstest.Start(t))
	p.fill("q", 3)
	p.write(p.credit(p.receiver("q"), 0, 10, false))
	p.expectTexts("0", "1", "2")
	coordinator = p.attach(&wire.Attach{Name: "qpid-jms:coordinator:1", Target: &wire.Terminus{Coordinator: true}}).Handle
	expect[*wire.Flow](p)
	return p, coordinator, p.declare(coordinator)
}

func (p *peer) acceptIn(transaction []byte, id uint32) {
	state := wire.State{Outcome: wire.Accepted, Transaction: transaction}
	p.write(&wire.Disposition{Role: wire.Receiver, First: id, Last: id, Settled: true, State: state})
}

func TestMessagesWhoseAcknowledgementsAFailoverSkippedComeAgain(t *testing.T) {
	p, coordinator, transaction := lateCoordinator(t)
	p.acceptIn(transaction, 2)
	p.expectTexts("0", "1")
	assert.Equal(t, wire.Accepted, p.send(p.transfer(coordinator, commit(transaction))).Outcome)
}

func TestSkippedMessagesComeAgainThoughNoOtherFollows(t *testing.T) {
	p, _, transaction := lateCoordinator(t)
	p.expectTexts("0")
	p.acceptIn(transaction, 3)
	p.expectTexts("1", "2")
}

func TestAMessageThatWasWronglyTakenForSkippedCannotCommitTwice(t *testing.T) {
	p, coordinator, transaction := lateCoordinator(t)
	p.expectTexts("0")
	p.acceptIn(transaction, 0)
	assert.Equal(t, wire.PreconditionFailed, p.send(p.transfer(coordinator, commit(transaction))).Error.Condition)
}
