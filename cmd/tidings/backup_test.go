package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/tidingstest"
)

// serveData returns a client of a broker that runs on the given data.
func serveData(t *testing.T, data string) *clienttest.Client {
	broker := tidingstest.Start(t)
	broker.Stop()
	broker.Data = data
	broker.Restart()
	return clienttest.Dial(t, broker.URL)
}

func TestRestoreHoldsAllThatWasConfirmedBeforeABackupUnderLoad(t *testing.T) {
	const producers, most = 4, 20_000
	client, file, data := useBroker(t, ""), filepath.Join(t.TempDir(), "backup"), t.TempDir()
	var confirmed [producers]atomic.Int64
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for p := range producers {
		load.Go(func() {
			for n := 0; n < most && client.Send(ctx, tidings.Queue(fmt.Sprint("q", p)), tidings.Text(fmt.Sprint(n))) == nil; n++ {
				confirmed[p].Add(1)
			}
		})
	}
	var before [producers]int
	for p := range producers {
		clienttest.Eventually(t, "some load", func() bool { return confirmed[p].Load() >= 100 })
	}
	for p := range producers {
		before[p] = int(confirmed[p].Load())
	}
	outputOf(t, "", "backup", file)
	stop()
	load.Wait()

	outputOf(t, "", "restore", file, "--data", data)
	assert.True(t, resultOf[verification](t, "verify --data "+data).Sound)
	restored := serveData(t, data)
	for p := range producers {
		bodies := restored.Waiting(tidings.Queue(fmt.Sprint("q", p)))
		assert.GreaterOrEqual(t, len(bodies), before[p])
		assert.Equal(t, clienttest.Numbers(len(bodies)), bodies)
	}
}

func TestBackupAndRestoreOverwriteNothingUnasked(t *testing.T) {
	useBroker(t, "").Put(tidings.Queue("q"), "one")
	existing, data := writeTemporary(t, "precious"), t.TempDir()
	backup := outputOf(t, "", "backup", "-")
	for line, want := range map[string]string{
		"backup " + existing:                         "nothing was changed",
		"restore - --data " + filepath.Dir(existing): "is not empty",
		"restore " + existing + " --data " + data:    "cut short",
	} {
		code, _, stderr := typeCommand(t, backup, strings.Fields(line)...)
		assert.Equal(t, exitFailure, code, line)
		assert.Contains(t, stderr, want, line)
	}
	kept, err := os.ReadFile(existing)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(kept))

	outputOf(t, backup, "restore", "-", "--data", data)
	assert.Equal(t, []string{"one"}, serveData(t, data).Waiting(tidings.Queue("q")))
}

func TestSalvageSavesWhatIsSoundAndNamesTheRest(t *testing.T) {
	broker, saved := tidingstest.Start(t, tidingstest.Config("subscriptions: {s: {topic: t, selector: a = 1}}")), t.TempDir()
	client := clienttest.Dial(t, broker.URL)
	for _, body := range []string{"first", "the damaged one", "last"} {
		client.Put(tidings.Queue("q"), body)
	}
	broker.Stop()
	segments, err := filepath.Glob(filepath.Join(broker.Data, "*.segment"))
	require.NoError(t, err)
	for _, segment := range segments {
		stored, err := os.ReadFile(segment)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(segment, bytes.ReplaceAll(stored, []byte("damaged"), []byte("DAMAGED")), 0o600))
	}

	code, shown, stderr := typeCommand(t, "", "verify", "--data", broker.Data)
	assert.Equal(t, exitUnwell, code, stderr)
	assert.Contains(t, shown, ".segment")
	_, shown, _ = typeCommand(t, "", "verify", "--data", broker.Data, "--salvage", saved)
	assert.Contains(t, shown, "lost: 1 message of queue:q")
	assert.Equal(t, []string{"first", "last"}, serveData(t, saved).Waiting(tidings.Queue("q")))
}

func TestVerifyReportsAWriteThatAStartWouldTrim(t *testing.T) {
	data := t.TempDir()
	log, err := disk.Open(vfs.OS, data, disk.Options{})
	require.NoError(t, err)
	defer log.Close()
	_, err = log.Append([][]byte{[]byte("whole")})
	require.NoError(t, err)
	killed := t.TempDir()
	for _, name := range []string{"manifest", "0000000001.segment"} {
		stored, err := os.ReadFile(filepath.Join(data, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(killed, name), bytes.ReplaceAll(stored, []byte("whole"), []byte("who\x00\x00")), 0o600))
	}
	assert.Contains(t, outputOf(t, "", "verify", "--data", killed), "0000000001.segment at offset 0, is incomplete")
}
