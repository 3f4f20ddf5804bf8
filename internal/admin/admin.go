// Package admin serves a broker's operators: the HTTP API, whose JSON package api
// defines, and the Prometheus metrics.
//
// Its handlers expect [broker.Broker.Guard] in front of them, and hold each request
// to the permissions of its user.
package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/admin/history"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal"
)

// A Store is one opening of the broker's data.
type Store struct {
	Engine  *engine.Engine
	Journal *journal.Journal
	// History is nil when it is turned off.
	History *history.History
}

// An Admin answers for one broker. Its methods are goroutine-safe.
type Admin struct {
	version string
	started time.Time
	broker  *broker.Broker
	store   func(engine string) (Store, error)
	ready   func() error
	node    atomic.Pointer[bus.Node] // nil for a lone broker
	syncs   latencies
}

// New returns an Admin. It calls store, which returns an engine's open store or why
// this process has none, and ready for each request.
func New(version string, b *broker.Broker, store func(engine string) (Store, error), ready func() error) *Admin {
	return &Admin{version: version, started: time.Now(), broker: b, store: store, ready: ready}
}

// Mount adds the API and /metrics to mux. The API is built on its first request,
// so that a broker which nobody asks pays neither time nor memory for it.
func (a *Admin) Mount(mux *http.ServeMux) {
	routes := sync.OnceValue(a.routes)
	mux.HandleFunc(api.Root+"/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		forwarder{a, routes()}.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /metrics", a.serveMetrics)
}

func (a *Admin) routes() http.Handler {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	mux := http.NewServeMux()
	r := router{a, humago.New(mux, a.describe())}
	huma.Register(r, operation(get, "/overview", "overview", "Get the figures of the whole broker"), a.overview)
	add(r, operation(get, "/queues", "listQueues", "List queues, subscriptions and processes"), call.listQueues)
	add(r, operation(get, "/queue", "getQueue", "Describe a queue, subscription or process"), call.getQueue)
	add(r, operation(remove, "/queue", "deleteQueue", "Delete it with its messages, and describe what it was"), call.deleteQueue)
	add(r, operation(get, "/queue/messages", "browse", "List its waiting messages, and consume nothing"), call.browse)
	add(r, operation(get, "/queue/groups", "listGroups", "List its groups that have work, deepest first"), call.listGroups)
	add(r, operation(get, "/queue/instances", "listInstances", "List the running instances of a process"), call.listInstances)
	add(r, operation(remove, "/queue/instances", "endInstance", "End an instance of a process"), call.endInstance)
	add(r, operation(post, "/queue/purge", "purge", "Delete waiting messages"), call.purge)
	add(r, operation(post, "/queue/move", "move", "Move waiting messages"), call.move)
	add(r, operation(post, "/queue/retry", "retry", "Return dead letters, each to the one place that failed it"), call.retry)
	add(r, operation(post, "/queue/pause", "pause", "Stop deliveries"), call.pause)
	add(r, operation(post, "/queue/resume", "resume", "Resume deliveries"), call.resume)
	add(r, operation(get, "/topics", "listTopics", "List topics"), call.listTopics)
	add(r, operation(get, "/topic", "getTopic", "Describe a topic"), call.getTopic)
	add(r, operation(get, "/connections", "listConnections", "List connections, oldest first"), call.listConnections)
	add(r, operation(post, "/messages", "send", "Send a message, and return once it is safe"), call.send)
	add(r, operation(post, "/explain", "explain", "Say where a message would go, without sending it"), call.explain)
	add(r, operation(get, "/trace", "trace", "Say what became of a message"), call.trace)
	add(r, operation(get, "/flow", "flow", "Get the graph of topics, routes and queues"), call.flow)
	huma.Register(r, operation(get, "/findings", "listFindings", "List what looks wrong, each with its fix"), a.listFindings)
	huma.Register(r, operation(get, "/bus", "getBus", "Describe the nodes, engines and replicas of the bus"), a.getBus)
	huma.Register(r, operation(remove, "/bus/node", "removeNode", "Take a stopped node out of the bus for good"), a.removeNode)
	huma.Register(r, backupOperation(), a.backup)
	return mux
}

func (a *Admin) describe() huma.Config {
	config := huma.DefaultConfig("Tidings", a.version)
	config.OpenAPIPath = api.Root + "/openapi"
	// The library's own documentation page would load scripts from another site.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"user": {Type: "http", Scheme: "basic"}}
	config.Security = []map[string][]string{{"user": {}}, {}}
	return config
}

// maxRequestBytes bounds the JSON of a request, and so a message sent by HTTP.
const maxRequestBytes = 8 << 20

func operation(method, path, id, summary string) huma.Operation {
	o := huma.Operation{Method: method, Path: api.Root + path, OperationID: id, Summary: summary, MaxBodyBytes: maxRequestBytes}
	if !strings.HasPrefix(path, "/bus") {
		o.Parameters = []*huma.Param{{
			Name: "engine", In: "query", Schema: &huma.Schema{Type: huma.TypeString},
			Description: "The engine of a bus to ask. The default is the one that has the queue, or else main.",
		}}
	}
	return o
}

type router struct {
	admin *Admin
	huma.API
}

// A body is the JSON of a request or a response.
type body[T any] struct{ Body T }

// add serves an operation that needs an open store.
func add[In, Out any](r router, o huma.Operation, answer func(call, *In) (Out, error)) {
	huma.Register(r, o, func(ctx context.Context, in *In) (*body[Out], error) {
		c, err := r.admin.begin(ctx)
		if err != nil {
			return nil, withStatus(err)
		}
		out, err := answer(c, in)
		if err != nil {
			return nil, withStatus(err)
		}
		return &body[Out]{out}, nil
	})
}

// A call is one request: who makes it, and the store that answers.
type call struct {
	Store

	admin  *Admin
	ctx    context.Context
	who    *broker.Identity
	limits broker.Limits
}

func (a *Admin) begin(ctx context.Context) (call, error) {
	s := subjectOf(ctx)
	store, err := a.store(s.engine)
	return call{store, a, ctx, broker.IdentityOf(ctx), a.broker.Limits()}, cmp.Or(s.failure, err)
}

var statuses = map[error]int{
	engine.ErrBadDestination: http.StatusBadRequest,
	engine.ErrBadSelector:    http.StatusBadRequest,
	engine.ErrBadMessage:     http.StatusBadRequest,
	errBadCursor:             http.StatusBadRequest,
	engine.ErrForbidden:      http.StatusForbidden,
	engine.ErrNotFound:       http.StatusNotFound,
	engine.ErrInUse:          http.StatusConflict,
	engine.ErrIllegalState:   http.StatusConflict,
	engine.ErrLimit:          http.StatusInsufficientStorage,
	engine.ErrUnavailable:    http.StatusServiceUnavailable,
}

func withStatus(err error) error {
	for reason, status := range statuses {
		if errors.Is(err, reason) {
			return huma.NewError(status, err.Error())
		}
	}
	return huma.Error500InternalServerError(err.Error())
}
