package journal_test

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

const (
	dir          = "data"
	smallSegment = 128 << 10
)

var (
	quiet = slog.New(slog.DiscardHandler)
	noise = func() []byte {
		data := make([]byte, 4<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return data
	}()
)

// sample returns a message whose bytes depend on n.
func sample(n, size int) *message.Message {
	start := n * 7 % (1 << 20)
	return &message.Message{
		Envelope: message.Envelope{Destination: message.Destination{Kind: message.Queue, Name: "orders"}, Expires: int64(n)},
		Encoding: message.AMQP,
		Data:     noise[start : start+size],
	}
}

func openOn(fs vfs.FS, dir string, d disk.Options, o journal.Options) (*journal.Journal, error) {
	d.Log, o.Log = quiet, quiet
	log, err := disk.Open(fs, dir, d)
	if err != nil {
		return nil, err
	}
	return journal.Open(log, o)
}

// A rig is a journal with small segments and a small cache, on a simulated disk.
type rig struct {
	*journal.Journal
	t       *testing.T
	fs      *simfs.FS
	disk    disk.Options
	options journal.Options
	sent    map[journal.ID]*message.Message
}

func newRig(t *testing.T, adjust ...func(*rig)) *rig {
	t.Helper()
	r := &rig{
		t: t, fs: simfs.New(), sent: map[journal.ID]*message.Message{},
		disk: disk.Options{SegmentBytes: smallSegment}, options: journal.Options{CacheBytes: 16 << 10},
	}
	for _, f := range adjust {
		f(r)
	}
	require.NoError(t, r.open())
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) open() error {
	j, err := openOn(r.fs, dir, r.disk, r.options)
	if err == nil {
		r.Journal = j
	}
	return err
}

func (r *rig) restart() {
	require.NoError(r.t, r.Close())
	require.NoError(r.t, r.open())
}

func (r *rig) crash() {
	r.fs.Crash(rand.New(rand.NewPCG(1, 1)))
	require.NoError(r.t, r.open())
}

// send enqueues a message in the normal way.
func (r *rig) send(size int, queues ...journal.QueueID) journal.ID {
	m := sample(len(r.sent), size)
	id := r.Put(m, true)
	r.sent[id] = m
	r.commit(func(record *journal.Record) {
		for _, q := range queues {
			record.Enqueue(q, journal.Entry{ID: id, Priority: 4})
		}
	})
	r.Release(id)
	return id
}

func (r *rig) commit(fill func(*journal.Record)) journal.Ticket {
	var record journal.Record
	fill(&record)
	return r.Commit(&record, false)
}

func (r *rig) remove(q journal.QueueID, ids ...journal.ID) {
	r.commit(func(record *journal.Record) {
		for _, id := range ids {
			record.Remove(q, id)
		}
	})
}

func (r *rig) flush() {
	_, err := r.Flush()
	require.NoError(r.t, err)
}

func (r *rig) settle() {
	r.flush()
	require.NoError(r.t, r.Maintain())
}

func (r *rig) ids(q journal.QueueID) []journal.ID {
	var ids []journal.ID
	for e := range r.Entries(q) {
		ids = append(ids, e.ID)
	}
	return ids
}

// requireQueue checks a queue's entries and their bodies.
func (r *rig) requireQueue(q journal.QueueID, want ...journal.ID) {
	r.t.Helper()
	require.True(r.t, slices.Equal(want, r.ids(q)), "queue %d holds %v, not %v", q, r.ids(q), want)
	r.requireBodies(want...)
}

func (r *rig) requireBodies(ids ...journal.ID) {
	r.t.Helper()
	for _, id := range ids {
		m, err := r.Read(id)
		require.NoError(r.t, err)
		require.True(r.t, same(r.sent[id], m), "body %d differs", id)
	}
}

func (r *rig) requireGone(id journal.ID) {
	r.t.Helper()
	require.Nil(r.t, r.Cached(id))
	_, err := r.Read(id)
	require.ErrorIs(r.t, err, journal.ErrGone)
}

// diskBytes measures the files themselves.
func (r *rig) diskBytes() (total int64) {
	sizes, err := r.fs.List(dir)
	require.NoError(r.t, err)
	for _, size := range sizes {
		total += size
	}
	return total
}

func same(a, b *message.Message) bool {
	return a.Envelope == b.Envelope && a.Encoding == b.Encoding && string(a.Data) == string(b.Data)
}
