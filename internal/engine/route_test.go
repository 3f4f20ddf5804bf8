package engine

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

func routeOf(source, filter string, targets ...string) Route {
	r := Route{From: to(source), Selector: filter}
	for _, target := range targets {
		r.To = append(r.To, to(target))
	}
	return r
}

func TestRoutesSplitChainAndGiveEachQueueOneCopy(t *testing.T) {
	r := newRig(t, Settings{Routes: []Route{
		routeOf("in", "n BETWEEN 100 AND 199", "low", "topic:t"),
		routeOf("in", "n BETWEEN 200 AND 299", "high"),
		routeOf("topic:t", "", "low", "audit"),
	}})
	r.send(r.connect(Client{}), note("in", 150), note("in", 250), note("in", 350))
	r.expectHeld("low", 150)
	r.expectHeld("high", 250)
	r.expectHeld("in", 350)
	require.Equal(t, to("in"), r.expectHeld("audit", 150)[0].Message.Destination)

	var stays []string
	for _, v := range r.Explain(note("in", 150)) {
		if v.Stays {
			stays = append(stays, v.To)
		}
	}
	require.Equal(t, []string{"queue:low", "queue:audit"}, stays)
}

func TestRouteCyclesAreRefused(t *testing.T) {
	direct := Settings{Routes: []Route{routeOf("a.*", "", "topic:b"), routeOf("topic:b", "", "a.x")}}
	require.ErrorContains(t, direct.Check(), "queue:a.* -> topic:b -> queue:a.*")
	virtual := Settings{Routes: []Route{routeOf("Consumer.A.VirtualTopic.t", "", "topic:VirtualTopic.t")}}
	require.ErrorContains(t, virtual.Check(), "cycle")
}

func TestABacklogFlowsOnceAndInOrderWhenARouteIsAdded(t *testing.T) {
	for _, keep := range []bool{false, true} {
		r := newRig(t, Settings{})
		c := r.connect(Client{})
		var all []int
		for n := range 2*batchSize + 2 {
			if all = append(all, n); n < 2*batchSize {
				require.NoError(t, c.Send(note("in", n), Origin{}, nil))
			}
		}
		r.rest()
		r.settings.Routes = []Route{{From: to("in"), To: []message.Destination{to("out")}, Keep: keep}}
		require.NoError(t, r.Configure(r.settings))
		require.True(t, r.DoChore())
		require.NoError(t, c.Send(note("in", 2*batchSize), Origin{}, nil))
		_, err := r.journal.Flush()
		require.NoError(t, err)
		r.crash()
		r.send(r.connect(Client{}), note("in", 2*batchSize+1))
		r.crash()
		r.expectHeld("out", all...)
		if keep {
			r.expectHeld("in", all...)
		} else {
			r.expectHeld("in")
		}
	}
}

// A worker takes the steps of the process "orders".
type worker struct {
	*rig
	conn     *Conn
	consumer *Consumer
}

func newWorker(r *rig) worker {
	c := r.connect(Client{})
	return worker{r, c, r.consume(c, from("Subscription.orders"), plenty)}
}

func processRig(t *testing.T, suppressible bool) *rig {
	return newRig(t, Settings{
		Queues:        []QueueRule{{">", QueuePolicy{MaxDeliveries: 1}}},
		Subscriptions: []SubscriptionRule{{Name: "orders", Topic: "/my/orders", Correlate: "key", Suppressible: suppressible}},
	})
}

// step takes the one step that is due, and commits it with the given control properties.
func (w worker) step(event, instance string, control ...any) delivery {
	w.Helper()
	got := w.take(w.consumer)
	require.Len(w, got, 1)
	d := got[0]
	require.Equal(w, []any{event, instance}, []any{d.Field(EventProperty), d.Field(InstanceProperty)})
	tx := w.conn.Begin(TxOptions{})
	d.Consumer.Settle(Accept, tx, "", d.Tag)
	require.NoError(w, w.conn.Send(note("Process.orders", 0, append(control, InstanceProperty, instance)...), Origin{}, tx))
	require.NoError(w, tx.Commit())
	return d
}

func order(n int) *message.Message { return note("topic:my/orders", n, "key", "k") }

func TestAnUnsuppressedMessageReachesEveryInstanceAndStartsAnother(t *testing.T) {
	r := processRig(t, false)
	w := newWorker(r)
	r.send(w.conn, order(1), order(2), order(3))
	w.step(StartEvent, "1", SubscribeProperty, "key = 'k'")
	w.step(MessageEvent, "1")
	w.step(StartEvent, "2", SubscribeProperty, "key = 'k'")
	w.step(MessageEvent, "1")
	r.rest()
	r.crash()
	w = newWorker(r)
	require.Equal(t, 3, w.step(MessageEvent, "2").n())
	w.step(StartEvent, "3")
	r.expect(w.consumer)
	r.expectHeld(orders)
}

func TestAnInstanceHearsOtherChannelsAndItsTimeout(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	r.send(w.conn, order(1))
	w.step(StartEvent, "1", SubscribeProperty, "paid = 1", ChannelProperty, "payments", TimeoutProperty, "60000", StateProperty, "open")
	r.rest()
	r.crash()
	w = newWorker(r)
	r.send(w.conn, note("topic:payments", 2, "paid", int32(7)), note("topic:payments", 3, "paid", int32(1)))
	require.Equal(t, 3, w.step(MessageEvent, "1", StateProperty, "paid").n())
	r.pass(time.Minute + time.Millisecond)
	r.crash()
	w = newWorker(r)
	require.Equal(t, "paid", w.step(TimeoutEvent, "1", EndProperty, true).Field(StateProperty))
	r.send(w.conn, note("topic:payments", 4, "paid", int32(1)))
	r.expect(w.consumer)
}

