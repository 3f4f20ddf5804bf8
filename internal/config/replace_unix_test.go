//go:build unix

package config

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileThatRootEditsKeepsItsOwnerAndMode(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can give a file away")
	}
	file := filepath.Join(t.TempDir(), "tidings.yaml")
	require.NoError(t, os.WriteFile(file, []byte("allow-anonymous: true"), 0o640))
	require.NoError(t, os.Chown(file, 123, 456))

	require.NoError(t, SaveUser(file, "anonymous", &User{Admin: true}))
	info, err := os.Stat(file)
	require.NoError(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	require.Equal(t, []uint32{123, 456, 0o640}, []uint32{owner.Uid, owner.Gid, uint32(info.Mode().Perm())})
}
