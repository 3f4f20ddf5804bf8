// Package simfs is a file system in memory that loses power, fails and fills up
// on demand.
//
// The fault model: a power cut keeps any subset of the sectors written since a
// file's last sync, may tear a write at any byte, and keeps any subset of the
// changes to a directory since its last sync. It never alters bytes that were not
// being written. A failed sync forgets the unsynced writes, as Linux does: they
// stay readable, and are gone after the next power cut.
package simfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/tidings-mq/tidings/internal/vfs"
)

// Two errors mean something special when a fault hook returns them.
var (
	// ErrSkip makes a sync report success and do nothing.
	ErrSkip = errors.New("skip this sync")
	// ErrPowerCut fails an operation as if it had never begun: a sync forgets nothing.
	ErrPowerCut = errors.New("the power is off")
)

// An Op is a kind of operation that can be made to fail.
type Op string

// The operations that a fault hook sees.
const (
	Create   Op = "create"
	Read     Op = "read"
	Write    Op = "write"
	Allocate Op = "allocate"
	Sync     Op = "sync"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "syncdir"
)

// An FS implements [vfs.FS]. Directories exist as soon as they are named.
type FS struct {
	mu       sync.Mutex
	files    map[string]*inode // as a running process sees them
	durable  map[string]*inode // as of each directory's last sync
	changes  []change          // the difference between the two, in order
	locks    map[string]bool
	process  int // rises when a process dies, which voids its files and locks
	capacity int64
	fault    func(op Op, path string) error
}

// A change creates (no from), removes (no to) or renames a file.
type change struct {
	from, to string
	node     *inode
}

func (c change) applyTo(files map[string]*inode) {
	if files[c.from] == c.node {
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.node
	}
}

// New returns an empty file system of one TiB.
func New() *FS {
	return &FS{files: map[string]*inode{}, durable: map[string]*inode{}, locks: map[string]bool{}, capacity: 1 << 40}
}

// Inject sets a hook that is asked before each operation; its error fails the
// operation. The hook must not call the file system. Nil removes it.
func (s *FS) Inject(fault func(op Op, path string) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// SetCapacity sets the size of the volume. Files cannot grow past it.
func (s *FS) SetCapacity(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capacity = bytes
}

// Kill ends the process, as kill -9 does: open files, locks and the fault hook
// go. Unsynced writes stay readable, and stay at the mercy of a later [FS.Crash].
func (s *FS) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
}

func (s *FS) kill() {
	s.process++
	s.fault = nil
	clear(s.locks)
}

// Crash cuts the power and restores it. Unsynced writes are dropped, torn and
// reordered as rng decides.
func (s *FS) Crash(rng *rand.Rand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	for _, c := range s.changes {
		if rng.IntN(2) == 0 {
			c.applyTo(s.durable)
		}
	}
	s.changes = nil
	for _, path := range slices.Sorted(maps.Keys(s.durable)) {
		s.durable[path].crash(rng)
		s.durable[path] = s.durable[path].clone() // Two names never share a file afterwards.
	}
	s.files = maps.Clone(s.durable)
}

// Clone returns a new file system that holds, durably, the files now readable.
func (s *FS) Clone() *FS {
	s.mu.Lock()
	defer s.mu.Unlock()
	clone := New()
	for path, node := range s.files {
		clone.files[path] = node.clone()
	}
	clone.durable = maps.Clone(clone.files)
	return clone
}

// Damage replaces a file's bytes, durably, with what edit makes of them.
func (s *FS) Damage(path string, edit func(data []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	node := s.files[filepath.Clean(path)]
	node.data = edit(node.data)
	*node = *node.clone()
}

// MakeDir does nothing, since directories need no making.
func (s *FS) MakeDir(string) error { return nil }

// Lock implements [vfs.FS].
func (s *FS) Lock(path string) (io.Closer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locks[path] {
		return nil, fmt.Errorf("%s: %w", path, vfs.ErrLocked)
	}
	s.locks[path] = true
	return &lock{s, path, s.process}, nil
}

type lock struct {
	fs      *FS
	path    string
	process int
}

func (l *lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	if l.process == l.fs.process {
		delete(l.fs.locks, l.path)
	}
	return nil
}

// Create implements [vfs.FS].
func (s *FS) Create(path string) (vfs.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ask(Create, path); err != nil {
		return nil, err
	}
	node := &inode{}
	s.change(change{to: filepath.Clean(path), node: node})
	return &file{fs: s, node: node, path: path, process: s.process}, nil
}

// Open implements [vfs.FS].
func (s *FS) Open(path string) (vfs.File, error) { return s.Edit(path) }

// Edit implements [vfs.FS].
func (s *FS) Edit(path string) (vfs.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	node := s.files[filepath.Clean(path)]
	if node == nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return &file{fs: s, node: node, path: path, process: s.process}, nil
}

// List implements [vfs.FS].
func (s *FS) List(dir string) (map[string]int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sizes := map[string]int64{}
	for path, node := range s.files {
		if isIn(dir, path) {
			sizes[filepath.Base(path)] = int64(len(node.data))
		}
	}
	return sizes, nil
}

// Rename implements [vfs.FS].
func (s *FS) Rename(from, to string) error { return s.move(Rename, from, filepath.Clean(to)) }

// Remove implements [vfs.FS].
func (s *FS) Remove(path string) error { return s.move(Remove, path, "") }

func (s *FS) move(op Op, from, to string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	from = filepath.Clean(from)
	if err := s.ask(op, from); err != nil {
		return err
	}
	if s.files[from] == nil {
		return &fs.PathError{Op: string(op), Path: from, Err: fs.ErrNotExist}
	}
	s.change(change{from, to, s.files[from]})
	return nil
}

// SyncDir implements [vfs.FS].
func (s *FS) SyncDir(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ask(SyncDir, dir); err != nil {
		return unlessSkipped(err)
	}
	s.changes = slices.DeleteFunc(s.changes, func(c change) bool {
		inside := isIn(dir, c.from) || isIn(dir, c.to)
		if inside {
			c.applyTo(s.durable)
		}
		return inside
	})
	return nil
}

// Space implements [vfs.FS].
func (s *FS) Space(string) (vfs.Space, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return vfs.Space{TotalBytes: s.capacity, FreeBytes: s.free()}, nil
}

func (s *FS) free() int64 {
	free := s.capacity
	for _, node := range s.files {
		free -= int64(len(node.data))
	}
	return max(free, 0)
}

// grow extends a file to size bytes if it is shorter and the volume has room.
func (s *FS) grow(f *file, size int64) error {
	more := size - int64(len(f.node.data))
	if more <= 0 {
		return nil
	}
	if more > s.free() {
		return &fs.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
	}
	f.node.data = extend(f.node.data, int(size))
	return nil
}

func (s *FS) change(c change) {
	c.applyTo(s.files)
	s.changes = append(s.changes, c)
}

func (s *FS) ask(op Op, path string) error {
	if s.fault == nil {
		return nil
	}
	if err := s.fault(op, path); err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

func unlessSkipped(err error) error {
	if errors.Is(err, ErrSkip) {
		return nil
	}
	return err
}

func isIn(dir, path string) bool { return path != "" && filepath.Dir(path) == filepath.Clean(dir) }
