package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/console"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/gateway/stomp"
)

const (
	httpIdleTimeout   = 2 * time.Minute
	httpShutdownGrace = time.Second
)

// routes returns all that the HTTP listeners serve. The health checks need no
// login and no particular host name, as a probe has neither.
func (s *Server) routes() http.Handler {
	guarded := http.NewServeMux()
	s.admin.Mount(guarded)
	if s.options.Profiling {
		guarded.Handle("/debug/pprof/", profiles())
	}
	console.Mount(guarded)

	open := http.NewServeMux()
	open.HandleFunc("GET /healthz", s.answerHealth(http.StatusOK))
	open.HandleFunc("GET /readyz", s.answerHealth(http.StatusServiceUnavailable))
	open.Handle("/stomp", s.broker.GuardHost(s.stompOverWebSocket()))
	open.Handle("/", s.broker.Guard(afterLogin(guarded)))
	return beforeLogin(open)
}

// beforeLogin gives a connection one request, which the server's ReadTimeout bounds.
func beforeLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next.ServeHTTP(w, r)
	})
}

// afterLogin lifts both limits.
func afterLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Del("Connection")
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // fails only if the connection has
		next.ServeHTTP(w, r)
	})
}

// stompOverWebSocket needs no HTTP login, since its clients log in by CONNECT.
func (s *Server) stompOverWebSocket() http.Handler {
	serve := func(conn net.Conn) { s.serveClient(conn, broker.Listener{Protocol: STOMP}) }
	return stomp.WebSocket(serve, s.config.Load().WebSocketOrigins)
}

// answerHealth says "ok", or else what is wrong, with the given status. Liveness
// stays 200, since a restart mends neither a full disk nor a long recovery.
func (s *Server) answerHealth(statusWhenUnwell int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := s.Ready(); err != nil {
			http.Error(w, err.Error(), statusWhenUnwell)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !broker.IdentityOf(r.Context()).IsAdmin() {
			http.Error(w, "profiles are for users with admin: true", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) serveHTTP(ctx context.Context) {
	limits := s.broker.Limits()
	web := &http.Server{
		Handler:        s.routes(),
		ReadTimeout:    limits.LoginTimeout,
		MaxHeaderBytes: limits.LoginBytes,
		IdleTimeout:    httpIdleTimeout,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if relayed, ok := conn.(*relayedConn); ok {
				return broker.WithPassport(ctx, relayed.passport)
			}
			return ctx
		},
	}
	s.web = web
	for _, l := range s.listeners {
		if l.Protocol == HTTP {
			s.running.Go(func() {
				if err := web.Serve(l.socket); ctx.Err() == nil {
					s.log.Error("the HTTP listener failed", "cause", err)
				}
			})
		}
	}
	s.running.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpShutdownGrace)
		defer cancel()
		if errors.Is(web.Shutdown(grace), context.DeadlineExceeded) {
			_ = web.Close()
		}
	})
}
