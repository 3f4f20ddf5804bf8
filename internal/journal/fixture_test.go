package journal_test

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs"
)

var newFixture = flag.Bool("new-fixture", false, "write the fixture of a new format version")

const fixtureEntries = 40

func fixtureEntry(n int, id journal.ID) journal.Entry {
	if n%2 == 0 {
		return journal.Entry{ID: id, Priority: 4}
	}
	return journal.Entry{ID: id, Group: 1 << 40, Expires: 1_800_000_000_000, Due: -1, Deliveries: 300, Priority: 9, Flags: 5}
}

func fixtureMessage(n int) *message.Message {
	size := 100
	if n == 0 {
		size = 70 << 10
	}
	return &message.Message{
		Envelope: message.Envelope{
			Destination: message.Destination{Kind: message.Topic, Name: "événements"},
			Persistent:  true, Priority: 7, EndsGroup: true, Expires: 1, DeliverAt: 2, Group: "group",
		},
		Encoding: message.OpenWire,
		Data:     bytes.Repeat([]byte{byte(n)}, size),
	}
}

// Each fixture is the directory of a killed process, with every kind of frame,
// page and operation. None may ever be changed or removed.
func TestEveryStoredFormatOpensWhole(t *testing.T) {
	for version := 1; version <= journal.FormatVersion; version++ {
		path := filepath.Join("testdata", fmt.Sprintf("format-%d.zip", version))
		if *newFixture && version == journal.FormatVersion {
			writeFixture(t, path)
		}
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, archive))
		require.NoError(t, archive.Close())

		j, err := openOn(vfs.OS, dir, disk.Options{}, journal.Options{})
		require.NoError(t, err)
		entries := slices.Collect(j.Entries(9))
		require.Len(t, entries, fixtureEntries)
		for n, e := range entries {
			require.Equal(t, fixtureEntry(n, e.ID), e)
			m, err := j.Read(e.ID)
			require.NoError(t, err)
			require.Equal(t, fixtureMessage(n), m)
		}
		for q, count := range []int{2, 2, 0, 0} {
			require.Len(t, slices.Collect(j.Entries(journal.QueueID(q))), count)
		}
		require.Equal(t, map[string][]byte{"kept": []byte("value")}, maps.Collect(j.Facts(1)))
		require.NoError(t, j.Close())
	}
}

func writeFixture(t *testing.T, path string) {
	t.Helper()
	r := newRig(t)
	var backup bytes.Buffer
	for n := range fixtureEntries {
		id := r.Put(fixtureMessage(n), true)
		r.commit(func(record *journal.Record) { record.Enqueue(9, fixtureEntry(n, id)) })
		r.Release(r.Put(&message.Message{Encoding: message.AMQP, Data: make([]byte, 20<<10)}, true))
		r.settle()
		if n == 0 {
			everyKind(r.Journal)
			r.flush()
			require.NoError(t, r.Backup(&backup))
			fs, log := emptyLog(t)
			require.NoError(t, journal.Restore(&backup, log))
			r.fs = fs
			r.crash()
		}
	}
	require.Positive(t, r.Stats().CopiedBytes)
	everyKind(r.Journal)
	r.flush()

	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	sizes, err := r.fs.List(dir)
	require.NoError(t, err)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		w, err := archive.Create(name)
		require.NoError(t, err)
		r.fs.Damage(filepath.Join(dir, name), func(data []byte) []byte {
			_, err := w.Write(data)
			require.NoError(t, err)
			return data
		})
	}
	require.NoError(t, archive.Close())
	require.NoError(t, os.WriteFile(path, zipped.Bytes(), 0o600))
}
