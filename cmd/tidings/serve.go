package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/server"
)

func newServeCommand() *cobra.Command {
	var profiling bool
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker. It needs no configuration, and listens on loopback until it has users.

Flags beat TIDINGS_* variables, which beat the file. SIGHUP reloads the file;
SIGTERM and Ctrl-C stop the broker cleanly.`,
		Example: `  tidings serve
  tidings serve --config tidings.yaml --data /var/lib/tidings
  tidings serve --openwire 0.0.0.0:61616 --stomp off --allow-anonymous
  tidings serve --node n1 --bus 127.0.0.1:6221 --peers 127.0.0.1:6222,127.0.0.1:6223`,
		Args: cobra.NoArgs,
	}
	settings := addSettingFlags(command.Flags())
	command.Flags().BoolVar(&profiling, "pprof", false, "serve Go's profiles at /debug/pprof/")
	fromEnvironment(command.Flags(), "pprof")
	command.RunE = func(command *cobra.Command, _ []string) error { return serve(command, settings, profiling) }
	return command
}

func serve(command *cobra.Command, settings *settingFlags, profiling bool) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	c, err := settings.load()
	if err != nil {
		return err
	}
	var level slog.LevelVar
	level.Set(c.Log.LevelOr(slog.LevelInfo))
	log := newLogger(command.ErrOrStderr(), c.Log.Format, &level)
	server.TuneRuntime(c)
	running, err := server.Start(c, server.Options{Log: log, Profiling: profiling})
	if err != nil {
		return err
	}

	for {
		select {
		case <-hangUps:
			if err := reload(running, settings, &level); err != nil {
				log.Error("the configuration was not reloaded; the old one stays in force", "cause", err)
			}
		case err := <-running.Failed():
			return errors.Join(err, running.Close())
		case <-command.Context().Done():
			log.Info("stopping")
			return running.Close()
		}
	}
}

func reload(running *server.Server, settings *settingFlags, level *slog.LevelVar) error {
	c, err := settings.load()
	if err != nil {
		return err
	}
	if err := running.Reload(c); err != nil {
		return err
	}
	level.Set(c.Log.LevelOr(slog.LevelInfo))
	return nil
}

func newLogger(to io.Writer, format string, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// settingFlags are the flags that name the configuration file or override it.
type settingFlags struct {
	flags          *pflag.FlagSet
	file, data     string
	allowAnonymous bool
	listen         config.Listen
	bus            config.Bus
}

func addSettingFlags(flags *pflag.FlagSet) *settingFlags {
	s := &settingFlags{flags: flags}
	flags.SortFlags = false
	flags.StringVar(&s.file, "config", "", "the configuration `file`")
	flags.StringVar(&s.data, "data", config.DefaultData, "the `directory` that holds the messages")
	for _, protocol := range config.Protocols {
		flags.StringSliceVar(s.listen.Of(protocol), protocol, []string{config.DefaultAddresses[protocol]},
			"the `addresses` to serve "+protocol+" on, or off")
	}
	flags.BoolVar(&s.allowAnonymous, "allow-anonymous", false, "let clients in without credentials, also from other machines")
	flags.StringVar(&s.bus.Node, "node", "", "this node's `name` on a bus")
	flags.StringVar(&s.bus.Listen, "bus", "", "the `address` to listen on for the other nodes")
	flags.StringSliceVar(&s.bus.Peers, "peers", nil, "the other nodes' --bus `addresses`; this node's may be among them")
	flags.StringVar(&s.bus.Advertise, "bus-advertise", "", "the `address` at which other nodes reach this one, if it is not --bus")
	flags.StringVar(&s.bus.NATS, "nats", "", "the `URL` of a NATS cluster to use in place of --bus and --peers")
	flags.StringVar(&s.bus.NATSSystem, "nats-system", "", "the `URL` of that cluster's system account, or its servers' monitoring URLs")
	flags.StringVar(&s.bus.Credentials, "bus-credentials", "", "the `file` with the credentials that nodes know each other by, or those for --nats")
	flags.StringVar(&s.bus.ClientHost, "client-host", "", "the `host` at which clients are told to find this node")
	fromEnvironment(flags, "config", "data", "allow-anonymous")
	fromEnvironment(flags, "node", "bus", "peers", "bus-advertise", "nats", "nats-system", "bus-credentials", "client-host")
	fromEnvironment(flags, config.Protocols...)
	return s
}

// load reads the file, if there is one, and applies the flags that were given.
func (s *settingFlags) load() (c *server.Config, err error) {
	if c = new(server.Config); s.file != "" {
		if c, err = server.LoadConfig(s.file); err != nil {
			return nil, err
		}
	}
	override(s, "data", &c.Data, s.data)
	override(s, "allow-anonymous", &c.AllowAnonymous, s.allowAnonymous)
	override(s, "node", &c.Bus.Node, s.bus.Node)
	override(s, "bus", &c.Bus.Listen, s.bus.Listen)
	override(s, "peers", &c.Bus.Peers, s.bus.Peers)
	override(s, "bus-advertise", &c.Bus.Advertise, s.bus.Advertise)
	override(s, "nats", &c.Bus.NATS, s.bus.NATS)
	override(s, "nats-system", &c.Bus.NATSSystem, s.bus.NATSSystem)
	override(s, "bus-credentials", &c.Bus.Credentials, s.bus.Credentials)
	override(s, "client-host", &c.Bus.ClientHost, s.bus.ClientHost)
	for _, protocol := range config.Protocols {
		if s.flags.Changed(protocol) {
			c.SetListen(protocol, *s.listen.Of(protocol)...)
		}
	}
	return c, nil
}

func override[T any](s *settingFlags, flag string, setting *T, value T) {
	if s.flags.Changed(flag) {
		*setting = value
	}
}
