//go:build unix

package config

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// replaceFile keeps a file's mode, owner and group, so that a broker can still read
// what root has edited.
func replaceFile(file string, text []byte) error {
	next, err := renameio.NewPendingFile(file,
		renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // It only removes what a failure has left.
	if old, err := os.Stat(file); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		if err := next.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	if _, err := next.Write(text); err != nil {
		return err
	}
	return next.CloseAtomicallyReplace()
}
