package openwire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestResendAfterALostAnswerIsStoredOnce(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	m := c.message(orders, "once")
	c.must(m)
	require.Equal(t, []string{"once"}, drain(t, b, orders))
	b.Restart()
	c.reconnect().must(m)
	require.Empty(t, drain(t, b, orders))
}

func TestSuppressedDuplicateIsDoneOnlyIfItsAcknowledgementWasLost(t *testing.T) {
	for kind, left := range map[wire.AckKind][]string{wire.AckStandard: nil, wire.AckIndividual: {"1"}} {
		b := tidingstest.Start(t)
		c := connect(t, b, "c")
		c.send(orders, "1")
		c.consume(orders, 10)
		c.receive("1")

		c = c.reconnect()
		c.consume(orders, 10)
		c.write(suppressionOf(c.receive("1")))
		c.send(orders, "2")
		c.write(ackOf(kind, c.receive("2")))
		c.logOut()
		require.Equal(t, left, drain(t, b, orders))
		require.Empty(t, drain(t, b, deadLetters))
	}
}

func TestSuppressedDuplicateReturnsUnlessAnAcknowledgementShowsTheMode(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.send(orders, "1")
	c.consume(orders, 10)
	c.receive("1")

	c = c.reconnect()
	c.consume(orders, 10)
	c.write(suppressionOf(c.receive("1")))
	c.logOut()
	require.Equal(t, []string{"1"}, drain(t, b, orders))
	require.Empty(t, drain(t, b, deadLetters))
}

func TestSuppressionWithoutAReconnectLosesNothingAndRenewsThePull(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.send(orders, "1", "2")
	c.write(&wire.MessagePull{Consumer: c.consume(orders, 0)})
	c.write(suppressionOf(c.receive("1")))
	c.write(ackOf(wire.AckStandard, c.receive("2")))
	c.logOut()
	require.Equal(t, []string{"1"}, drain(t, b, orders))
}

func TestRangeFromAnEarlierSocketCoversOnlyWhatTheClientKept(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.send(orders, "1", "2", "3")
	c.consume(orders, 10)
	first, _, third := c.receive("1"), c.receive("2"), c.receive("3")

	c = c.reconnect()
	consumer := c.consume(orders, 10)
	for _, body := range []string{"1", "2", "3"} {
		if again := c.receive(body); body != "2" {
			c.write(&wire.MessageAck{Consumer: consumer, Kind: wire.AckDelivered, Last: again.Message.ID, Count: 1})
		}
	}
	c.write(&wire.TransactionInfo{Transaction: c.transaction(1), Step: wire.Begin})
	c.write(&wire.MessageAck{
		Consumer: consumer, Transaction: c.transaction(1), Kind: wire.AckStandard,
		First: first.Message.ID, Last: third.Message.ID, Count: 2,
	})
	c.must(&wire.TransactionInfo{Transaction: c.transaction(1), Step: wire.CommitOnePhase})
	c.logOut()
	require.Equal(t, []string{"2"}, drain(t, b, orders))
}

func TestTransactionThatDoesNotHoldItsMessageRollsBack(t *testing.T) {
	for _, ackArrives := range []bool{false, true} {
		b := tidingstest.Start(t)
		c := connect(t, b, "c")
		c.send(orders, "order")
		c.consume(orders, 1)
		ack := ackOf(wire.AckStandard, c.receive("order"))
		begin, receipt := &wire.TransactionInfo{Transaction: c.transaction(1), Step: wire.Begin}, c.message(receipts, "receipt")
		receipt.Transaction, ack.Transaction = begin.Transaction, begin.Transaction
		c.write(begin)
		c.write(receipt)
		c.write(ack)

		c = c.reconnect()
		ack.Consumer = c.consume(orders, 0)
		c.write(begin)
		c.write(receipt)
		if ackArrives {
			c.write(ack)
		}
		refusal := c.call(&wire.TransactionInfo{Transaction: begin.Transaction, Step: wire.CommitOnePhase})
		require.Equal(t, "jakarta.jms.TransactionRolledBackException", refusal.Class)
		require.Empty(t, drain(t, b, receipts))
		require.Equal(t, []string{"order"}, drain(t, b, orders))
	}
}

func TestStaleMessageTakesNoOthersOfItsBatchToTheDeadLetters(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.send(orders, "stale")
	c.consume(orders, 10)
	earlier := c.receive("stale")

	c = c.reconnect()
	c.consume(orders, 10)
	again := c.receive("stale")
	c.write(ackOf(wire.AckStandard, again))
	c.send(orders, "innocent")
	innocent := c.receive("innocent")
	for _, stale := range []*wire.MessageDispatch{earlier, again} {
		for _, kind := range []wire.AckKind{wire.AckRedelivered, wire.AckPoison} {
			batch := ackOf(kind, innocent)
			batch.First, batch.Count = stale.Message.ID, 2
			c.write(batch)
		}
		innocent = c.receive("innocent")
		require.Zero(t, innocent.Redeliveries)
	}
	require.Empty(t, drain(t, b, deadLetters))
}
