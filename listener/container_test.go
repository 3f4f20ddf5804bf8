package listener_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/tidingstest"
)

var (
	in, out     = tidings.Queue("in"), tidings.Queue("out")
	events      = tidings.Topic("events")
	deadLetters = tidings.Queue("ActiveMQ.DLQ")
	noDelay     = []time.Duration{}
	errNotYet   = errors.New("not yet")
)

// A scene is a broker, and a record of what handlers have seen.
type scene struct {
	*clienttest.Client
	t      *testing.T
	ctx    context.Context
	broker *tidingstest.Broker
	mutex  sync.Mutex
	calls  map[string][]int // the delivery counts, by body
}

func newScene(t *testing.T, yaml string) *scene {
	t.Parallel()
	broker := tidingstest.Start(t, tidingstest.Config(yaml))
	return &scene{Client: clienttest.Dial(t, broker.URL), t: t, ctx: clienttest.Context(t), broker: broker, calls: map[string][]int{}}
}

func (s *scene) container(listeners ...listener.Listener) *listener.Container {
	c := &listener.Container{Application: "shop", URL: s.broker.URL, Log: slog.New(slog.DiscardHandler)}
	for _, l := range listeners {
		l.Name, l.Destination = cmp.Or(l.Name, "test"), cmp.Or(l.Destination, in)
		handle := l.Handler
		l.Handler = func(ctx context.Context, m *tidings.Message) error {
			s.mutex.Lock()
			s.calls[string(m.Body)] = append(s.calls[string(m.Body)], m.Deliveries)
			s.mutex.Unlock()
			return handle(ctx, m)
		}
		c.Add(l)
	}
	return c
}

func (s *scene) start(c *listener.Container) *listener.Container {
	require.NoError(s.t, c.Start(s.ctx))
	s.t.Cleanup(func() { _ = c.Drain(s.ctx) })
	return c
}

// results waits for n messages in the out queue, stops the containers, and returns all that is there.
func (s *scene) results(n int, containers ...*listener.Container) (bodies []string) {
	for _, m := range s.TakeFrom(out, n) {
		bodies = append(bodies, string(m.Body))
	}
	for _, c := range containers {
		require.NoError(s.t, c.Drain(s.ctx))
	}
	return append(bodies, s.Rest(out)...)
}

func copyOut(ctx context.Context, m *tidings.Message) error {
	return listener.Send(ctx, out, tidings.Bytes(m.Body))
}

func TestFailureCostsBatchMatesNothing(t *testing.T) {
	failures := map[string]listener.Handler{
		"error": func(context.Context, *tidings.Message) error { return errNotYet },
		"panic": func(context.Context, *tidings.Message) error { panic("oops") },
		"refused commit": func(ctx context.Context, m *tidings.Message) error {
			return listener.Send(ctx, tidings.Queue("full"), m)
		},
		"missing destination": func(ctx context.Context, m *tidings.Message) error {
			return listener.Send(ctx, tidings.Destination{Kind: tidings.KindTemporaryQueue, Name: "gone"}, m)
		},
		"invalid send": func(ctx context.Context, _ *tidings.Message) error {
			return listener.Send(ctx, out, tidings.Text("\xff"))
		},
		"before commit": func(ctx context.Context, _ *tidings.Message) error {
			return listener.BeforeCommit(ctx, func(context.Context) error { return errNotYet })
		},
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "queues: {full: {max-messages: 1}}")
			s.Put(tidings.Queue("full"), "fills it")
			numbers := clienttest.Numbers(500)
			s.Put(in, slices.Insert(slices.Clone(numbers), 300, "poison")...)
			c := s.start(s.container(listener.Listener{RetryDelays: noDelay, Handler: func(ctx context.Context, m *tidings.Message) error {
				if err := copyOut(ctx, m); err != nil || string(m.Body) != "poison" {
					return err
				}
				return fail(ctx, m)
			}}))
			assert.Equal(t, "poison", string(s.TakeFrom(deadLetters, 1)[0].Body))
			assert.Equal(t, numbers, s.results(len(numbers), c))
			assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7}, s.calls["poison"])
			for _, number := range numbers {
				require.Equal(t, []int{1}, s.calls[number], "the deliveries of message %s", number)
			}
			assert.Empty(t, s.Rest(in))
		})
	}
}

