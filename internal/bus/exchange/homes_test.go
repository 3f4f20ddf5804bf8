package exchange_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/engine"
)

func TestTheWrongEngineNamesBothEnginesAndTheSetting(t *testing.T) {
	onBus(t, engine.Settings{Subscriptions: []engine.SubscriptionRule{{Name: "east", Topic: "t"}}}, func(b *bus) {
		b.east.client().consume(shared("taken", "t", false))
		const engines = " has its home on the engine east, and this connection is on the engine west; "
		for _, c := range []struct {
			home string
			spec engine.Subscribe
			want string
		}{
			{"", from("east.q"), "queue:east.q" + engines + "set factories.app.target.engine to east"},
			{"", from("east.*"), "queue:east.*" + engines},
			{"", from("Subscription.east"), "queue:Subscription.east" + engines},
			{"west", shared("east", "t", true), "subscription:east to topic:t" + engines + "set factories.app.target"},
			{"east", shared("new", "t", false), "subscription:~new to topic:t" + engines + "set factories.app.target"},
			{"", shared("taken", "t", false), "subscription:~taken to topic:t" + engines + "set factories.app.subscription-home to east"},
		} {
			_, err := b.west.connect(engine.Client{Factory: engine.Factory{Name: "app", SubscriptionHome: c.home}}).Subscribe(c.spec)
			require.ErrorIs(t, err, engine.ErrWrongEngine, c.want)
			require.ErrorContains(t, err, c.want)
		}
		require.Empty(t, b.west.Queues())
	})
}

func TestANameIsOnOneEngineHoweverManyAskAtOnce(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		for i := range 20 {
			var asking sync.WaitGroup
			var granted atomic.Int32
			for _, m := range b.members()[i%2:] {
				asking.Go(func() {
					if _, err := m.client().Subscribe(shared(strconv.Itoa(i), "t", true)); err == nil {
						granted.Add(1)
					} else {
						assert.ErrorIs(t, err, engine.ErrWrongEngine)
					}
				})
			}
			asking.Wait()
			require.EqualValues(t, 1, granted.Load())
		}
	})
}

func TestADurableNameOutlastsItsEngineAndTheRegistry(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		spec := shared("s", "t", true)
		b.east.client().consume(spec)
		b.east.down()
		b.main.down()
		b.main.start()
		time.Sleep(time.Minute)
		_, err := b.main.client().Subscribe(spec)
		require.ErrorIs(t, err, engine.ErrWrongEngine)
		require.ErrorIs(t, b.west.client().Unsubscribe(spec), engine.ErrWrongEngine)

		b.east.start()
		require.NoError(t, b.east.client().Unsubscribe(spec))
		b.rest()
		b.west.client().consume(spec)
	})
}

func TestInstancesOnDifferentEnginesTakeDifferentPlaces(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		var instances []*client
		for _, m := range b.members() {
			c := m.connect(engine.Client{ClientID: "app", Factory: engine.Factory{Scope: engine.ScopeInstance}})
			c.consume(engine.Subscribe{Destination: to("topic:t"), Name: "s", Durable: true})
			instances = append(instances, c)
		}
		instances[0].send(note("topic:t", 1))
		for _, c := range instances {
			c.expect(1)
		}
	})
}

func TestAClientIDHoldsAcrossTheBus(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		app := engine.Client{ClientID: "app"}
		for _, m := range b.members() {
			holder := m.connect(app)
			for _, other := range b.members() {
				_, err := other.dial(app)
				require.ErrorIs(t, err, engine.ErrClientID)
				if other != m {
					require.ErrorContains(t, err, "on the engine "+m.name)
				}
			}
			holder.Close(engine.Clean)
		}

		b.east.connect(app)
		b.east.down()
		b.west.connect(app)

		sharing := engine.Client{ClientID: "shared", Factory: engine.Factory{ShareDurable: engine.ShareAlways}}
		b.main.connect(sharing)
		b.west.connect(sharing)

		b.main.down()
		b.west.connect(engine.Client{ClientID: "ID:generated"})
		_, err := b.west.dial(engine.Client{ClientID: "other"})
		require.ErrorIs(t, err, engine.ErrEngineAbsent)
		_, err = b.west.dial(engine.Client{ClientID: "other", Failover: true})
		require.ErrorIs(t, err, engine.ErrUnavailable, "so that it tries again")
	})
}

func TestAClientIDOutlastsAStallAndIsNeverKeptTwice(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		app := engine.Client{ClientID: "app"}
		first := b.east.connect(app)
		b.set(func() { b.muted = "east" })
		time.AfterFunc(8*time.Second, func() { b.set(func() { b.muted = "" }) })
		_, err := b.west.dial(app)
		require.ErrorIs(t, err, engine.ErrClientID)

		b.set(func() { b.muted = "east" })
		second := b.west.connect(app)
		b.set(func() { b.muted = "" })
		time.Sleep(10 * time.Second)
		require.ErrorIs(t, first.take()[0].Err, engine.ErrClientID)
		require.Empty(t, second.take())

		b.west.down()
		b.west.start()
		began := time.Now()
		b.west.connect(app)
		require.Less(t, time.Since(began), time.Second, "an engine's own clients wait for no lease")
	})
}

