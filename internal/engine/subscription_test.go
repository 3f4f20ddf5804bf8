package engine

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

func durableNamed(name string) Subscribe {
	return Subscribe{Destination: to("topic:t"), Name: name, Durable: true}
}

func TestSharingPoliciesDecideWhoMayJoin(t *testing.T) {
	always := Factory{ShareDurable: ShareAlways}
	east := Factory{Name: "east", ShareDurable: ShareInCluster, Cluster: "east"}
	west := Factory{Name: "west", ShareDurable: ShareInCluster, Cluster: "west"}
	never := Factory{ShareDurable: ShareNever}
	for name, c := range map[string]struct {
		first, second Factory
		shared        bool
		refusal       string
	}{
		"JMS rules, shared": {shared: true},
		"JMS rules":         {refusal: `client id "app" is in use`},
		"always":            {first: always, second: always},
		"same cluster":      {first: east, second: east},
		"other cluster":     {first: east, second: west, refusal: "factories.west.share"},
		"never":             {first: never, second: never, shared: true, refusal: "factories.default.share.durable"},
		"holder says never": {first: never, second: always, shared: true, refusal: "policy is never"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Settings{})
			spec, client := durableNamed("s"), Client{ClientID: "app", Factory: c.first}
			if c.shared {
				spec.Shared, spec.Global, client.ClientID = true, true, ""
			}
			publisher := r.connect(client)
			first := r.consume(publisher, spec, plenty)

			client.Factory = c.second
			conn, _, err := r.Engine.connect(Client{ID: "second", ClientID: client.ClientID, Factory: c.second})
			var second *Consumer
			if err == nil {
				r.open = append(r.open, conn)
				second, err = conn.Subscribe(spec)
			}
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			second.Allow(plenty)
			r.send(publisher, note("topic:t", 1), note("topic:t", 2))
			r.expect(first, 1)
			r.expect(second, 2)
		})
	}
}

func TestInstancesWithoutNamesFindTheirOwnSubscriptionAgain(t *testing.T) {
	r := newRig(t, Settings{})
	client := Client{ClientID: "app", Factory: Factory{Scope: ScopeInstance}}
	for range 2 {
		r.consume(r.connect(client), durableNamed("s"), 0)
	}
	r.send(r.connect(Client{}), note("topic:t", 1))
	r.crash()
	for range 2 {
		r.expect(r.consume(r.connect(client), durableNamed("s"), plenty), 1)
	}
}

func TestAChangedSelectorSetsTheBacklogAside(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{ClientID: "app"})
	k := r.consume(c, durableNamed("s"), 0)
	r.send(c, note("topic:t", 1), note("topic:t", 2))
	changed := durableNamed("s")
	changed.Selector = "n = 2"
	_, err := c.Subscribe(changed)
	require.ErrorIs(t, err, ErrInUse)

	k.Close(Clean, 0)
	r.expect(r.consume(c, changed, plenty))
	require.Contains(t, r.logged.String(), "queue=SetAside.s.1")
	r.crash()
	moved, err := background(r, func() (int, error) {
		return r.Move(t.Context(), Selection{Address: "SetAside.s.1", Selector: "n = 2"}, "subscription:app/s")
	})
	require.NoError(t, err)
	require.Equal(t, 1, moved)
	r.expectHeld("subscription:app/s", 2)
	r.expectHeld("queue:SetAside.s.1", 1)
}

// background runs an operation that waits for a sync, and supplies the syncs.
func background(r *rig, operation func() (int, error)) (n int, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = operation()
	}()
	for {
		select {
		case <-done:
			return n, err
		default:
			ticket, err := r.journal.Flush()
			require.NoError(r, err)
			r.Synced(ticket)
		}
	}
}

func TestARetriedDeadLetterReturnsOnlyToTheSubscriptionThatFailedIt(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{ClientID: "app"})
	good, bad := r.consume(c, durableNamed("good"), plenty), r.consume(c, durableNamed("bad"), plenty)
	r.send(c, note("topic:t", 1))
	r.expect(good, 1)[0].settle(Accept)
	r.expect(bad, 1)[0].settle(Reject)
	r.expectHeld(deadLetters, 1)
	_, err := background(r, func() (int, error) {
		return r.Retry(t.Context(), Selection{Address: deadLetters}, func(QueueInfo) bool { return true })
	})
	require.NoError(t, err)
	again := r.expect(bad, 1)[0]
	require.Equal(t, to("topic:t"), again.Message.Destination)
	require.Nil(t, again.Field(CauseProperty))
	r.expect(good)
	r.expectHeld(deadLetters)
}

func TestNoLocalOnADurableSubscriptionGoesByClientID(t *testing.T) {
	r := newRig(t, Settings{})
	spec := durableNamed("s")
	spec.NoLocal = true
	r.consume(r.connect(Client{ClientID: "app"}), spec, 0)
	r.crash()
	r.send(r.connect(Client{ClientID: "app"}), note("topic:t", 1))
	r.send(r.connect(Client{ClientID: "other"}), note("topic:t", 2))
	r.expectHeld("subscription:app/s", 2)
}

