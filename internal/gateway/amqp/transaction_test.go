package amqp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

func (p *peer) declare(coordinator uint32) []byte {
	state := p.send(p.transfer(coordinator, wire.Encoder(nil).Control(wire.Control{})))
	require.Equal(p.t, wire.Declared, state.Outcome)
	return state.Transaction
}

func commit(id []byte) []byte {
	return wire.Encoder(nil).Control(wire.Control{Discharge: true, Transaction: id})
}

func (p *peer) sendIn(id []byte, handle uint32, payload []byte) wire.State {
	transfer := p.transfer(handle, payload)
	transfer.State.Transaction = id
	return p.send(transfer)
}

func marked(producer string, sequence uint64, body []byte) []byte {
	e := wire.Encoder(nil).Header(wire.Header{Durable: true}).Describe(wire.AnnotationsSection)
	e = e.Open().Symbol(wire.ProducerAnnotation).String(producer).Symbol(wire.SequenceAnnotation).Ulong(sequence).CloseMap(len(e))
	return append(e, body...)
}

func connectAs(t *testing.T, b *tidingstest.Broker, id string) *peer {
	return dial(t, b).open(&wire.Open{Properties: wire.Map{{Key: wire.ConnectionIDProperty, Value: id}}})
}

func TestTransactionsOfOneSessionEndApart(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	coordinator, sender := p.sender(wire.Terminus{Coordinator: true}), p.sender(wire.Terminus{Address: "q"})
	good, spoiled, abandoned := p.declare(coordinator), p.declare(coordinator), p.declare(coordinator)
	for body, id := range map[string][]byte{"good": good, "spoiled": spoiled, "abandoned": abandoned} {
		assert.Equal(t, wire.State{Outcome: wire.Accepted, Transaction: id}, p.sendIn(id, sender, text(body)))
	}
	assert.Equal(t, wire.Rejected, p.sendIn(spoiled, sender, []byte("junk")).Outcome)
	assert.Equal(t, wire.TransactionRollback, p.send(p.transfer(coordinator, commit(spoiled))).Error.Condition)
	assert.Equal(t, wire.Accepted, p.send(p.transfer(coordinator, commit(good))).Outcome)
	p.write(&wire.Detach{Handle: coordinator, Closed: true})
	expect[*wire.Detach](p)
	assert.Equal(t, wire.UnknownTransaction, p.sendIn(abandoned, sender, text("late")).Error.Condition)
	p.expectExactly("q", "good")
}

func TestWorkOnAMessageThatWasTakenBackCannotCommit(t *testing.T) {
	p := connect(t, tidingstest.Start(t, tidingstest.Config("queues: {q: {ack-deadline: 50ms}}")))
	p.fill("q", 1)
	coordinator := p.sender(wire.Terminus{Coordinator: true})
	id := p.declare(coordinator)
	p.write(p.credit(p.receiver("q"), 0, 1, false))
	p.expectTexts("0")
	assert.Contains(t, expect[*wire.Detach](p).Error.Description, "ack-deadline")
	p.write(&wire.Disposition{Role: wire.Receiver, Settled: true, State: wire.State{Outcome: wire.Accepted, Transaction: id}})
	assert.Equal(t, wire.TransactionRollback, p.send(p.transfer(coordinator, commit(id))).Error.Condition)
}

func TestARefusedCommitLeavesDeliveriesUnsettledOnRequest(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 1)
	coordinator, sender, receiver := p.sender(wire.Terminus{Coordinator: true}), p.sender(wire.Terminus{Address: "out"}), p.receiver("q")
	id := p.declare(coordinator)
	p.write(p.credit(receiver, 0, 10, false))
	p.expectTexts("0")
	p.write(&wire.Disposition{Role: wire.Receiver, Settled: true, State: wire.State{Outcome: wire.Accepted, Transaction: id}})
	p.sendIn(id, sender, []byte("junk"))
	keep, err := wire.Encoder(nil).Describe(wire.AnnotationsSection).Value(wire.Map{{Key: wire.Symbol(wire.KeepAnnotation), Value: true}})
	require.NoError(t, err)
	assert.Equal(t, wire.Rejected, p.send(p.transfer(coordinator, append(keep, commit(id)...))).Outcome)

	p.write(&wire.Disposition{Role: wire.Receiver, Settled: true, State: wire.State{Outcome: wire.Released}})
	_, failures := p.receive()
	assert.Zero(t, failures)
}

