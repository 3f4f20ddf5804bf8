// Package server assembles a Tidings broker from a [Config]. It is what `tidings
// serve` runs, and what a program that embeds the broker calls.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/admin"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus"
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A Config has a field for each key of the configuration file. The zero value
// serves the usual ports on loopback.
type Config = config.Config

// The protocols, for [Server.Address] and [Config.SetListen].
const (
	OpenWire = config.OpenWire
	AMQP     = config.AMQP
	STOMP    = config.STOMP
	HTTP     = config.HTTP
)

// LoadConfig reads a configuration file.
func LoadConfig(file string) (*Config, error) { return config.Load(file) }

// ParseConfig reads the text of a configuration file.
func ParseConfig(text string) (*Config, error) { return config.Parse("configuration", []byte(text)) }

// Options are what the program that runs a server decides, rather than its operator.
type Options struct {
	// Log defaults to [slog.Default].
	Log *slog.Logger
	// Profiling serves Go's profiles to administrators at /debug/pprof/.
	Profiling bool

	openLog   logOpener // nil for files in the data directory
	openFiles int       // zero for the system's limit
}

// A Server is a running broker. Its methods are goroutine-safe.
type Server struct {
	options   Options
	log       *slog.Logger
	broker    *broker.Broker
	admin     *admin.Admin
	web       *http.Server
	listeners []*listener
	secrets   *certificates // nil without TLS
	config    atomic.Pointer[Config]
	states    sync.Map    // from an engine's name to its *state on this node
	node      *bus.Node   // nil for a lone broker
	serving   atomic.Bool // set once node is final
	clients   crowd
	budget    socketBudget
	failed    chan error

	reloading        sync.RWMutex    // keeps a reload from missing an engine that is being opened
	ctx              context.Context // ends with Close
	stop             context.CancelFunc
	running, engines sync.WaitGroup
	closing          sync.Once
	closeErr         error // written before engines is done
}

// Check reports all that would keep [Start] or [Server.Reload] from accepting c,
// short of busy ports and the data directory.
func Check(c *Config) error {
	if err := c.Check(); err != nil {
		return err
	}
	if c.OnBus() && c.CheckNode() == nil {
		if err := clusterOptions(c).Check(); err != nil {
			return err
		}
	}
	_, err := loadCertificates(c.TLS, slog.Default())
	return err
}

