package admin_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/tidingstest"
)

type rig struct {
	*api.Client

	t      testing.TB
	broker *tidingstest.Broker
}

func start(t testing.TB, yaml string) rig {
	broker := tidingstest.Start(t, tidingstest.Config(yaml))
	return rig{&api.Client{URL: "http://" + broker.HTTP}, t, broker}
}

func (r rig) as(user string) rig {
	r.Client = &api.Client{URL: r.URL, User: user, Password: "secret"}
	return r
}

// request makes one that is written as `METHOD PATH [JSON]`, with the path from the server's root.
func (r rig) request(line string) (status int, answer string) {
	r.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(parts[0], r.URL+parts[1], strings.NewReader(parts[2]))
	require.NoError(r.t, err)
	request.SetBasicAuth(r.User, r.Password)
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(text)
}

func (r rig) answer(line string) string {
	r.t.Helper()
	status, answer := r.request(line)
	require.Equal(r.t, http.StatusOK, status, "%s: %s", line, answer)
	return answer
}

func (r rig) send(d api.Draft) {
	r.t.Helper()
	_, err := api.Post[api.Receipt](r.t.Context(), r.Client, "/messages", d)
	require.NoError(r.t, err)
}

func get[T any](r rig, target string) T {
	r.t.Helper()
	parsed, err := url.Parse(target)
	require.NoError(r.t, err)
	result, err := api.Get[T](r.t.Context(), r.Client, parsed.Path, parsed.Query())
	require.NoError(r.t, err)
	return result
}

func manual(t *testing.T, name string) string {
	page, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	return string(page)
}

func TestOpenAPIDocumentRoutesAndManualAgree(t *testing.T) {
	r := start(t, "")
	document := get[struct{ Paths map[string]map[string]any }](r, "/openapi.json")
	var described, listed []string
	for path, methods := range document.Paths {
		for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
			status, answer := r.request(method + " " + path)
			_, isDescribed := methods[strings.ToLower(method)]
			assert.Equal(t, isDescribed, status != http.StatusMethodNotAllowed && status != http.StatusNotFound, "%s %s: %s", method, path, answer)
			if isDescribed {
				described = append(described, method+" "+strings.TrimPrefix(path, api.Root))
			}
		}
	}
	for _, match := range regexp.MustCompile("`((?:GET|POST|DELETE) /[a-z/]+)`").FindAllStringSubmatch(manual(t, "api.md"), -1) {
		listed = append(listed, match[1])
	}
	require.NotEmpty(t, described)
	assert.ElementsMatch(t, described, listed)
}

func TestManualListsEveryMetric(t *testing.T) {
	names := regexp.MustCompile(`# TYPE tidings_(?:queue_|topic_)?(\w+)`).FindAllStringSubmatch(start(t, "history: 1MiB").answer("GET /metrics"), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.True(t, strings.Contains(manual(t, "metrics.md"), "`"+name[1]+"`"), name[1])
	}
}

func TestPagesCoverAListOnce(t *testing.T) {
	r := start(t, "")
	for i := range 5 {
		r.send(api.Draft{Destination: fmt.Sprint("q0,q", i), Body: fmt.Sprint(i), Group: fmt.Sprint(i)})
	}
	for list, field := range map[string]string{"/queues?": "address", "/queue/messages?address=q0": "body", "/queue/groups?address=q0": "name"} {
		var seen []string
		for page := (api.Page[map[string]any]{Next: "0"}); page.Next != ""; {
			page = get[api.Page[map[string]any]](r, list+"&limit=2&cursor="+page.Next)
			assert.LessOrEqual(t, len(page.Items), 2)
			for _, item := range page.Items {
				seen = append(seen, strings.TrimPrefix(item[field].(string), "queue:q"))
			}
		}
		assert.Equal(t, clienttest.Numbers(5), seen, list)
		status, _ := r.request("GET " + api.Root + list + "&cursor=x")
		assert.Equal(t, http.StatusBadRequest, status)
	}
}

func TestBrowseKeepsTypesAndCutsBodies(t *testing.T) {
	r := start(t, "")
	properties := []api.Property{{Name: "big", Type: "long", Value: "9007199254740993"}, {Name: "odd", Type: "double", Value: "NaN"}}
	r.send(api.Draft{Destination: "q", Body: "hello", Properties: properties})
	m := get[api.Page[api.Message]](r, "/queue/messages?address=q&bodyBytes=4").Items[0]
	assert.Equal(t, properties, m.Properties)
	assert.Equal(t, "hell", m.Body)
	assert.True(t, m.Truncated)
}

