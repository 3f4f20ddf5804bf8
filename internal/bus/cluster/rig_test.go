package cluster_test

import (
	"bytes"
	"context"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const batchBytes = 256 << 10

// The tests mostly wait, so more of them run at once than there may be cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The command line is read later, and wins.
	m.Run()
}

// slow marks a test that waits for elections.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("waits for elections")
	}
	t.Parallel()
}

func full(t *testing.T) {
	t.Helper()
	if !*testrig.Full {
		t.Skip("needs -full")
	}
	t.Parallel()
}

func acquire(t *testing.T, node *cluster.Cluster) *jetstream.Log {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testrig.Patience)
	defer cancel()
	var waiting error
	log, err := node.Stream("main").Acquire(ctx, jetstream.Claim{Waiting: func(_ jetstream.Writer, err error) { waiting = err }})
	require.NoError(t, err, "last heard: %v", waiting)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func batch(number int) []byte { return bytes.Repeat([]byte{byte(number)}, batchBytes) }

// fill writes batches numbered from zero.
func fill(t *testing.T, node *cluster.Cluster, batches int) {
	t.Helper()
	log := acquire(t, node)
	for i := range batches {
		_, err := log.Append([][]byte{batch(i)})
		require.NoError(t, err)
	}
	require.NoError(t, log.Close())
}

func requireFilled(t *testing.T, node *cluster.Cluster, batches int) {
	t.Helper()
	log, read := acquire(t, node), 0
	for b, err := range log.Scan(0) {
		require.NoError(t, err)
		require.True(t, bytes.Equal(batch(read), b.Data), "batch %d", read)
		read++
	}
	require.Equal(t, batches, read)
	require.NoError(t, log.Close())
}

// awaitWhole waits until the named nodes, and no others, have equal, checked replicas.
func awaitWhole(t *testing.T, asked *cluster.Cluster, holders ...string) {
	t.Helper()
	clustertest.Await(t, asked, func(s cluster.Status) bool {
		return s.Leader != "" && slices.EqualFunc(s.Replicas, holders, func(r cluster.Replica, node string) bool {
			return r.Node == node && r.Current && r.Checked && r.Damage == "" && r.First == 1 && r.Records == s.Replicas[0].Last
		})
	})
}
