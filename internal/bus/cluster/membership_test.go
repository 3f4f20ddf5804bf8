package cluster_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func TestNodeWithAnEmptyDiskIsRefilled(t *testing.T) {
	slow(t)
	plan := clustertest.Plan(t, 3)
	nodes := clustertest.RunAll(t, plan)
	fill(t, nodes[0], 5)
	require.NoError(t, nodes[0].Close())
	require.NoError(t, os.RemoveAll(plan[0].Data))

	nodes[0] = clustertest.Run(t, plan[0])
	awaitWhole(t, nodes[0], "n1", "n2", "n3")
	require.NoError(t, nodes[1].Close())
	requireFilled(t, nodes[0], 5)
}

// The first three do not have the fourth among their peers.
func TestAddedNodeTakesTheReplicasOfARemovedOne(t *testing.T) {
	slow(t)
	plan, credentials := clustertest.Plan(t, 4), save(t, newCredentials(t))
	for i := range plan {
		plan[i].Peers, plan[i].Credentials = plan[i].Peers[:3], credentials
	}
	nodes := clustertest.RunAll(t, plan[:3])
	fill(t, nodes[0], 5)
	require.ErrorContains(t, nodes[0].Remove(t.Context(), "n3"), "it is running")
	require.ErrorContains(t, nodes[0].Remove(t.Context(), "n9"), "no such node")
	require.NoError(t, nodes[2].Close())
	clustertest.Await(t, nodes[0], func(s cluster.Status) bool { return s.Leader != "" && !s.Nodes[2].Online })
	require.ErrorContains(t, nodes[0].Remove(t.Context(), "n3"), "start its successor first")

	added := clustertest.Run(t, plan[3])
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		require.NoError(collect, added.Remove(t.Context(), "n3"))
	}, testrig.Patience, 50*time.Millisecond)
	awaitWhole(t, added, "n1", "n2", "n4")
	clustertest.Await(t, added, func(s cluster.Status) bool { return len(s.Nodes) == 3 })

	require.NoError(t, nodes[0].Close())
	requireFilled(t, added, 5)
}
