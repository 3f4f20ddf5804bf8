package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

const plenty = 1 << 30

func withPolicy(p QueuePolicy) Settings { return Settings{Queues: []QueueRule{{">", p}}} }

func TestLaneAgreesWithASortedSlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var l lane[uint64]
	var want []uint64
	for step := range uint64(30_000) {
		key := []uint64{step, rng.Uint64N(step + 1)}[rng.IntN(2)]
		at, present := slices.BinarySearch(want, key)
		if rng.IntN(3) == 0 {
			_, found := l.remove(key)
			require.Equal(t, present, found)
			if present {
				want = slices.Delete(want, at, at+1)
			}
		} else if l.put(key, key*2); !present {
			want = slices.Insert(want, at, key)
		}
	}
	var got []uint64
	for key, value := range l.all() {
		require.Equal(t, key*2, value)
		got = append(got, key)
	}
	require.Equal(t, want, got)
	require.Len(t, want, l.size)
}

func TestAMessageIsConfirmedAndVisibleOnlyOnceSynced(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.consume(c, from("q"), plenty)
	r.send(c, note("q", 0)) // A queue's first delivery takes a sync of its own.
	light := note("q", 2)
	light.Persistent = false
	require.NoError(t, c.Send(note("q", 1), Origin{}, nil))
	require.NoError(t, c.Send(light, Origin{}, nil))
	c.Confirm(7)
	require.Empty(t, c.Events(nil))

	ticket, err := r.journal.Flush()
	require.NoError(t, err)
	r.Synced(ticket)
	events := c.Events(nil)
	require.Len(t, events, 3)
	require.Equal(t, Event{Kind: Confirmed, Tag: 7}, events[0])
	require.Less(t, events[1].MessageID, events[2].MessageID)
}

func TestConsumersTakeTurnsWithinTheHighestPriority(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	low := r.consume(c, from("q"), plenty)
	a := r.consume(c, Subscribe{Destination: to("q"), Priority: 5}, 2)
	b := r.consume(c, Subscribe{Destination: to("q"), Priority: 5}, 2)
	for n := range 6 {
		r.send(c, note("q", n))
	}
	r.expect(a, 0, 2)
	r.expect(b, 1, 3)
	r.expect(low, 4, 5)
}

func TestAnExclusiveConsumerHasTheQueueUntilItLeaves(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	other := r.consume(c, from("q"), plenty)
	only := r.consume(c, Subscribe{Destination: to("q"), Exclusive: true}, 1)
	r.send(c, note("q", 1), note("q", 2))
	r.expect(only, 1)
	r.expect(other)
	only.Close(Clean, 0)
	r.expect(other, 1, 2)
}

func TestASelectiveConsumerFindsItsMessagesBehindAColdBacklog(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	for n := range 3000 {
		require.NoError(t, c.Send(note("q", n), Origin{}, nil))
	}
	r.rest()
	r.crash()
	c = r.connect(Client{})
	k, err := c.Subscribe(Subscribe{Destination: to("q"), Selector: "n >= 2998"})
	require.NoError(t, err)
	k.Allow(10)
	k.Drain()
	require.Empty(t, c.Events(nil), "the drain must wait for the scan")
	r.expect(k, 2998, 2999)
	require.True(t, k.drained)
}

func TestAStalledConnectionLeavesTheBacklogToOthers(t *testing.T) {
	r := newRig(t, Settings{})
	stalled, err := r.Connect(Client{})
	require.NoError(t, err)
	r.consume(stalled, from("q"), plenty)
	c := r.connect(Client{})
	for n := range maxPendingEvents + 2 {
		require.NoError(t, c.Send(note("q", n), Origin{}, nil))
	}
	r.rest()
	r.expect(r.consume(c, from("q"), 1), maxPendingEvents)
	require.Len(t, stalled.Events(nil), maxPendingEvents)
	require.Len(t, stalled.Events(nil), 1)
}

