package history

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

func open(t *testing.T, directory string) *History {
	h, err := Open(directory, 256<<10, slog.Default())
	require.NoError(t, err)
	return h
}

func record(t *testing.T, h *History, number uint64, id, queue string) {
	m, err := message.New(&message.Content{ID: "ID:" + id, CorrelationID: "all"}, message.AMQP)
	require.NoError(t, err)
	h.Record(engine.Fate{Kind: engine.Sent, Time: 1000, MessageID: number, Message: m})
	h.Record(engine.Fate{Kind: engine.Enqueued, Time: 1001, MessageID: number, Queue: queue})
}

func find(t *testing.T, h *History, id string) Found {
	found, err := h.Find(t.Context(), id)
	require.NoError(t, err)
	return found
}

func TestTheOldestEventsMakeRoom(t *testing.T) {
	directory := t.TempDir()
	h := open(t, directory)
	for n := range uint64(30_000) {
		record(t, h, n, fmt.Sprint(n), "queue:q")
	}
	assert.Empty(t, find(t, h, "ID:0").Messages)
	latest := find(t, h, "all")
	assert.True(t, latest.Truncated)
	assert.Equal(t, "ID:29999", latest.Messages[maxMessages-1].ID)
	require.NoError(t, h.Close())

	entries, err := os.ReadDir(directory)
	require.NoError(t, err)
	var total int64
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		total += info.Size()
	}
	assert.InDelta(t, 256<<10, total, maxBlockBytes)
}

func TestATornBlockAndAReusedNumberConfuseNothing(t *testing.T) {
	directory := t.TempDir()
	h := open(t, directory)
	record(t, h, 1, "kept", "queue:a")
	h.flush()
	record(t, h, 2, "torn", "queue:a")
	require.NoError(t, h.Close())
	require.NoError(t, os.Truncate(filepath.Join(directory, "0000000001.history"), h.files.all[0].bytes-1))

	h = open(t, directory)
	defer h.Close()
	record(t, h, 1, "later", "queue:b")
	for id, queue := range map[string]string{"ID:kept": "queue:a", "ID:later": "queue:b"} {
		assert.Equal(t, []engine.Fate{{Kind: engine.Enqueued, Time: 1001, MessageID: 1, Queue: queue}}, find(t, h, id).Messages[0].Fates)
	}
}

func TestAStalledDiskCostsEventsAndNoWait(t *testing.T) {
	h := open(t, t.TempDir())
	defer h.Close()
	h.writing.Lock()
	defer h.writing.Unlock()
	for range maxPendingEvents + 5 {
		h.Record(engine.Fate{Kind: engine.Enqueued})
	}
	assert.EqualValues(t, 5, h.Dropped())
}
