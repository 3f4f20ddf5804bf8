package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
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
system_account: sys
`

// An Outside is a NATS cluster of somebody else's.
type Outside struct {
	t                                 testing.TB
	settings                          string
	clients, monitors, routes, stores []string
	servers                           [3]*server.Server
}

// StartOutside starts three servers, with further settings for all and a sync_interval for each.
func StartOutside(t testing.TB, settings string, syncIntervals ...string) *Outside {
	t.Helper()
	o := &Outside{t: t, settings: settings}
	for range o.servers {
		o.clients, o.monitors = append(o.clients, testrig.FreeAddress(t)), append(o.monitors, testrig.FreeAddress(t))
		o.routes, o.stores = append(o.routes, testrig.FreeAddress(t)), append(o.stores, t.TempDir())
	}
	for i, interval := range syncIntervals {
		o.start(i, interval)
	}
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(o.servers[:], func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(o.servers) })
	}, testrig.Patience, 10*time.Millisecond)
	return o
}

func (o *Outside) start(i int, syncInterval string) {
	options := &server.Options{NoSigs: true, NoLog: true}
	require.NoError(o.t, options.ProcessConfigString(fmt.Sprintf(natsConfig,
		i+1, o.clients[i], o.monitors[i], o.stores[i], syncInterval, o.routes[i], strings.Join(o.routes, `", "nats://`))+o.settings))
	s, err := server.NewServer(options)
	require.NoError(o.t, err)
	s.Start()
	o.t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(o.t, s.ReadyForConnections(testrig.Patience))
	o.servers[i] = s
}

// Restart gives one server another sync_interval.
func (o *Outside) Restart(i int, syncInterval string) {
	o.servers[i].Shutdown()
	o.servers[i].WaitForShutdown()
	o.start(i, syncInterval)
}

// Node returns the options of a node that uses the cluster.
func (o *Outside) Node(name, systemURL string) cluster.Options {
	options := Plan(o.t, 1)[0]
	options.Node, options.Listen, options.Peers = name, "", nil
	options.URL, options.SystemURL = o.URL(), systemURL
	return options
}

// URL logs in to the bus's account.
func (o *Outside) URL() string { return "nats://app:secret@" + o.clients[0] }

// SystemAccount is the URL that logs in to it.
func (o *Outside) SystemAccount() string { return "nats://sys:secret@" + o.clients[0] }

// Monitors lists the monitoring URLs of the first servers.
func (o *Outside) Monitors(servers int) string {
	return "http://" + strings.Join(o.monitors[:servers], ",http://")
}
