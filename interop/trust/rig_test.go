package trust

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const mib = 1 << 20

// scaled picks a size by the -full flag.
func scaled(usual, full int) int {
	if *testrig.Full {
		return full
	}
	return usual
}

func patience() time.Duration { return time.Duration(scaled(1, 40)) * testrig.Patience }

// A rig is a broker process, and the test that watches it.
type rig struct {
	*testrig.Broker
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, yaml string, arguments ...any) *rig {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("these tests read the broker's use of memory from /proc")
	}
	if !*testrig.Full {
		t.Parallel()
	}
	broker := testrig.StartBroker(t, fmt.Sprintf(yaml, arguments...))
	ctx, cancel := context.WithTimeout(t.Context(), patience())
	t.Cleanup(cancel)
	return &rig{broker, t, ctx}
}

func (r *rig) dial() *tidings.Conn {
	r.t.Helper()
	conn, err := tidings.Dialer{Timeout: patience()}.Dial(r.ctx, "amqp://"+r.AMQP)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) subscribe(conn *tidings.Conn, s tidings.Subscription) *tidings.Consumer {
	r.t.Helper()
	consumer, err := conn.Subscribe(r.ctx, s)
	require.NoError(r.t, err)
	return consumer
}

// fill sends count messages, many at a time, and returns when all are confirmed.
func (r *rig) fill(conn *tidings.Conn, count int, nth func(n int) (tidings.Destination, *tidings.Message)) {
	r.t.Helper()
	window := make([]*tidings.Confirmation, 4096)
	for n := range count + len(window) {
		slot := &window[n%len(window)]
		if *slot != nil {
			require.NoError(r.t, (*slot).Wait(r.ctx))
		}
		if *slot = nil; n < count {
			to, m := nth(n)
			*slot = conn.SendAsync(r.ctx, to, m)
		}
	}
}

func (r *rig) receive(consumer *tidings.Consumer) *tidings.Delivery {
	d, err := consumer.Receive(r.ctx)
	if err != nil {
		r.t.Fatalf("receive from %s: %v", consumer.Destination(), err)
	}
	return d
}

// drain acknowledges count messages, which must be numbered from 0 in order.
func (r *rig) drain(consumer *tidings.Consumer, count int) {
	r.t.Helper()
	for n := range count {
		d := r.receive(consumer)
		if got, _ := tidings.Property[int](&d.Message, "n"); got != n {
			r.t.Fatalf("message %d came in place of %d", got, n)
		}
		d.Ack()
	}
}

// drainInAnyOrder empties the broker of count messages, numbered from 0.
func (r *rig) drainInAnyOrder(from tidings.Destination, count int) {
	r.t.Helper()
	consumer, seen := r.subscribe(r.dial(), tidings.Subscription{From: from}), make([]bool, count)
	for range count {
		d := r.receive(consumer)
		n, _ := tidings.Property[int](&d.Message, "n")
		if seen[n] {
			r.t.Fatalf("message %d came twice", n)
		}
		seen[n] = true
		d.Ack()
	}
	r.awaitMetric("depth", 0)
}

func inGroup(group string, m *tidings.Message) *tidings.Message {
	m.Group = group
	return m
}

func numbered(n int, body []byte) *tidings.Message { return tidings.Bytes(body).With("n", n) }

func (r *rig) number(text, name string) float64 {
	r.t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindStringSubmatch(text)
	require.NotNil(r.t, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(r.t, err)
	return value
}

func (r *rig) metric(name string) int {
	return int(r.number(r.Get("/metrics?search=none"), "tidings_"+name))
}

func (r *rig) awaitMetric(name string, want int) {
	r.t.Helper()
	r.Await(fmt.Sprint(name, " is ", want), func() bool { return r.metric(name) == want })
}

// memory returns the broker's resident bytes, now and at their peak. It leaves out
// the pages of the program's file, which the system can drop.
func (r *rig) memory() (now, peak int) {
	r.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	require.NoError(r.t, err)
	bytes := func(field string) int { return int(r.number(string(status), field+":")) << 10 }
	return bytes("RssAnon"), bytes("VmHWM") - bytes("RssFile")
}

func (r *rig) requirePeakWithin(limit int) {
	r.t.Helper()
	_, peak := r.memory()
	r.t.Logf("peak memory %d MiB of %d", peak/mib, limit/mib)
	require.LessOrEqual(r.t, peak, limit)
}

func (r *rig) descriptors() int {
	r.t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.PID()))
	require.NoError(r.t, err)
	return len(open)
}

// processorTime is what the running broker has used, or zero while there is none.
func (r *rig) processorTime() time.Duration {
	const userTicks, systemTicks, tick = 13, 14, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.PID()))
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[userTicks])
	system, _ := strconv.Atoi(fields[systemTicks])
	return time.Duration(user+system) * tick
}

// measure logs what a step costs the broker.
func (r *rig) measure(what string, step func()) {
	r.t.Helper()
	began, used := time.Now(), r.processorTime()
	step()
	_, peak := r.memory()
	r.t.Logf("%s: %v, %v of CPU, peak %d MiB", what, time.Since(began).Round(time.Millisecond), r.processorTime()-used, peak/mib)
}

// A bystander passes small persistent messages through a queue, one at a time.
type bystander struct {
	mu    sync.Mutex
	trips int
	worst time.Duration
}

func (r *rig) startBystander() *bystander {
	conn, queue := r.dial(), tidings.Queue("bystander")
	consumer := r.subscribe(conn, tidings.Subscription{From: queue})
	b, stop := new(bystander), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for b.trip(r, conn, consumer) {
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	r.t.Cleanup(func() {
		close(stop)
		running.Wait()
		r.t.Logf("the slowest of a bystander's %d round trips took %v", b.trips, b.worst.Round(time.Millisecond))
	})
	return b
}

func (b *bystander) trip(r *rig, conn *tidings.Conn, consumer *tidings.Consumer) bool {
	ctx, cancel := context.WithTimeout(context.Background(), testrig.Patience)
	defer cancel()
	began := time.Now()
	if !assert.NoError(r.t, conn.Send(ctx, consumer.Destination(), tidings.Text("small"))) {
		return false
	}
	d, err := consumer.Receive(ctx)
	if !assert.NoError(r.t, err) {
		return false
	}
	d.Ack()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trips, b.worst = b.trips+1, max(b.worst, time.Since(began))
	return true
}

func (b *bystander) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trips
}

// awaitService returns once the bystander has made more round trips.
func (r *rig) awaitService(b *bystander) {
	r.t.Helper()
	goal := b.count() + 20
	r.Await("a bystander is served", func() bool { return b.count() >= goal })
}

// together runs work for 0 to count-1 at once, and requires that none fails.
func together(t *testing.T, count int, work func(n int) error) {
	t.Helper()
	results := make(chan error, count)
	for n := range count {
		go func() { results <- work(n) }()
	}
	for range count {
		require.NoError(t, <-results)
	}
}

// reconfigure restarts the broker with another configuration.
func (r *rig) reconfigure(yaml string) {
	r.t.Helper()
	require.NoError(r.t, os.WriteFile(r.Config, []byte(yaml), 0o600))
	r.CrashAndRestart()
}
