package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const threeSubscriptions = "history: 1MiB\nsubscriptions: {a: {topic: orders}, b: {topic: orders}, c: {topic: orders}}\n"

func resultOf[T any](t *testing.T, line string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(outputOf(t, "", strings.Fields(line+" --json")...)), &result))
	return result
}

func depthsOf(t *testing.T, kind string) map[string]int {
	t.Helper()
	depths := map[string]int{}
	for _, q := range resultOf[[]api.Queue](t, kind+" list") {
		depths[q.Address] = q.Depth
	}
	return depths
}

func useBrokerProcess(t *testing.T, yaml string) (*testrig.Broker, *clienttest.Client) {
	b := testrig.StartBroker(t, yaml)
	t.Setenv("TIDINGS_API", b.HTTP)
	t.Setenv("TIDINGS_URL", "amqp://"+b.AMQP)
	return b, clienttest.Dial(t, "amqp://"+b.AMQP)
}

func rejectFrom(t *testing.T, client *clienttest.Client, subscription string, n int) {
	consumer := client.Open(tidings.Subscription{From: tidings.Queue("Subscription." + subscription)})
	for range n {
		client.Next(consumer).Reject(errors.New("out of stock"))
	}
	require.NoError(t, consumer.Close())
	clienttest.Eventually(t, "the dead letters", func() bool {
		return len(resultOf[[]browsed](t, "queue browse ActiveMQ.DLQ --limit 0")) >= n
	})
}

func TestQueueVerbs(t *testing.T) {
	client := useBroker(t, "")
	client.Put(tidings.Queue("a/b c"), "one", "two\x1b[2J", "three")
	outputOf(t, "", "send", "a/b c", "four", "-p", "n:int=4")

	shown := outputOf(t, "", "queue", "browse", "a/b c")
	assert.Contains(t, shown, "4 messages shown")
	assert.NotContains(t, shown, "\x1b")
	assert.Equal(t, "moved 1 message; 3 left\n", outputOf(t, "", "queue", "move", "a/b c", "--to", "parked", "--selector", "n = 4"))

	code, _, asked := typeCommand(t, "", "queue", "purge", "a/b c")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, asked, "queue:a/b c (3 messages, 0 consumers)? [y/N]")
	assert.Equal(t, "purged 2 messages; 1 left\n", outputOf(t, "Y\r\n", "queue", "purge", "a/b c", "--limit", "2"))
	assert.Equal(t, []string{"three"}, client.Waiting(tidings.Queue("a/b c")))

	outputOf(t, "", "queue", "pause", "parked")
	consumer := client.Open(tidings.Subscription{From: tidings.Queue("parked")})
	assert.Contains(t, outputOf(t, "", "queue", "show", "parked"), "1 (0 in flight")
	outputOf(t, "", "queue", "resume", "parked")
	assert.Equal(t, []string{"four"}, client.Take(consumer, 1))

	outputOf(t, "", "queue", "delete", "a/b c", "--yes")
	assert.NotContains(t, depthsOf(t, "queue"), "queue:a/b c")
}

func TestTopicVerbsActOnItsOwnSubscriptions(t *testing.T) {
	client := useBroker(t, `subscriptions: {a: {topic: orders}, b: {topic: orders}, all: {topic: ">"}}`)
	client.Put(tidings.Topic("orders"), "one")
	assert.Contains(t, outputOf(t, "", "topic", "show", "orders"), "subscription:all")
	assert.Len(t, resultOf[[]api.Topic](t, "topic list ORD"), 1)
	assert.Equal(t, api.Outcome{Messages: 2}, resultOf[api.Outcome](t, "topic purge orders --yes"))
	assert.Equal(t, map[string]int{"subscription:a": 0, "subscription:b": 0, "subscription:all": 1}, depthsOf(t, "subscription"))
}

func TestProcessVerbsKnowItsInstances(t *testing.T) {
	client := useBroker(t, "subscriptions: {fulfil: {topic: orders, suppressible: true, correlate: GROUPID}}")
	outputOf(t, "", "send", "topic:orders", "first", "-p", "GROUPID=7")
	client.Take(client.Open(tidings.Subscription{From: tidings.Queue("Subscription.fulfil")}), 1)
	clienttest.Eventually(t, "the step", func() bool { return depthsOf(t, "process")["subscription:fulfil"] == 0 })
	assert.Contains(t, outputOf(t, "", "process", "show", "fulfil"), "1 started")
	code, _, stderr := typeCommand(t, "y\n", "process", "end", "fulfil", "--instance", "99")
	assert.Equal(t, exitNotFound, code)
	assert.Contains(t, stderr, "has no instance 99")
}

func TestOperatorMistakesHaveTheirExitCodes(t *testing.T) {
	useBroker(t, "queues: {q: {}}")
	for line, want := range map[string]int{
		"queue show nothing":                           exitNotFound,
		"topic pause nothing":                          exitNotFound,
		"queue browse q --selector =":                  exitUsage,
		"queue purge q --yes --limit -1":               exitUsage,
		"queue move q --to topic:t":                    exitUsage,
		"queue frobnicate":                             exitUsage,
		"explain q -p n:int=many":                      exitUsage,
		"trace id":                                     exitFailure,
		"status --api " + testrig.FreeAddress(t):       exitUnreachable,
		"send q hello --url " + testrig.FreeAddress(t): exitUnreachable,
	} {
		code, _, stderr := typeCommand(t, "", strings.Fields(line)...)
		assert.Equal(t, want, code, "%s: %s", line, stderr)
	}
}

