package server_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func apiOf(node *testrig.Broker) *api.Client { return &api.Client{URL: "http://" + node.HTTP} }

func reloadNode(t *testing.T, node *testrig.Broker, yaml string) {
	require.NoError(t, os.WriteFile(node.Config, []byte(yaml), 0o600))
	node.Signal(syscall.SIGHUP)
}

func TestBusGrowsAnEngineAndShrinksToALoneBroker(t *testing.T) {
	bus := startBus(t, "engines: {main: {}}")
	node := bus.Nodes[0]
	require.NoError(t, send(t, dialNodes(t, tidings.Dialer{}, node), "orders", "kept"))

	t.Run("its backup restores into a lone broker", func(t *testing.T) {
		file, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
		for _, command := range [][]string{{"backup", file, "--api", bus.Others(bus.Active("main"))[0].HTTP}, {"restore", file, "--data", data}} {
			run := testrig.StartProcess(t, testrig.Binary(t), command...)
			require.Zero(t, run.Wait(), run.Output())
		}
		receive(t, dialNodes(t, tidings.Dialer{}, testrig.StartBroker(t, "", "--data", data)), "orders", "kept")
	})

	t.Run("SIGHUP adds an engine", func(t *testing.T) {
		for _, node := range bus.Nodes {
			reloadNode(t, node, "engines: {east: {queues: [orders]}}\nfactories: {east: {target: {engine: east}}}")
		}
		for _, node := range bus.Nodes {
			node.Await("it knows the engine", func() bool { return strings.Contains(node.Get("/api/v1/bus?replicas=false"), `"east"`) })
		}
		bus.AwaitReady()
		receive(t, dialNodes(t, tidings.Dialer{Factory: "east"}, node), "orders", "kept")
	})
}

// A journal that cannot be read keeps the engine east from ever starting.
func TestRequiredTargetFailsAndPreferredFallsBack(t *testing.T) {
	runsBrokers(t)
	outside, data := clustertest.StartOutside(t, "", "always", "always", "always"), t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(data, "restore", "east"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(data, "restore", "east", "manifest"), []byte("no manifest"), 0o600))
	node := testrig.LaunchNode(t, testrig.Binary(t), "n1", `
engines: {east: {}}
factories: {strict: {target: {engine: east}}, lenient: {target: {engine: east, significance: preferred}}}`,
		"--data", data, "--nats", outside.URL(), "--nats-system", outside.SystemAccount())
	node.Await("main is active", func() bool { return node.Serves("main") })

	conn := dialNodes(t, tidings.Dialer{Factory: "lenient"}, node)
	require.NoError(t, send(t, conn, "orders", "on main"))
	receive(t, conn, "orders", "on main")
	_, err := tidings.Dialer{Factory: "strict"}.Dial(patient(t), "amqp://"+node.AMQP)
	require.ErrorContains(t, err, "engine east is not active")

	doctor := testrig.StartProcess(t, testrig.Binary(t), "doctor", "--api", node.HTTP)
	assert.NotZero(t, doctor.Wait())
	assert.Equal(t, 1, strings.Count(doctor.Output(), "not-ready"), doctor.Output())
	assert.Contains(t, doctor.Output(), "engine east is not active")
}

func TestRelayedClientIsHeldToItsLoginOverTLS(t *testing.T) {
	runsBrokers(t)
	b := secureBroker{authority: issue(t, "authority", nil), file: filepath.Join(t.TempDir(), "broker.pem")}
	save(t, b.file, issue(t, "broker", b.authority))
	credentials, err := cluster.NewCredentials()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(b.file+".bus", credentials, 0o600))
	yaml := fmt.Sprintf("tls: {certificate: %[1]q, key: %[1]q}\nusers: {shop: {%s, send: [orders], consume: [orders], create: [orders]}}", b.file, password(t))
	peers := []string{testrig.FreeAddress(t), testrig.FreeAddress(t), testrig.FreeAddress(t)}
	var nodes []*testrig.Broker
	for i, own := range peers {
		nodes = append(nodes, testrig.LaunchNode(t, testrig.Binary(t), fmt.Sprint("n", i+1), yaml,
			"--bus", own, "--peers", strings.Join(peers, ","), "--bus-credentials", b.file+".bus"))
	}

	web := &http.Client{Transport: &http.Transport{TLSClientConfig: b.client(), DisableKeepAlives: true}}
	for _, node := range nodes { // Two of them relay.
		node.Await("it is ready", func() bool {
			response, err := web.Get("https://" + node.HTTP + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
		conn := dial(t, tidings.Dialer{TLS: b.client(), User: "shop", Password: "secret"}, "amqps://"+node.AMQP)
		require.NoError(t, send(t, conn, "orders", node.Name))
		receive(t, conn, "orders", node.Name)
		require.ErrorIs(t, send(t, conn, "salaries", "raise"), tidings.ErrForbidden)
		_, err := tidings.Dialer{TLS: b.client(), User: "shop", Password: "wrong"}.Dial(patient(t), "amqps://"+node.AMQP)
		require.ErrorIs(t, err, tidings.ErrForbidden)
	}
}

func TestNodesOnExternalNATSServeOverTLSAndForgetARetiredOne(t *testing.T) {
	runsBrokers(t)
	authority, file := issue(t, "authority", nil), filepath.Join(t.TempDir(), "nats.pem")
	save(t, file, issue(t, "nats", authority))
	save(t, file+".ca", authority)
	save(t, file+".bus", issue(t, "bus", authority))
	credentials, err := os.OpenFile(file+".bus", os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, pem.Encode(credentials, &pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw}))
	require.NoError(t, credentials.Close())
	outside := clustertest.StartOutside(t,
		fmt.Sprintf("tls {cert_file: %[1]q, key_file: %[1]q, ca_file: %q, verify: true}", file, file+".ca"), "always", "always", "always")
	bus := testrig.StartBus(t, "", testrig.BusOptions{Nodes: 2, Flags: func(int, []string) []string {
		return []string{"--nats", outside.URL(), "--nats-system", outside.SystemAccount(), "--bus-credentials", file + ".bus"}
	}})
	retiring := bus.Active("main")
	staying := bus.Others(retiring)[0]
	require.NoError(t, send(t, dialNodes(t, tidings.Dialer{}, staying), "orders", "relayed"))
	remove := func() (api.Bus, error) {
		return api.Call[api.Bus](patient(t), apiOf(staying), http.MethodDelete, "/bus/node", url.Values{"name": {retiring.Name}}, nil)
	}
	_, err = remove()
	require.ErrorContains(t, err, "stop it first")

	retiring.Stop()
	receive(t, dialNodes(t, tidings.Dialer{}, staying), "orders", "relayed")
	staying.Await("it forgets the other", func() bool {
		now, err := remove()
		return err == nil && len(now.Nodes) == 1
	})
}
