package journal_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
)

// A busyWriter runs some traffic at each write.
type busyWriter struct {
	bytes.Buffer
	traffic func()
}

func (w *busyWriter) Write(p []byte) (int, error) {
	w.traffic()
	return w.Buffer.Write(p)
}

func TestABackupHoldsWhatWasConfirmedWhileTrafficGoesOn(t *testing.T) {
	r := newRig(t)
	ids := []journal.ID{r.send(200<<10, 1, 2)}
	for range 500 {
		ids = append(ids, r.send(10<<10, 1))
	}
	r.settle()
	r.commit(func(record *journal.Record) { record.Set(7, "key", []byte("value")) })
	r.flush()

	backup := &busyWriter{traffic: func() {
		r.remove(1, ids...)
		r.send(20 << 10)
		r.settle()
	}}
	require.NoError(t, r.Backup(backup))
	r.settle()
	require.Less(t, r.diskBytes(), int64(2<<20), "reclaiming resumes")

	fs, log := emptyLog(t)
	require.NoError(t, journal.Restore(backup, log))
	r.fs = fs
	r.crash()
	r.requireQueue(1, ids...)
	r.requireQueue(2, ids[0])
	require.Equal(t, map[string][]byte{"key": []byte("value")}, maps.Collect(r.Facts(7)))
}

func TestRestoreRefusesABadBackupOrAUsedLog(t *testing.T) {
	r := newRig(t)
	for range 300 {
		r.send(10<<10, 1)
	}
	r.flush()
	var backup bytes.Buffer
	require.NoError(t, r.Backup(&backup))
	require.NoError(t, r.Close())
	good := backup.Bytes()
	changed := func(offset int) []byte {
		data := slices.Clone(good)
		data[offset]++
		return data
	}

	require.ErrorContains(t, journal.Restore(bytes.NewReader(good), readOnly(t, r.fs)), "already holds a journal")
	for problem, data := range map[string][]byte{
		"not a Tidings backup": changed(0),
		"newer version":        changed(len("TIDINGS BACKUP\n")),
		"damaged at offset":    changed(1000),
	} {
		_, log := emptyLog(t)
		require.ErrorContains(t, journal.Restore(bytes.NewReader(data), log), problem)
	}

	fs, log := emptyLog(t)
	require.ErrorContains(t, journal.Restore(bytes.NewReader(good[:len(good)-100]), log), "cut short")
	r.fs = fs
	require.ErrorContains(t, r.open(), "unfinished restore")
}
