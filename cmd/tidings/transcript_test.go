package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// A terminal types a page's transcripts, in a directory of its own. `tidings serve`
// runs as if in a second terminal, on free ports, until the next `tidings serve`.
type terminal struct {
	t      *testing.T
	broker *testrig.Broker
}

func newTerminal(t *testing.T) *terminal {
	testrig.Root(t) // It cannot be found from the new directory.
	t.Chdir(t.TempDir())
	return &terminal{t: t}
}

// replay runs each `$ command`, and compares what it prints with the lines below it.
func (m *terminal) replay(transcript string) {
	for _, exchange := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(exchange, "\n")
		printed, err := m.run(line)
		assert.Regexp(m.t, outputPattern(shown), words(printed), "$ %s", line)
		assert.Equal(m.t, strings.Contains("\n"+shown, "\ntidings: "), err != nil, "$ %s: %v\n%s", line, err, printed)
	}
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

// outputPattern ignores the width of spaces, and lets ... stand for anything.
func outputPattern(shown string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(words(shown)), `\.\.\.`, ".*") + "$"
}

func (m *terminal) run(line string) (printed string, err error) {
	// A file takes the writes of a pipeline's commands at once.
	screen, err := os.CreateTemp(m.t.TempDir(), "screen")
	require.NoError(m.t, err)
	defer screen.Close()
	shell, err := interp.New(interp.StdIO(nil, screen, screen), interp.ExecHandlers(m.exec))
	require.NoError(m.t, err)
	ctx, cancel := context.WithTimeout(m.t.Context(), testrig.Patience)
	defer cancel()
	failure := shell.Run(ctx, parseShell(m.t, line))
	content, err := os.ReadFile(screen.Name())
	require.NoError(m.t, err)
	return string(content), failure
}

func (m *terminal) exec(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, arguments []string) error {
		switch {
		case !isTidings(arguments):
			return fmt.Errorf("a transcript runs only tidings and the shell's own commands, not %s", arguments[0])
		case arguments[1] == "serve":
			m.serve(arguments[2:])
			return nil
		}
		shell, root := interp.HandlerCtx(ctx), newRootCommand()
		root.SetArgs(arguments[1:])
		root.SetIn(shell.Stdin)
		root.SetOut(shell.Stdout)
		root.SetErr(shell.Stderr)
		if code := execute(ctx, root); code != 0 {
			return interp.ExitStatus(code)
		}
		return nil
	}
}

func (m *terminal) serve(flags []string) {
	if m.broker != nil {
		m.broker.Stop()
	}
	m.broker = testrig.StartBroker(m.t, "", flags...)
	m.t.Setenv("TIDINGS_URL", "amqp://"+m.broker.AMQP)
	m.t.Setenv("TIDINGS_API", m.broker.HTTP)
}

func isTidings(arguments []string) bool {
	return len(arguments) > 1 && path.Base(arguments[0]) == "tidings"
}

func parseShell(t *testing.T, script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	require.NoError(t, err, script)
	return file
}

// checkCommands serves commands that cannot run in a test. Those of tidings must be
// well-formed, and those of go must name packages that exist.
func checkCommands(t *testing.T, b block) {
	if b.language == "" && !strings.HasPrefix(b.text, "tidings ") {
		return
	}
	for node := range syntax.Preorder(parseShell(t, b.text)) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		switch arguments, _ := expand.Fields(nil, call.Args...); {
		case isTidings(arguments):
			assert.NoError(t, parseCommandLine(arguments[1:]), arguments)
		case slices.Index(arguments, "go") == 0:
			for _, argument := range arguments {
				if strings.HasPrefix(argument, "./") {
					assert.DirExists(t, filepath.Join(testrig.Root(t), strings.TrimSuffix(argument, "...")))
				}
			}
		}
	}
}

func parseCommandLine(arguments []string) error {
	command, rest, err := newRootCommand().Find(arguments)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	if err := command.ValidateRequiredFlags(); err != nil {
		return err
	}
	return command.ValidateArgs(command.Flags().Args())
}

// checkMention checks a command in running text, which may leave its arguments out.
func checkMention(t *testing.T, span string) {
	arguments := strings.Fields(span)
	if !isTidings(arguments) || arguments[0] != "tidings" {
		return
	}
	command, rest, err := newRootCommand().Find(arguments[1:])
	if !assert.NoError(t, err, span) {
		return
	}
	for _, argument := range rest {
		if name, isFlag := strings.CutPrefix(argument, "--"); isFlag && name != "help" {
			assert.NotNil(t, command.Flag(name), span)
		}
	}
	assert.False(t, command.HasParent() && command.HasSubCommands() && len(rest) > 0 && rest[0][0] != '-', "no such verb: %s", span)
}
