package cluster

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A cutOffLog stores what it is given, and is not heard to confirm it.
type cutOffLog struct{ journal.Log }

func (l cutOffLog) Append(batches [][]byte) ([]journal.Position, error) {
	_, err := l.Log.Append(batches)
	return nil, errors.Join(err, errors.New("cut off"))
}

func TestAnInterruptedRestoreSaysToKeepTheJournalAndCanBeginAgain(t *testing.T) {
	open := func(directory string) journal.Log {
		log, err := disk.Open(vfs.OS, directory, disk.Options{})
		require.NoError(t, err)
		t.Cleanup(func() { _ = log.Close() })
		return log
	}
	s := &seed{engine: mainEngine, directory: filepath.Join(t.TempDir(), "restore", mainEngine), log: slog.New(slog.DiscardHandler)}
	require.NoError(t, open(s.directory).Close())
	require.ErrorContains(t, s.Unwanted(), "move that directory away")

	target := t.TempDir()
	require.ErrorContains(t, s.Plant(t.Context(), cutOffLog{open(target)}), "cut off")
	require.ErrorContains(t, s.Plant(t.Context(), open(target)), "was interrupted; keep that directory")
	require.NoError(t, s.Plant(t.Context(), open(t.TempDir())))
	require.False(t, s.Pending())
}