func TestGroupsAreListedWithoutChangingTheirOwners(t *testing.T) {
	r := start(t, "")
	client, q := clienttest.Dial(t, r.broker.URL), tidings.Queue("q")
	var last *tidings.Confirmation
	for i := range 1009 {
		m := tidings.Text("work")
		m.Group = fmt.Sprint(max(i-999, 0))
		last = client.SendAsync(t.Context(), q, m)
	}
	require.NoError(t, last.Wait(t.Context()))
	client.Next(client.Open(tidings.Subscription{From: q, Prefetch: 1}))

	groups := get[api.Page[api.Group]](r, "/queue/groups?address=q").Items
	require.Len(t, groups, 10)
	assert.Equal(t, 1000, groups[0].Waiting+groups[0].InFlight)
	assert.Contains(t, groups[0].Owner, "127.0.0.1")
	assert.NotZero(t, groups[9].Oldest)
	assert.Contains(t, r.answer("GET /metrics"), `tidings_queue_groups{address="queue:q"} 10`+"\n")
	again := get[api.Page[api.Group]](r, "/queue/groups?address=q").Items
	assert.Equal(t, []string{groups[0].Owner, ""}, []string{again[0].Owner, again[9].Owner})
}

func TestAFullStoreGivesOneReasonEverywhereAndRecovers(t *testing.T) {
	r := start(t, "limits: {store: 4MiB}")
	client, q := clienttest.Dial(t, r.broker.URL), tidings.Queue("q")
	send := func() error { return client.Send(t.Context(), q, tidings.Bytes(make([]byte, 64<<10))) }
	sent, refusal := 0, send()
	for ; refusal == nil; sent++ {
		refusal = send()
	}
	reason := get[api.Overview](r, "/overview").Problem
	require.Contains(t, reason, "disk")
	assert.ErrorContains(t, refusal, reason)
	assert.Equal(t, reason+"\n", r.answer("GET /healthz"))
	assert.Contains(t, r.answer("GET /metrics"), fmt.Sprintf("tidings_problem{reason=%q} 1", reason))
	assert.Equal(t, reason, get[api.Page[api.Finding]](r, "/findings").Items[0].Problem)

	client.TakeFrom(q, sent)
	clienttest.Eventually(t, "room", func() bool { return strings.Contains(r.answer("GET /metrics"), "\ntidings_ready 1") && send() == nil })
}

func TestMetricsBoundAndEscapeTheirLabels(t *testing.T) {
	r := start(t, "queues: {"+strings.Join(clienttest.Numbers(1004), "q: {}, ")+"q: {}}")
	r.send(api.Draft{Destination: `say "a\b"`})
	clienttest.Dial(t, r.broker.URL).Open(tidings.Subscription{From: tidings.TemporaryQueue()})
	page := r.answer("GET /metrics")
	assert.Equal(t, 1000, strings.Count(page, "\ntidings_queue_depth{"))
	assert.True(t, strings.Contains(page, "\ntidings_unlabelled 5\n"))
	assert.False(t, strings.Contains(page, "\ntidings_journal_sync_seconds_count 0\n"))
	assert.Contains(t, r.answer("GET /metrics?search=say"), `tidings_queue_depth{address="queue:say \"a\\b\""} 1`)
}

func TestFlowLinksTopicsRoutesAndDeadLetters(t *testing.T) {
	r := start(t, `{subscriptions: {all: {topic: "shop.>"}}, routes: [{from: "topic:shop.*", to: [audit], selector: "1 = 1"}]}`)
	client := clienttest.Dial(t, r.broker.URL)
	client.Put(tidings.Topic("shop.orders"), "one")
	client.Next(client.Open(tidings.Subscription{From: tidings.Queue("audit")})).Reject(errors.New("no"))
	clienttest.Eventually(t, "the dead letter", func() bool { return get[api.Overview](r, "/overview").DeadLettered == 1 })
	assert.ElementsMatch(t, []api.Edge{
		{From: "topic:shop.orders", To: "topic:shop.>", Kind: "subscription"},
		{From: "topic:shop.>", To: "subscription:all", Kind: "subscription"},
		{From: "topic:shop.orders", To: "queue:audit", Kind: "route", Selector: "1 = 1"},
		{From: "queue:audit", To: "queue:ActiveMQ.DLQ", Kind: "dead-letter"},
	}, get[api.Flow](r, "/flow").Edges)
	excerpt := get[api.Flow](r, "/flow?limit=2")
	assert.Equal(t, 3, excerpt.Omitted)
	assert.Equal(t, "queue:audit", excerpt.Edges[0].To, "where messages fail comes first")
}

