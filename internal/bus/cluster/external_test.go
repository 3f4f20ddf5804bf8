package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const natsConfig = `
server_name: s%d, listen: %q, http: %q
jetstream {store_dir: %q, sync_interval: %s}
cluster {name: outside, listen: %q, routes: ["nats://%s"]}
accounts {
  app {jetstream: enabled, users: [{user: app, password: secret}]}
  sys {users: [{user: sys, password: secret}]}
}
system_account: sys`

// An outside is a NATS cluster of somebody else's.
type outside struct {
	t                         *testing.T
	clients, monitors, routes []string
	stores                    []string
	servers                   [3]*server.Server
}

func startOutside(t *testing.T, syncIntervals ...string) *outside {
	t.Helper()
	o := &outside{t: t}
	for range o.servers {
		o.clients, o.monitors = append(o.clients, testrig.FreeAddress(t)), append(o.monitors, testrig.FreeAddress(t))
		o.routes, o.stores = append(o.routes, testrig.FreeAddress(t)), append(o.stores, t.TempDir())
	}
	for i, interval := range syncIntervals {
		o.start(i, interval)
	}
	require.Eventually(t, func() bool {
		for _, s := range o.servers {
			if len(s.JetStreamClusterPeers()) == len(o.servers) {
				return true
			}
		}
		return false
	}, testrig.Patience, 10*time.Millisecond)
	return o
}

func (o *outside) start(i int, syncInterval string) {
	options := &server.Options{NoSigs: true, NoLog: true}
	require.NoError(o.t, options.ProcessConfigString(fmt.Sprintf(natsConfig,
		i+1, o.clients[i], o.monitors[i], o.stores[i], syncInterval, o.routes[i], strings.Join(o.routes, `", "nats://`))))
	s, err := server.NewServer(options)
	require.NoError(o.t, err)
	s.Start()
	o.t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(o.t, s.ReadyForConnections(testrig.Patience))
	o.servers[i] = s
}

func (o *outside) node(name, systemURL string) cluster.Options {
	options := clustertest.Plan(o.t, 1)[0]
	options.Node, options.Listen, options.Peers = name, "", nil
	options.URL, options.SystemURL = "nats://app:secret@"+o.clients[0], systemURL
	return options
}

func (o *outside) systemAccount() string { return "nats://sys:secret@" + o.clients[0] }

func monitorURLs(addresses []string) string { return "http://" + strings.Join(addresses, ",http://") }

func TestExternalClusterThatDoesNotSyncIsRefused(t *testing.T) {
	t.Parallel()
	o := startOutside(t, "always", "always", `"2m"`)
	for _, systemURL := range []string{o.systemAccount(), monitorURLs(o.monitors)} {
		_, err := cluster.Start(t.Context(), o.node("n1", systemURL))
		require.ErrorContains(t, err, "NATS server s3 does not sync every write")
	}
	_, err := cluster.Start(t.Context(), o.node("n1", monitorURLs(o.monitors[:2])))
	require.ErrorContains(t, err, "--nats-system", "a server that cannot be asked may be the one")
	_, err = cluster.Start(t.Context(), o.node("n1", "nats://app:secret@"+o.clients[0]))
	require.ErrorContains(t, err, "no NATS server answers the system account")
}

func TestExternalClusterServesUntilAServerStopsSyncing(t *testing.T) {
	slow(t)
	o := startOutside(t, "always", "always", "always")
	first, second := clustertest.Run(t, o.node("n1", o.systemAccount())), clustertest.Run(t, o.node("n2", monitorURLs(o.monitors)))
	fill(t, first, 3)
	requireFilled(t, second, 3)

	o.servers[2].Shutdown()
	o.servers[2].WaitForShutdown()
	o.start(2, `"2m"`)
	for _, node := range []*cluster.Cluster{first, second} {
		select {
		case err := <-node.Failed():
			require.ErrorContains(t, err, "NATS server s3 does not sync every write")
		case <-time.After(testrig.Patience):
			t.Fatal("a node carries on")
		}
	}
}
