package main

import (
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
  tidings serve --openwire 0.0.0.0:61616 --stomp off --allow-anonymous`,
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
	fromEnvironment(flags, "config", "data", "allow-anonymous")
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
	if s.flags.Changed("data") {
		c.Data = s.data
	}
	if s.flags.Changed("allow-anonymous") {
		c.AllowAnonymous = s.allowAnonymous
	}
	for _, protocol := range config.Protocols {
		if s.flags.Changed(protocol) {
			c.SetListen(protocol, *s.listen.Of(protocol)...)
		}
	}
	return c, nil
}
