package testrig

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Broker is a `tidings serve` process. It keeps its addresses and its data when
// it is started again.
type Broker struct {
	*Process
	// The listeners, each as host:port.
	OpenWire, AMQP, STOMP, HTTP string
	// Data is the data directory.
	Data string
	// Config is the path of the configuration file, if there is one.
	Config string
	// Name is that of a node of a bus.
	Name string
}

var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// StartBroker serves an empty data directory and returns once the broker is ready.
// With an empty yaml there is no configuration file.
func StartBroker(t testing.TB, yaml string, flags ...string) *Broker {
	t.Helper()
	b := launchBroker(t, Binary(t), yaml, flags)
	b.AwaitReady()
	return b
}

func launchBroker(t testing.TB, binary, yaml string, flags []string) *Broker {
	t.Helper()
	directory := t.TempDir()
	b := &Broker{
		OpenWire: FreeAddress(t), AMQP: FreeAddress(t), STOMP: FreeAddress(t), HTTP: FreeAddress(t),
		Data: filepath.Join(directory, "data"),
	}
	arguments := []string{
		"serve", "--data", b.Data,
		"--openwire", b.OpenWire, "--amqp", b.AMQP, "--stomp", b.STOMP, "--http", b.HTTP,
	}
	if yaml != "" {
		b.Config = filepath.Join(directory, "tidings.yaml")
		require.NoError(t, os.WriteFile(b.Config, []byte(yaml), 0o600))
		arguments = append(arguments, "--config", b.Config)
	}
	b.Process = StartProcess(t, binary, append(arguments, flags...)...)
	return b
}

// Start runs a killed or stopped broker again and returns once it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	b.Process.Start()
	b.AwaitReady()
}

// CrashAndRestart kills the broker with SIGKILL and starts it again.
func (b *Broker) CrashAndRestart() {
	b.t.Helper()
	b.Kill()
	b.Start()
}

// Get returns the body of an HTTP resource, such as /metrics, which must exist.
func (b *Broker) Get(path string) string {
	b.t.Helper()
	status, body, err := b.get(path)
	require.NoError(b.t, err)
	require.Equal(b.t, http.StatusOK, status, "GET %s: %s", path, body)
	return body
}

// AwaitReady waits until /readyz says so.
func (b *Broker) AwaitReady() {
	b.t.Helper()
	b.Await("it is ready", func() bool {
		status, _, err := b.get("/readyz")
		return err == nil && status == http.StatusOK
	})
}

// WhyUnready returns the reason that /readyz gives, or "" if it gives none.
func (b *Broker) WhyUnready() string {
	if status, body, err := b.get("/readyz"); err == nil && status != http.StatusOK {
		return body
	}
	return ""
}

func (b *Broker) get(path string) (status int, body string, err error) {
	return b.getWithin(Patience, path)
}

func (b *Broker) getWithin(timeout time.Duration, path string) (status int, body string, err error) {
	client := *httpClient
	client.Timeout = timeout
	response, err := client.Get("http://" + b.HTTP + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