func TestAGroupStaysWithOneConsumerAndBlocksNoOther(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	slow := r.consume(c, from("q"), 1)
	r.send(c, inGroup("a", note("q", 1)), inGroup("a", note("q", 2)), inGroup("b", note("q", 3)))
	quick := r.consume(c, from("q"), plenty)
	require.True(t, r.expect(slow, 1)[0].FirstOfGroup)
	r.expect(quick, 3)
	slow.Close(Clean, 0)
	r.expect(quick, 1, 2)
}

func TestAGroupWaitsForItsTransactionAfterItsConsumerLeaves(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	first := r.consume(c, from("q"), 1)
	r.send(c, inGroup("a", note("q", 1)), inGroup("a", note("q", 2)))
	tx := c.Begin(TxOptions{})
	first.Settle(Accept, tx, "", r.expect(first, 1)[0].Tag)
	first.Close(Clean, 0)
	second := r.consume(c, from("q"), plenty)
	r.expect(second)
	tx.Rollback()
	r.expect(second, 1, 2)
}

func TestANewConsumerGetsItsShareOfIdleGroups(t *testing.T) {
	r := newRig(t, withPolicy(QueuePolicy{GroupBy: "customer"}))
	c := r.connect(Client{})
	round := func() {
		for n := range 100 {
			r.send(c, note("q", n, "customer", int32(n)))
		}
	}
	old := r.consume(c, from("q"), plenty)
	round()
	for _, d := range r.take(old) {
		d.settle(Accept)
	}
	newcomer := r.consume(c, from("q"), plenty)
	round()
	require.Len(t, r.take(newcomer), 50)
	require.Len(t, r.take(old), 50)
}

func TestRetryDelaysHoldAGroupAcrossARestart(t *testing.T) {
	r := newRig(t, withPolicy(QueuePolicy{RetryDelays: []time.Duration{time.Second, time.Minute}}))
	c := r.connect(Client{})
	k := r.consume(c, from("q"), plenty)
	r.send(c, inGroup("a", note("q", 1)), inGroup("a", note("q", 2)))
	r.expect(k, 1)[0].settle(Fail)
	r.pass(time.Second)
	r.expect(k)
	r.pass(time.Millisecond)
	r.expect(k, 1)[0].settle(Reject)
	r.rest()
	r.crash()

	c = r.connect(Client{})
	k = r.consume(c, from("q"), plenty)
	r.send(c, inGroup("b", note("q", 3)))
	r.expect(k, 3)
	r.pass(time.Minute + time.Millisecond)
	d := r.expect(k, 1)[0]
	require.Equal(t, 2, d.Failures)
	d.settle(Accept)
	r.expect(k, 2)
}

func TestOnlyTheMessageThatKillsItsConsumerIsDeadLettered(t *testing.T) {
	r := newRig(t, withPolicy(QueuePolicy{MaxDeliveries: 5}))
	for n := range 10 {
		r.send(r.connect(Client{}), note("q", n))
	}
	var handled []int
	crashes := 0
	for len(handled) < 9 {
		c := r.connect(Client{})
		k := r.consume(c, from("q"), plenty)
		for got := r.take(k); len(got) > 0; got = append(got[1:], r.take(k)...) {
			if got[0].n() == 3 {
				c.Close(Lost)
				crashes++
				break
			}
			handled = append(handled, got[0].n())
			got[0].settle(Accept)
		}
	}
	require.Equal(t, 5, crashes)
	dead := r.expectHeld(deadLetters, 3)[0].Message
	require.Equal(t, "queue:q", dead.Field(OriginProperty))
	require.Contains(t, dead.Field(CauseProperty), "failed 5 times")
}

func TestAMessageReleasedForEverIsDeadLetteredInTheEnd(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("q"), plenty)
	r.send(c, note("q", 1))
	for range maxReleases + DefaultPolicy.MaxDeliveries {
		r.expect(k, 1)[0].settle(Release)
	}
	r.expect(k)
	r.expectHeld(deadLetters, 1)
}

func TestARefusedMessageWaitsForAnotherConsumer(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("q"), plenty)
	r.send(c, note("q", 1))
	r.expect(k, 1)[0].settle(FailElsewhere)
	r.send(c, note("q", 2))
	r.expect(k, 2)
	r.expect(r.consume(c, from("q"), plenty), 1)
}

