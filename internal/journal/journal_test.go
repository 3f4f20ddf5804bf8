package journal_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

func TestStateSurvivesARestart(t *testing.T) {
	for name, restart := range map[string]func(*rig){"from the tail": (*rig).crash, "from a checkpoint": (*rig).restart} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			small, empty, large, gone := r.send(100, 1, 2), r.send(0, 1), r.send(700<<10, 1), r.send(100, 1, 3)
			detailed := journal.Entry{ID: small, Group: 1 << 63, Expires: -1, Due: 1 << 50, Deliveries: 65535, Priority: 255, Flags: 3}
			r.commit(func(record *journal.Record) {
				record.Enqueue(2, detailed)
				record.Remove(1, gone)
				record.Remove(9, gone)
				record.DropQueue(3)
				record.Set(1, "kept", []byte("old"))
				record.Set(1, "kept", []byte("new"))
				record.Set(1, "", noise[:200<<10])
				record.Set(2, "kept", nil)
				record.Delete(2, "kept")
			})
			r.flush()
			restart(r)

			r.requireQueue(1, small, empty, large)
			require.Equal(t, []journal.Entry{detailed}, slices.Collect(r.Entries(2)))
			r.requireQueue(3)
			r.requireGone(gone)
			require.Equal(t, map[string][]byte{"kept": []byte("new"), "": noise[:200<<10]}, maps.Collect(r.Facts(1)))
			require.Empty(t, maps.Collect(r.Facts(2)))
			require.Greater(t, r.send(1, 1), gone)
		})
	}
}

func TestABodyIsStoredOnceAndLivesUntilItsLastUse(t *testing.T) {
	r := newRig(t)
	var queues []journal.QueueID
	for q := range journal.QueueID(600) {
		queues = append(queues, q)
	}
	id := r.send(10<<10, queues...)
	r.flush()
	require.Less(t, r.Stats().WrittenBytes, int64(15<<10))
	r.restart()

	r.Hold(id)
	for _, q := range queues {
		r.remove(q, id)
		r.flush()
		r.requireBodies(id)
	}
	r.Release(id)
	r.flush()
	r.requireGone(id)
	require.Zero(t, r.Stats().CacheBytes)
}

func TestAHeldBodyCanBeEnqueuedAcrossCheckpoints(t *testing.T) {
	r := newRig(t)
	held, forgotten := r.Put(sample(1, 100), true), r.Put(sample(2, 100), true)
	for range 100 {
		r.send(30 << 10)
		r.send(10, 2)
		r.settle()
	}
	require.Positive(t, r.Stats().CopiedBytes)
	r.sent[held] = sample(1, 100)
	r.commit(func(record *journal.Record) { record.Enqueue(1, journal.Entry{ID: held}) })
	r.flush()
	r.crash()
	r.requireQueue(1, held)
	r.requireGone(forgotten)
}

func TestEntriesInAnyOrderMatchAMap(t *testing.T) {
	r := newRig(t)
	rng := rand.New(rand.NewPCG(2, 0))
	var ids []journal.ID
	for range 5000 {
		ids = append(ids, r.send(1, 0))
	}
	want := map[journal.ID]journal.Entry{}
	for round := range 8 {
		r.commit(func(record *journal.Record) {
			from, removals := rng.IntN(len(ids)/2), []int{10, 10, 50, 99}[round%4]
			for range 6000 {
				id := ids[from+rng.IntN(len(ids)/2)]
				if rng.IntN(100) < removals {
					record.Remove(1, id)
					delete(want, id)
				} else {
					want[id] = journal.Entry{ID: id, Priority: uint8(rng.IntN(256)), Due: int64(rng.IntN(100) / 99)}
					record.Enqueue(1, want[id])
				}
			}
		})
		r.restart()
		sorted := slices.SortedFunc(maps.Values(want), func(a, b journal.Entry) int { return cmp.Compare(a.ID, b.ID) })
		require.True(t, slices.Equal(sorted, slices.Collect(r.Entries(1))), "round %d", round)
	}
	r.commit(func(record *journal.Record) { record.DropQueue(0) })
	r.flush()
	for _, id := range ids {
		_, err := r.Read(id)
		_, kept := want[id]
		require.Equal(t, kept, err == nil)
	}
}

func TestACheckpointWritesOnlyWhatChanged(t *testing.T) {
	r := newRig(t)
	for n := range 20_000 {
		r.send(1, 1)
		r.commit(func(record *journal.Record) { record.Set(1, strconv.Itoa(n), noise[:20]) })
	}
	r.restart()
	r.send(1, 1)
	require.NoError(t, r.Close())
	require.EqualValues(t, 1, r.Stats().Checkpoints)
	require.Less(t, r.Stats().WrittenBytes, int64(20<<10))
}

func TestStartUpDoesNotReadTheBacklog(t *testing.T) {
	r := newRig(t)
	var ids []journal.ID
	for range 5000 {
		ids = append(ids, r.send(2<<10, 1))
	}
	r.settle()
	r.fs.Kill()
	reads := 0
	r.fs.Inject(func(op simfs.Op, _ string) error {
		if op == simfs.Read {
			reads++
		}
		return nil
	})
	r.options.CacheBytes = 256 << 10
	require.NoError(t, r.open())
	require.Less(t, reads, 20)

	r.requireQueue(1, ids...)
	require.Less(t, reads, len(ids)/20, "draining reads ahead")
	require.LessOrEqual(t, r.Stats().CacheBytes, r.options.CacheBytes)
}