func TestSubscribingWaitsForEveryEngineOrNamesTheAbsentOne(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		c := b.east.client()
		c.consume(shared("old", "old", true)).Close(engine.Clean, 0)
		b.west.down()
		for _, spec := range []engine.Subscribe{from("topic:t"), shared("new", "t", true), from("Consumer.east.VirtualTopic.t")} {
			_, err := c.Subscribe(spec)
			require.ErrorIs(t, err, engine.ErrEngineAbsent)
			require.ErrorContains(t, err, "the engine west is absent")
		}
		require.Len(t, b.east.Queues(), 1)
		b.east.down()
		b.east.start()
		c = b.east.client()
		c.consume(shared("old", "old", true))

		started := make(chan struct{})
		time.AfterFunc(12*time.Second, func() {
			b.west.start()
			close(started)
		})
		c.consume(from("topic:t"))
		<-started
		b.west.down()
		b.west.start()
		b.west.client().send(note("topic:t", 1))
		c.expect(1)
	})
}

func TestAProcessClaimsAChannelOnEveryEngineBeforeItsStepCommits(t *testing.T) {
	onBus(t, engine.Settings{Subscriptions: []engine.SubscriptionRule{{Name: "east", Topic: "orders", Process: true}}}, func(b *bus) {
		worker, sender := b.east.client(), b.west.client()
		worker.consume(from("Subscription.east"))
		sender.send(note("topic:orders", 1))
		step := worker.expect(1)[0]
		m, err := worker.Load(&step)
		require.NoError(t, err)

		tx := worker.Begin(engine.TxOptions{})
		step.Consumer.Settle(engine.Accept, tx, "", step.Tag)
		claim := note("Process.east", 0, engine.InstanceProperty, m.Field(engine.InstanceProperty),
			engine.SubscribeProperty, "", engine.ChannelProperty, "payments")
		require.NoError(t, worker.Send(claim, engine.Origin{}, tx))
		require.NoError(t, tx.Commit())
		sender.send(note("topic:payments", 2))
		worker.expect(2)
	})
}

func TestAQueueFollowsItsHome(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		const virtual = "Consumer.A.VirtualTopic.t"
		c := b.main.client()
		c.consume(from(virtual)).Close(engine.Clean, 0)
		c.send(note("q", 1), note("q", 2), note("q", 3))
		k, err := c.Subscribe(from("q"))
		require.NoError(t, err)
		k.Allow(1)
		c.expect(1)

		b.settings.Engines = []engine.HomeRule{homes[0], {Name: "west", Queues: []string{"q", virtual}}}
		b.configure()
		require.ErrorIs(t, c.take()[0].Err, engine.ErrWrongEngine)
		c.send(note("q", 4), note("topic:VirtualTopic.t", 5))
		b.west.expectHeld("q", 1, 2, 3, 4)
		b.west.expectHeld(virtual, 5)
		time.Sleep(time.Minute)
		require.Empty(t, b.main.Queues())
	})
}

func TestAConfiguredSubscriptionFollowsItsHome(t *testing.T) {
	onBus(t, engine.Settings{Subscriptions: []engine.SubscriptionRule{{Name: "s", Topic: "t"}}}, func(b *bus) {
		const address = "subscription:s"
		c := b.main.client()
		c.consume(from("Subscription.s"))
		c.send(note("topic:t", 1))
		c.expect(1)

		b.settings.Engines = []engine.HomeRule{homes[0], {Name: "west", Queues: []string{"Subscription.s"}}}
		require.NoError(t, b.main.Configure(b.settings))
		c.send(note("topic:t", 2))
		b.configure()
		require.ErrorIs(t, c.take()[1].Err, engine.ErrWrongEngine)
		c.send(note("topic:t", 3))
		b.west.expectHeld(address, 1, 2, 3)
		time.Sleep(time.Minute)
		require.Empty(t, b.main.Queues())

		b.west.down()
		b.settings.Engines = homes
		require.NoError(t, b.main.Configure(b.settings))
		require.NoError(t, b.east.Configure(b.settings))
		b.west.start()
		b.main.expectHeld(address, 1, 2, 3)
		b.west.client().send(note("topic:t", 4))
		b.main.expectHeld(address, 1, 2, 3, 4)
		time.Sleep(time.Minute)
		require.Empty(t, b.west.Queues())
	})
}

func TestAProcessStopsCollectingAtItsOldHome(t *testing.T) {
	onBus(t, engine.Settings{Subscriptions: []engine.SubscriptionRule{{Name: "p", Topic: "t", Process: true}}}, func(b *bus) {
		b.main.client().send(note("topic:t", 1))
		b.settings.Engines = []engine.HomeRule{homes[0], {Name: "west", Queues: []string{"Subscription.p"}}}
		b.configure()
		b.main.down()
		b.main.start()
		b.main.client().send(note("topic:t", 2))
		b.main.expectHeld("subscription:p", 1)
		b.west.expectHeld("subscription:p", 2)
	})
}

func TestARemovedEngineIsForgottenOnceItIsSilent(t *testing.T) {
	onBus(t, engine.Settings{}, func(b *bus) {
		b.west.client().consume(shared("s", "t", true))
		b.settings.Engines = homes[:1]
		require.NoError(t, b.main.Configure(b.settings))
		sender := b.main.client()
		sender.send(note("topic:t", 1))
		b.rest()
		require.EqualValues(t, 1, b.west.peer("main").Received, "it still runs, on a node with the old configuration")

		b.west.down()
		sender.consume(from("topic:new"))
		time.Sleep(11 * time.Minute)
		sender.send(note("topic:t", 2))
		require.Len(t, b.main.Peers(), 1)
	})
}
