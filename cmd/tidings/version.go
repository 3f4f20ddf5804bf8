package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/server"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and what it was built from",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(command.OutOrStdout(), describeBuild())
			return err
		},
	}
}

// describeBuild adds the commit if the program was built in a checkout.
func describeBuild() string {
	text := fmt.Sprintf("tidings %s %s %s/%s", server.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				text += fmt.Sprintf(" commit %.12s", setting.Value)
			case "vcs.time":
				text += " of " + setting.Value
			}
		}
	}
	return text
}