func TestARefusalIsNotBlamedOnTheLargeSendBehindIt(t *testing.T) {
	s := newScene(t, "queues: {full: {max-messages: 1}}")
	s.Put(tidings.Queue("full"), "fills it")
	numbers := clienttest.Numbers(100)
	s.Put(in, slices.Concat(numbers[:50], []string{"poison", "large"}, numbers[50:])...)
	c := s.start(s.container(listener.Listener{RetryDelays: noDelay, Handler: func(ctx context.Context, m *tidings.Message) error {
		switch string(m.Body) {
		case "poison":
			return listener.Send(ctx, tidings.Queue("full"), m)
		case "large":
			return listener.Send(ctx, tidings.Queue("archive"), tidings.Bytes(make([]byte, 2<<20)))
		}
		return copyOut(ctx, m)
	}}))
	assert.Equal(t, "poison", string(s.TakeFrom(deadLetters, 1)[0].Body))
	s.TakeFrom(tidings.Queue("archive"), 1)
	assert.Equal(t, numbers, s.results(len(numbers), c))
	assert.Equal(t, []int{1}, s.calls["large"])
}

func TestAHandlerThatOverfillsItsTransactionEndsInADeadLetter(t *testing.T) {
	s := newScene(t, "limits: {transaction-messages: 4}")
	s.Put(in, "before", "greedy", "after")
	c := s.start(s.container(listener.Listener{RetryDelays: noDelay, Handler: func(ctx context.Context, m *tidings.Message) error {
		err := copyOut(ctx, m)
		for i := 0; i < 4 && string(m.Body) == "greedy"; i++ {
			err = errors.Join(err, copyOut(ctx, m))
		}
		return err
	}}))
	assert.Equal(t, "greedy", string(s.TakeFrom(deadLetters, 1)[0].Body))
	assert.Equal(t, []string{"before", "after"}, s.results(2, c))
}

func TestHopelessMessagesAreDeadLetteredSooner(t *testing.T) {
	s := newScene(t, "")
	s.Put(in, "not JSON", "1", "2")
	c := s.start(s.container(listener.Listener{MaxDeliveries: 2, Handler: listener.Func(func(_ context.Context, n int) error {
		if n == 1 {
			return listener.Permanent(errNotYet)
		}
		return errNotYet
	})}))
	s.TakeFrom(deadLetters, 3)
	require.NoError(t, c.Drain(s.ctx))
	assert.Equal(t, map[string][]int{"not JSON": {1}, "1": {1}, "2": {1, 2}}, s.calls)
}

func TestRetryWaitsAndTimeoutEndsTheContext(t *testing.T) {
	s := newScene(t, "")
	const delay = 150 * time.Millisecond
	var failedAt time.Time
	c := s.start(s.container(listener.Listener{Timeout: time.Millisecond, RetryDelays: []time.Duration{delay}, Handler: func(ctx context.Context, m *tidings.Message) error {
		if m.Deliveries == 1 {
			<-ctx.Done()
			failedAt = time.Now()
			return ctx.Err()
		}
		assert.GreaterOrEqual(t, time.Since(failedAt), delay/2)
		return copyOut(ctx, m)
	}}))
	s.Put(in, "slow")
	assert.Equal(t, []string{"slow"}, s.results(1, c))
}

func TestOnlyItsOwnGroupWaitsForARetry(t *testing.T) {
	s := newScene(t, "")
	for _, text := range []string{"a1", "a2", "b1"} {
		require.NoError(t, s.Send(s.ctx, in, &tidings.Message{Body: []byte(text), Group: text[:1]}))
	}
	c := s.start(s.container(listener.Listener{RetryDelays: []time.Duration{time.Hour}, Handler: func(ctx context.Context, m *tidings.Message) error {
		if string(m.Body) == "a1" {
			return errNotYet
		}
		return copyOut(ctx, m)
	}}))
	assert.Equal(t, []string{"b1"}, s.results(1, c))
}

