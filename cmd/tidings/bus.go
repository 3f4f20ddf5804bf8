package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"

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
	command.AddCommand(newBusCredentialsCommand(), newBusRemoveCommand())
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
		return o.print(bus, func(s *sheet) { s.line("removed %s; tidings bus status shows its replicas being rebuilt", nodes[0]) })
	})
}
