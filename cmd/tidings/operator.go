package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/config"
)

// An operator is one run of a command that works through the HTTP API.
type operator struct {
	printer

	ctx    context.Context
	client *api.Client
}

// operate gives a command the flags that reach a broker, and what it is to do there.
func operate(command *cobra.Command, run func(o *operator, arguments []string) error) *cobra.Command {
	o := &operator{client: new(api.Client)}
	command.Flags().StringVar(&o.client.URL, "api", "http://"+config.DefaultAddresses[config.HTTP], "the `URL` of the broker's HTTP listener")
	fromEnvironment(command.Flags(), "api")
	command.Flags().StringVar(&o.client.Engine, "engine", "", "ask only the engine of a bus that has this `name`")
	login := addLoginFlags(command, "")
	o.attach(command)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		dialer, err := login.newDialer(command)
		if err != nil {
			return err
		}
		if !strings.Contains(o.client.URL, "://") {
			o.client.URL = "http://" + o.client.URL
		}
		transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: dialer.TLS}
		defer transport.CloseIdleConnections()
		o.client.User, o.client.Password, o.client.HTTP = dialer.User, dialer.Password, &http.Client{Transport: transport}
		o.ctx = command.Context()
		return withExitCode(run(o, arguments))
	}
	return command
}

var exitCodes = map[int]int{
	http.StatusBadRequest:          exitUsage,
	http.StatusUnprocessableEntity: exitUsage,
	http.StatusNotFound:            exitNotFound,
	http.StatusUnauthorized:        exitForbidden,
	http.StatusForbidden:           exitForbidden,
	http.StatusServiceUnavailable:  exitUnreachable,
}

func withExitCode(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && exitCodes[refusal.Status] != 0 {
		return exitError{err, exitCodes[refusal.Status]}
	}
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; what was done stays done, and the command can be run again")
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return unreachable(err, "--api")
	}
	return err
}

// addYesFlag adds the flag that [operator.confirm] honours.
func addYesFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolP("yes", "y", false, "do not ask first")
	return command
}

// confirm asks before something is destroyed. No answer, as in a script, is a no.
func (o *operator) confirm(format string, arguments ...any) error {
	if yes, _ := o.command.Flags().GetBool("yes"); yes {
		return nil
	}
	o.command.PrintErr(strings.Map(harmlessOnTerminal, fmt.Sprintf(format, arguments...)), " [y/N] ")
	answers := bufio.NewScanner(interruptible(o.ctx, o.command.InOrStdin()))
	answers.Scan()
	if answer := strings.ToLower(strings.TrimSpace(answers.Text())); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer y, or pass --yes")
	}
	return nil
}

// eachEngine calls ask with a client for each engine, or for the one that --engine names.
func (o *operator) eachEngine(ask func(*api.Client) error) error {
	overview, err := api.Get[api.Overview](o.ctx, o.client, "/overview", nil)
	if err != nil {
		return err
	} else if o.client.Engine != "" || len(overview.Engines) < 2 {
		return ask(o.client)
	}
	client := *o.client
	for _, client.Engine = range overview.Engines {
		if err := ask(&client); err != nil {
			return fmt.Errorf("%w\n--engine asks one engine alone", err)
		}
	}
	return nil
}

// listAll joins the lists of all engines.
func listAll[T any](o *operator, path string, query url.Values) ([]T, error) {
	all := []T{}
	err := o.eachEngine(func(client *api.Client) error {
		items, err := api.List[T](o.ctx, client, path, query, 0)
		all = append(all, items...)
		return err
	})
	return all, err
}

func (o *operator) queue(address string) (api.Queue, error) {
	return api.Get[api.Queue](o.ctx, o.client, "/queue", url.Values{"address": {address}})
}

// clientFor asks the engine that holds a queue. Another may use the same address for
// something else, as each numbers its own unnamed subscriptions.
func (o *operator) clientFor(q api.Queue) *api.Client {
	client := *o.client
	client.Engine = q.Engine
	return &client
}
