package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/tidingstest"
)

// useBroker points the commands at a new broker, and returns a client of it.
func useBroker(t *testing.T, yaml string) *clienttest.Client {
	broker := tidingstest.Start(t, tidingstest.Config(yaml))
	t.Setenv("TIDINGS_URL", broker.URL)
	t.Setenv("TIDINGS_API", broker.HTTP)
	return clienttest.Dial(t, broker.URL)
}

func outputOf(t *testing.T, input string, arguments ...string) string {
	t.Helper()
	code, stdout, stderr := typeCommand(t, input, arguments...)
	require.Zero(t, code, stderr)
	return stdout
}

func TestSendReadsArgumentsFilesAndPipes(t *testing.T) {
	client, q := useBroker(t, ""), tidings.Queue("q")
	assert.Equal(t, "sent 1 message to queue:q\n", outputOf(t, "not read", "send", "q", "hello"))
	assert.JSONEq(t, `{"destination": "queue:q", "sent": 2}`, outputOf(t, "\ufeffa\r\n\r\n \nb", "send", "q", "--json"))
	outputOf(t, "\xff\xfec\x00\r\x00\n\x00", "send", "q", "-f", "-", "-f", writeTemporary(t, "d\ne\n"))
	outputOf(t, "\ufeff\x00\xff\r\n", "send", "q", "--whole", "--bytes")
	assert.Equal(t, "hello\na\nb\n", outputOf(t, "", "receive", "q", "--count", "3"))
	assert.Equal(t, "c\n", outputOf(t, "", "receive", "q", "--browse", "--count", "1"))
	assert.Equal(t, "cde\ufeff\x00\xff\r\n", outputOf(t, "", "receive", "q", "--raw", "-n", "4"))
	assert.Empty(t, client.Rest(q))

	numbers := clienttest.Numbers(3 * sendWindow)
	outputOf(t, strings.Join(numbers, "\n"), "send", "q")
	assert.Equal(t, numbers, client.Rest(q))
}

func TestJSONLinesCarryWholeMessages(t *testing.T) {
	useBroker(t, "")
	outputOf(t, "", "send", "a", "text", "-p", "n:int=5", "-p", "s=5", "--priority", "7", "--group", "g", "--reply-to", "topic:r", "--ttl", "1h")
	outputOf(t, "{\"base64\": \"AP8=\"}\r\n\r\n{\"Value\": {\"big\": 9007199254740993}, \"properties\": {\"x\": 1.5}}", "send", "a", "--jsonl", "--type", "T")
	assert.Equal(t, "text\n", outputOf(t, "", "receive", "a", "--browse", "--selector", "n = 5 AND s = '5'"))

	lines := outputOf(t, "", "receive", "a", "--json", "--count", "3")
	for _, part := range []string{`"replyTo":"topic:r"`, `"expires"`, `"kind":"bytes","base64":"AP8=","type":"T"`, `{"big":9007199254740993}`} {
		assert.Contains(t, lines, part)
	}
	outputOf(t, lines, "send", "b", "--jsonl")
	assert.Equal(t, strings.ReplaceAll(lines, "queue:a", "queue:b"), outputOf(t, "", "receive", "b", "--json", "--count", "3"))
}

func TestSendStopsAtABadLineAndSaysHowFarItGot(t *testing.T) {
	client := useBroker(t, "queues: {small: {max-messages: 2}}")
	for _, bad := range []string{`{"bdy": "x"}`, `{"body": "x"} {}`, `{"body": "x", "priority": 12}`, `{"kind": "xml"}`, "{\"body\": \"caf\xe9\"}"} {
		code, stdout, stderr := typeCommand(t, `{"body": "good"}`+"\n\n"+bad+"\n"+`{"body": "later"}`, "send", "q", "--jsonl")
		assert.Equal(t, []any{exitFailure, "sent 1 message to queue:q\n"}, []any{code, stdout})
		assert.Contains(t, stderr, "standard input:3: ")
		assert.Equal(t, []string{"good"}, client.Rest(tidings.Queue("q")))
	}
	code, stdout, stderr := typeCommand(t, "1\n2\n3\n", "send", "small")
	assert.Equal(t, []any{exitFailure, "sent 2 messages to queue:small\n"}, []any{code, stdout})
	assert.Contains(t, stderr, "standard input:3: ")
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestReceiveKeepsWhatItCouldNotWrite(t *testing.T) {
	client := useBroker(t, "")
	client.Put(tidings.Queue("q"), "precious")
	root := newRootCommand()
	root.SetArgs([]string{"receive", "q"})
	root.SetOut(brokenWriter{})
	root.SetErr(io.Discard)
	assert.Equal(t, exitFailure, execute(t.Context(), root))
	assert.Equal(t, []string{"precious"}, client.Rest(tidings.Queue("q")))
}

func TestReceiveFromADurableSubscription(t *testing.T) {
	useBroker(t, "")
	code, _, stderr := typeCommand(t, "", "receive", "topic:t", "--subscription", "s", "--count", "1", "--timeout", "1ms")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "received 0 of 1")
	outputOf(t, "", "send", "topic:t", "kept")
	assert.Equal(t, "kept\n", outputOf(t, "", "receive", "topic:t", "--subscription", "s", "--count", "1"))
}

func TestAMissingPermissionHasItsExitCode(t *testing.T) {
	useBroker(t, "{allow-anonymous: true, users: {anonymous: {send: [other]}}}")
	for _, line := range []string{"send q x", "receive q", "forward --from q --to r"} {
		code, _, stderr := typeCommand(t, "", strings.Fields(line)...)
		assert.Equal(t, exitForbidden, code, stderr)
	}
}

func TestMessagingMistakesAreUsageErrors(t *testing.T) {
	useBroker(t, "")
	for _, line := range []string{
		"send topic: x", "send q x -p n:int=x", "send q x -p n", "receive q --count -1",
		"forward --from amqp://u:secret@127.0.0.1:1 --to r", "forward --from amqp://127.0.0.1:1/q --to amqp://127.0.0.1:1/queue:q",
		"forward --from q --to q", "forward --from q?nonsense=1 --to r", "forward --from q --to r?selector=a",
	} {
		code, _, _ := typeCommand(t, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, code, line)
	}
}
