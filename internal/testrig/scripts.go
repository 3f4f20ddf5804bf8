package testrig

import (
	"path/filepath"
	"testing"
)

// Python installs the Python clients if need be, and returns their interpreter.
func Python(t testing.TB) string {
	t.Helper()
	Need(t, "python3", "Python 3.10 or later")
	directory := filepath.Join(Root(t), "interop", "python")
	BuildOnce(t, directory, "sh", "install")
	return filepath.Join(directory, "target", "venv", "bin", "python")
}

// NodeJS installs the JavaScript clients if need be, and returns their interpreter.
func NodeJS(t testing.TB) string {
	t.Helper()
	Need(t, "npm", "Node.js 20 or later")
	BuildOnce(t, filepath.Join(Root(t), "interop", "node"), "npm", "ci")
	return "node"
}

// StartScript runs a command that finds the broker by its environment.
func StartScript(t testing.TB, b *Broker, command ...string) *Process {
	t.Helper()
	environment := []string{"TIDINGS_AMQP=" + b.AMQP, "TIDINGS_STOMP=" + b.STOMP, "TIDINGS_HTTP=" + b.HTTP, "PYTHONUTF8=1"}
	return StartProcess(t, "env", append(environment, command...)...)
}
