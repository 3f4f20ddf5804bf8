package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus"
	"github.com/tidings-mq/tidings/internal/engine"
)

// A subject is the engine that a request is about, and why it cannot answer, if so.
type subject struct {
	engine  string
	failure error
}

type subjectKey struct{}

func subjectOf(ctx context.Context) subject {
	s, _ := ctx.Value(subjectKey{}).(subject)
	return subject{cmp.Or(s.engine, broker.MainEngine), s.failure}
}

func about(r *http.Request, s subject) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), subjectKey{}, s))
}

// A forwarder has each request answered by the node that serves its engine. That is
// the engine which the query names, or else the one that has the queue, or else main.
type forwarder struct {
	admin *Admin
	local http.Handler
}

func (f forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	node, engines := f.admin.node.Load(), f.admin.engines()
	path, named := strings.TrimPrefix(r.URL.Path, api.Root), r.URL.Query().Get("engine")
	switch passport, relayed := broker.PassportOf(r.Context()); {
	case relayed:
		f.local.ServeHTTP(w, about(r, subject{engine: passport.Engine}))
	case named != "" && !slices.Contains(engines, named):
		f.refuse(w, r, engine.Refuse(engine.ErrNotFound, "there is no engine %q; name one of: %s", named, strings.Join(engines, ", ")))
	case node == nil || strings.HasPrefix(path, "/bus") || strings.HasPrefix(path, "/openapi"):
		f.local.ServeHTTP(w, r)
	case named != "" || len(engines) == 1:
		f.ask(node, cmp.Or(named, broker.MainEngine), w, r)
	case path == "/backup":
		f.refuse(w, r, engine.Refuse(engine.ErrIllegalState, "a backup holds one engine; take one of each, naming in turn: %s", strings.Join(engines, ", ")))
	case path == "/queue" || strings.HasPrefix(path, "/queue/") || path == "/topic":
		f.search(node, w, r)
	default:
		f.ask(node, broker.MainEngine, w, r)
	}
}

func (f forwarder) refuse(w http.ResponseWriter, r *http.Request, cause error) {
	f.local.ServeHTTP(w, about(r, subject{failure: cause}))
}

func (f forwarder) ask(node *bus.Node, name string, w http.ResponseWriter, r *http.Request) {
	saysWhy := r.URL.Path == api.Root+"/overview" || r.URL.Path == api.Root+"/findings"
	if host, _ := node.Locate(name); host == "" && saysWhy {
		f.local.ServeHTTP(w, about(r, subject{name, cmp.Or(node.Problem(), node.Health(name))}))
		return
	}
	stream, err := node.Reach(r.Context(), broker.PassportFor(r, name))
	if stream == nil {
		f.local.ServeHTTP(w, about(r, subject{name, err}))
		return
	}
	defer stream.Close()
	(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", name },
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return stream, nil },
			DisableKeepAlives: true, DisableCompression: true,
		},
		ModifyResponse: func(*http.Response) error {
			clear(w.Header()) // the other node has set the same
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the node of engine "+name+" stopped answering, and may or may not have done the work: "+err.Error(), http.StatusServiceUnavailable)
		},
		ErrorLog: log.New(io.Discard, "", 0),
	}).ServeHTTP(w, r)
}

// search asks each engine until one knows the object. Those that are down come last,
// so that the answer is "not found" only if all have said so.
func (f forwarder) search(node *bus.Node, w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	if err != nil {
		f.refuse(w, r, errors.Join(engine.ErrBadMessage, err))
		return
	}
	engines := node.Engines()
	down := func(name string) int {
		host, _ := node.Locate(name)
		return flag(host == "")
	}
	slices.SortStableFunc(engines, func(a, b string) int { return down(a) - down(b) })
	for i, name := range engines {
		answer := &tentative{ResponseWriter: w, header: w.Header().Clone(), final: i == len(engines)-1}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(request)), int64(len(request))
		if f.ask(node, name, answer, r); !answer.dropped {
			return
		}
	}
}

// A tentative response is dropped if it says "not found" and is not the final one.
type tentative struct {
	http.ResponseWriter

	header         http.Header
	final, dropped bool
}

func (t *tentative) Header() http.Header { return t.header }

func (t *tentative) WriteHeader(status int) {
	if t.dropped = status == http.StatusNotFound && !t.final; !t.dropped {
		maps.Copy(t.ResponseWriter.Header(), t.header)
		t.ResponseWriter.WriteHeader(status)
	}
}

func (t *tentative) Write(data []byte) (int, error) {
	if t.dropped {
		return len(data), nil
	}
	return t.ResponseWriter.Write(data)
}
