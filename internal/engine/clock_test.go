package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

const year = 365 * 24 * time.Hour

// step sets the clock, while no time passes.
func (r *rig) step(d time.Duration) {
	r.stepped += d
	r.pass(d)
}

func TestASteppedClockEndsNoWaitEarlyOrLate(t *testing.T) {
	for _, step := range []time.Duration{year, -year} {
		r := newRig(t, Settings{
			SubscriptionExpiry: time.Minute, DuplicateWindow: time.Minute,
			Queues: []QueueRule{{"held", QueuePolicy{AckDeadline: time.Minute}}},
		})
		c := r.connect(Client{ClientID: "app", Factory: Factory{Linger: time.Minute}})
		r.consume(c, durableNamed("s"), 0).Close(Clean, 0)
		r.consume(c, from("topic:t"), 0).Close(Clean, 0)
		once := func(n int) { r.send(c, note("once", n, message.DuplicateKey, "key")) }
		once(1)
		r.send(c, note("topic:t", 1), note("held", 1))
		holder := r.consume(c, from("held"), 1)
		r.expect(holder, 1)

		r.step(step)
		r.pass(59 * time.Second)
		once(2)
		require.Zero(t, r.topicInfo("t").Discarded)
		require.NoError(t, r.closed[holder])

		r.pass(2 * time.Second)
		once(3)
		require.EqualValues(t, 2, r.topicInfo("t").Discarded)
		require.Error(t, r.closed[holder])
		r.expectHeld("once", 1, 3)
	}
}

func TestDatesFollowASteppedClockAndLoseNothing(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	later, brief := note("later", 1), note("brief", 2)
	later.DeliverAt, brief.Expires = r.time.Add(time.Hour).UnixMilli(), r.time.Add(time.Hour).UnixMilli()
	r.send(c, later, brief, note("jobs", 3, message.ScheduledCron, "* * * * *"))

	r.step(-year)
	r.send(c, note("plain", 4))
	r.crash()
	k := r.consume(r.connect(Client{}), from("later"), plenty)
	r.expect(k)

	r.step(2 * year)
	r.expect(k, 1)
	r.expectHeld("plain", 4)
	r.expectHeld(DefaultPolicy.DeadLetter, 2)
	r.expectHeld("jobs", 3) // once, and not for every minute skipped
}

func TestAStepForwardDestroysNoPersistentEventOfADurableSubscription(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{ClientID: "app"})
	r.consume(c, durableNamed("s"), 0).Close(Clean, 0)
	r.consume(c, from("topic:t"), 0)
	kept, fleeting := note("topic:t", 1), note("topic:t", 2)
	kept.Expires = r.time.Add(time.Hour).UnixMilli()
	fleeting.Expires, fleeting.Persistent = kept.Expires, false
	r.send(c, kept, fleeting)

	r.step(year)
	r.crash()
	require.Equal(t, "subscription:app/s", r.expectHeld(deadLetters, 1)[0].Message.Field(OriginProperty))
	r.expectHeld("subscription:app/s")
}
