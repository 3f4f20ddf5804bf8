package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *rig) reload(routes ...Route) {
	r.settings.Routes = routes
	require.NoError(r, r.Configure(r.settings))
}

func TestMessagesThatWereAwayTakeANewRouteWhenTheyCome(t *testing.T) {
	for _, keep := range []bool{false, true} {
		for _, crash := range []bool{false, true} {
			r := newRig(t, Settings{})
			c := r.connect(Client{})
			r.send(c, note("in", 1), note("in", 2), note("in", 3), note("in", 4))
			k := r.consume(c, from("in"), 3)
			got, tx := r.expect(k, 1, 2, 3), c.Begin(TxOptions{})
			k.Settle(Accept, tx, "", got[1].Tag)
			prepare := func(n int) XID {
				xid := XID{Global: fmt.Sprint(n)}
				branch, err := c.BeginXA(xid, TxOptions{})
				require.NoError(t, err)
				require.NoError(t, c.Send(note("in", n), Origin{}, branch))
				_, err = c.PrepareXA(xid)
				require.NoError(t, err)
				return xid
			}
			before := prepare(5)
			route := routeOf("in", "", "out")
			route.Keep = keep
			r.reload(route)
			during := prepare(6)
			got[2].settle(Accept)
			r.expectHeld("out", 4)

			if crash {
				r.crash()
			} else {
				c.Close(Clean)
			}
			r.expectHeld("out", 4, 1, 2)
			c = r.connect(Client{})
			require.NoError(t, c.CommitXA(before, false))
			require.NoError(t, c.CommitXA(during, false))
			r.rest()
			r.crash()
			r.expectHeld("out", 4, 1, 2, 5, 6)
			r.expectHeld("in", map[bool][]int{true: {1, 2, 4, 5, 6}}[keep]...)
			require.Empty(t, r.named[to("in")].stragglers)
		}
	}
}

func TestASendWrittenAheadTakesEachRouteOnce(t *testing.T) {
	old, added := routeOf("in", "", "old"), routeOf("in", "", "added")
	old.Keep = true
	r := newRig(t, Settings{Routes: []Route{old}})
	c := r.connect(Client{})
	tx := c.Begin(TxOptions{})
	require.NoError(t, c.Send(note("in", 1, "padding", strings.Repeat("x", maxUnstagedBytes)), Origin{}, tx))
	r.reload(old, added)
	require.NoError(t, tx.Commit())
	for _, name := range []string{"in", "old", "added"} {
		r.expectHeld(name, 1)
	}
}

func TestAReloadDuringAReroutingMissesNoMessage(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	var even, odd []int
	for n := 0; n < 2*batchSize; n += 2 {
		even, odd = append(even, n), append(odd, n+1)
		require.NoError(t, c.Send(note("in", n, "even", true), Origin{}, nil))
		require.NoError(t, c.Send(note("in", n+1, "even", false), Origin{}, nil))
	}
	r.rest()
	copies := routeOf("in", "even", "even")
	copies.Keep = true
	r.reload(copies)
	require.True(t, r.DoChore())
	r.reload(copies, routeOf("in", "NOT even", "odd"))
	r.expectHeld("even", even...)
	r.expectHeld("odd", odd...)
	r.expectHeld("in", even...)
}

func TestNewMessagesDoNotOvertakeAColdBacklogFromBeforeTheKey(t *testing.T) {
	for _, crash := range []bool{false, true} {
		r := newIdleRig(t, Settings{Subscriptions: []SubscriptionRule{{Name: "orders", Topic: "/my/orders"}}})
		r.cacheBytes = 1
		r.start()
		c := r.connect(Client{})
		r.send(c, order(1), order(2), order(3))
		r.settings.Subscriptions[0].Correlate, r.settings.Subscriptions[0].Suppressible = "key", true
		r.reload()
		require.NoError(t, c.Send(order(4), Origin{}, nil))
		if _, err := r.journal.Flush(); crash {
			require.NoError(t, err)
			r.crash()
		}
		w := newWorker(r)
		require.Equal(t, 1, w.step(StartEvent, "1", SubscribeProperty, "key = 'k'").n())
		for n := 2; n <= 4; n++ {
			require.Equal(t, n, w.step(MessageEvent, "1").n())
		}
	}
}

func TestALongLineOfTakersSkipsThoseWhoLeaveIt(t *testing.T) {
	const takers = 3 * longLine
	r := processRig(t, true)
	w := newWorker(r)
	for n := 1; n <= takers; n++ {
		r.send(w.conn, note("topic:/my/orders", n, "key", fmt.Sprint(n)))
		w.step(StartEvent, fmt.Sprint(n), SubscribeProperty, "everyone")
	}
	r.send(w.conn, note("topic:/my/orders", 0, "key", "all", "everyone", true))
	w.step(MessageEvent, "1")
	r.named[to("Subscription.orders")].process.instances.from(5).value.remove()
	for n := 2; n <= takers; n++ {
		if n != 5 {
			w.step(MessageEvent, fmt.Sprint(n))
		}
	}
	r.expect(w.consumer)
}

func TestAnInstanceThatManyKeysWaitForGetsEachInTurn(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	r.send(w.conn, order(0))
	w.step(StartEvent, "1", SubscribeProperty, "")
	for n := 1; n <= 5; n++ {
		r.send(w.conn, note("topic:/my/orders", n, "key", fmt.Sprint(n)))
	}
	q := r.named[to("Subscription.orders")]
	second, _ := q.take(q.waiting(nil, 0, 1)[0])
	second.finish(Removed)
	require.Equal(t, 1, w.step(MessageEvent, "1").n())
	r.pass(waiterPatience)
	for n := 3; n <= 5; n++ {
		require.Equal(t, n, w.step(MessageEvent, "1").n())
	}
}
