package interop

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// python installs the Python clients if need be, and returns their interpreter.
func python(t *testing.T) string {
	t.Helper()
	testrig.Need(t, "python3", "Python 3.10 or later")
	testrig.BuildOnce(t, "python", "sh", "install")
	return filepath.Join("python", "target", "venv", "bin", "python")
}

// node installs the JavaScript clients if need be, and returns their interpreter.
func node(t *testing.T) string {
	t.Helper()
	testrig.Need(t, "npm", "Node.js 20 or later")
	testrig.BuildOnce(t, "node", "npm", "ci")
	return "node"
}

// startScript runs a command that finds the broker by its environment.
func startScript(t *testing.T, b *testrig.Broker, command ...string) *testrig.Process {
	environment := []string{"TIDINGS_AMQP=" + b.AMQP, "TIDINGS_STOMP=" + b.STOMP, "TIDINGS_HTTP=" + b.HTTP, "PYTHONUTF8=1"}
	return testrig.StartProcess(t, "env", append(environment, command...)...)
}

func TestScriptClients(t *testing.T) {
	t.Parallel()
	b := testrig.StartBroker(t, "websocket-origins: [shop.example]")
	for name, file := range map[string]string{"stomp.py": "test_stomp.py", "python-qpid-proton": "test_proton.py"} {
		t.Run(name, func(t *testing.T) {
			assert.Zero(t, startScript(t, b, python(t), "-m", "pytest", "-q", "--tb=short", "python/"+file).Wait())
		})
	}
	for name, file := range map[string]string{"rhea": "rhea.test.js", "stompjs": "websocket.test.js"} {
		t.Run(name, func(t *testing.T) {
			assert.Zero(t, startScript(t, b, node(t), "--test", "--test-reporter=spec", "--test-timeout=50000", "node/"+file).Wait())
		})
	}
}

func TestScriptExamples(t *testing.T) {
	t.Parallel()
	for file, interpreter := range map[string]func(*testing.T) string{
		"python/example_stomp.py": python, "python/example_amqp.py": python,
		"node/example_amqp.js": node, "node/example_websocket.js": node,
	} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			example := startScript(t, testrig.StartBroker(t, ""), interpreter(t), file)
			assert.Zero(t, example.Wait())
			assert.Contains(t, example.Output(), "order 42\n")
		})
	}
}

func TestJavaExamplesAndProtonJ2(t *testing.T) {
	t.Parallel()
	testrig.StartJVM(t, "jakarta").Run(t, "qpid", "connecting", "protonj2")
}
