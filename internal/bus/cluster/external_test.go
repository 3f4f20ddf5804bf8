package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func TestExternalClusterThatDoesNotSyncIsRefused(t *testing.T) {
	t.Parallel()
	o := clustertest.StartOutside(t, "", "always", "always", `"2m"`)
	for _, systemURL := range []string{o.SystemAccount(), o.Monitors(3)} {
		_, err := cluster.Start(t.Context(), o.Node("n1", systemURL))
		require.ErrorContains(t, err, "NATS server s3 does not sync every write")
	}
	_, err := cluster.Start(t.Context(), o.Node("n1", o.Monitors(2)))
	require.ErrorContains(t, err, "--nats-system", "a server that cannot be asked may be the one")
	_, err = cluster.Start(t.Context(), o.Node("n1", o.URL()))
	require.ErrorContains(t, err, "no NATS server answers the system account")
}

func TestExternalClusterServesUntilAServerStopsSyncing(t *testing.T) {
	slow(t)
	o := clustertest.StartOutside(t, "", "always", "always", "always")
	first, second := clustertest.Run(t, o.Node("n1", o.SystemAccount())), clustertest.Run(t, o.Node("n2", o.Monitors(3)))
	fill(t, first, 3)
	requireFilled(t, second, 3)

	o.Restart(2, `"2m"`)
	for _, node := range []*cluster.Cluster{first, second} {
		select {
		case err := <-node.Failed():
			require.ErrorContains(t, err, "NATS server s3 does not sync every write")
		case <-time.After(testrig.Patience):
			t.Fatal("a node carries on")
		}
	}
}