func TestWatchShowsRatesUntilInterrupted(t *testing.T) {
	useBroker(t, "").Put(tidings.Queue("q"), "one")
	ctx, interrupt := context.WithCancel(t.Context())
	screen, out := io.Pipe()
	root, code := newRootCommand(), make(chan int, 1)
	root.SetArgs([]string{"status", "--watch", "--interval", "1ms"})
	root.SetOut(out)
	go func() { code <- execute(ctx, root); out.Close() }()
	var seen strings.Builder
	for !strings.Contains(seen.String(), "Per second") {
		_, err := io.CopyN(&seen, screen, 1)
		require.NoError(t, err)
	}
	interrupt()
	_, _ = io.Copy(io.Discard, screen)
	assert.Contains(t, seen.String(), "queue:q")
	assert.Zero(t, <-code)
}

func TestExplainNamesEachPlaceAndSendsNothing(t *testing.T) {
	useBroker(t, `
subscriptions: {new: {topic: orders, selector: "type = 'CREATED'"}, big: {topic: orders, selector: "total > 100"}}
routes: [{from: "topic:orders", to: [audit]}]`)
	shown := outputOf(t, "", "explain", "topic:orders", "-p", "type=CREATED", "-p", "total:int=5")
	assert.Regexp(t, `subscription:new +gets it`, shown)
	assert.Regexp(t, `subscription:big +no +its selector total > 100 does not match: total is `, shown)
	assert.Regexp(t, `queue:audit +gets it +by the route`, shown)
	assert.Zero(t, resultOf[status](t, "status").Enqueued)
}

func TestRetryFeedsOnlyTheSubscriptionThatFailedThoughTheBrokerIsKilled(t *testing.T) {
	b, client := useBrokerProcess(t, threeSubscriptions)
	client.Put(tidings.Topic("orders"), clienttest.Numbers(100)...)
	rejectFrom(t, client, "b", 100)
	assert.Zero(t, resultOf[api.Outcome](t, "retry --origin subscription:a").Messages)
	assert.Equal(t, api.Outcome{Messages: 40, Remaining: 60}, resultOf[api.Outcome](t, "retry --limit 40 --origin subscription:b"))

	interrupted := make(chan struct{})
	go func() { typeCommand(t, "", "retry", "--limit", "30"); close(interrupted) }()
	b.Kill()
	<-interrupted
	b.Start()

	assert.Zero(t, resultOf[api.Outcome](t, "retry").Remaining)
	assert.Equal(t, map[string]int{"subscription:a": 100, "subscription:b": 100, "subscription:c": 100}, depthsOf(t, "subscription"))
	assert.ElementsMatch(t, clienttest.Numbers(100), strings.Fields(outputOf(t, "", "receive", "Subscription.b", "-n", "100")))
}

func TestTraceShowsEachSubscriptionsOutcomeAlsoAfterARestart(t *testing.T) {
	b, client := useBrokerProcess(t, threeSubscriptions)
	outputOf(t, "", "send", "topic:orders", "event", "--correlation-id", "order-7")
	outputOf(t, "", "receive", "Subscription.a", "-n", "1")
	rejectFrom(t, client, "b", 1)
	before := resultOf[api.Trace](t, "trace order-7")
	b.CrashAndRestart()

	require.Len(t, before.Copies, 2, "the event and its dead letter")
	assert.Equal(t, before, resultOf[api.Trace](t, "trace "+before.Copies[0].ID))
	shown := outputOf(t, "", "trace", "order-7")
	for _, outcome := range []string{"a: acknowledged, 1 attempt", "b: dead-lettered, 1 attempt", "c: waiting, 0 attempts", "queue:ActiveMQ.DLQ: waiting"} {
		assert.Contains(t, shown, outcome)
	}
	assert.Regexp(t, `\d\d:\d\d:\d\d\.\d{3} +acknowledged +.* at 127\.0\.0\.1`, shown)
	code, _, _ := typeCommand(t, "", "trace", "order-8")
	assert.Equal(t, exitNotFound, code)
}

func TestDoctorNamesEachProblemAndItsFix(t *testing.T) {
	b, client := useBrokerProcess(t, threeSubscriptions)
	assert.Equal(t, "Nothing looks wrong.\n", outputOf(t, "", "doctor"))

	client.Put(tidings.Topic("orders"), "one")
	rejectFrom(t, client, "b", 1)
	outputOf(t, "", "subscription", "pause", "c")
	polled := tidings.Subscription{From: tidings.Topic("polled")}
	require.NoError(t, client.Open(polled).Close())
	client.Put(polled.From, "missed")
	client.Open(polled)
	client.Put(tidings.Queue("orders"), "meant for the topic")
	client.Open(tidings.Subscription{From: tidings.Queue("polled")})
	for _, id := range []string{"shop-1", "shop-2", "search-1"} {
		clienttest.DialWith(t, "amqp://"+b.AMQP, tidings.Dialer{ClientID: id}).Open(tidings.Subscription{From: tidings.Topic("prices")})
	}

	code, shown, _ := typeCommand(t, "", "doctor", "--idle", "0s")
	assert.Equal(t, exitUnwell, code)
	for _, finding := range []string{
		"lost-events topic:polled", "resubscribe-gaps topic:polled", "unshared-instances topic:prices\n  2 subscribers",
		"dead-letters queue:ActiveMQ.DLQ", "abandoned-subscription subscription:a", "paused subscription:c",
		"queue-or-topic queue:orders\n  It holds 1 message", "queue-or-topic queue:polled\n  Its consumers",
	} {
		assert.Contains(t, shown, finding)
	}
	assert.Equal(t, 8, strings.Count(shown, "Fix: "))
}
