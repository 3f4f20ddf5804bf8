package cluster_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

func newCredentials(t *testing.T) []byte {
	t.Helper()
	credentials, err := cluster.NewCredentials()
	require.NoError(t, err)
	return credentials
}

func save(t *testing.T, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bus.pem")
	require.NoError(t, os.WriteFile(path, slices.Concat(parts...), 0o600))
	return path
}

func TestOptionsAreChecked(t *testing.T) {
	t.Parallel()
	peers := []string{"127.0.0.1:1", "localhost:2", "[::1]:3"}
	require.NoError(t, cluster.Options{Node: "n1", Listen: peers[0], Peers: peers}.Check())
	require.NoError(t, cluster.Options{Node: "n1", Listen: "0.0.0.0:1", Peers: peers, Credentials: "bus.pem"}.Check())
	require.NoError(t, cluster.Options{Node: "n1", URL: "tls://a:b@n1.example, localhost:1", SystemURL: "http://n1.example"}.Check())
	for complaint, o := range map[string]cluster.Options{
		"0.0.0.0:1 is not on loopback":                   {Listen: "0.0.0.0:1", Peers: peers},
		":1 is not on loopback":                          {Listen: ":1", Peers: peers},
		"n1.example:1 is not on loopback":                {Listen: peers[0], Advertise: "n1.example:1", Peers: peers},
		"run tidings bus credentials":                    {Listen: peers[0], Peers: []string{peers[1], "n3.example:3"}},
		`"n3" is not an address`:                         {Listen: peers[0], Peers: []string{peers[1], "n3"}},
		"at least three nodes":                           {Listen: peers[0], Peers: peers[:1]},
		"an address twice":                               {Listen: peers[0], Peers: []string{peers[1], peers[1]}},
		"cannot go with --bus":                           {Listen: peers[0], URL: "nats://localhost"},
		"set --nats-system":                              {URL: "nats://localhost"},
		"n2.example is not on loopback, so it needs TLS": {URL: "tls://a:b@n1.example,a:b@n2.example", SystemURL: "localhost"},
		"so it needs a login":                            {URL: "tls://n1.example", SystemURL: "localhost"},
		"--nats-system: n1.example is not":               {URL: "localhost", SystemURL: "nats://a:b@n1.example"},
	} {
		o.Node = "n1"
		require.ErrorContains(t, o.Check(), complaint)
	}
}

func TestUnusableCredentialsAreNamed(t *testing.T) {
	t.Parallel()
	o := clustertest.Plan(t, 3)[0]
	o.Credentials = save(t, []byte("hello"))
	_, err := cluster.Start(t.Context(), o)
	require.ErrorContains(t, err, o.Credentials+" is not a file from tidings bus credentials")
}

// The bus is halfway through a change of key, and one file was saved on Windows.
func TestAnAuthorityAloneIsNoLoginToNATS(t *testing.T) {
	t.Parallel()
	authority, _, _ := bytes.Cut(newCredentials(t), []byte("-----BEGIN PRIVATE KEY"))
	for complaint, content := range map[string][]byte{"it needs a login": authority, "neither a NATS user nor": []byte("hello")} {
		o := cluster.Options{Node: "n1", URL: "tls://nats.invalid", SystemURL: "localhost", Credentials: save(t, content)}
		require.ErrorContains(t, cluster.CheckLogin(o), complaint)
	}
	user := []byte("-----BEGIN NATS USER JWT-----\ntoken\n------END NATS USER JWT------\n")
	for _, file := range []string{save(t, user, authority), save(t, newCredentials(t))} {
		require.NoError(t, cluster.CheckLogin(cluster.Options{URL: "tls://nats.invalid", SystemURL: "localhost", Credentials: file}))
	}
}

func TestOnlyHoldersOfTheCredentialsGetIn(t *testing.T) {
	t.Parallel()
	old, next, plan := newCredentials(t), newCredentials(t), clustertest.Plan(t, 3)
	plan[0].Credentials, plan[1].Credentials = save(t, old, next), save(t, next, old)
	plan[2].Credentials = save(t, []byte("\ufeff"), bytes.ReplaceAll(slices.Concat(old, next), []byte("\n"), []byte("\r\n")))
	nodes := clustertest.RunAll(t, plan)
	fill(t, nodes[0], 1)
	requireFilled(t, nodes[1], 1)

	require.NoError(t, greet(t, plan[0].Listen, old))
	require.ErrorContains(t, greet(t, plan[0].Listen, newCredentials(t)), "remote error: tls")
	require.ErrorContains(t, greet(t, plan[0].Listen, nil), "certificate required")

	url, user, password := nodes[0].ClientLogin()
	require.Contains(t, url, "//127.0.0.1:")
	for _, login := range []nats.Option{nats.Name("anonymous"), nats.UserInfo(user, password)} {
		_, err := nats.Connect(url, login, nats.Timeout(testrig.Patience))
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

// greet returns nil if a node speaks to the holder of some credentials.
func greet(t *testing.T, address string, credentials []byte) error {
	t.Helper()
	config := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // The node's opinion is what is being tested.
	if credentials != nil {
		own, err := tls.X509KeyPair(credentials, credentials)
		require.NoError(t, err)
		config.Certificates = []tls.Certificate{own}
	}
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
	_, err = io.ReadFull(tls.Client(conn, config), make([]byte, len("INFO")))
	return err
}
