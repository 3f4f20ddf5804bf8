package journal_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

// fill sends until the journal refuses.
func (r *rig) fill(q journal.QueueID) []journal.ID {
	var ids []journal.ID
	for r.Room() == nil {
		if ids = append(ids, r.send(2<<10, q)); len(ids)%20 == 0 {
			r.settle()
		}
		require.Less(r.t, len(ids), 100_000, "there is no end to the room")
	}
	r.settle()
	return ids
}

func (r *rig) drain(q journal.QueueID, ids []journal.ID) {
	for n, id := range ids {
		r.requireBodies(id)
		if r.remove(q, id); n%20 == 0 {
			r.settle()
		}
	}
	r.settle()
}

func TestAPurgeFreesTheDiskAroundAFewWaitingMessages(t *testing.T) {
	r := newRig(t)
	var waiting []journal.ID
	for n := range 20_000 {
		if r.send(1<<10, 1); n%100 == 0 {
			waiting = append(waiting, r.send(200, 2))
			r.settle()
		}
	}
	r.settle()
	before := r.diskBytes()
	r.fs.SetCapacity(before + before/20)
	r.commit(func(record *journal.Record) { record.DropQueue(1) })
	r.settle()
	require.Less(t, r.diskBytes(), before/10)
	require.Less(t, r.Stats().CopiedBytes, before/100)
	require.InDelta(t, r.diskBytes(), r.Stats().DiskBytes, 16<<10)

	r.crash()
	r.requireQueue(1)
	r.requireQueue(2, waiting...)
}

func TestDrainingInOrderCopiesLittle(t *testing.T) {
	r := newRig(t)
	var ids []journal.ID
	for n := range 4000 {
		if ids = append(ids, r.send(1<<10, 1)); n%50 == 0 {
			r.settle()
		}
	}
	r.drain(1, ids)
	require.Less(t, r.Stats().CopiedBytes, r.Stats().WrittenBytes/50)
	require.Less(t, r.diskBytes(), int64(8*smallSegment))
}

func TestAFullStoreRefusesDrainsAndResumes(t *testing.T) {
	const size = 4 << 20
	for cause, limit := range map[string]func(*rig){
		"has reached its limit of 4.0 MiB": func(r *rig) { r.disk.StoreBytes = size },
		"the disk that holds data":         func(r *rig) { r.fs.SetCapacity(size) },
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, limit)
			for range 3 {
				ids := r.fill(1)
				require.Greater(t, len(ids), size/2/(2<<10))
				require.LessOrEqual(t, r.diskBytes(), int64(size))
				r.send(100<<10, 2) // Room is advice, and what is on its way is still taken.
				r.crash()
				r.fill(2)
				require.ErrorIs(t, r.Room(), journal.ErrFull)
				require.ErrorContains(t, r.Room(), cause)
				r.drain(1, ids)
				r.drain(2, r.ids(2))
				require.NoError(t, r.Room())
			}
		})
	}
}

func TestADiskThatSomethingElseFilledCanBeDrained(t *testing.T) {
	r := newRig(t)
	var ids []journal.ID
	for range 3000 {
		ids = append(ids, r.send(1<<10, 1))
	}
	r.settle()
	r.fs.SetCapacity(0)
	r.settle()
	require.ErrorIs(t, r.Room(), journal.ErrFull)
	r.crash()
	r.drain(1, ids)
	r.restart()
	r.requireQueue(1)

	r.fs.SetCapacity(1 << 30)
	r.settle()
	require.NoError(t, r.Room())
}

func TestABodyThatOverrunsTheDiskLeavesAWorkingStore(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.fs.SetCapacity(3 << 20)
		r.options.CacheBytes = 1 << 20
	})
	require.NoError(t, r.RoomFor(1<<20))
	require.ErrorIs(t, r.RoomFor(3<<20), journal.ErrFull)
	var ids []journal.ID
	for range 30_000 {
		ids = append(ids, r.send(0, 1))
	}
	r.flush() // The checkpoint of these is larger than a segment.
	r.send(3<<20, 2)
	_, err := r.Flush()
	require.ErrorIs(t, err, syscall.ENOSPC)

	r.restart()
	r.settle()
	require.NoError(t, r.Room())
	r.requireQueue(1, ids...)
	r.requireQueue(2)
}

