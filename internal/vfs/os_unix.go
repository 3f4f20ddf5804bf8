//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// errFull is what the system says, besides ENOSPC, when it has no space to give.
const errFull = unix.EDQUOT

func (osFS) SyncDir(dir string) error {
	file, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (osFS) Space(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return Space{TotalBytes: product(stat.Blocks, stat.Bsize), FreeBytes: product(stat.Bavail, stat.Bsize)}, nil
}

// MaxOpenFiles returns how many descriptors the process may have, sockets included.
func MaxOpenFiles() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// product multiplies fields whose types differ from one system to the next.
func product[A, B int32 | uint32 | int64 | uint64](a A, b B) int64 { return int64(a) * int64(b) }
