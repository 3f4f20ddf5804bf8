package journal_test

import (
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
)

func TestALazyCommitIsSyncedUnasked(t *testing.T) {
	r := newRig(t)
	synced := make(chan journal.Ticket, 1)
	r.Start(func(ticket journal.Ticket) { synced <- ticket }, func(err error) { t.Error(err) })
	for range 3 {
		ticket := r.commit(func(record *journal.Record) { record.Set(1, "key", nil) })
		require.Equal(t, ticket, <-synced)
	}
}

// Readers, the writer, checkpoints, copying and spilling all run at once here.
func TestBodiesStayReadableUnderLoad(t *testing.T) {
	r := newRig(t, func(r *rig) { r.options.TransientBytes = 64 << 10 })
	r.Start(func(journal.Ticket) {}, func(err error) { t.Error(err) })
	var clients sync.WaitGroup
	for q := range journal.QueueID(4) {
		clients.Go(func() { churn(t, r.Journal, q, q%2 == 0) })
	}
	clients.Wait()
	require.NoError(t, r.Close())
	require.Positive(t, r.Stats().Checkpoints)
}

// churn keeps one message in forty, and reads those until some have been copied forward.
func churn(t *testing.T, j *journal.Journal, q journal.QueueID, durable bool) {
	t.Helper()
	const size = 2 << 10
	var kept []journal.ID
	for n := 0; n < 2000 || j.Stats().CopiedBytes == 0 && n < 100_000; n++ {
		j.Throttle()
		id := j.Put(sample(n, size), durable)
		if n%40 == 0 {
			kept = append(kept, id)
			j.Hold(id)
		}
		if durable {
			var record journal.Record
			record.Enqueue(q, journal.Entry{ID: id})
			record.Remove(q, id)
			j.Commit(&record, true)
		}
		j.Release(id)
		which := n % len(kept)
		m, err := j.Read(kept[which])
		if !assert.NoError(t, err) || !assert.True(t, same(sample(which*40, size), m)) {
			return
		}
	}
}

func TestThrottleBlocksUntilTheDiskCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		resume := make(chan struct{})
		r.Start(func(journal.Ticket) { <-resume }, func(err error) { t.Error(err) })
		r.send(1, 1)
		r.Hurry()
		synctest.Wait()
		for range 6 {
			r.send(3<<20, 1)
		}
		var passed atomic.Bool
		go func() {
			r.Throttle()
			passed.Store(true)
		}()
		synctest.Wait()
		assert.False(t, passed.Load())
		close(resume)
		synctest.Wait()
		assert.True(t, passed.Load())
	})
}

// Commit n moves a token from one queue to the next, so any state says which commit it is.
// There are enough queues that a checkpoint takes many turns, and its root several batches.
func TestAKillDuringCheckpointsRecoversOneWholeCommit(t *testing.T) {
	const queues = 20_000
	r := newRig(t)
	id := r.send(1, 2*queues)
	r.commit(func(record *journal.Record) {
		for q := range journal.QueueID(queues) {
			record.Enqueue(q, journal.Entry{ID: id, Expires: 1 << 50})
		}
	})
	r.flush()
	r.Start(func(journal.Ticket) {}, func(err error) { t.Error(err) })
	for n := 1; n <= queues; n++ {
		r.Release(r.Put(sample(n, 300), true))
		r.commit(func(record *journal.Record) {
			record.Remove(journal.QueueID(n-1), id)
			record.Enqueue(journal.QueueID(queues+n-1), journal.Entry{ID: id})
			record.Set(1, "moves", []byte(strconv.Itoa(n)))
		})
		if n%100 == 0 {
			r.flush()
		}
		if n%5000 != 0 {
			continue
		}
		j, err := openOn(r.fs.Clone(), dir, r.disk, r.options)
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(n), string(maps.Collect(j.Facts(1))["moves"]))
		for q := range 2 * queues {
			found := false
			for range j.Entries(journal.QueueID(q)) {
				found = true
			}
			if found != (q >= n && q < queues+n) {
				require.Failf(t, "a token is misplaced", "queue %d after %d moves", q, n)
			}
		}
	}
}
