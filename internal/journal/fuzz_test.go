package journal_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/journaltest"
)

// everyKind commits one of each operation.
func everyKind(j *journal.Journal) {
	var record journal.Record
	id := j.Put(sample(1, 10), true)
	for q := range journal.QueueID(4) {
		record.Enqueue(q, journal.Entry{ID: id, Due: int64(q)})
	}
	record.Remove(2, id)
	record.DropQueue(3)
	record.Set(1, "kept", []byte("value"))
	record.Set(1, "deleted", nil)
	record.Delete(1, "deleted")
	j.Commit(&record, true)
}

func openStream(tb testing.TB, stream *journaltest.Stream) journal.Log {
	tb.Helper()
	log, err := stream.Open()
	require.NoError(tb, err)
	return log
}

// FuzzRecovery feeds recovery batches that pass their checksums, whatever they say.
// A log that opens must go on to work.
func FuzzRecovery(f *testing.F) {
	seed := &journaltest.Stream{}
	j, err := journal.Open(openStream(f, seed), journal.Options{})
	require.NoError(f, err)
	everyKind(j)
	require.NoError(f, j.Close())
	var batches [][]byte
	for batch, err := range openStream(f, seed).Scan(0) {
		require.NoError(f, err)
		batches = append(batches, batch.Data)
	}
	f.Add(batches[0], batches[1], batches[2], batches[0], true)
	f.Add(batches[0], batches[1], batches[2], batches[0][:20], false)

	f.Fuzz(func(t *testing.T, commits, pages, root, tail []byte, marked bool) {
		stream := &journaltest.Stream{}
		log := openStream(t, stream)
		positions, err := log.Append([][]byte{commits, pages, root, tail})
		if err != nil {
			t.Skip("a log holds no such batch")
		}
		if marked {
			require.NoError(t, log.Mark(positions[2]))
		}
		journal.Verify(log)
		j, err := journal.Open(log, journal.Options{Log: quiet})
		if err != nil {
			return
		}
		for e := range j.Entries(1) {
			_, _ = j.Read(e.ID)
		}
		_ = j.Backup(&bytes.Buffer{})
		everyKind(j)
		require.NoError(t, j.Close())
	})
}

// FuzzRestore feeds Restore any stream. What it accepts must open.
func FuzzRestore(f *testing.F) {
	j, err := journal.Open(openStream(f, &journaltest.Stream{}), journal.Options{})
	require.NoError(f, err)
	everyKind(j)
	_, err = j.Flush()
	require.NoError(f, err)
	var backup bytes.Buffer
	require.NoError(f, j.Backup(&backup))
	require.NoError(f, j.Close())
	f.Add(backup.Bytes())
	f.Add(backup.Bytes()[:backup.Len()/2])

	f.Fuzz(func(t *testing.T, backup []byte) {
		stream := &journaltest.Stream{}
		if journal.Restore(bytes.NewReader(backup), openStream(t, stream)) != nil {
			return
		}
		j, err := journal.Open(openStream(t, stream), journal.Options{Log: quiet})
		require.NoError(t, err)
		require.NoError(t, j.Close())
	})
}
