package processes

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/process"
)

const (
	groups, groupSize   = 10_000, 20
	publishers, workers = 8, 4
	kills               = 12

	workerURL, workerSubscribes = "TEST_WORKER_URL", "TEST_WORKER_SUBSCRIBES"
)

var reports = tidings.Queue("reports")

// A report is what an instance saw: its group, and the numbers of its messages.
type report struct {
	Instance string
	Group    int
	Seen     []int
}

// TestMain doubles as a worker, so that tests can kill workers as processes.
func TestMain(m *testing.M) {
	if url := os.Getenv(workerURL); url != "" {
		work(url, os.Getenv(workerSubscribes) == "true")
	}
	os.Exit(m.Run())
}

func work(url string, subscribes bool) {
	step := func(ctx context.Context, in *process.Instance[[]int], m *tidings.Message) error {
		group, _ := tidings.Property[int](m, "GROUPID")
		n, _ := tidings.Property[int](m, "n")
		if in.State = append(in.State, n); subscribes && len(in.State) < groupSize {
			return nil
		}
		in.End()
		body, _ := json.Marshal(report{in.ID, group, in.State})
		return listener.Send(ctx, reports, tidings.Bytes(body))
	}
	container := &listener.Container{
		Application: "test", URL: url, Dialer: tidings.Dialer{WaitForBroker: true}, Log: slog.New(slog.DiscardHandler),
	}
	container.Add(process.Definition[[]int]{
		Name: "orders", Concurrency: 2, Step: step,
		Start: func(ctx context.Context, in *process.Instance[[]int], m *tidings.Message) error {
			in.Subscribe(process.Equals("GROUPID", m.Property("GROUPID")))
			return step(ctx, in, m)
		},
	}.Listener())
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	err := container.Run(ctx, 0)
	cancel()
	fmt.Fprintln(os.Stderr, "the worker stopped:", err)
	os.Exit(1)
}

func startWorker(t *testing.T, url string, subscribes bool) (kill func()) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), workerURL+"="+url, fmt.Sprint(workerSubscribes, "=", subscribes))
	cmd.Stderr = os.Stderr
	require.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

// publish sends one publisher's share of every group: the messages whose number
// is its own, modulo the publishers.
func publish(ctx context.Context, client *clienttest.Client, publisher int) error {
	var sent []*tidings.Confirmation
	for group := range groups {
		for n := publisher; n < groupSize; n += publishers {
			sent = append(sent, client.SendAsync(ctx, tidings.Topic("my/orders"), tidings.Text("").With("GROUPID", group).With("n", n)))
		}
		for ; len(sent) > 64 || group == groups-1 && len(sent) > 0; sent = sent[1:] {
			if err := sent[0].Wait(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// runWithKills returns the instances' reports, of which there must be want.
func runWithKills(t *testing.T, suppressible bool, want int) []report {
	broker := testrig.StartBroker(t, fmt.Sprintf(
		"subscriptions:\n  orders: {topic: /my/orders, correlate: GROUPID, suppressible: %t}", suppressible))
	url := "amqp://" + broker.AMQP
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var killWorker [workers]func()
	for i := range killWorker {
		killWorker[i] = startWorker(t, url, suppressible)
	}
	client := clienttest.Dial(t, url)
	consumer := client.Open(tidings.Subscription{From: reports})
	var publishing errgroup.Group
	for publisher := range publishers {
		client := clienttest.Dial(t, url)
		publishing.Go(func() error { return publish(ctx, client, publisher) })
	}

	rng := rand.New(rand.NewPCG(1, 2))
	var got []report
	for killed := 0; len(got) < want; {
		batch, err := consumer.ReceiveBatch(ctx, nil, 500)
		require.NoError(t, err, "after %d of %d reports", len(got), want)
		var taken []report
		if client.Transact(ctx, func(tx *tidings.Tx) error {
			for _, d := range batch {
				var r report
				require.NoError(t, json.Unmarshal(d.Body, &r))
				taken = append(taken, r)
			}
			return tx.Ack(batch...)
		}) == nil {
			got = append(got, taken...)
		}
		for ; killed < len(got)*kills/want && len(got) < want; killed++ {
			if victim := rng.IntN(workers); killed%3 == 0 {
				broker.CrashAndRestart()
			} else {
				killWorker[victim]()
				killWorker[victim] = startWorker(t, url, suppressible)
			}
		}
	}
	require.NoError(t, publishing.Wait())
	require.NoError(t, consumer.Close())
	for _, queue := range []tidings.Destination{reports, tidings.Queue("Subscription.orders"), tidings.Queue("ActiveMQ.DLQ")} {
		require.Empty(t, client.Waiting(queue), queue)
	}

	instances := map[string]bool{}
	for _, r := range got {
		instances[r.Instance] = true
	}
	require.Equal(t, want, len(instances), "distinct instances")
	return got
}

func TestASuppressibleProcessHasOneInstancePerGroup(t *testing.T) {
	seen := map[int]bool{}
	for _, r := range runWithKills(t, true, groups) {
		require.False(t, seen[r.Group], "group %d has two instances", r.Group)
		seen[r.Group] = true
		for n := range groupSize {
			require.Contains(t, r.Seen, n)
			if n >= publishers {
				require.Less(t, slices.Index(r.Seen, n-publishers), slices.Index(r.Seen, n), "out of its publisher's order: %v", r)
			}
		}
	}
}

func TestAnUnsuppressedProcessStartsAnInstancePerMessage(t *testing.T) {
	seen := map[[2]int]bool{}
	for _, r := range runWithKills(t, false, groups*groupSize) {
		seen[[2]int{r.Group, r.Seen[0]}] = true
	}
	require.Equal(t, groups*groupSize, len(seen), "distinct messages")
}
