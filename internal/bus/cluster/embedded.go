package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/journal/jetstream"
)

const (
	// Each account has one user, of the same name.
	busAccount    = "tidings"
	systemAccount = "system"

	// A hung peer's route is closed after three pings, and requests stop going its way.
	routePingInterval = 2 * time.Second
	routePingsOut     = 3
	startTimeout      = time.Minute
)

// An embedded is the NATS server inside a node. It can be stopped and started again,
// and its connections then reconnect.
type embedded struct {
	options  Options
	password string
	// server is the latest. It is also running from when it is ready until it is told to stop.
	server, running atomic.Pointer[server.Server]
	// fatal has the first reason why the server cannot go on.
	fatal chan error
}

func newEmbedded(o Options) *embedded {
	return &embedded{options: o, password: rand.Text(), fatal: make(chan error, 1)}
}

func (e *embedded) directory() string { return filepath.Join(e.options.Data, "bus") }

func (e *embedded) streamDirectory(engine string) string {
	return filepath.Join(e.directory(), server.JetStreamStoreDir, busAccount, "streams", jetstream.StreamName(engine))
}

func (e *embedded) raftDirectory(group string) string {
	return filepath.Join(e.directory(), server.JetStreamStoreDir, systemAccount, "_js_", group)
}

func (e *embedded) serverOptions() (*server.Options, error) {
	o := &server.Options{}
	const account = `%s: {%s users: [{user: %[1]s, password: %[3]q, allowed_connection_types: [IN_PROCESS]}]}`
	err := o.ProcessConfigString(fmt.Sprintf("system_account: %s\naccounts: {\n%s\n%s\n}", systemAccount,
		fmt.Sprintf(account, busAccount, "jetstream: enabled,", e.password), fmt.Sprintf(account, systemAccount, "", e.password)))
	if err != nil {
		return nil, err
	}
	o.ServerName, o.NoSigs, o.NoLog = e.options.Node, true, true
	// NATS starts no routes without a client port. No user may log in through it.
	o.Host, o.Port = "127.0.0.1", server.RANDOM_PORT
	o.JetStream, o.StoreDir, o.SyncAlways = true, e.directory(), true
	// JetStream shuts down at its own limit. Sends are refused well before the disk is full.
	o.JetStreamMaxStore = math.MaxInt64 / 2

	o.Cluster = server.ClusterOpts{
		Name: busAccount, Advertise: e.options.Advertise, NoAdvertise: true,
		PoolSize: 1, PingInterval: routePingInterval, MaxPingsOut: routePingsOut,
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	if o.Cluster.Host, o.Cluster.Port, err = splitAddress(e.options.Listen); err != nil {
		return nil, err
	}
	for _, peer := range e.options.Peers {
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
	if e.options.Credentials != "" {
		o.Cluster.TLSConfig, err = loadCredentials(e.options.Credentials)
	}
	return o, err
}

func (e *embedded) start() error {
	o, err := e.serverOptions()
	if err != nil {
		return err
	}
	s, err := server.NewServer(o)
	if err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	s.SetLogger(natsLog{e}, false, false)
	e.server.Store(s)
	s.Start()
	for deadline := time.Now().Add(startTimeout); len(e.fatal) == 0; {
		if s.ReadyForConnections(10 * time.Millisecond) {
			e.running.Store(s)
			return nil
		} else if time.Now().After(deadline) {
			e.fail(fmt.Errorf("NATS did not start within %v", startTimeout))
		}
	}
	e.stop()
	return <-e.fatal
}

func (e *embedded) stop() {
	e.running.Store(nil)
	s := e.server.Load()
	s.Shutdown()
	s.WaitForShutdown()
}

// checkRunning notices that JetStream has shut itself down, as it does on a full disk.
func (e *embedded) checkRunning() {
	if s := e.running.Load(); s != nil && !s.JetStreamEnabled() && e.running.Load() == s {
		e.fail(fmt.Errorf("JetStream has stopped, most likely because it cannot write to %s; make room there and start the node again", e.directory()))
	}
}

func (e *embedded) fail(err error) {
	select {
	case e.fatal <- err:
	default:
	}
}

// InProcessConn implements [nats.InProcessConnProvider].
func (e *embedded) InProcessConn() (net.Conn, error) {
	s := e.running.Load()
	if s == nil {
		return nil, errors.New("NATS is not running")
	}
	return s.InProcessConn()
}

func (e *embedded) login(account string) []nats.Option {
	return []nats.Option{nats.InProcessServer(e), nats.UserInfo(account, e.password)}
}

// A natsLog passes the server's words on. The stock logger would exit the process.
type natsLog struct{ *embedded }

func (l natsLog) say(level slog.Level, format string, v []any) {
	if log := l.options.Log; log.Enabled(context.Background(), level) {
		log.Log(context.Background(), level, "NATS: "+fmt.Sprintf(format, v...))
	}
}

func (l natsLog) Noticef(format string, v ...any) { l.say(slog.LevelDebug, format, v) }
func (l natsLog) Warnf(format string, v ...any)   { l.say(slog.LevelDebug, format, v) }
func (natsLog) Debugf(string, ...any)             {}
func (natsLog) Tracef(string, ...any)             {}

// Errorf keeps quiet about peers that are down, which NATS would mention every second.
func (l natsLog) Errorf(format string, v ...any) {
	level := slog.LevelWarn
	if strings.HasPrefix(format, "Error trying to connect to route") || strings.Contains(format, "Error flushing") {
		level = slog.LevelDebug
	}
	l.say(level, format, v)
}

func (l natsLog) Fatalf(format string, v ...any) {
	cause := fmt.Sprintf(format, v...)
	if strings.Contains(cause, "corrupt") {
		cause += fmt.Sprintf("; if the other nodes are sound, move %s away and start this node again, to have it refilled", l.directory())
	}
	l.fail(errors.New("NATS cannot run: " + cause))
}
