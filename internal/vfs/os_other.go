//go:build !linux

package vfs

// Sync is that of [os.File], which is F_FULLFSYNC on macOS and FlushFileBuffers on Windows.
func (f osFile) Sync() error { return f.File.Sync() }

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }
