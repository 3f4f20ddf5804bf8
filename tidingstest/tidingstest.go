// Package tidingstest runs a real Tidings broker inside a test:
//
//	broker := tidingstest.Start(t)
//
// The broker listens on free loopback ports, keeps its journal in a temporary
// directory, logs to the test, and stops when the test ends.
package tidingstest

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/server"
)

// A Broker is a server that belongs to a test.
type Broker struct {
	// URL is what the Go client connects to.
	URL string
	// The listeners, each as host:port.
	OpenWire, AMQP, STOMP, HTTP string
	// Data is the data directory.
	Data string

	t      testing.TB
	yaml   string
	server *server.Server
}

// An Option changes how a broker is started.
type Option func(*Broker)

// Config gives the broker the text of a configuration file. Its `data` and
// top-level `listen` keys are ignored.
func Config(yaml string) Option { return func(b *Broker) { b.yaml = yaml } }

// Start returns a broker that is ready for clients, or fails the test.
func Start(t testing.TB, options ...Option) *Broker {
	t.Helper()
	const anyPort = "127.0.0.1:0"
	b := &Broker{t: t, Data: filepath.Join(t.TempDir(), "data"), OpenWire: anyPort, AMQP: anyPort, STOMP: anyPort, HTTP: anyPort}
	for _, option := range options {
		option(b)
	}
	b.start()
	t.Cleanup(b.Stop)
	return b
}

// Server returns the running server, which [Broker.Restart] replaces.
func (b *Broker) Server() *server.Server { return b.server }

// Stop stops the broker ahead of the test's end.
func (b *Broker) Stop() {
	b.t.Helper()
	b.check(b.server.Close())
}

// Restart stops the broker, if it runs, and starts it with the same data and addresses.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.start()
}

func (b *Broker) start() {
	b.t.Helper()
	c, err := server.ParseConfig(b.yaml)
	b.check(err)
	c.Data = b.Data
	addresses := map[string]*string{config.OpenWire: &b.OpenWire, config.AMQP: &b.AMQP, config.STOMP: &b.STOMP, config.HTTP: &b.HTTP}
	for protocol, address := range addresses {
		c.SetListen(protocol, *address)
	}

	log := slog.NewTextHandler(b.t.Output(), &slog.HandlerOptions{Level: c.Log.LevelOr(slog.LevelWarn)})
	started, err := server.Start(c, server.Options{Log: slog.New(log)})
	b.check(err)
	b.server = started
	for protocol, address := range addresses {
		*address = started.Address(protocol)
	}
	if b.URL = "amqp://" + b.AMQP; c.TLS.Certificate != "" {
		b.URL = "amqps://" + b.AMQP
	}
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("tidingstest: %v", err)
	}
}