func TestACrashIsBlamedOnTheMessageInHandAndNotTheOneBehindIt(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("queues: {q: {max-deliveries: 2}}"))
	connect(t, b).fill("q", 2)
	for range 2 {
		p := connectAs(t, b, "crashing") // Each connection evicts the one before.
		id := p.declare(p.sender(wire.Terminus{Coordinator: true}))
		p.write(p.credit(p.receiver("q"), 0, 10, false))
		p.expectTexts("0")
		p.write(&wire.Disposition{Role: wire.Receiver, Settled: true, State: wire.State{Outcome: wire.Accepted, Transaction: id}})
		p.expectTexts("1")
		p.write(&wire.Flow{IncomingWindow: p.window, Echo: true})
		expect[*wire.Flow](p)
	}
	p := connectAs(t, b, "crashing")
	p.write(p.credit(p.receiver("ActiveMQ.DLQ"), 0, 1, false))
	p.expectTexts("0")
	p.expectExactly("q", "1")
}

func TestResendsAreDroppedOnlyForTheConnectionsOwnProducers(t *testing.T) {
	b := tidingstest.Start(t)
	for _, id := range []string{"one", "one", "two"} {
		p := connectAs(t, b, id)
		state := p.send(p.transfer(p.sender(wire.Terminus{Address: "q"}), marked("one/p", 1, text(id))))
		assert.Equal(t, wire.Accepted, state.Outcome)
	}
	connect(t, b).expectExactly("q", "one", "two")
}

func TestAReconnectLearnsWhetherItsCommitTookPlace(t *testing.T) {
	b := tidingstest.Start(t)
	p := connectAs(t, b, "one")
	coordinator := p.sender(wire.Terminus{Coordinator: true})
	id := p.declare(coordinator)
	p.sendIn(id, p.sender(wire.Terminus{Address: "q"}), marked("one/p", 1, text("work")))
	p.send(p.transfer(coordinator, marked("one/tx", 7, commit(id))))
	b.Restart()

	ask := func(p *peer, sequence uint64) any {
		question := wire.Map{{Key: wire.CommittedProperty, Value: []any{"one/tx", sequence}}}
		return p.attach(&wire.Attach{Role: wire.Receiver, Properties: question}).Properties.Get(wire.CommittedProperty)
	}
	p = connectAs(t, b, "one")
	assert.Equal(t, true, ask(p, 7))
	assert.Equal(t, false, ask(p, 8))
	assert.Nil(t, ask(connectAs(t, b, "two"), 7))
}

func TestADurableSubscriptionIsResumedByItsNameAlone(t *testing.T) {
	p := dial(t, tidingstest.Start(t)).open(&wire.Open{ContainerID: "app"})
	source := &wire.Terminus{Address: "topic:t", Durable: wire.DurableUnsettledState}
	p.write(&wire.Detach{Handle: p.attach(&wire.Attach{Name: "name", Role: wire.Receiver, Source: source}).Handle})
	expect[*wire.Detach](p)
	p.fill("t", 1)
	found := p.attach(&wire.Attach{Name: "name", Role: wire.Receiver})
	assert.Equal(t, "t", found.Source.Address)
	p.write(p.credit(found.Handle, 0, 1, false))
	p.expectTexts("0")
}

func TestASubscriptionWithItsOwnScopeIsResumedAndDeleted(t *testing.T) {
	for _, scope := range []string{"cluster", "instance"} {
		open := &wire.Open{ContainerID: "app", Properties: wire.Map{{Key: wire.InstanceProperty, Value: "one"}}}
		p := dial(t, tidingstest.Start(t)).open(open)
		attach := func(source *wire.Terminus) *wire.Attach {
			return p.attach(&wire.Attach{Name: "name", Role: wire.Receiver, Source: source, Properties: wire.Map{{Key: wire.ScopeProperty, Value: scope}}})
		}
		p.write(&wire.Detach{Handle: attach(&wire.Terminus{Address: "topic:t", Durable: wire.DurableUnsettledState}).Handle})
		expect[*wire.Detach](p)
		p.fill("t", 1)
		found := attach(nil)
		p.write(p.credit(found.Handle, 0, 1, false))
		p.expectTexts("0")
		p.write(&wire.Detach{Handle: found.Handle, Closed: true})
		expect[*wire.Detach](p)
		assert.Nil(t, attach(nil).Source, scope)
	}
}
