package interop

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidings-mq/tidings/internal/testrig"
)

func TestScriptClients(t *testing.T) {
	t.Parallel()
	b := testrig.StartBroker(t, "websocket-origins: [shop.example]")
	for name, file := range map[string]string{"stomp.py": "test_stomp.py", "python-qpid-proton": "test_proton.py"} {
		t.Run(name, func(t *testing.T) {
			assert.Zero(t, testrig.StartScript(t, b, testrig.Python(t), "-m", "pytest", "-q", "--tb=short", "python/"+file).Wait())
		})
	}
	for name, file := range map[string]string{"rhea": "rhea.test.js", "stompjs": "websocket.test.js"} {
		t.Run(name, func(t *testing.T) {
			assert.Zero(t, testrig.StartScript(t, b, testrig.NodeJS(t), "--test", "--test-reporter=spec", "--test-timeout=50000", "node/"+file).Wait())
		})
	}
}

func TestScriptExamples(t *testing.T) {
	t.Parallel()
	for file, interpreter := range map[string]func(testing.TB) string{
		"python/example_stomp.py": testrig.Python, "python/example_amqp.py": testrig.Python,
		"node/example_amqp.js": testrig.NodeJS, "node/example_websocket.js": testrig.NodeJS,
	} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			example := testrig.StartScript(t, testrig.StartBroker(t, ""), interpreter(t), file)
			assert.Zero(t, example.Wait())
			assert.Contains(t, example.Output(), "order 42\n")
		})
	}
}

func TestJavaExamplesAndProtonJ2(t *testing.T) {
	t.Parallel()
	testrig.StartJVM(t, "jakarta").Run(t, "qpid", "connecting", "protonj2")
}