func TestALingeringSubscriptionBridgesConnectionsOfOneFactory(t *testing.T) {
	r := newRig(t, Settings{})
	publisher := r.connect(Client{})
	poll := func(id string, want ...int) {
		c := r.connect(Client{ID: id, Factory: Factory{Linger: 5 * time.Second}})
		for _, d := range r.expect(r.consume(c, from("topic:t"), 1), want...) {
			d.settle(Accept)
		}
		c.Close(Clean)
	}
	poll("ID:host-1:1")
	r.send(publisher, note("topic:t", 1), note("topic:t", 2))
	poll("ID:host-2:1")
	poll("ID:host-1:2", 1)
	r.pass(5 * time.Second)
	require.EqualValues(t, 1, r.topicInfo("t").Discarded)
	poll("ID:host-1:3")
}

func TestAFailoverConsumerResumesWithoutAGap(t *testing.T) {
	r := newRig(t, Settings{})
	client := Client{ID: "ID:host:1", Failover: true}
	r.consume(r.connect(client), from("topic:t"), 1)
	r.send(r.connect(Client{}), note("topic:t", 1), note("topic:t", 2))
	r.expect(r.consume(r.connect(client), from("topic:t"), plenty), 1, 2)
}

func TestResubscribingWithGapsEarnsOneWarning(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	for n := range 10 {
		r.consume(c, from("topic:t"), plenty).Close(Clean, 0)
		r.send(c, note("topic:t", n))
	}
	require.Equal(t, 1, strings.Count(r.logged.String(), "factories.default.linger"))
	require.EqualValues(t, 10, r.topicInfo("t").Unmatched)
}

func TestAnAbandonedSubscriptionExpires(t *testing.T) {
	r := newRig(t, Settings{SubscriptionExpiry: time.Hour})
	c := r.connect(Client{ClientID: "app"})
	r.consume(c, durableNamed("kept"), 0)
	r.consume(c, durableNamed("left"), 0).Close(Clean, 0)
	r.send(c, note("topic:t", 1))
	r.pass(time.Hour)
	r.expectHeld("subscription:app/kept", 1)
	require.ErrorIs(t, c.Unsubscribe(Subscribe{Name: "left"}), ErrNotFound)
	require.EqualValues(t, 1, r.topicInfo("t").Discarded)
}

func TestASelectorAwareQueueKeepsItsSelectorThroughBrowsingAndRestart(t *testing.T) {
	const name = "Consumer.A.VirtualTopic.t"
	aware := DefaultVirtualTopic
	aware.SelectorAware = true
	r := newRig(t, Settings{VirtualTopics: []VirtualTopic{aware}})
	c := r.connect(Client{})
	r.consume(c, Subscribe{Destination: to(name), Selector: "region = 'EU'"}, 0).Close(Clean, 0)
	r.consume(c, Subscribe{Destination: to(name), Browse: true}, plenty)
	r.crash()
	r.send(r.connect(Client{}), note("topic:VirtualTopic.t", 1, "region", "US"), note("topic:VirtualTopic.t", 2, "region", "EU"))
	r.expectHeld("queue:"+name, 2)
}

func TestNamingAnothersSubscriptionOrTopicIsRefused(t *testing.T) {
	r := newRig(t, Settings{})
	user := func(name string) *Conn {
		return r.connect(Client{User: name, ClientID: "app", RepeatableID: true, May: func(a Action, d message.Destination) bool {
			return a != ActionManage && d.Name != "VirtualTopic.secret"
		}})
	}
	first := user("first")
	r.consume(first, durableNamed("s"), 0)
	first.Close(Clean)
	second := user("second")
	_, err := second.Subscribe(durableNamed("s"))
	require.ErrorIs(t, err, ErrForbidden)
	require.ErrorIs(t, second.Unsubscribe(Subscribe{Name: "s"}), ErrForbidden)
	_, err = second.Subscribe(from("Consumer.A.VirtualTopic.secret"))
	require.ErrorIs(t, err, ErrForbidden)
	require.ErrorIs(t, second.Send(note("a,topic://VirtualTopic.secret", 1), Origin{}, nil), ErrForbidden)
}

func TestReadingATopicDoesNotAllowDrainingItsConfiguredSubscription(t *testing.T) {
	r := newRig(t, Settings{Subscriptions: []SubscriptionRule{{Name: "billing", Topic: "t"}}})
	byName := Subscribe{Destination: to("topic:t"), Name: "billing", Durable: true, Shared: true}
	reader := r.connect(Client{User: "reader", May: func(_ Action, d message.Destination) bool { return d.Kind == message.Topic }})
	for _, spec := range []Subscribe{byName, from("Subscription.billing")} {
		_, err := reader.Subscribe(spec)
		require.ErrorContains(t, err, "may not consume from queue:Subscription.billing")
	}
}

