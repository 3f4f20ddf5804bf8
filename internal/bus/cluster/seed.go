package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/vfs"
)

const (
	mainEngine = "main"
	// begunFile, among a seed's files, shows that the engine's log may hold a part of it.
	begunFile = "copy-begun"
)

// A seed is a local journal, from a restore or a lone broker, that becomes an engine's log.
type seed struct {
	engine, directory string
	log               *slog.Logger
}

func (c *Cluster) seedsDirectory() string { return filepath.Join(c.options.Data, "restore") }

// announceSeeds moves a lone broker's journal in among the seeds, and tells the other
// nodes of them all before a log can be created.
func (c *Cluster) announceSeeds() error {
	if err := adoptJournal(c.options.Data, filepath.Join(c.seedsDirectory(), mainEngine)); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.seedsDirectory())
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		c.Stream(entry.Name())
	}
	return err
}

// adoptJournal moves the manifest last, so that it can go on after a crash.
func adoptJournal(from, to string) error {
	files, err := disk.Files(vfs.OS, from)
	if err != nil || len(files) == 0 {
		return err
	}
	if _, err := os.Stat(filepath.Join(to, filepath.Base(files[len(files)-1]))); err == nil {
		return fmt.Errorf("both %s and %s hold a journal; move one of them away", from, to)
	}
	err = os.MkdirAll(to, 0o700)
	for _, file := range files {
		if err == nil {
			err = os.Rename(file, filepath.Join(to, filepath.Base(file)))
		}
	}
	return errors.Join(err, vfs.OS.SyncDir(to), vfs.OS.SyncDir(filepath.Dir(to)), vfs.OS.SyncDir(from))
}

func (c *Cluster) findSeed(engine string) jetstream.Seed {
	directory := filepath.Join(c.seedsDirectory(), engine)
	if files, _ := disk.Files(vfs.OS, directory); len(files) == 0 {
		return nil
	}
	return &seed{engine: engine, directory: directory, log: c.options.Log}
}

func (s *seed) Pending() bool {
	_, err := os.Stat(s.directory)
	return err == nil
}

func (s *seed) Unwanted() error {
	if _, err := os.Stat(filepath.Join(s.directory, begunFile)); err == nil {
		return fmt.Errorf("the copy of %s into engine %s was interrupted; keep that directory, which may be the only whole copy; "+
			"to begin again, stop all nodes, move bus out of each data directory (with --nats, delete the engine's stream), "+
			"and start this node first", s.directory, s.engine)
	}
	return fmt.Errorf("%s holds a journal, but engine %s already has a log on this bus; to keep the bus's messages, move "+
		"that directory away; to start from the journal, stop all nodes and empty the bus first", s.directory, s.engine)
}

// Plant leaves the journal's files in a directory that nothing reads again.
func (s *seed) Plant(ctx context.Context, into journal.Log) error {
	for _, err := range into.Scan(0) {
		return errors.Join(s.Unwanted(), err)
	}
	s.log.Info("copying a journal into the bus", "engine", s.engine, "from", s.directory)
	if err := s.copy(ctx, into); err != nil {
		return fmt.Errorf("copy %s into the bus: %w", s.directory, err)
	}
	data := filepath.Dir(filepath.Dir(s.directory))
	kept := filepath.Join(data, fmt.Sprintf("restored-%s-%d", s.engine, time.Now().Unix()))
	if err := errors.Join(os.Rename(s.directory, kept), vfs.OS.SyncDir(filepath.Dir(s.directory))); err != nil {
		return err
	}
	s.log.Info("the journal is in the bus; its files can be deleted", "engine", s.engine, "directory", kept)
	return nil
}

func (s *seed) copy(ctx context.Context, into journal.Log) error {
	if err := errors.Join(os.WriteFile(filepath.Join(s.directory, begunFile), nil, 0o600), vfs.OS.SyncDir(s.directory)); err != nil {
		return err
	}
	log, err := disk.Open(vfs.OS, s.directory, disk.Options{Log: s.log})
	if err != nil {
		return err
	}
	j, err := journal.Open(log, journal.Options{Log: s.log})
	if err != nil {
		return err
	}
	backup, sink := io.Pipe()
	defer context.AfterFunc(ctx, func() { sink.CloseWithError(ctx.Err()) })()
	var reading sync.WaitGroup
	reading.Go(func() { sink.CloseWithError(j.Backup(sink)) })
	err = errors.Join(journal.Restore(backup, into), backup.Close())
	reading.Wait()
	return errors.Join(err, j.Close())
}
