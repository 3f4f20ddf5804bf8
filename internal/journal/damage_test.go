package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

// stopped returns a cleanly stopped journal of several segments, and its one queue.
func stopped(t *testing.T) (*rig, []journal.ID) {
	t.Helper()
	r := newRig(t)
	r.commit(func(record *journal.Record) { record.Set(1, "key", []byte("value")) })
	ids := []journal.ID{r.send(150<<10, 1)}
	for n := range 200 {
		if ids = append(ids, r.send(2<<10, 1)); n%5 == 0 {
			r.settle()
		}
	}
	require.NoError(t, r.Close())
	return r, ids
}

func segmentPath(number uint32) string {
	return filepath.Join(dir, fmt.Sprintf("%010d.segment", number))
}

func readOnly(t *testing.T, fs *simfs.FS) *disk.Log {
	t.Helper()
	log, err := disk.Open(fs, dir, disk.Options{ReadOnly: true, Log: quiet})
	require.NoError(t, err)
	return log
}

func emptyLog(t *testing.T) (*simfs.FS, *disk.Log) {
	t.Helper()
	fs := simfs.New()
	log, err := disk.Open(fs, dir, disk.Options{SegmentBytes: smallSegment})
	require.NoError(t, err)
	return fs, log
}

// requireLoud checks that whatever is unreadable is reported with its file, and counts it.
func (r *rig) requireLoud(path string, ids []journal.ID) (unreadable int) {
	isDamage := func(err error) {
		damage, _ := errors.AsType[*journal.DamageError](err)
		require.NotNil(r.t, damage, err)
		require.Equal(r.t, path, damage.File)
	}
	if err := r.open(); err != nil {
		isDamage(err)
		return len(ids)
	}
	require.Equal(r.t, ids, r.ids(1))
	for _, id := range ids {
		if m, err := r.Read(id); err == nil {
			require.True(r.t, same(r.sent[id], m))
		} else {
			isDamage(err)
			unreadable++
		}
	}
	require.NoError(r.t, r.Close())
	return unreadable
}

// salvage moves the rig to a salvaged copy, and checks the report against that.
func (r *rig) salvage(ids []journal.ID) *journal.Report {
	from := readOnly(r.t, r.fs)
	fs, into := emptyLog(r.t)
	report, err := journal.Salvage(from, into)
	require.NoError(r.t, err)
	require.Equal(r.t, report, journal.Verify(from))
	require.NoError(r.t, from.Close())

	r.fs = fs
	require.NoError(r.t, r.open())
	saved := r.ids(1)
	r.requireBodies(saved...)
	require.Len(r.t, saved, report.Entries)
	if !report.Uncertain {
		for _, lost := range report.Lost {
			saved = append(saved, lost.ID)
		}
		require.Equal(r.t, ids, slices.Sorted(slices.Values(saved)))
	}
	return report
}

func TestAFlippedBitIsNeverSilentAndCostsOneBatch(t *testing.T) {
	r, ids := stopped(t)
	sound, rng, noticed := r.fs, rand.New(rand.NewPCG(3, 0)), 0
	for range 30 {
		r.fs = sound.Clone()
		path := segmentPath(1 + rng.Uint32N(5))
		r.fs.Damage(path, func(data []byte) []byte {
			data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
			return data
		})
		unreadable := r.requireLoud(path, ids)
		report := r.salvage(ids)
		require.Equal(t, unreadable == 0, report.Sound())
		require.GreaterOrEqual(t, report.Entries, len(ids)-5)
		noticed += len(report.Damage)
	}
	require.Greater(t, noticed, 15)
}

func TestATruncatedOrMissingSegmentIsReported(t *testing.T) {
	r, ids := stopped(t)
	sound := r.fs
	for _, segment := range readOnly(t, sound.Clone()).Segments() {
		for _, missing := range []bool{false, true} {
			r.fs = sound.Clone()
			path := segmentPath(segment.Number)
			r.fs.Damage(path, func(data []byte) []byte { return data[:1000] })
			if missing {
				require.NoError(t, r.fs.Remove(path))
				require.Error(t, r.open())
			}
			require.Positive(t, r.requireLoud(path, ids))
			report := r.salvage(ids)
			require.False(t, report.Sound())
			require.Greater(t, report.Entries, len(ids)/2)
		}
	}
}

func TestSalvageRebuildsALostCheckpointFromTheLog(t *testing.T) {
	r, ids := stopped(t)
	root := readOnly(t, r.fs.Clone()).Marked()
	sound := r.fs
	for _, offset := range []uint32{root.Offset() + 20, root.Offset() - 20} { // the root, and the pages before it
		r.fs = sound.Clone()
		r.fs.Damage(segmentPath(root.Segment()), func(data []byte) []byte {
			data[offset]++
			return data
		})
		require.Error(t, r.open())
		require.True(t, r.salvage(ids).Uncertain)
		r.requireQueue(1, ids...)
		require.Len(t, maps.Collect(r.Facts(1)), 1)
	}
}

func TestDamageDoesNotStopReclaiming(t *testing.T) {
	r, ids := stopped(t)
	r.fs.Damage(segmentPath(1), func(data []byte) []byte {
		data[1000]++
		return data
	})
	require.NoError(t, r.open())
	r.remove(1, ids[1:]...)
	for n := range 1000 {
		if r.send(4 << 10); n%25 == 0 {
			r.send(10, 2)
			r.settle()
		}
	}
	require.Less(t, r.diskBytes(), int64(12*smallSegment))
	_, err := r.Read(ids[0])
	require.ErrorContains(t, err, segmentPath(1))
}

func TestDamageToTheLastWriteOfAnIdleJournalIsReported(t *testing.T) {
	r := newRig(t)
	r.Start(func(journal.Ticket) {}, func(error) {})
	m := r.sent[r.send(100, 1)]
	r.flush()
	require.Eventually(t, func() bool {
		killed := r.fs.Clone()
		killed.Damage(segmentPath(1), func(data []byte) []byte {
			data[bytes.Index(data, m.Data)] ^= 1
			return data
		})
		_, err := openOn(killed, dir, r.disk, r.options)
		_, damaged := errors.AsType[*journal.DamageError](err)
		return damaged
	}, time.Minute, 20*time.Millisecond)
}
