package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	suffix = ".history"
	// filesPerHistory sets how much goes at a time when the history is full.
	filesPerHistory = 8
)

// files are a history's numbered files, oldest first. Each opening begins a new
// one, so that a block torn by a crash is always the last of its file.
type files struct {
	directory string
	maxBytes  int64
	all       []file
	current   *os.File // the last of all, or nil
}

type file struct {
	number uint64
	bytes  int64
}

func openFiles(directory string, maxBytes int64) (*files, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	f := &files{directory: directory, maxBytes: maxBytes}
	for _, entry := range entries {
		number, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), suffix), 10, 64)
		if info, missing := entry.Info(); err == nil && missing == nil {
			f.all = append(f.all, file{number, info.Size()})
		}
	}
	return f, nil
}

func (f *files) path(of file) string {
	return filepath.Join(f.directory, fmt.Sprintf("%010d%s", of.number, suffix))
}

func (f *files) append(block []byte) error {
	if f.current == nil || f.all[len(f.all)-1].bytes >= f.maxBytes/filesPerHistory {
		if err := errors.Join(f.close(), f.trim(), f.begin()); err != nil {
			return err
		}
	}
	written, err := f.current.Write(block)
	f.all[len(f.all)-1].bytes += int64(written)
	return err
}

// trim makes room for a whole new file.
func (f *files) trim() error {
	total := f.maxBytes / filesPerHistory
	for _, old := range f.all {
		total += old.bytes
	}
	for ; len(f.all) > 0 && total > f.maxBytes; f.all = f.all[1:] {
		if err := os.Remove(f.path(f.all[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		total -= f.all[0].bytes
	}
	return nil
}

// begin starts a file, or takes up the last again if nothing could be written to it.
func (f *files) begin() (err error) {
	if len(f.all) == 0 {
		f.all = append(f.all, file{number: 1})
	} else if last := f.all[len(f.all)-1]; last.bytes > 0 {
		f.all = append(f.all, file{number: last.number + 1})
	}
	f.current, err = os.OpenFile(f.path(f.all[len(f.all)-1]), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return err
}

func (f *files) close() error {
	closing := f.current
	if f.current = nil; closing == nil {
		return nil
	}
	return closing.Close()
}