func TestAFailedWriteOrSyncStopsTheJournal(t *testing.T) {
	for _, failing := range []simfs.Op{simfs.Write, simfs.Sync} {
		t.Run(string(failing), func(t *testing.T) {
			r := newRig(t)
			kept := r.send(100, 1)
			r.settle()
			failures := 0
			r.fs.Inject(func(op simfs.Op, _ string) error {
				if op != failing {
					return nil
				}
				failures++
				return syscall.EIO
			})
			r.send(100, 2)
			failed := make(chan error, 1)
			r.Start(func(ticket journal.Ticket) { assert.EqualValues(t, 1, ticket) }, func(err error) { failed <- err })
			require.ErrorIs(t, <-failed, syscall.EIO)
			require.ErrorIs(t, r.Room(), syscall.EIO)
			_, err := r.Flush()
			require.ErrorIs(t, err, syscall.EIO)
			require.NoError(t, r.Close())
			require.Equal(t, 1, failures, "nothing is tried again")

			r.fs.Inject(nil)
			require.NoError(t, r.open())
			later := r.send(100, 1)
			r.flush()
			r.crash()
			r.requireQueue(1, kept, later)
		})
	}
}

func (r *rig) putTransient(size int) journal.ID {
	m := sample(len(r.sent), size)
	id := r.Put(m, false)
	r.sent[id] = m
	return id
}

func TestNonDurableBodiesSpillAndSkipTheLog(t *testing.T) {
	r := newRig(t, func(r *rig) { r.options.TransientBytes = 100 << 10 })
	ids := []journal.ID{r.putTransient(300 << 10)}
	for range 3000 {
		ids = append(ids, r.putTransient(1<<10))
	}
	r.Hold(ids[0])
	r.settle()
	require.LessOrEqual(t, r.Stats().TransientBytes, r.options.TransientBytes)
	require.Greater(t, r.Stats().ScratchBytes, int64(3<<20))
	require.Zero(t, r.Stats().WrittenBytes)
	r.requireBodies(ids...)

	var kept []journal.ID
	for n, id := range ids {
		if n%100 == 0 {
			kept = append(kept, id)
		}
		if n == 0 || n%100 != 0 {
			r.Release(id)
		}
	}
	r.requireGone(ids[1])
	r.settle()
	require.Less(t, r.Stats().ScratchBytes, int64(1<<20))
	r.requireBodies(kept...)

	r.crash()
	r.requireGone(kept[0])
	require.Less(t, r.diskBytes(), int64(3*smallSegment))
}

func TestNonDurableBodiesThatCannotSpillAreRefusedNotLost(t *testing.T) {
	for name, obstruct := range map[string]func(*rig){
		"at the limit": func(r *rig) { r.disk.ScratchBytes = 1 << 20 },
		"on a failing disk": func(r *rig) {
			writes := 0
			r.fs.Inject(func(op simfs.Op, path string) error {
				if op == simfs.Write && strings.HasSuffix(path, ".scratch") {
					if writes++; writes > 5 {
						return syscall.EIO
					}
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, obstruct, func(r *rig) { r.options.TransientBytes = 100 << 10 })
			var ids []journal.ID
			for r.Room() == nil {
				ids = append(ids, r.putTransient(10<<10))
				r.settle()
				require.Less(t, len(ids), 200)
			}
			require.ErrorIs(t, r.Room(), journal.ErrFull)
			r.requireBodies(ids...)
			for _, id := range ids {
				r.Release(id)
			}
			require.NoError(t, r.Room())
		})
	}
}
