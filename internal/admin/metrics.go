package admin

import (
	"fmt"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
)

// maxLabelled is how many queues, and how many topics, have series of their own in
// one scrape. What is temporary or has no name never does, as its address changes.
const maxLabelled = 1000

var syncBuckets = [...]float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

// latencies is a histogram over syncBuckets, with one more for the rest.
type latencies struct {
	counts [len(syncBuckets) + 1]atomic.Uint64
	sum    atomic.Int64
}

// ObserveSync records how long a write and sync of the journal took.
func (a *Admin) ObserveSync(took time.Duration) {
	bucket, _ := slices.BinarySearch(syncBuckets[:], took.Seconds())
	a.syncs.counts[bucket].Add(1)
	a.syncs.sum.Add(int64(took))
}

// A series is one figure of each queue or topic.
type series[T any] struct {
	name, help string
	value      func(T) any
}

func writeSeries[T any](x exposition, prefix string, all []series[T], items []T, address func(T) string) {
	for _, s := range all {
		x.family(prefix+s.name, s.help)
		for _, item := range items {
			x.with("address", address(item)).sample(prefix+s.name, s.value(item))
		}
	}
}

// traffic has the figures that both a queue and the whole broker have.
var traffic = []series[*api.Queue]{
	{"depth", "Messages held, those in flight and delayed among them.", func(q *api.Queue) any { return q.Depth }},
	{"in_flight", "Messages delivered and not yet acknowledged.", func(q *api.Queue) any { return q.InFlight }},
	{"delayed", "Messages that wait for their time.", func(q *api.Queue) any { return q.Delayed }},
	{"consumers", "Open consumers.", func(q *api.Queue) any { return q.ConsumerCount }},
	{"enqueued_total", "Messages added.", func(q *api.Queue) any { return q.Enqueued }},
	{"delivered_total", "Deliveries, repeated ones too.", func(q *api.Queue) any { return q.Delivered }},
	{"acknowledged_total", "Messages acknowledged.", func(q *api.Queue) any { return q.Acknowledged }},
	{"failed_total", "Failed deliveries, each redelivered or dead-lettered.", func(q *api.Queue) any { return q.Failed }},
	{"dead_lettered_total", "Messages dead-lettered.", func(q *api.Queue) any { return q.DeadLettered }},
	{"expired_total", "Messages that expired.", func(q *api.Queue) any { return q.Expired }},
	{"removed_total", "Messages purged, moved or retried.", func(q *api.Queue) any { return q.Removed }},
}

var queueSeries = slices.Concat(traffic, []series[*api.Queue]{
	{"groups", "Groups with a message waiting or in flight.", func(q *api.Queue) any { return q.Groups }},
	{"paused", "1 while deliveries are paused.", func(q *api.Queue) any { return flag(q.Paused) }},
	{"oldest_age_seconds", "The age of the oldest waiting message, by its JMSTimestamp.", func(q *api.Queue) any { return age(q.Oldest) }},
})

