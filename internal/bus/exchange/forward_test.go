package exchange_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

func TestAnEventGoesOnceToEachEngineThatWantsIt(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		red, all, sender := b.east.client(), b.east.client(), b.main.client()
		red.consume(engine.Subscribe{Destination: to("topic:t.1"), Selector: "red"})
		k := all.consume(from("topic:t.*"))
		sender.send(note("topic:t.1", 1, "red", true), note("topic:t.1", 2), note("topic:other", 3))
		red.expect(1)
		all.expect(1, 2)
		require.EqualValues(t, 2, b.main.peer("east").Forwarded)
		require.EqualValues(t, 2, b.east.peer("main").Received)
		require.Zero(t, b.main.peer("west").Forwarded)
		require.EqualValues(t, 1, b.main.Totals().Unmatched)

		k.Close(engine.Clean, 0)
		sender.send(note("topic:t.1", 4))
		time.Sleep(2 * time.Minute)
		require.EqualValues(t, 1, b.east.Totals().Unmatched)
		sender.send(note("topic:t.2", 5))
		b.rest()
		require.EqualValues(t, 3, b.main.peer("east").Forwarded, "nobody wants the pattern any more")
	})
}

func TestAnEngineThatHasNeverStartedMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBus(t, engine.Settings{Subscriptions: []engine.SubscriptionRule{{Name: "east", Topic: "t"}}})
		b.west.start()
		b.west.client().send(note("topic:t", 1), note("east.q", 2), note("east.q", 3))
		b.rest()
		waiting := b.west.peer("east")
		require.Equal(t, 3, waiting.Waiting)
		require.Equal(t, []engine.OutboxInfo{{To: "queue:east.q", Waiting: 2}, {To: "topic:t", Waiting: 1}}, waiting.Outboxes)
		require.Equal(t, "it is not active", waiting.Failure)

		b.east.start()
		b.east.expectHeld("subscription:east", 1)
		b.east.expectHeld("east.q", 2, 3)
		require.Empty(t, b.west.Queues())
		require.Equal(t, engine.PeerInfo{Name: "east", Forwarded: 3}, b.west.peer("east"))
	})
}

func TestAFullQueueRefusesSendsFromEverywhereAndHoldsUpNothing(t *testing.T) {
	onBus(t, engine.Settings{Queues: []engine.QueueRule{{Pattern: "east.small", Policy: engine.QueuePolicy{MaxMessages: 2}}}}, func(b *bus) {
		b.east.client().send(note("east.small", 1))
		b.east.down()
		sender := b.west.client()
		sender.send(note("east.small", 2), note("east.small", 3), note("east.other", 4))
		require.ErrorIs(t, sender.Send(note("east.small", 5), engine.Origin{}, nil), engine.ErrLimit)

		b.east.start()
		b.east.expectHeld("east.small", 1, 2, 3)
		b.east.expectHeld("east.other", 4)
		err := b.main.client().Send(note("east.small", 6), engine.Origin{}, nil)
		require.ErrorIs(t, err, engine.ErrLimit)
		require.ErrorContains(t, err, "queue:east.small on the engine east")

		_, err = b.east.Purge(context.Background(), engine.Selection{Address: "east.small"})
		require.NoError(t, err)
		b.rest()
		sender.send(note("east.small", 7))
		b.east.expectHeld("east.small", 7)
	})
}

func TestAFullStoreLeavesMessagesWithTheSender(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		b.east.fs.SetCapacity(1)
		b.rest()
		c := b.west.client()
		c.send(note("east.q", 1), note("east.q", 2))
		c.consume(from("topic:t")) // It still takes notices.
		b.rest()
		require.Equal(t, 2, b.west.peer("east").Waiting)
		require.Contains(t, b.west.peer("east").Failure, "disk")

		b.east.fs.SetCapacity(1 << 40)
		b.east.expectHeld("east.q", 1, 2)
	})
}