func TestARejectedEventIsDeadLetteredThoughItsSubscriptionEnds(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("topic:t"), 1)
	r.send(c, note("topic:t", 1))
	r.expect(k, 1)[0].settle(Reject)
	c.Close(Clean)
	r.expectHeld(deadLetters, 1)
}

func TestNoLocalWithoutAClientIDLeavesOutOneConnection(t *testing.T) {
	r := newRig(t, Settings{})
	spec := durableNamed("s")
	spec.NoLocal = true
	own := r.connect(Client{Factory: Factory{ShareDurable: ShareAlways}})
	k := r.consume(own, spec, plenty)
	r.send(own, note("topic:t", 1))
	r.send(r.connect(Client{}), note("topic:t", 2))
	r.expect(k, 2)
}

func TestVirtualTopicsMayHaveOtherPatternsAndPrefixes(t *testing.T) {
	r := newRig(t, Settings{VirtualTopics: []VirtualTopic{{Topics: "ep.>", Prefix: "Worker.*.*."}}})
	c := r.connect(Client{})
	worker := r.consume(c, from("Worker.eu.mail.ep.orders"), plenty)
	byDefault := r.consume(c, from("Consumer.A.VirtualTopic.t"), plenty)
	unmatched := r.consume(c, from("Worker.eu.mail.other"), plenty)
	r.send(c, note("topic:ep.orders", 1), note("topic:VirtualTopic.t", 2), note("topic:other", 3))
	r.expect(worker, 1)
	r.expect(byDefault)
	r.expect(unmatched)
}

func TestAPurgeFreesTheStoreAroundAnOfflineSubscriber(t *testing.T) {
	const bulk = 20 * batchSize
	r := newRig(t, Settings{})
	c := r.connect(Client{ClientID: "app"})
	r.consume(c, durableNamed("s"), 0).Close(Clean, 0)
	storeBytes := func() int64 {
		r.rest()
		require.NoError(t, r.journal.Maintain())
		return r.journal.Stats().DiskBytes
	}
	var kept []int
	for n := range bulk {
		require.NoError(t, c.Send(note("bulk", n, "padding", strings.Repeat("x", 1<<10)), Origin{}, nil))
		if n%100 == 0 {
			kept = append(kept, n)
			r.send(c, note("topic:t", n))
		}
	}
	before := storeBytes()

	unawaited, cancel := context.WithCancel(t.Context())
	defer cancel()
	purged, _ := r.Purge(unawaited, Selection{Address: "bulk", Progress: func(taken int) {
		require.LessOrEqual(t, storeBytes(), before+before/20)
		if taken == bulk {
			cancel() // Nothing syncs while Purge waits.
		}
	}})
	require.Equal(t, bulk, purged)
	require.Less(t, storeBytes(), before/10)
	r.crash()
	r.expectHeld("bulk")
	r.expectHeld("subscription:app/s", kept...)
}

func TestASilentHolderLosesItsClientIDToItsOwnUserAlone(t *testing.T) {
	for _, factory := range []Factory{{}, {ShareDurable: ShareAlways}} {
		r, silent := newRig(t, Settings{}), false
		holder := r.connect(Client{ClientID: "shop", User: "ann", Factory: factory, Silent: func() bool { return silent }})
		_, _, _ = r.Engine.connect(Client{ID: "early", ClientID: "shop", User: "ann", Factory: factory})
		silent = true
		_, _, err := r.Engine.connect(Client{ID: "stranger", ClientID: "shop", User: "bob", Factory: factory})
		require.ErrorIs(t, err, ErrClientID)
		require.False(t, holder.closed)
		r.connect(Client{ClientID: "shop", User: "ann", Factory: factory})
		require.True(t, holder.closed)
	}
}

func TestAClientIDIsKeptForTheOwnerOfItsDurableSubscription(t *testing.T) {
	r := newRig(t, Settings{})
	noManager := func(a Action, _ message.Destination) bool { return a != ActionManage }
	ann, bob := Client{ClientID: "app", User: "ann", May: noManager}, Client{ClientID: "app", User: "bob", May: noManager}
	r.consume(r.connect(ann), durableNamed("s"), 0)
	r.crash()

	_, err := r.Connect(bob)
	require.ErrorIs(t, err, ErrClientID)
	admin := r.connect(Client{ClientID: "app", User: "root", Address: "private"})
	_, _, err = r.Engine.connect(ann)
	require.ErrorIs(t, err, ErrClientID)
	require.NotContains(t, err.Error(), "private")
	admin.Close(Clean)

	owner := r.connect(ann)
	require.NoError(t, owner.Unsubscribe(durableNamed("s")))
	owner.Close(Clean)
	r.connect(bob)
}
