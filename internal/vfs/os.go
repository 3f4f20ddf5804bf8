package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

const (
	privateDir  = 0o700
	privateFile = 0o600
)

// OS is the operating system's file system.
var OS FS = osFS{}

type osFS struct{}

type osFile struct{ *os.File }

func (o osFS) MakeDir(dir string) error {
	dir = filepath.Clean(dir)
	entries, err := os.ReadDir(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return o.makeDirIn(parent, dir)
	}
	if err != nil || len(entries) > 0 {
		return err
	}
	// A mounted volume often belongs to somebody else. Its files are private all the same.
	if err := os.Chmod(dir, privateDir); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Whoever made the directory may not have synced its name. A parent that we may not
	// read, or that cannot be synced, like the read-only root above a volume, is not ours to mend.
	if err := o.SyncDir(filepath.Join(dir, "..")); errors.Is(err, syscall.EIO) {
		return err
	}
	return nil
}

// makeDirIn creates dir and any missing ancestors, each one durably.
func (o osFS) makeDirIn(parent, dir string) error {
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := o.MakeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (osFS) Lock(path string) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(privateFile))
	switch taken, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !taken:
		return nil, fmt.Errorf("%s: %w", path, ErrLocked)
	}
	return lock, nil
}

func (osFS) Create(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }
func (osFS) Open(path string) (File, error)   { return open(path, os.O_RDONLY) }
func (osFS) Edit(path string) (File, error)   { return open(path, os.O_RDWR) }
func (osFS) Rename(from, to string) error     { return os.Rename(from, to) }
func (osFS) Remove(path string) error         { return os.Remove(path) }

func open(path string, flag int) (File, error) {
	file, err := os.OpenFile(filepath.Clean(path), flag, privateFile)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (osFS) List(dir string) (map[string]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sizes, nil
}
