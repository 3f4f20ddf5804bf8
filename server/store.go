package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/admin"
	"github.com/tidings-mq/tidings/internal/admin/history"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// The wait before opening a failed journal again doubles between these.
const (
	firstReopenDelay = 100 * time.Millisecond
	maxReopenDelay   = 5 * time.Second
)

var (
	errStarting = engine.Refuse(engine.ErrUnavailable, "the broker is recovering its data")
	errStopped  = engine.Refuse(engine.ErrUnavailable, "the broker has stopped")
)

// A state is either an open store or the reason why there is none.
type state struct {
	*store

	down error
}

// A store is one opening of the journal, with its engine and that engine's clients.
type store struct {
	journal *journal.Journal
	engine  *engine.Engine
	history *history.History // nil unless it is turned on

	mu      sync.Mutex      // orders new clients before the wait for them
	ctx     context.Context // ends when the clients must go
	dismiss context.CancelFunc
	clients sync.WaitGroup
}

// A logOpener opens what the journal is kept in: at start, and after each failure.
type logOpener func(*Config, *slog.Logger) (journal.Log, error)

func diskLog(files vfs.FS) logOpener {
	return func(c *Config, log *slog.Logger) (journal.Log, error) {
		return disk.Open(files, c.DataDirectory(), disk.Options{
			StoreBytes:   int64(c.Limits.Store),
			ScratchBytes: int64(c.Limits.Scratch),
			MinFreeBytes: int64(c.Limits.FreeDisk),
			Log:          log,
		})
	}
}

// openStore recovers the journal and directs new clients to its engine.
func (s *Server) openStore() (*store, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	c := s.config.Load()
	log, err := s.options.openLog(c, s.log)
	if err != nil {
		return nil, err
	}
	cache := cacheBytes(memoryLimit(c))
	j, err := journal.Open(log, journal.Options{CacheBytes: cache, TransientBytes: cache, OnSync: s.admin.ObserveSync, Log: s.log})
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(j, c.Engine(), engine.Options{Log: s.log})
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	opened := &store{journal: j, engine: e}
	if c.History > 0 {
		if opened.history, err = history.Open(filepath.Join(c.DataDirectory(), "history"), int64(c.History), s.log); err != nil {
			return nil, errors.Join(err, j.Close())
		}
		e.Observe(opened.history.Record)
	}
	opened.ctx, opened.dismiss = context.WithCancel(context.Background())
	s.broker.SetEngine(e)
	s.state.Store(&state{store: opened})
	return opened, nil
}

func (s *Server) currentStore() (admin.Store, error) {
	current := s.state.Load()
	if current.down != nil {
		return admin.Store{}, current.down
	}
	return admin.Store{Engine: current.engine, Journal: current.journal, History: current.history, Problem: s.Ready()}, nil
}

// supervise runs the engine until ctx ends. After a failed write, memory is ahead
// of the disk, so the engine is dropped with its clients and recovered anew.
func (s *Server) supervise(ctx context.Context, current *store) {
	defer s.state.Store(&state{down: errStopped})
	for current != nil {
		failure := current.engine.Run(ctx)
		if ctx.Err() != nil {
			s.closeErr = errors.Join(failure, current.close())
			return
		}
		s.reportDown("the journal failed", failure)
		_ = current.close() // it can only repeat the failure
		current = s.reopen(ctx)
	}
}

// reopen tries until it succeeds, or returns nil when ctx ends.
func (s *Server) reopen(ctx context.Context) *store {
	for delay := firstReopenDelay; ; delay = min(2*delay, maxReopenDelay) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil
		}
		opened, err := s.openStore()
		if err == nil {
			s.log.Info("the journal is open again; serving clients")
			return opened
		}
		s.reportDown("the journal cannot be opened", err)
	}
}

func (s *Server) reportDown(what string, cause error) {
	s.state.Store(&state{down: fmt.Errorf("%w: %s: %w", engine.ErrUnavailable, what, cause)})
	s.log.Error(what+"; no clients are served until it opens again", "cause", cause)
}

func (st *store) close() error {
	st.mu.Lock()
	st.dismiss()
	st.mu.Unlock()
	st.clients.Wait()
	err := st.journal.Close()
	if st.history != nil {
		err = errors.Join(err, st.history.Close())
	}
	return err
}

// enter counts a client in, unless the store is closing.
func (st *store) enter() bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ctx.Err() != nil {
		return false
	}
	st.clients.Add(1)
	return true
}

// serveClient runs one client to its end. While no store is open it hangs up at
// once, which a failover client takes as a reason to try again.
func (s *Server) serveClient(conn net.Conn, door broker.Listener) {
	current := s.state.Load()
	if current.down != nil || !current.enter() {
		_ = conn.Close()
		return
	}
	defer current.clients.Done()
	gateway.Serve(current.ctx, conn, s.broker, door, gateways[door.Protocol])
}