func TestPoisonAndKeylessMessagesAreDeadLetteredAndTheInstanceGoesOn(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	r.send(w.conn, order(1), note("topic:my/orders", 2), order(3), order(4))
	w.step(StartEvent, "1", SubscribeProperty, "key = 'k'")
	r.expect(w.consumer, 3)[0].settle(Fail)
	require.Equal(t, 4, w.step(MessageEvent, "1").n())
	require.Contains(t, r.expectHeld(deadLetters, 2, 3)[0].Message.Field(CauseProperty), "no correlation key")
}

func TestAControlMessageNeedsItsStep(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	control := note("Process.orders", 0, InstanceProperty, strconv.Itoa(1), EndProperty, true)
	require.ErrorIs(t, w.conn.Send(control, Origin{}, nil), ErrIllegalState)
	tx := w.conn.Begin(TxOptions{})
	require.NoError(t, w.conn.Send(control, Origin{}, tx))
	require.ErrorContains(t, tx.Commit(), "without acknowledging a step")
}

func TestATargetAddedToARouteAloneGetsTheBacklog(t *testing.T) {
	copyTo := func(targets ...string) Settings {
		route := routeOf("in", "", targets...)
		route.Keep = true
		return Settings{Routes: []Route{route}}
	}
	r := newRig(t, copyTo("old"))
	r.send(r.connect(Client{}), note("in", 1))
	require.NoError(t, r.Configure(copyTo("old", "new")))
	for _, name := range []string{"in", "old", "new"} {
		r.expectHeld(name, 1)
	}
}

func TestDelayedMessagesFlowWhenARouteIsAdded(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	delayed := func(n int) *message.Message {
		m := note("in", n)
		m.DeliverAt = r.time.Add(time.Minute).UnixMilli()
		return m
	}
	r.send(c, delayed(1), note("in", 2), delayed(3))
	require.NoError(t, r.Configure(Settings{Routes: []Route{routeOf("in", "n <> 3", "out")}}))
	r.send(c, delayed(4))
	out, in := r.consume(c, from("out"), plenty), r.consume(c, from("in"), plenty)
	r.expect(out, 2)
	r.expect(in)
	r.pass(time.Minute)
	r.expect(out, 1, 4)
	r.expect(in, 3)
}

func TestARouteAddedBeforeASyncMissesNothing(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		r := newRig(t, Settings{})
		c := r.connect(Client{})
		tx := c.Begin(TxOptions{})
		require.NoError(t, c.Send(note("in", 1, "padding", strings.Repeat("x", maxUnstagedBytes)), Origin{}, tx))
		require.NoError(t, tx.Commit())
		want := []int{1}
		if overtaken {
			quick := note("in", 2)
			quick.Persistent, want = false, []int{1, 2}
			require.NoError(t, r.connect(Client{}).Send(quick, Origin{}, nil))
		}
		require.NoError(t, r.Configure(Settings{Routes: []Route{routeOf("in", "", "out")}}))
		r.collect()
		r.pass(time.Second)
		r.expectHeld("out", want...)
	}
}

func TestABacklogFromBeforeTheProcessStartsOneInstancePerKey(t *testing.T) {
	r := newRig(t, Settings{Subscriptions: []SubscriptionRule{{Name: "orders", Topic: "/my/orders"}}})
	r.send(r.connect(Client{}), order(1), order(2), order(3))
	r.settings.Subscriptions[0].Correlate, r.settings.Subscriptions[0].Suppressible = "key", true
	require.NoError(t, r.Configure(r.settings))
	w := newWorker(r)
	require.Equal(t, 1, w.step(StartEvent, "1", SubscribeProperty, "key = 'k'").n())
	require.Equal(t, 2, w.step(MessageEvent, "1").n())
	require.Equal(t, 3, w.step(MessageEvent, "1").n())
}

func TestPurgingItsTimeoutEndsAnInstanceThatAwaitsNothingElse(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	r.send(w.conn, order(1))
	w.step(StartEvent, "1", TimeoutProperty, "1000")
	w.conn.Close(Clean)
	r.pass(2 * time.Second)
	unawaited, cancel := context.WithCancel(t.Context())
	cancel()
	purged, _ := r.Purge(unawaited, Selection{Address: orders})
	require.Equal(t, 1, purged)
	r.rest()
	r.crash()
	instances, err := r.Instances(orders, 0, 1)
	require.NoError(t, err)
	require.Empty(t, instances)
}

func TestAClaimMayNameItsChannelByPattern(t *testing.T) {
	r := processRig(t, true)
	w := newWorker(r)
	r.send(w.conn, order(1))
	w.step(StartEvent, "1", SubscribeProperty, "", ChannelProperty, "payments.*")
	r.send(w.conn, note("topic:refunds.eu", 2), note("topic:payments.eu", 3))
	require.Equal(t, 3, w.step(MessageEvent, "1").n())
}

func TestABacklogThatAReloadCutsOffFromItsProcessIsDeadLettered(t *testing.T) {
	r := processRig(t, true)
	routed := r.settings
	routed.Routes = []Route{routeOf("topic:legacy", "", "topic:my/orders")}
	require.NoError(t, r.Configure(routed))
	r.send(r.connect(Client{}), note("topic:legacy", 1, "key", "k"))
	require.NoError(t, r.Configure(r.settings))
	r.expect(newWorker(r).consumer)
	r.expectHeld(deadLetters, 1)
}
