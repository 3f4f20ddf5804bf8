// Package clustertest runs the NATS side of a bus inside a test's process.
package clustertest

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// Plan returns the options of nodes n1, n2 and so on, which are each other's peers
// on loopback. They wait long for a confirmation, because test machines are busy.
func Plan(t testing.TB, nodes int) []cluster.Options {
	t.Helper()
	peers, plan := make([]string, nodes), make([]cluster.Options, nodes)
	for i := range plan {
		name := fmt.Sprint("n", i+1)
		peers[i] = testrig.FreeAddress(t)
		plan[i] = cluster.Options{
			Node: name, Data: t.TempDir(), Listen: peers[i], Peers: peers, Timeout: testrig.Patience / 4,
			Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name),
		}
	}
	return plan
}

// Run starts a node, which stops when the test ends.
func Run(t testing.TB, o cluster.Options) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

// Start runs the nodes of a [Plan].
func Start(t testing.TB, nodes int) []*cluster.Cluster {
	t.Helper()
	return RunAll(t, Plan(t, nodes))
}

// RunAll runs several nodes, and waits until they have a leader.
func RunAll(t testing.TB, plan []cluster.Options) []*cluster.Cluster {
	t.Helper()
	var nodes []*cluster.Cluster
	for _, o := range plan {
		nodes = append(nodes, Run(t, o))
	}
	Await(t, nodes[0], func(s cluster.Status) bool { return s.Leader != "" && len(s.Nodes) >= len(plan) })
	return nodes
}

// Await waits until the status that a node sees meets a condition.
func Await(t testing.TB, node *cluster.Cluster, met func(cluster.Status) bool) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		status, err := node.Status(t.Context())
		require.NoError(collect, err)
		require.True(collect, met(status), "%+v", status)
	}, testrig.Patience, 20*time.Millisecond)
}