func TestGroupsStayInOrderThroughFailures(t *testing.T) {
	s := newScene(t, "")
	const groups, each = 20, 100
	handler := func(ctx context.Context, m *tidings.Message) error {
		if n, _ := strconv.Atoi(string(m.Body)); n%37 == 0 && m.Deliveries < 3 {
			return errNotYet
		}
		return copyOut(ctx, m)
	}
	l := listener.Listener{Activation: listener.Activation{Destination: events, Concurrency: 4}, RetryDelays: []time.Duration{0, 5 * time.Millisecond}, Handler: handler}
	first, second := s.start(s.container(l)), s.start(s.container(l))
	for n := range groups * each {
		s.SendAsync(s.ctx, events, &tidings.Message{Body: []byte(strconv.Itoa(n)), Group: strconv.Itoa(n % groups)})
	}
	results := s.results(groups*each, first, second)
	require.Len(t, results, groups*each)
	var seen [groups]int
	for _, body := range results {
		n, _ := strconv.Atoi(body)
		require.Equal(t, seen[n%groups], n/groups, "group %d is out of order", n%groups)
		seen[n%groups]++
	}
}

func TestScopeAndDurability(t *testing.T) {
	const instances, count = 3, 30
	for _, a := range []listener.Activation{
		{}, {ClientID: "same"}, {Subscription: "named"}, {NonDurable: true},
		{Scope: tidings.ScopeInstance}, {Scope: tidings.ScopeInstance, Subscription: "named"}, {Scope: tidings.ScopeInstance, NonDurable: true},
	} {
		t.Run(fmt.Sprintf("%+v", a), func(t *testing.T) {
			s := newScene(t, "")
			a.Destination, a.Concurrency = events, 2
			startAll := func() (all []*listener.Container) {
				for i := range instances {
					c := s.container(listener.Listener{Activation: a, Handler: copyOut})
					c.Dialer.Instance = fmt.Sprint("pod-", i)
					all = append(all, s.start(c))
				}
				return all
			}
			s.results(0, startAll()...)
			s.Put(events, "while down")
			running := startAll()
			expected := clienttest.Numbers(count)
			s.Put(events, expected...)
			if !a.NonDurable {
				expected = append(expected, "while down")
			}
			if a.Scope == tidings.ScopeInstance {
				expected = slices.Repeat(expected, instances)
			}
			assert.ElementsMatch(t, expected, s.results(len(expected), running...))
		})
	}
}

func TestSettingsMoveAListenerBetweenKindsOfSubscription(t *testing.T) {
	for endpoint, expected := range map[string][]string{
		"jms:topic:VirtualTopic.orders?subscriptionDurable=false":   {"while up"},
		"jms:topic:VirtualTopic.orders?durableSubscriptionName=all": {"while down", "while up"},
		"jms:queue:Consumer.{listener}.VirtualTopic.orders":         {"while down", "while up"},
	} {
		t.Run(endpoint, func(t *testing.T) {
			s, orders := newScene(t, ""), tidings.Topic("VirtualTopic.orders")
			deploy := func() *listener.Container {
				c := s.container(listener.Listener{Channel: "orders", Handler: copyOut})
				c.Settings.Channels = map[string]string{"orders": endpoint}
				return s.start(c)
			}
			s.results(0, deploy())
			s.Put(orders, "while down")
			c := deploy()
			s.Put(orders, "while up")
			assert.Equal(t, expected, s.results(len(expected), c))
		})
	}
}

