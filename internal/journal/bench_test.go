package journal_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
)

func openReal(b *testing.B, dir string) *journal.Journal {
	b.Helper()
	j, err := openOn(vfs.OS, dir, disk.Options{}, journal.Options{})
	require.NoError(b, err)
	return j
}

func startReal(b *testing.B, dir string, synced func(journal.Ticket)) *journal.Journal {
	b.Helper()
	j := openReal(b, dir)
	j.Start(synced, func(err error) { b.Error(err) })
	b.Cleanup(func() { require.NoError(b, j.Close()) })
	return j
}

// A sender enqueues one message per commit, and removes the one it sent a window earlier.
type sender struct {
	j      *journal.Journal
	record journal.Record
	window []journal.ID
	queues int
	sent   int
}

func (s *sender) send(size int) {
	s.j.Throttle()
	id := s.j.Put(sample(0, size), true)
	s.record.Reset()
	q := journal.QueueID(s.sent % max(s.queues, 1))
	s.record.Enqueue(q, journal.Entry{ID: id, Priority: 4})
	if len(s.window) > 0 {
		oldest := &s.window[s.sent%len(s.window)]
		s.record.Remove(q, *oldest)
		*oldest = id
	}
	s.j.Commit(&s.record, true)
	s.j.Release(id)
	s.sent++
}

func BenchmarkFreshOpen(b *testing.B) {
	for b.Loop() {
		s := sender{j: openReal(b, b.TempDir())}
		s.send(100)
		require.NoError(b, s.j.Close())
	}
}

func BenchmarkLoneCommit(b *testing.B) {
	synced := make(chan struct{}, 1)
	s := sender{j: startReal(b, b.TempDir(), func(journal.Ticket) { synced <- struct{}{} }), window: make([]journal.ID, 1)}
	b.ReportAllocs()
	for b.Loop() {
		s.send(1 << 10)
		<-synced
	}
}

// BenchmarkThroughput counts one allocation for the message itself.
func BenchmarkThroughput(b *testing.B) {
	for name, window := range map[string]int{"consumed": 1000, "backlog": 0} {
		b.Run(name, func(b *testing.B) {
			s := sender{j: startReal(b, b.TempDir(), func(journal.Ticket) {}), window: make([]journal.ID, window)}
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				s.send(1 << 10)
			}
			_, err := s.j.Flush()
			require.NoError(b, err)
		})
	}
}

func BenchmarkColdRead(b *testing.B) {
	dir := b.TempDir()
	s := sender{j: startReal(b, dir, func(journal.Ticket) {})}
	for range b.N {
		s.send(1 << 10)
	}
	require.NoError(b, s.j.Close())
	j := openReal(b, dir)
	b.ReportAllocs()
	b.ResetTimer()
	for e := range j.Entries(0) {
		if _, err := j.Read(e.ID); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, j.Close())
}

// BenchmarkHugeBody writes 100 MiB and reads it back from the disk, which is its only allocation.
func BenchmarkHugeBody(b *testing.B) {
	j := startReal(b, b.TempDir(), func(journal.Ticket) {})
	m := sample(0, 0)
	m.Data = make([]byte, 100<<20)
	b.SetBytes(int64(len(m.Data)))
	b.ReportAllocs()
	for b.Loop() {
		huge, evictor := j.Put(m, true), j.Put(sample(0, 1), true)
		_, err := j.Flush()
		require.NoError(b, err)
		_, err = j.Read(huge)
		require.NoError(b, err)
		j.Release(huge)
		j.Release(evictor)
	}
}

func BenchmarkPurge(b *testing.B) {
	s := sender{j: startReal(b, b.TempDir(), func(journal.Ticket) {})}
	for range b.N {
		s.send(16)
	}
	_, err := s.j.Flush()
	require.NoError(b, err)
	s.record.Reset()
	s.record.DropQueue(0)
	b.ReportAllocs()
	b.ResetTimer()
	s.j.Commit(&s.record, false)
	_, err = s.j.Flush()
	require.NoError(b, err)
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkOpen(b *testing.B) {
	for _, c := range []struct {
		name                    string
		messages, queues, facts int
	}{
		{"10M messages", 10_000_000, 1, 0},
		{"1M messages in 100k queues", 1_000_000, 100_000, 0},
		{"1M facts", 0, 0, 1_000_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			s := sender{j: startReal(b, dir, func(journal.Ticket) {}), queues: c.queues}
			for range c.messages {
				s.send(16)
			}
			for n := range c.facts {
				s.record.Reset()
				s.record.Set(1, "ID:producer-"+strconv.Itoa(n), noise[:8])
				s.j.Commit(&s.record, false)
			}
			require.NoError(b, s.j.Close())
			for b.Loop() {
				require.NoError(b, openReal(b, dir).Close())
			}
			before := heapBytes()
			j := openReal(b, dir)
			b.ReportMetric((heapBytes()-before)/float64(c.messages+c.facts), "heap-B/item")
			require.NoError(b, j.Close())
		})
	}
}