// Start recovers the data directory and returns once clients are being served. A
// node of a bus returns without waiting for the others: see [Server.Ready].
// The server keeps c, which must not change afterwards.
func Start(c *Config, o Options) (*Server, error) {
	if err := errors.Join(c.Check(), c.CheckNode()); err != nil {
		return nil, err
	}
	s := &Server{options: o, log: cmp.Or(o.Log, slog.Default()), failed: make(chan error, 1)}
	if o.openLog == nil {
		s.options.openLog = diskLog(vfs.OS)
	}
	s.config.Store(c)
	s.budget = newSocketBudget(cmp.Or(o.openFiles, vfs.MaxOpenFiles()))
	s.broker = broker.New(nil, s.brokerSettings(c), s.log)
	s.admin = admin.New(Version(), s.broker, s.currentStore, s.Ready)

	s.ctx, s.stop = context.WithCancel(context.Background())
	s.clients.ctx, s.clients.dismiss = context.WithCancel(context.Background())
	if err := s.start(s.ctx, c); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// start binds first, so that a busy port is reported before a long recovery, and
// health checks are answered during one.
func (s *Server) start(ctx context.Context, c *Config) (err error) {
	if err := bus.CheckDirectory(c.DataDirectory(), c.Bus.Node); err != nil {
		return err
	}
	if s.secrets, err = loadCertificates(c.TLS, s.log); err != nil {
		return err
	}
	if err := s.bind(ctx, c.Listeners()); err != nil {
		return err
	}
	s.serveHTTP(ctx)
	if c.OnBus() {
		err = s.joinBus(ctx, c)
	} else {
		err = s.startAlone(ctx, c)
	}
	if err == nil {
		s.serving.Store(true)
		s.serveMessaging()
	}
	return err
}

func (s *Server) startAlone(ctx context.Context, c *Config) error {
	first, err := s.openAlone()
	if err != nil {
		return err
	}
	s.engines.Go(func() { s.supervise(ctx, first) })
	s.log.Info("ready", "version", Version(), "data", c.DataDirectory())
	return nil
}

// Close tells clients that the broker is stopping, makes all that it has accepted
// durable, and releases the ports and the data directory. A node first hands its
// engines to the others. It may be called again.
func (s *Server) Close() error {
	s.closing.Do(func() {
		s.reloading.RLock() // a reload under way may still add an engine
		s.stop()
		s.reloading.RUnlock()
		s.engines.Wait()
		s.clients.disperse()
		if s.node != nil {
			s.closeErr = s.node.Close()
		}
		s.running.Wait()
	})
	return s.closeErr
}

// Failed yields the reason why a node cannot go on, if one arises. It should then be closed.
func (s *Server) Failed() <-chan error { return s.failed }

// Ready returns nil if clients are served and their messages accepted, or else why not.
func (s *Server) Ready() error {
	if !s.serving.Load() {
		return errStarting
	}
	if s.node != nil {
		return s.node.Ready()
	}
	current := s.stateOf(broker.MainEngine)
	if current.down != nil {
		return current.down
	}
	return s.healthOf(current.store)
}

// headroomBytes is the room that a ready broker has left. A store is never full to
// the last byte: it refuses the first message that does not fit.
func headroomBytes(c *Config) int {
	const usual, shareOfStore = 4 << 20, 16
	return int(min(usual, cmp.Or(c.Limits.Store/shareOfStore, usual)))
}

// Reload applies a new configuration, or returns why it keeps the old one. It
// deletes no messages. What only a restart can change is logged and left as it is.
func (s *Server) Reload(c *Config) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if err := Check(c); err != nil {
		return err
	}
	for _, l := range s.listeners {
		if err := c.CheckExposure(l.Address); err != nil {
			return fmt.Errorf("a listener stays open until a restart: %w", err)
		}
	}
	next, old := *c, s.config.Load()
	if len(old.Users) > 0 && len(c.Users) == 0 {
		return errors.New("the configuration has no users, so a reload would let everybody in; check that the file is whole, or restart to do without users")
	}
	next.Bus = old.Bus
	if err := errors.Join(next.CheckNode(), checkEnginesKept(old, c), s.ctx.Err()); err != nil {
		return err
	}
	for _, name := range old.EngineNames() {
		if current := s.stateOf(name); current.down == nil {
			if err := current.engine.Configure(c.Engine()); err != nil {
				return err
			}
		}
	}
	s.broker.Configure(s.brokerSettings(c))
	if s.node != nil {
		s.node.Configure(busSettings(c))
		s.standByForAll(s.ctx, c)
	}

	if fixed := s.changesNeedingRestart(old, c); len(fixed) > 0 {
		s.log.Warn("some changes take effect only after a restart", "keys", fixed)
	}
	next.Data, next.TLS, next.WebSocketOrigins = old.Data, old.TLS, old.WebSocketOrigins
	next.Limits.Memory, next.Limits.Store, next.Limits.Scratch = old.Limits.Memory, old.Limits.Store, old.Limits.Scratch
	next.Limits.FreeDisk, next.Log.Format, next.History = old.Limits.FreeDisk, old.Log.Format, old.History
	s.config.Store(&next)
	s.log.Info("configuration reloaded")
	return nil
}

func checkEnginesKept(old, next *Config) error {
	for _, name := range old.EngineNames() {
		if !slices.Contains(next.EngineNames(), name) {
			return fmt.Errorf("the engine %s may hold messages, and a reload cannot remove it; drain it, and then restart every node without it", name)
		}
	}
	return nil
}

func (s *Server) changesNeedingRestart(old, next *Config) []string {
	var bound []config.Listener
	for _, l := range s.listeners {
		bound = append(bound, l.Listener)
	}
	var keys []string
	for key, values := range map[string][2]any{
		"bus":               {old.Bus, next.Bus},
		"data":              {old.Data, next.Data},
		"listen":            {bound, next.Listeners()},
		"tls":               {old.TLS, next.TLS},
		"websocket-origins": {old.WebSocketOrigins, next.WebSocketOrigins},
		"limits.memory":     {old.Limits.Memory, next.Limits.Memory},
		"limits.store":      {old.Limits.Store, next.Limits.Store},
		"limits.scratch":    {old.Limits.Scratch, next.Limits.Scratch},
		"limits.free-disk":  {old.Limits.FreeDisk, next.Limits.FreeDisk},
		"history":           {old.History, next.History},
		"log.format":        {old.Log.Format, next.Log.Format},
	} {
		if !reflect.DeepEqual(values[0], values[1]) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