func TestAnAckDeadlineClosesAConsumerThatSitsOnMessages(t *testing.T) {
	r := newRig(t, withPolicy(QueuePolicy{AckDeadline: 2 * time.Second}))
	c := r.connect(Client{})
	idle := r.consume(c, from("q"), plenty)
	r.send(c, note("q", 1), note("q", 2))
	busy := r.consume(c, from("q"), plenty)
	r.pass(2 * time.Second)
	require.ErrorContains(t, r.closed[idle], "ack-deadline")
	require.Equal(t, 1, r.expect(busy, 1, 2)[0].Failures)
	r.take(idle)[0].settle(Accept)
	info, err := r.Queue("queue:q")
	require.NoError(t, err)
	require.Equal(t, 2, info.Depth)
}

func TestExpiredMessagesAreDeadLetteredAndDelayedOnesWait(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	brief, late := note("q", 1), note("q", 2)
	brief.Expires, late.DeliverAt = r.time.UnixMilli()+500, r.time.UnixMilli()+60_000
	r.send(c, brief, late)
	r.crash()
	r.pass(2 * time.Second)
	require.Equal(t, brief.Expires, r.expectHeld(deadLetters, 1)[0].Message.Field(OriginalExpiryProperty))
	k := r.consume(r.connect(Client{}), from("q"), plenty)
	r.pass(-time.Hour)
	r.expect(k)
	r.pass(time.Hour + time.Minute)
	r.expect(k, 2)
}

func TestAScheduledMessageRepeatsAcrossARestart(t *testing.T) {
	r := newRig(t, Settings{})
	r.send(r.connect(Client{}), note("q", 1,
		message.ScheduledDelay, int64(1000), message.ScheduledPeriod, "5000", message.ScheduledRepeat, int32(2)))
	r.expectHeld("queue:q")
	r.pass(2 * time.Second)
	r.crash()
	for range 4 {
		r.pass(5 * time.Second)
	}
	held := r.expectHeld("queue:q", 1, 1, 1)
	require.Nil(t, held[0].Message.Field(message.ScheduledDelay))
	require.Equal(t, "ID:1", held[2].Message.Field(jobIDProperty))
	require.NotEqual(t, held[1].Message.Field("JMSMessageID"), held[2].Message.Field("JMSMessageID"))
}

func TestACronJobFiresUntilItIsRemoved(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.send(c, note("q", 1, message.ScheduledCron, "0 * * * *"))
	r.pass(time.Hour + time.Second)
	r.pass(time.Hour)
	r.send(c, note(schedulerManagement.String(), 0, "AMQ_SCHEDULER_ACTION", "REMOVE", jobIDProperty, "ID:1"))
	r.pass(time.Hour)
	r.expectHeld("queue:q", 1, 1)

	for _, bad := range []string{"0 0 30 2 *", "TZ=UTC", "soon"} {
		require.ErrorIs(t, c.Send(note("q", 2, message.ScheduledCron, bad), Origin{}, nil), ErrBadMessage, bad)
	}
}

func TestADuplicateKeyOutlivesItsMessageButNotItsWindow(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("q"), plenty)
	r.send(c, note("q", 1, message.DuplicateKey, "k"))
	r.expect(k, 1)[0].settle(Accept)
	r.rest()
	r.crash()
	c = r.connect(Client{})
	r.send(c, note("q", 2, message.DuplicateKey, "k"))
	r.pass(DefaultDuplicateWindow)
	r.send(c, note("q", 3, message.DuplicateKey, "k"))
	r.expectHeld("queue:q", 3)
	require.EqualValues(t, 1, r.Totals().Duplicates)
}

func TestAPatternCoversLaterQueues(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.send(c, note("a.one", 1))
	k := r.consume(c, from("a.>"), plenty)
	r.send(c, note("a.two.x,b", 2))
	require.Equal(t, to("a.two.x"), r.expect(k, 1, 2)[1].Destination)
	require.ErrorIs(t, c.Send(note("a.*", 3), Origin{}, nil), ErrBadDestination)
}

