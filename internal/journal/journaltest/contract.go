// Package journaltest checks implementations of [journal.Log], and has one that
// lives in memory.
package journaltest

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// An Opener opens one log, the same at every call. The log starts empty.
type Opener func() (journal.Log, error)

// Run checks the contract of [journal.Log] on logs from fresh. Their segments should
// be small, since the checks fill several.
func Run(t *testing.T, fresh func(t *testing.T) Opener) {
	t.Helper()
	for name, check := range map[string]func(*subject){
		"starts empty":                  startsEmpty,
		"keeps batches in order":        keepsBatches,
		"refuses an impossible batch":   refusesBadBatches,
		"remembers the mark":            remembersMark,
		"drops old segments":            dropsSegments,
		"reads while appending":         readsWhileAppending,
		"has a scratch store":           hasScratch,
		"takes nothing after Close":     closes,
		"carries a journal that churns": carriesJournal,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{t: t, open: fresh(t)}
			s.reopen()
			t.Cleanup(func() { assert.NoError(t, s.log.Close()) })
			check(s)
		})
	}
}

type subject struct {
	t        *testing.T
	open     Opener
	log      journal.Log
	appended []journal.Batch
}

func (s *subject) reopen() {
	if s.log != nil {
		require.NoError(s.t, s.log.Close())
	}
	var err error
	s.log, err = s.open()
	require.NoError(s.t, err)
}

// append appends a batch of each size, and then spoils its own copies.
func (s *subject) append(store journal.Store, sizes ...int) {
	batches := make([][]byte, len(sizes))
	for i, size := range sizes {
		batches[i] = bytes.Repeat([]byte{byte(len(s.appended) + i + 1)}, size)
	}
	positions, err := store.Append(batches)
	require.NoError(s.t, err)
	require.Len(s.t, positions, len(batches))
	for i, at := range positions {
		require.NotZero(s.t, at)
		if len(s.appended) > 0 {
			require.Greater(s.t, at, s.appended[len(s.appended)-1].Position)
		}
		s.appended = append(s.appended, journal.Batch{Position: at, Data: bytes.Clone(batches[i])})
		clear(batches[i])
	}
}

func (s *subject) fill(store journal.Store, segments int) {
	for full := store.Traits().BatchBytes; len(store.Segments()) < segments; {
		s.append(store, 1, full, 100, full/3)
	}
}

func (s *subject) requireScan(from journal.Position, want []journal.Batch) {
	for batch, err := range s.log.Scan(from) {
		require.NoError(s.t, err)
		require.NotEmpty(s.t, want, "a batch too many")
		require.Equal(s.t, want[0], batch)
		want = want[1:]
	}
	require.Empty(s.t, want)
}

func (s *subject) assertReads(store journal.Store, want []journal.Batch) {
	for i := range want {
		next := i
		assert.NoError(s.t, store.Read(want[i].Position, func(batch journal.Batch) {
			if next < len(want) {
				assert.Equal(s.t, want[next], batch)
			}
			next++
		}))
		assert.Greater(s.t, next, i)
	}
}

func startsEmpty(s *subject) {
	s.reopen()
	s.requireScan(0, nil)
	require.Zero(s.t, s.log.Marked())
	require.GreaterOrEqual(s.t, s.log.Traits().BatchBytes, journal.MinBatchBytes)
	space, err := s.log.Space()
	require.NoError(s.t, err)
	require.Positive(s.t, space.FreeBytes)
	require.ErrorIs(s.t, space.Full, journal.ErrFull)
}

func keepsBatches(s *subject) {
	for segments := 1; segments <= 3; segments++ {
		s.fill(s.log, segments)
		s.requireScan(0, s.appended)
		require.NoError(s.t, s.log.Tend())
		s.reopen()
	}
	s.assertReads(s.log, s.appended)
	middle := len(s.appended) / 2
	s.requireScan(s.appended[middle].Position, s.appended[middle:])
}

