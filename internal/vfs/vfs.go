// Package vfs is the little of a file system that the journal needs, so that
// tests can put one under it that loses power, fails and fills up.
package vfs

import (
	"errors"
	"io"
	"syscall"
)

// ErrLocked means that another process, or another part of this one, holds a lock.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether an operation failed for want of space or quota.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, errFull)
}

// An FS is a file system. Creating, renaming and removing a file survive a power
// cut only after SyncDir. All methods are goroutine-safe.
type FS interface {
	// MakeDir makes sure that dir exists. A new or empty one is made private to its owner.
	MakeDir(dir string) error
	// Lock takes the lock file at path, or fails with [ErrLocked].
	Lock(path string) (io.Closer, error)
	// Create makes an empty private file, replacing any other of that name.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (File, error)
	// Edit opens a file for reading and writing.
	Edit(path string) (File, error)
	// List returns the size of each file in dir, by name.
	List(dir string) (map[string]int64, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
	// Space measures the volume that holds dir.
	Space(dir string) (Space, error)
}

// A File is an open file. What is written survives a power cut only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate extends an empty file to size bytes that read as zero, reserving
	// the space where the system can.
	Allocate(size int64) error
	// Sync makes the file's bytes and size durable. After a failure, earlier writes
	// may be readable and yet never reach the disk, whatever a later Sync returns.
	Sync() error
}

// Space is the size of a volume and the part of it that this process may still use.
type Space struct {
	TotalBytes, FreeBytes int64
}