func TestEveryOperationHonoursPermissions(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	r := start(t, fmt.Sprintf(`
history: 1MiB
queues: {mine: {}, private: {}, dead: {}}
subscriptions: {private: {topic: news.private}}
routes: [{from: mine, to: [private], keep: true}]
users:
  root: {password-hash: %[1]q, admin: true}
  reader: {password-hash: %[1]q, consume: [mine]}
  keeper: {password-hash: %[1]q, manage: [mine, private, dead], consume: [mine, dead]}`, hash))
	root := r.as("root")
	root.send(api.Draft{Destination: "mine,topic:news.private", CorrelationID: "c"})
	root.send(api.Draft{Destination: "dead", Properties: []api.Property{{Name: "tidingsOrigin", Value: "subscription:private"}}})

	for user, lines := range map[string][]string{
		"reader": {
			"GET /queue?address=private", "GET /queue/messages?address=subscription:private", "GET /queue/groups?address=private",
			"GET /queue/instances?address=subscription:private", "GET /topic?address=news.private", "GET /backup",
			"DELETE /queue?address=mine", "DELETE /queue/instances?address=subscription:private&id=1",
			`POST /queue/purge {"address":"mine"}`, `POST /queue/retry {"address":"mine"}`,
			`POST /queue/pause {"address":"mine"}`, `POST /queue/resume {"address":"mine"}`,
			`POST /messages {"destination":"mine"}`, `POST /explain {"destination":"private"}`,
		},
		"keeper": {
			"GET /queue/messages?address=private", `POST /queue/purge {"address":"private","selector":"a = 1"}`,
			`POST /queue/move {"address":"private","to":"mine"}`, `POST /queue/move {"address":"mine","to":"new"}`,
			`POST /queue/move {"address":"mine","to":"subscription:private"}`,
		},
	} {
		for _, line := range lines {
			status, answer := r.as(user).request(strings.Replace(line, "/", api.Root+"/", 1))
			assert.Equal(t, http.StatusForbidden, status, "%s: %s: %s", user, line, answer)
		}
	}
	for _, line := range []string{
		"GET /metrics", "GET /api/v1/queues", "GET /api/v1/topics", "GET /api/v1/flow", "GET /api/v1/trace?id=c",
		"GET /api/v1/findings?idleSeconds=0", `POST /api/v1/explain {"destination":"mine"}`,
	} {
		assert.Regexp(t, `"[a-z]+:(news\.)?private"`, root.answer(line), line)
		assert.NotRegexp(t, `"[a-z]+:(news\.)?private"`, r.as("reader").answer(line), line)
	}
	assert.JSONEq(t, `{"messages":0,"remaining":1}`, r.as("keeper").answer(`POST /api/v1/queue/retry {"address":"dead"}`))
	assert.JSONEq(t, `{"messages":1,"remaining":0}`, root.answer(`POST /api/v1/queue/retry {"address":"dead"}`))
	assert.JSONEq(t, `{"messages":1,"remaining":0}`, r.as("keeper").answer(`POST /api/v1/queue/purge {"address":"private"}`))

	clienttest.DialWith(t, r.broker.URL, tidings.Dialer{User: "keeper", Password: "secret"})
	for user, want := range map[string]int{"root": 1, "keeper": 1, "reader": 0} {
		assert.Len(t, get[api.Page[api.Connection]](r.as(user), "/connections").Items, want, user)
	}
}

func BenchmarkTenThousandQueues(b *testing.B) {
	r := start(b, "")
	for batch := range 100 {
		prefix := fmt.Sprint("q", batch, ".")
		r.send(api.Draft{Destination: prefix + strings.Join(clienttest.Numbers(100), ","+prefix)})
	}
	for _, path := range []string{"/api/v1/queues?limit=10000", "/api/v1/queues?sort=depth", "/api/v1/overview", "/api/v1/flow", "/metrics"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				r.answer("GET " + path)
			}
		})
	}
}