func refusesBadBatches(s *subject) {
	for _, size := range []int{0, s.log.Traits().BatchBytes + 1} {
		_, err := s.log.Append([][]byte{make([]byte, size)})
		require.Error(s.t, err)
	}
	s.requireScan(0, nil)
}

func remembersMark(s *subject) {
	s.append(s.log, 1, 2, 3)
	for _, batch := range s.appended[:2] {
		require.NoError(s.t, s.log.Mark(batch.Position))
		require.Equal(s.t, batch.Position, s.log.Marked())
	}
	s.reopen()
	require.Equal(s.t, s.appended[1].Position, s.log.Marked())
	s.requireScan(0, s.appended)
}

func dropsSegments(s *subject) {
	s.fill(s.log, 4)
	segments, oldest := s.log.Segments(), s.appended[0].Position
	require.Error(s.t, s.log.Drop(segments[len(segments)-1].Number))
	require.NoError(s.t, s.log.Drop(segments[0].Number))
	require.GreaterOrEqual(s.t, len(s.log.Segments()), 3)
	require.Equal(s.t, segments[1:3], s.log.Segments()[:2]) // The last may have grown by the log's own records.
	s.appended = slices.DeleteFunc(s.appended, func(b journal.Batch) bool { return b.Position.Segment() == oldest.Segment() })

	s.fill(s.log, 8) // Whatever was recycled must not show through.
	s.reopen()
	s.requireScan(s.appended[0].Position, s.appended)
	var damage *journal.DamageError
	require.ErrorAs(s.t, s.log.Read(oldest, func(journal.Batch) { s.t.Error("read a dropped batch") }), &damage)
	for _, err := range s.log.Scan(oldest) {
		require.ErrorAs(s.t, err, &damage, "a gap must not be silent")
		break
	}
}

func readsWhileAppending(s *subject) {
	s.fill(s.log, 2)
	earlier := slices.Clone(s.appended)
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { s.assertReads(s.log, earlier) })
	others.Go(func() { assert.NoError(s.t, s.log.Tend()) })
	s.fill(s.log, 5)
	s.requireScan(0, s.appended)
}

func hasScratch(s *subject) {
	scratch := s.log.Scratch()
	s.fill(scratch, 3)
	s.assertReads(scratch, s.appended)
	require.NoError(s.t, scratch.Drop(scratch.Segments()[0].Number))
	s.reopen()
	require.Empty(s.t, s.log.Scratch().Segments())
	s.requireScan(0, nil)
}

func closes(s *subject) {
	require.NoError(s.t, s.log.Close())
	_, err := s.log.Append([][]byte{{1}})
	require.ErrorIs(s.t, err, journal.ErrClosed)
}

// carriesJournal keeps one message in fifty, which takes checkpoints, copying and dropping.
func carriesJournal(s *subject) {
	j, err := journal.Open(s.log, journal.Options{})
	require.NoError(s.t, err)
	kept := map[journal.ID][]byte{}
	for n := 0; j.Stats().CopiedBytes == 0 || n < 500; n++ {
		m := &message.Message{Encoding: message.AMQP, Data: bytes.Repeat([]byte{byte(n)}, 8<<10)}
		id := j.Put(m, true)
		if n%50 == 0 {
			var record journal.Record
			record.Enqueue(1, journal.Entry{ID: id})
			j.Commit(&record, true)
			kept[id] = m.Data
			_, err := j.Flush()
			require.NoError(s.t, err)
			require.NoError(s.t, j.Maintain())
		}
		j.Release(id)
		require.Less(s.t, n, 100_000, "nothing is ever copied forward")
	}
	require.NoError(s.t, j.Close())

	s.reopen()
	j, err = journal.Open(s.log, journal.Options{})
	require.NoError(s.t, err)
	require.Len(s.t, slices.Collect(j.Entries(1)), len(kept))
	for e := range j.Entries(1) {
		m, err := j.Read(e.ID)
		require.NoError(s.t, err)
		require.Equal(s.t, kept[e.ID], m.Data)
	}
	require.NoError(s.t, j.Close())
}
