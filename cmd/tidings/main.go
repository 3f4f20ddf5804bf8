// Command tidings runs the Tidings message broker and operates a running one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The exit codes. A command picks one by returning an exitError.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitForbidden   = 4
	exitUnreachable = 5
	// exitUnwell means that a check ran, and found something wrong.
	exitUnwell = 6
)

type exitError struct {
	error

	code int
}

func (e exitError) Unwrap() error { return e.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tidings",
		Short:         "A JMS message broker in one binary",
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(
		newServeCommand(),
		newSendCommand(),
		newReceiveCommand(),
		newForwardCommand(),
		newStatusCommand(),
		queueNoun.newCommand(),
		topicNoun.newCommand(),
		subscriptionNoun.newCommand(),
		processNoun.newCommand(),
		newRetryCommand(),
		newExplainCommand(),
		newTraceCommand(),
		newDoctorCommand(),
		newBusCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newVerifyCommand(),
		newCheckCommand(),
		newUserCommand(),
		newImportCommand(),
		newBenchCommand(),
		newVersionCommand(),
	)
	return root
}

// execute runs the command line and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	understood := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(applyEnvironment(command.Flags()), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("tidings:", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n         "))
	if !understood {
		root.PrintErrf("See `%s --help`.\n", command.CommandPath())
		return exitUsage
	}
	if chosen, ok := errors.AsType[exitError](err); ok {
		return chosen.code
	}
	return exitFailure
}

// environmentAnnotation marks a flag with the name of the variable that backs it.
const environmentAnnotation = "environment"

// fromEnvironment lets TIDINGS_SOME_FLAG stand in for each of the named flags,
// here --some-flag, when it is not given.
func fromEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag, variable := flags.Lookup(name), "TIDINGS_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flag.Usage += " [$" + variable + "]"
		flag.Annotations = map[string][]string{environmentAnnotation: {variable}}
	}
}

func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if invalid := flags.Set(flag.Name, value); invalid != nil {
					err = fmt.Errorf("%s: %w", variable, invalid)
				}
			}
		}
	})
	return err
}