func TestAReplyFindsItsTemporaryQueueFromAnyEngine(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		asker, service := b.east.client(), b.west.client()
		service.WatchTemporaries()
		service.consume(from("west.requests"))
		replies, err := asker.CreateTemporary(message.Destination{Kind: message.TempQueue})
		require.NoError(t, err)
		b.main.client().send(note(replies.String(), 1))
		asker.consume(engine.Subscribe{Destination: replies})
		asker.expect(1)

		asker.send(note("west.requests", 2))
		events := service.take()
		require.Len(t, events, 2)
		require.Equal(t, engine.Event{Kind: engine.TemporaryAdded, Destination: replies}, events[0])
		require.Equal(t, replies, service.Resolve(replies.Name))
		service.send(note(replies.String(), 3))
		asker.expect(3)
		_, err = service.Subscribe(engine.Subscribe{Destination: replies})
		require.ErrorContains(t, err, "belongs to another connection")

		b.east.down()
		b.east.start()
		require.Equal(t, []engine.Event{{Kind: engine.TemporaryRemoved, Destination: replies}}, service.take())
		require.ErrorIs(t, service.Send(note(replies.String(), 4), engine.Origin{}, nil), engine.ErrNotFound)

		b.main.down()
		_, err = b.east.client().CreateTemporary(replies)
		require.NoError(t, err, "an absent engine is not waited for")
	})
}

func TestAPreparedSendIsForwardedInTheOrderOfItsCommit(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		c, xid := b.west.client(), engine.XID{Global: "g"}
		tx, err := c.BeginXA(xid, engine.TxOptions{})
		require.NoError(t, err)
		require.NoError(t, c.Send(note("east.q", 1), engine.Origin{}, tx))
		_, err = c.PrepareXA(xid)
		require.NoError(t, err)
		c.send(note("east.q", 2))
		time.Sleep(time.Minute) // long enough for an empty outbox to be deleted
		b.west.down()
		b.west.start()
		b.east.expectHeld("east.q", 2)

		require.NoError(t, b.west.client().CommitXA(xid, false))
		b.east.expectHeld("east.q", 2, 1)
	})
}

func TestDelaysAndSchedulesHoldOnTheWay(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		c, delayed := b.east.client(), note("east.q", 1)
		c.consume(from("east.q"))
		delayed.DeliverAt = time.Now().Add(time.Minute).UnixMilli()
		b.west.client().send(delayed, note("east.q", 2, message.ScheduledDelay, "120000"), note("east.q", 3))
		c.expect(3)
		time.Sleep(time.Minute)
		c.expect(1)
		time.Sleep(time.Minute)
		c.expect(2)
	})
}

func TestADeadLetterGoesHomeAndCanBeSentBack(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		c, ctx := b.east.client(), context.Background()
		c.consume(from("east.q"))
		c.consume(shared("s", "t", true))
		c.send(note("east.q", 1), note("topic:t", 2))
		for _, d := range c.expect(1, 2) {
			d.Consumer.Settle(engine.Reject, nil, "", d.Tag)
		}
		b.main.expectHeld("ActiveMQ.DLQ", 1, 2)

		var asked []message.Destination
		n, err := b.main.Retry(ctx, engine.Selection{Address: "ActiveMQ.DLQ"}, func(origin engine.QueueInfo) bool {
			asked = append(append(asked, origin.Destination), origin.Topics...)
			return true
		})
		require.NoError(t, err)
		require.Equal(t, 2, n)
		require.Equal(t, []message.Destination{to("east.q"), {}, to("topic:t")}, asked)
		c.expect(1, 2)

		c.send(note("east.parked", 3))
		_, err = b.east.Move(ctx, engine.Selection{Address: "east.parked"}, "west.q")
		require.NoError(t, err)
		b.west.expectHeld("west.q", 3)
	})
}

func TestNoLocalLeavesOutItsClientIDOnAnotherEngine(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		c := b.east.connect(engine.Client{ClientID: "app"})
		c.consume(engine.Subscribe{Destination: to("topic:t"), Name: "s", Durable: true, NoLocal: true})
		c.Close(engine.Clean)
		b.west.connect(engine.Client{ClientID: "app"}).send(note("topic:t", 1))
		b.west.client().send(note("topic:t", 2))
		b.east.expectHeld("subscription:app/s", 2)
	})
}

func TestSendingCreatesAQueueElsewhereOnlyWithPermission(t *testing.T) {
	onBus(t, engine.Settings{Queues: []engine.QueueRule{{Pattern: "east.known"}}}, func(b *bus) {
		c := b.west.connect(engine.Client{May: func(a engine.Action, _ message.Destination) bool { return a == engine.ActionSend }})
		c.send(note("east.known", 1))
		require.ErrorIs(t, c.Send(note("east.new", 2), engine.Origin{}, nil), engine.ErrForbidden)
		b.east.expectHeld("east.known", 1)
	})
}
