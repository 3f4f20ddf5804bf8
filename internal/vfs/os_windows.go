package vfs

import (
	"io/fs"
	"math"

	"golang.org/x/sys/windows"
)

// errFull is what the system says when it has no space to give.
const errFull = windows.ERROR_DISK_FULL

// SyncDir does nothing: NTFS logs changes to a directory, and the next flush of a file commits that log.
func (osFS) SyncDir(string) error { return nil }

func (osFS) Space(dir string) (Space, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return Space{}, err
	}
	var free, total uint64
	if err := windows.GetDiskFreeSpaceEx(path, &free, &total, nil); err != nil {
		return Space{}, &fs.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return Space{TotalBytes: int64(total), FreeBytes: int64(free)}, nil
}

// MaxOpenFiles is as good as unlimited.
func MaxOpenFiles() int { return math.MaxInt32 }
