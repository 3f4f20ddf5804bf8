package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
)

func newBusCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bus", Short: "Secure, inspect and change a bus of several nodes", Args: cobra.NoArgs,
		Example: "  tidings bus credentials bus.pem\n  tidings bus status",
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newBusCredentialsCommand(), newBusStatusCommand(), newBusRemoveCommand())
	return command
}

func newBusCredentialsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "credentials FILE",
		Short: "Make the file that the nodes of a bus know each other by",
		Long: `Make a private key and its certificate, for TLS between nodes. Copy the file to every
node and name it in --bus-credentials. Whoever has it can read and change every message.
A FILE of - is standard output.`,
		Example: "  tidings bus credentials bus.pem",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			credentials, err := cluster.NewCredentials()
			if err != nil {
				return err
			} else if files[0] == "-" {
				_, err := command.OutOrStdout().Write(credentials)
				return err
			}
			if err := createSecret(files[0], credentials); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "wrote %s; copy it to every node, and name it in --bus-credentials\n", files[0])
			return err
		},
	}
}

func createSecret(name string, content []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a bus may depend on it; choose another name", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func newBusStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, the engines, their replicas and what waits to be forwarded",
		Example: "  tidings bus status --api http://n2:8161",
		Args:    cobra.NoArgs,
	}
	return operate(command, func(o *operator, _ []string) error {
		bus, err := api.Get[api.Bus](o.ctx, o.client, "/bus", nil)
		if err != nil {
			return err
		}
		if err := o.print(bus, func(s *sheet) { s.bus(bus) }); err != nil || bus.Problem == "" {
			return err
		}
		return exitError{errors.New(bus.Problem), exitUnwell}
	})
}

func (s *sheet) bus(b api.Bus) {
	s.row("NODE", "VERSION", "UP", "STATE")
	for _, n := range b.Nodes {
		s.row(n.Name, cmp.Or(n.Version, "-"), ageOf(n.Started),
			cmp.Or(when(!n.Online, "down"), n.Problem, when(n.Diverged, "configured otherwise than "+b.Node), "online"))
	}
	s.heading("ENGINE", "NODE", "CONNECTIONS", "QUEUES", "SUBSCRIPTIONS", "DEPTH", "STATE")
	for _, e := range b.Engines {
		s.row(e.Name, cmp.Or(e.Node, "-"), e.Connections, e.Queues, e.Subscriptions, e.Depth, cmp.Or(e.Problem, "ready"))
	}
	s.heading("LOG", "REPLICA", "SIZE", "LAG", "STATE")
	for _, e := range b.Engines {
		for _, r := range e.Replicas {
			s.row(e.Name, r.Node, humanize.IBytes(r.Bytes), r.Lag,
				cmp.Or(r.Damage, when(!r.Online, "down"), when(r.Leader, "leader"), when(r.Current, "current"), "catching up"))
		}
	}
	if len(b.Engines) > 1 {
		s.heading("FROM", "TO", "WAITING", "STATE")
	}
	for _, e := range b.Engines {
		for _, f := range e.Forwarding {
			s.row(e.Name, f.To, f.Waiting, cmp.Or(f.Failure, "flowing"))
		}
	}
}

func newBusRemoveCommand() *cobra.Command {
	command := addYesFlag(&cobra.Command{
		Use:     "remove NODE",
		Short:   "Take a stopped node out of the bus for good",
		Long:    "Take a stopped node out of the bus for good. Its replicas are rebuilt on other nodes, of which three must remain.",
		Example: "  tidings bus remove n3",
		Args:    cobra.ExactArgs(1),
	})
	return operate(command, func(o *operator, nodes []string) error {
		if err := o.confirm("Take %s out of the bus for good?", nodes[0]); err != nil {
			return err
		}
		bus, err := api.Call[api.Bus](o.ctx, o.client, http.MethodDelete, "/bus/node", url.Values{"name": nodes}, nil)
		if err != nil {
			return err
		}
		return o.print(bus, func(s *sheet) { s.line("removed %s; tidings bus status shows any replicas being rebuilt", nodes[0]) })
	})
}
