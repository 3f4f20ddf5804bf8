package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/server"
)

func newCheckCommand() *cobra.Command {
	var show bool
	var result printer
	command := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate a configuration file",
		Long: `Validate a configuration file, and the TLS files that it names, as serve would
with the same flags and variables. It opens no port and no data directory.`,
		Example: `  tidings check tidings.yaml
  tidings check tidings.yaml --print --openwire 0.0.0.0:61616`,
		Args: cobra.MaximumNArgs(1),
	}
	command.Flags().BoolVar(&show, "print", false, "print the settings as they were understood, without password hashes")
	result.attach(command)
	command.MarkFlagsMutuallyExclusive("print", "json")
	settings := addSettingFlags(command.Flags())
	command.RunE = func(command *cobra.Command, files []string) error {
		if len(files) > 0 {
			settings.file = files[0]
		}
		if settings.file == "" {
			return exitError{errors.New("name the file to check"), exitUsage}
		}
		c, err := settings.load()
		if err != nil {
			return err
		}
		if err := server.Check(c); err != nil {
			return err
		}
		warnings := []string{}
		for _, warning := range c.Warnings() {
			warnings = append(warnings, fmt.Sprint(warning))
			command.PrintErrln("warning:", warning)
		}
		if show {
			return c.WithoutSecrets().Write(command.OutOrStdout())
		}
		return result.print(map[string]any{"file": settings.file, "warnings": warnings}, func(s *sheet) { s.line("%s is valid", settings.file) })
	}
	return command
}
