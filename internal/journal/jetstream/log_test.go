package jetstream_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// A rig is one engine's log on a bus.
type rig struct {
	*testing.T

	nodes   []*cluster.Cluster
	options jetstream.Options
}

func TestLog(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Start(t, 3)
	for name, check := range map[string]func(*rig){
		"a deposed writer confirms nothing":          deposedWriterConfirmsNothing,
		"a fence amid appends keeps what was synced": fenceAmidAppends,
		"a standby waits for the writer":             standbyWaits,
		"a large message survives a takeover":        largeMessageSurvives,
		"a full store drains and is trimmed":         fullStoreDrains,
		"a stream with limits is refused":            limitedStreamIsRefused,
	} {
		t.Run(name, func(t *testing.T) { check(&rig{t, nodes, jetstream.Options{Engine: newEngine()}}) })
	}
}

func (r *rig) acquire(node int) *jetstream.Log {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), testrig.Patience)
	defer cancel()
	log, err := stream(r, r.nodes, node, r.options).Acquire(ctx, jetstream.Claim{})
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, log.Close()) })
	return log
}

// usurp fences a writer that is alive, as a standby does that has not heard it.
func (r *rig) usurp(node int) *jetstream.Log {
	r.Helper()
	log, err := stream(r, r.nodes, node, r.options).Usurp(r.Context())
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, log.Close()) })
	return log
}

func (r *rig) open(node int) *journal.Journal {
	r.Helper()
	j, err := journal.Open(r.acquire(node), journal.Options{})
	require.NoError(r, err)
	return j
}

func (r *rig) stream() js.Stream {
	r.Helper()
	s, err := r.nodes[0].JetStream().Stream(r.Context(), jetstream.StreamName(r.options.Engine))
	require.NoError(r, err)
	return s
}

func (r *rig) contents(log journal.Log) (all []byte) {
	r.Helper()
	for batch, err := range log.Scan(0) {
		require.NoError(r, err)
		all = append(all, batch.Data...)
	}
	return all
}

// letters makes a batch of each.
func letters(text string) [][]byte { return slices.Collect(slices.Chunk([]byte(text), 1)) }

func (r *rig) append(log journal.Log, text string) {
	r.Helper()
	_, err := log.Append(letters(text))
	require.NoError(r, err)
}

// The old writer hears nothing of the fence, and sends more than a window.
func deposedWriterConfirmsNothing(r *rig) {
	r.options.Silence = time.Hour
	old := r.acquire(0)
	r.append(old, "ab")
	successor := r.usurp(1)
	require.Greater(r, successor.Epoch(), old.Epoch())

	_, err := old.Append(letters("XXXXXXXXXXXX"))
	require.ErrorIs(r, err, jetstream.ErrDeposed)
	require.ErrorIs(r, old.Mark(1), jetstream.ErrDeposed)
	<-old.Failed()
	require.NoError(r, old.Close())

	r.append(successor, "c")
	require.NoError(r, successor.Close())
	require.Equal(r, "abc", string(r.contents(r.acquire(2))))
}

func fenceAmidAppends(r *rig) {
	r.options.Silence, r.options.Timeout = time.Hour, 2*time.Second
	const group = "0123456789"
	log, kept := r.acquire(0), 0
	for turn := 1; turn <= 10; turn++ {
		old, confirmed, begun := log, kept, make(chan struct{})
		var writing sync.WaitGroup
		writing.Go(func() {
			defer close(begun)
			for range 20 {
				if _, err := old.Append(letters(group)); err != nil {
					return
				}
				confirmed += len(group)
				select {
				case begun <- struct{}{}:
				default:
				}
			}
		})
		<-begun
		log = r.usurp(turn % 3)
		atTakeover := r.contents(log)
		writing.Wait()
		require.GreaterOrEqual(r, len(atTakeover), confirmed, "the old writer confirmed what the new one cannot see")
		added := atTakeover[kept:]
		require.Equal(r, bytes.Repeat([]byte(group), 20)[:len(added)], added)
		kept = len(atTakeover)
	}
}

func standbyWaits(r *rig) {
	r.options.Silence = time.Hour
	writer := r.acquire(0)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var seen jetstream.Writer
	_, err := stream(r, r.nodes, 1, r.options).Acquire(ctx, jetstream.Claim{Waiting: func(w jetstream.Writer, err error) {
		if seen = w; err == nil {
			cancel()
		}
	}})
	require.ErrorIs(r, err, context.Canceled)
	require.Equal(r, "n1", seen.Node)
	r.append(writer, "a")

	// To a standby with little patience, the same writer is silent.
	r.options.Silence = 200 * time.Millisecond
	require.Equal(r, "a", string(r.contents(r.acquire(1))))
}

func (r *rig) enqueue(j *journal.Journal, body []byte) journal.ID {
	r.Helper()
	id := j.Put(&message.Message{Encoding: message.AMQP, Data: body}, true)
	var record journal.Record
	record.Enqueue(1, journal.Entry{ID: id})
	j.Commit(&record, true)
	j.Release(id)
	_, err := j.Flush()
	require.NoError(r, err)
	return id
}

func largeMessageSurvives(r *rig) {
	body := make([]byte, 5*r.nodes[0].Conn().MaxPayload()+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	j := r.open(0)
	id := r.enqueue(j, body)
	require.NoError(r, j.Close())

	j = r.open(1)
	m, err := j.Read(id)
	require.NoError(r, err)
	require.True(r, bytes.Equal(body, m.Data))
	require.NoError(r, j.Close())
}

func fullStoreDrains(r *rig) {
	const limit, bodyBytes = 4 << 20, 64 << 10
	r.options.Limits = disk.Options{StoreBytes: limit}
	j := r.open(0)
	for range 2 {
		var ids []journal.ID
		for j.RoomFor(bodyBytes) == nil {
			ids = append(ids, r.enqueue(j, make([]byte, bodyBytes)))
			require.NoError(r, j.Maintain())
			require.Less(r, len(ids), limit/bodyBytes)
		}
		require.ErrorIs(r, j.RoomFor(bodyBytes), journal.ErrFull)
		require.ErrorContains(r, j.RoomFor(bodyBytes), "limit of 4.0 MiB")
		require.Greater(r, r.stream().CachedInfo().State.Bytes, uint64(limit/2))

		var record journal.Record
		for _, id := range ids {
			record.Remove(1, id)
		}
		j.Commit(&record, true)
		_, err := j.Flush()
		require.NoError(r, err)
		require.NoError(r, j.Maintain())
		require.Less(r, r.stream().CachedInfo().State.Bytes, uint64(limit/4), "JetStream has not been trimmed")
	}
	require.NoError(r, j.Close())
	j = r.open(1)
	require.Empty(r, slices.Collect(j.Entries(1)))
	require.NoError(r, j.Close())
}

func limitedStreamIsRefused(r *rig) {
	require.NoError(r, r.acquire(0).Close())
	config := r.stream().CachedInfo().Config
	config.MaxAge = time.Hour
	_, err := r.nodes[0].JetStream().UpdateStream(r.Context(), config)
	require.NoError(r, err)
	_, err = stream(r, r.nodes, 1, r.options).Acquire(r.Context(), jetstream.Claim{})
	require.ErrorContains(r, err, "could lose messages")
}