var topicSeries = []series[api.Topic]{
	{"subscriptions", "Subscriptions and queues bound to the name.", func(t api.Topic) any { return t.Subscriptions }},
	{"published_total", "Events published.", func(t api.Topic) any { return t.Published }},
	{"unmatched_total", "Events that reached nobody.", func(t api.Topic) any { return t.Unmatched }},
	{"discarded_total", "Events dropped with a subscription.", func(t api.Topic) any { return t.Discarded }},
	{"gaps_total", "Times that a consumer resubscribed too late for an event.", func(t api.Topic) any { return t.Gaps }},
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func age(since time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(time.Since(since).Seconds(), 0)
}

// serveMetrics gives the figures of the engines that are active in this process, so
// that a sum over all nodes counts each once.
func (a *Admin) serveMetrics(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	x, node := newExposition(), a.node.Load()
	defer x.send(w)
	x.process(a.version, a.started, a.ready())
	x.latencies(&a.syncs)
	if node != nil {
		x.bus(describeBus(r.Context(), node, true))
	}
	for _, name := range a.engines() {
		c, down := a.begin(about(r, subject{engine: name}).Context())
		if down != nil {
			continue
		}
		x := x
		if node != nil {
			x = x.with("engine", name)
		}
		x.broker(a.survey(c, nil))
		c.writeJournal(x)
		c.writeLabelled(x, Searching{r.URL.Query().Get("search")})
	}
}

func (x exposition) process(version string, started time.Time, problem error) {
	x.with("version", version).single("build_info", "The version of the broker.", 1)
	x.single("start_time_seconds", "When the broker started, in Unix time.", started.Unix())
	x.single("ready", "1 while clients are served and their messages accepted.", flag(problem == nil))
	if problem != nil {
		x.with("reason", problem.Error()).single("problem", "Why the broker is not ready, as /readyz gives it.", 1)
	}
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	x.single("memory_bytes", "Memory that the Go runtime holds.", memory[0].Value.Uint64()-memory[1].Value.Uint64())
	x.single("goroutines", "Goroutines that exist.", runtime.NumGoroutine())
}

func (x exposition) latencies(l *latencies) {
	const name = "journal_sync_seconds"
	x.declare(name, "histogram", "The time to write and sync a batch.")
	var total uint64
	for i, bound := range append(mapped(syncBuckets[:], func(b float64) string { return fmt.Sprint(b) }), "+Inf") {
		total += l.counts[i].Load()
		x.with("le", bound).sample(name+"_bucket", total)
	}
	x.sample(name+"_sum", time.Duration(l.sum.Load()).Seconds())
	x.sample(name+"_count", total)
}

func (x exposition) broker(o api.Overview) {
	whole := api.Queue{Backlog: o.Backlog, Counters: o.Counters, ConsumerCount: o.Consumers}
	for _, s := range traffic {
		x.single(s.name, s.help, s.value(&whole))
	}
	x.single("damaged", "1 once a message could not be read from the disk.", flag(o.Damage != ""))
	x.single("unmatched_total", "Events that reached nobody.", o.Unmatched)
	x.single("duplicates_total", "Resent messages that were dropped.", o.Duplicates)
	x.single("connections", "Clients that are logged in.", o.Connections)
	x.single("queues", "Queues that exist.", o.Queues)
	x.single("subscriptions", "Subscriptions and processes that exist.", o.Subscriptions)
	x.single("topics", "Topics in use.", o.Topics)
	x.single("prepared_branches", "XA branches that wait for their transaction manager.", o.PreparedBranches)
}

func (c call) writeJournal(x exposition) {
	stats := c.Journal.Stats()
	x.single("disk_bytes", "The size of the journal.", stats.DiskBytes)
	x.single("disk_free_bytes", "What new messages may still add.", stats.FreeBytes)
	x.single("scratch_bytes", "Non-persistent messages on disk.", stats.ScratchBytes)
	x.single("cache_bytes", "Message bodies in memory.", stats.CacheBytes+stats.TransientBytes+stats.UnwrittenBytes)
	x.single("journal_written_bytes_total", "Bytes appended to the journal.", stats.WrittenBytes)
	x.single("journal_checkpoints_total", "Checkpoints written.", stats.Checkpoints)
	if c.History != nil {
		x.single("history_dropped_total", "Events that the history could not record.", c.History.Dropped())
	}
}

func (c call) writeLabelled(x exposition, s Searching) {
	queues := slices.DeleteFunc(c.queues(), func(q *engine.QueueInfo) bool { return !hasLastingAddress(q) || !s.finds(q.Address) })
	topics := slices.DeleteFunc(c.topics(), func(t engine.TopicInfo) bool {
		return t.Destination.Kind.IsTemporary() || !s.finds(t.Destination.String())
	})
	x.single("unlabelled", "Queues and topics past the bound on series; narrow the scrape with ?search=.",
		max(len(queues)-maxLabelled, 0)+max(len(topics)-maxLabelled, 0))
	summaries := mapped(queues[:min(len(queues), maxLabelled)], func(q *engine.QueueInfo) *api.Queue { return new(c.summarize(q)) })
	writeSeries(x, "queue_", queueSeries, summaries, func(q *api.Queue) string { return q.Address })
	writeSeries(x, "topic_", topicSeries, mapped(topics[:min(len(topics), maxLabelled)], c.describeTopic), func(t api.Topic) string { return t.Address })
}

func hasLastingAddress(q *engine.QueueInfo) bool {
	if s := q.Subscription; s != nil {
		return s.Name != "" && (q.Durable || s.Instance == "")
	}
	return !q.Destination.Kind.IsTemporary()
}
