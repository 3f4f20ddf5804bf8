package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tidings-mq/tidings/internal/admin"
	"github.com/tidings-mq/tidings/internal/admin/history"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/internal/wait"
)

// The wait before opening a failed journal again doubles between these.
const (
	firstReopenDelay = 100 * time.Millisecond
	maxReopenDelay   = 5 * time.Second
)

var (
	errStarting  = engine.Refuse(engine.ErrUnavailable, "the broker is recovering its data")
	errElsewhere = engine.Refuse(engine.ErrUnavailable, "the engine is not active on this node")
	errStopped   = engine.Refuse(engine.ErrUnavailable, "the broker has stopped")
)

// A state is either an open store or the reason why there is none.
type state struct {
	*store

	down error
}

// A store is one opening of a journal, with its engine.
type store struct {
	name    string
	journal *journal.Journal
	engine  *engine.Engine
	history *history.History // nil unless it is turned on
	// dismiss sends the engine's clients away.
	dismiss func()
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

// openAlone opens the only store of a broker that is on no bus.
func (s *Server) openAlone() (*store, error) {
	log, err := s.options.openLog(s.config.Load(), s.log)
	if err != nil {
		return nil, err
	}
	return s.openStore(broker.MainEngine, log)
}

// openStore recovers a journal, which takes the log over, and lets clients attach to its engine.
func (s *Server) openStore(name string, log journal.Log) (*store, error) {
	s.reloading.RLock()
	defer s.reloading.RUnlock()
	c := s.config.Load()
	cache := cacheBytes(memoryLimit(c) / int64(len(c.EngineNames())))
	j, err := journal.Open(log, journal.Options{CacheBytes: cache, TransientBytes: cache, OnSync: s.admin.ObserveSync, Log: s.log})
	if err != nil {
		return nil, err
	}
	options := engine.Options{Log: s.log}
	if c.OnBus() {
		options.Name = name
	}
	e, err := engine.Open(j, c.Engine(), options)
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	opened := &store{name: name, journal: j, engine: e}
	if c.History > 0 {
		if opened.history, err = history.Open(historyDirectory(c, name), int64(c.History), s.log); err != nil {
			return nil, errors.Join(err, j.Close())
		}
		e.Observe(opened.history.Record)
	}
	opened.dismiss = s.broker.Seat(name, e)
	s.states.Store(name, &state{store: opened})
	return opened, nil
}

func historyDirectory(c *Config, name string) string {
	if c.OnBus() {
		return filepath.Join(c.DataDirectory(), "history", name)
	}
	return filepath.Join(c.DataDirectory(), "history")
}

func (s *Server) stateOf(name string) *state {
	found, _ := s.states.Load(name)
	if current, known := found.(*state); known {
		return current
	}
	return &state{down: errStarting}
}

func (s *Server) healthOf(st *store) error {
	return cmp.Or(st.engine.Health(), st.journal.RoomFor(headroomBytes(s.config.Load())))
}

func (s *Server) currentStore(name string) (admin.Store, error) {
	current := s.stateOf(name)
	if current.down != nil {
		return admin.Store{}, current.down
	}
	return admin.Store{Engine: current.engine, Journal: current.journal, History: current.history}, nil
}

// supervise runs a lone broker's engine until ctx ends. After a failed write, memory is ahead
// of the disk, so the engine is dropped with its clients and recovered anew.
func (s *Server) supervise(ctx context.Context, current *store) {
	defer s.states.Store(broker.MainEngine, &state{down: errStopped})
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
		if wait.For(ctx, delay); ctx.Err() != nil {
			return nil
		}
		opened, err := s.openAlone()
		if err == nil {
			s.log.Info("the journal is open again; serving clients")
			return opened
		}
		s.reportDown("the journal cannot be opened", err)
	}
}

func (s *Server) reportDown(what string, cause error) {
	down := fmt.Errorf("%w: %s: %w", engine.ErrUnavailable, what, cause)
	s.broker.ExplainOutage(down)
	s.states.Store(broker.MainEngine, &state{down: down})
	s.log.Error(what+"; no clients are served until it opens again", "cause", cause)
}

func (st *store) close() error {
	st.dismiss()
	err := st.journal.Close()
	if st.history != nil {
		err = errors.Join(err, st.history.Close())
	}
	return err
}