func TestATemporaryQueueBelongsToItsConnection(t *testing.T) {
	r := newRig(t, Settings{})
	owner, other := r.connect(Client{}), r.connect(Client{})
	d, err := owner.CreateTemporary(message.Destination{Kind: message.TempQueue})
	require.NoError(t, err)
	_, err = other.Subscribe(Subscribe{Destination: d})
	require.ErrorIs(t, err, ErrBadDestination)
	r.send(other, note(d.String(), 1))
	r.expect(r.consume(owner, Subscribe{Destination: d}, 1), 1)
	owner.Close(Clean)
	require.ErrorIs(t, other.Send(note(d.String(), 2), Origin{}, nil), ErrNotFound)
}

func TestLimitsRefuseAndNameTheirSetting(t *testing.T) {
	s := withPolicy(QueuePolicy{MaxMessages: 2})
	s.Limits = Limits{Destinations: 2, Consumers: 1, TransactionMessages: 2}
	r := newRig(t, s)
	c := r.connect(Client{})
	r.send(c, note("a", 1), note("a", 2))
	require.ErrorContains(t, c.Send(note("a,b", 3), Origin{}, nil), "max-messages")
	r.expectHeld("queue:b")
	require.ErrorContains(t, c.Send(note("c", 4), Origin{}, nil), "limits.destinations")

	r.consume(c, from("a"), 0)
	_, err := c.Subscribe(from("a"))
	require.ErrorContains(t, err, "limits.consumers")

	tx := c.Begin(TxOptions{})
	for n := range 3 {
		err = c.Send(note("b", n), Origin{}, tx)
	}
	require.ErrorContains(t, err, "limits.transaction-messages")
	require.ErrorIs(t, tx.Commit(), ErrRolledBack)
	r.expectHeld("queue:b")
}

func TestALargeTransactionIsWrittenAheadAndStillAtomic(t *testing.T) {
	r := newRig(t, Settings{})
	for _, commit := range []bool{false, true} {
		c := r.connect(Client{})
		tx := c.Begin(TxOptions{})
		for n := range 5 {
			require.NoError(t, c.Send(note("q", n, "padding", fmt.Sprintf("%*d", maxUnstagedBytes/2, n)), Origin{}, tx))
		}
		r.expectHeld("queue:q")
		if commit {
			require.NoError(t, tx.Commit())
			r.rest()
		}
		r.crash()
	}
	r.expectHeld("queue:q", 0, 1, 2, 3, 4)
}

func TestAJobThatHasFiredOftenSurvivesARestart(t *testing.T) {
	r := newRig(t, Settings{})
	r.send(r.connect(Client{}), note("q", 1, message.ScheduledPeriod, "1000", message.ScheduledRepeat, "19"))
	for range 20 {
		r.pass(2 * time.Second)
		r.crash()
	}
	r.expectHeld("queue:q", slices.Repeat([]int{1}, 20)...)
}

func TestNothingCanBeMovedToTheScheduler(t *testing.T) {
	r := newRig(t, Settings{Queues: []QueueRule{{Pattern: "q"}}})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Move(ended, Selection{Address: "queue:q"}, SchedulerQueue)
	require.ErrorIs(t, err, ErrBadDestination)
}

func TestAPatternOutlivesOneOfItsQueues(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("a.>"), plenty)
	r.send(c, inGroup("g", note("a.one", 1)))
	outstanding := r.expect(k, 1)[0]
	require.NoError(t, r.withQueue("queue:a.one", r.removeQueue))
	outstanding.settle(Fail)
	r.send(c, note("a.two", 2), note("a.one", 3))
	r.expect(k, 2, 3)
}

func TestAJobCanBeRemovedWhileItFires(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.send(c, note("q", 1, message.ScheduledCron, "0 * * * *"))
	r.time = r.time.Add(time.Hour + time.Second)
	r.Tick()
	r.send(c, note(schedulerManagement.String(), 0, "AMQ_SCHEDULER_ACTION", "REMOVEALL"))
	r.expectHeld(SchedulerQueue)
	r.crash()
	r.expectHeld(SchedulerQueue)
}