func TestDrainingDiffersFromCancelling(t *testing.T) {
	s := newScene(t, "")
	s.Put(in, "first", "second")
	entered, proceed := make(chan struct{}), make(chan struct{})
	l := listener.Listener{Handler: func(ctx context.Context, m *tidings.Message) error {
		entered <- struct{}{}
		select {
		case <-proceed:
			return copyOut(ctx, m)
		case <-ctx.Done():
			return ctx.Err()
		}
	}}

	ctx, cancel := context.WithCancel(s.ctx)
	cancelled := s.container(l)
	require.NoError(t, cancelled.Start(ctx))
	<-entered
	cancel()
	require.ErrorIs(t, cancelled.Wait(), context.Canceled)

	drained, result := s.start(s.container(l)), make(chan error)
	<-entered
	go func() { result <- drained.Drain(s.ctx) }()
	clienttest.Eventually(t, "it drains", drained.Draining)
	close(proceed)
	require.NoError(t, <-result)
	assert.Equal(t, map[string][]int{"first": {1, 1}}, s.calls)
	assert.Equal(t, []string{"first"}, s.Rest(out))
	assert.Equal(t, []string{"second"}, s.Rest(in))
}

func TestSlowHandlerDoesNotHoldBackFinishedWork(t *testing.T) {
	s := newScene(t, "")
	numbers := clienttest.Numbers(200)
	s.Put(in, append(numbers, "slow")...)
	proceed := make(chan struct{})
	defer close(proceed)
	s.start(s.container(listener.Listener{Handler: func(ctx context.Context, m *tidings.Message) error {
		if string(m.Body) == "slow" {
			<-proceed
		}
		return copyOut(ctx, m)
	}}))
	assert.Equal(t, numbers, s.results(len(numbers)))
}

func TestCommitEachFinishesOneBeforeTheNext(t *testing.T) {
	s := newScene(t, "")
	s.Put(in, clienttest.Numbers(20)...)
	done := make(chan struct{})
	s.start(s.container(listener.Listener{CommitEach: true, Handler: func(ctx context.Context, m *tidings.Message) error {
		n, _ := strconv.Atoi(string(m.Body))
		if assert.Len(t, s.Waiting(out), n); n == 19 {
			close(done)
		}
		return copyOut(ctx, m)
	}}))
	<-done
}

func TestReplyAndRestart(t *testing.T) {
	s := newScene(t, "")
	s.start(s.container(listener.Listener{Handler: func(ctx context.Context, _ *tidings.Message) error {
		return listener.Reply(ctx, tidings.Text("re: "+string(listener.Received(ctx).Body)))
	}}))
	s.broker.Restart()
	reply, err := clienttest.Dial(t, s.broker.URL).Request(s.ctx, in, tidings.Text("hello"))
	require.NoError(t, err)
	assert.Equal(t, "re: hello", string(reply.Body))
	assert.ErrorIs(t, listener.Send(s.ctx, out, reply), listener.ErrNoHandler)
}

func TestMistakesFailTheStart(t *testing.T) {
	s := newScene(t, "")
	on := func(name string, a listener.Activation) listener.Listener {
		a.Destination = events
		return listener.Listener{Name: name, Activation: a}
	}
	named := listener.Activation{Subscription: "s"}
	otherID := listener.Activation{Subscription: "s", ClientID: "other"}
	misspelt := s.container(on("audit", named))
	misspelt.Settings.Listeners = map[string]string{"audti": "topic:t"}
	for complaint, c := range map[string]*listener.Container{
		"a name of its own":         s.container(on("a", listener.Activation{}), on("a", named)),
		"would each get part":       s.container(on("a", named), on("b", named)),
		"give each its own":         s.container(on("a", named), on("b", otherID)),
		"set Dialer.Instance":       s.container(on("a", listener.Activation{Scope: tidings.ScopeInstance})),
		"has one consumer":          s.container(on("a", listener.Activation{Unshared: true, Concurrency: 2})),
		"selector":                  s.container(on("a", listener.Activation{Selector: "a >"})),
		"no listener has that name": misspelt,
	} {
		assert.ErrorContains(t, c.Start(s.ctx), complaint)
		assert.ErrorIs(t, c.Wait(), listener.ErrNotStarted)
	}
}
