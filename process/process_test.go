package process_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/process"
	"github.com/tidings-mq/tidings/tidingstest"
)

var orders, results = tidings.Topic("my/orders"), tidings.Queue("results")

type instance = process.Instance[[]string]

func run(t *testing.T, correlate string, d process.Definition[[]string]) *clienttest.Client {
	broker := tidingstest.Start(t, tidingstest.Config(fmt.Sprintf(
		"subscriptions:\n  orders: {topic: /my/orders, suppressible: true, correlate: %q}", correlate)))
	workers := &listener.Container{Application: "test", URL: broker.URL}
	d.Name, d.Concurrency = "orders", 4
	workers.Add(d.Listener())
	require.NoError(t, workers.Start(t.Context()))
	t.Cleanup(func() { _ = workers.Wait() })
	return clienttest.Dial(t, broker.URL)
}

func report(ctx context.Context, in *instance) error {
	in.End()
	return listener.Send(ctx, results, tidings.Text(fmt.Sprint(in.Key, in.State)))
}

// collectThree reports each three messages that match the filter.
func collectThree(filter func(*instance) string) process.Definition[[]string] {
	step := func(ctx context.Context, in *instance, m *tidings.Message) error {
		if in.State = append(in.State, m.Type); len(in.State) == 3 {
			return report(ctx, in)
		}
		return nil
	}
	return process.Definition[[]string]{Step: step, Start: func(ctx context.Context, in *instance, m *tidings.Message) error {
		in.Subscribe(filter(in))
		return step(ctx, in, m)
	}}
}

func TestEachKindOfKeyAndFilterCorrelates(t *testing.T) {
	for name, c := range map[string]struct {
		correlate string
		filter    func(*instance) string
	}{
		"property":      {"who", func(in *instance) string { return process.Equals("who", in.Key) }},
		"metadata":      {"$metadata/property[name='who']", func(in *instance) string { return process.Equals("who", in.Key) }},
		"body":          {"/order/who", func(in *instance) string { return fmt.Sprintf(`/order[who="%s"]`, in.Key) }},
		"one at a time": {"", func(*instance) string { return "" }},
	} {
		t.Run(name, func(t *testing.T) {
			client := run(t, c.correlate, collectThree(c.filter))
			for n := range 6 {
				who := []string{"o'neil", "x' OR 'a' = 'a"}[n%2]
				m := tidings.Text("<order><who>"+who+"</who></order>").With("who", who)
				m.Type = fmt.Sprint(n)
				require.NoError(t, client.Send(t.Context(), orders, m))
			}
			want := []string{"o'neil[0 2 4]", "x' OR 'a' = 'a[1 3 5]"}
			if c.correlate == "" {
				want = []string{"[0 1 2]", "[3 4 5]"}
			}
			require.ElementsMatch(t, want, client.Take(client.Open(tidings.Subscription{From: results}), 2))
		})
	}
}

func TestAnInstanceHearsAnotherTopicAndThenTimesOut(t *testing.T) {
	client := run(t, "who", process.Definition[[]string]{
		Start: func(ctx context.Context, in *instance, _ *tidings.Message) error {
			in.SubscribeTo("payments", process.Equals("amount", 7))
			return listener.Send(ctx, results, tidings.Text("waiting"))
		},
		Step: func(_ context.Context, in *instance, m *tidings.Message) error {
			in.State = append(in.State, string(m.Body))
			in.UnsubscribeFrom("payments", process.Equals("amount", 7))
			in.SetTimeout(time.Millisecond)
			return nil
		},
		Timeout: report,
	})
	reports := client.Open(tidings.Subscription{From: results})
	require.NoError(t, client.Send(t.Context(), orders, tidings.Text("").With("who", "a")))
	require.Equal(t, []string{"waiting"}, client.Take(reports, 1))
	for _, amount := range []int{6, 7, 7} {
		require.NoError(t, client.Send(t.Context(), tidings.Topic("payments"), tidings.Text(fmt.Sprint(amount)).With("amount", amount)))
	}
	require.Equal(t, []string{"a[7]"}, client.Take(reports, 1))
}

func TestAnInstanceThatUnsubscribesLeavesTheNextMessageToANewOne(t *testing.T) {
	client := run(t, "who", process.Definition[[]string]{
		Start: func(ctx context.Context, in *instance, m *tidings.Message) error {
			in.Subscribe(process.Equals("who", in.Key))
			return listener.Send(ctx, results, tidings.Text("start "+string(m.Body)))
		},
		Step: func(ctx context.Context, in *instance, m *tidings.Message) error {
			in.Unsubscribe(process.Equals("who", in.Key))
			return listener.Send(ctx, results, tidings.Text("step "+string(m.Body)))
		},
	})
	for n := range 3 {
		require.NoError(t, client.Send(t.Context(), orders, tidings.Text(fmt.Sprint(n)).With("who", "a")))
	}
	require.Equal(t, []string{"start 0", "step 1", "start 2"}, client.Take(client.Open(tidings.Subscription{From: results}), 3))
}
