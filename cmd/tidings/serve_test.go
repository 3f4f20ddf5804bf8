package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// typeCommand runs a command line in this process.
func typeCommand(t *testing.T, input string, arguments ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	root := newRootCommand()
	root.SetArgs(arguments)
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(&errs)
	code = execute(t.Context(), root)
	return code, out.String(), errs.String()
}

func writeTemporary(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Setenv("TIDINGS_CONFIG", writeTemporary(t, "listen: {openwire: 'localhost:1', amqp: 'localhost:2', stomp: 'localhost:3'}"))
	t.Setenv("TIDINGS_AMQP", "localhost:20")
	t.Setenv("TIDINGS_STOMP", "localhost:30")
	code, stdout, stderr := typeCommand(t, "", "check", "--print", "--stomp", "off")
	require.Zero(t, code, stderr)
	assert.YAMLEq(t, "listen: {openwire: ['localhost:1'], amqp: ['localhost:20'], stomp: ['off']}", stdout)
}

func TestMistakesHaveTheirExitCodes(t *testing.T) {
	bad := writeTemporary(t, "\nqueue: {}")
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"check " + bad:                             {exitFailure, bad + ":2: queue: unknown key"},
		"serve --config " + bad:                    {exitFailure, bad + ":2: queue: unknown key"},
		"check --amqp :1 " + writeTemporary(t, ""): {exitFailure, "--allow-anonymous"},
		"check":           {exitUsage, "name the file"},
		"serve --nothing": {exitUsage, "tidings serve --help"},
		"user remove":     {exitUsage, "tidings user remove --help"},
	} {
		code, _, stderr := typeCommand(t, "", strings.Fields(line)...)
		assert.Equal(t, want.code, code, line)
		assert.Contains(t, stderr, want.text, line)
	}
}

func TestReferenceListsEveryFlagOfServe(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	flags := regexp.MustCompile(`(--[a-z-]+) .*\[\$(\w+)\]`).FindAllStringSubmatch(newServeCommand().Flags().FlagUsages(), -1)
	require.NotEmpty(t, flags)
	for _, flag := range flags {
		assert.Contains(t, string(page), "| `"+flag[1]+"` | `"+flag[2]+"` |")
	}
}

func TestUsersAreAddedChangedAndRemoved(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tidings.yaml")
	t.Setenv("TIDINGS_CONFIG", file)
	for _, step := range []struct {
		line string
		code int
	}{
		{"add operator --admin", 0}, {"add shop --send topic:orders,audit", 0}, {"add app", 0}, {"add app", exitFailure},
		{"password shop", 0}, {"remove operator", 0}, {"remove operator", exitNotFound}, {"add bad --send a>", exitFailure},
	} {
		code, _, stderr := typeCommand(t, "opensesame\r\n", strings.Fields("user "+step.line)...)
		require.Equal(t, step.code, code, "%s: %s", step.line, stderr)
	}
	_, listed, _ := typeCommand(t, "", "user", "list")
	assert.Equal(t, `USER  PERMISSIONS
app   send queue:>,topic:>; consume queue:>,topic:>; create queue:>,topic:>
shop  send topic:orders,audit
`, listed)
	assert.Contains(t, outputOf(t, "", "user", "list", "--json"), `"name":"shop","send":["topic:orders","audit"]}]`)
	assert.JSONEq(t, `{"file":"`+filepath.ToSlash(file)+`","warnings":[]}`, outputOf(t, "", "check", filepath.ToSlash(file), "--json"))

	saved, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.NotContains(t, string(saved), "opensesame")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}

func TestImportWritesANewFileAndListsWhatItLeft(t *testing.T) {
	output := filepath.Join(t.TempDir(), "tidings.yaml")
	line := []string{"import", "../../internal/config/activemq/testdata/shop.xml", "--output", output,
		"--properties", writeTemporary(t, "\uFEFFport = 7000\r\n")}
	code, _, notes := typeCommand(t, "", line...)
	require.Zero(t, code, notes)
	assert.Contains(t, notes, "line 40: <timeStampingBrokerPlugin>: not carried over")
	written, err := os.ReadFile(output)
	require.NoError(t, err)
	assert.Contains(t, string(written), "0.0.0.0:7000")

	code, _, _ = typeCommand(t, "", line...)
	assert.Equal(t, exitFailure, code)
}

func TestImportReadsPropertiesInUTF8AndLatin1(t *testing.T) {
	file := writeTemporary(t, `<broker><destinations><queue physicalName="${name}"/></destinations></broker>`)
	for _, text := range []string{"name=café", "name=caf\xe9"} {
		assert.Contains(t, outputOf(t, "", "import", file, "--properties", writeTemporary(t, text)), "café")
	}
}

func TestHangUpReloadsAndTerminateStops(t *testing.T) {
	b := testrig.StartBroker(t, "queues: {orders: {}}")
	status := func(user, password string) int {
		request, err := http.NewRequest(http.MethodGet, "http://"+b.HTTP+"/", nil)
		require.NoError(t, err)
		request.SetBasicAuth(user, password)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	code, _, stderr := typeCommand(t, "opensesame\n", "user", "add", "operator", "--admin", "--config", b.Config)
	require.Zero(t, code, stderr)
	b.Signal(syscall.SIGHUP)
	b.AwaitOutput("configuration reloaded")

	require.NoError(t, os.WriteFile(b.Config, []byte("user: {}"), 0o600))
	b.Signal(syscall.SIGHUP)
	b.AwaitOutput("user: unknown key")
	assert.Equal(t, http.StatusUnauthorized, status("operator", "opensesame?"))
	assert.NotEqual(t, http.StatusUnauthorized, status("operator", "opensesame"))
	b.Stop()
	assert.NotContains(t, b.Output(), "opensesame")
}
