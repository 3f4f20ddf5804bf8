package bus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// TestJMSFailover runs the ActiveMQ client and Qpid JMS, each over failover: and on a bus of its own.
func TestJMSFailover(t *testing.T) {
	t.Parallel()
	jvm := testrig.StartJVM(t, "jakarta")
	for _, flavour := range []string{"failover", "qpid"} {
		t.Run(flavour, func(t *testing.T) {
			t.Parallel()
			jvm.Run(t, flavour, "bus")
		})
	}
}

// TestScriptClientsThroughARelay runs the tests of a lone broker's clients against a standby.
func TestScriptClientsThroughARelay(t *testing.T) {
	t.Parallel()
	python, node := testrig.Python(t), testrig.NodeJS(t)
	bus := testrig.StartBus(t, "websocket-origins: [shop.example]", testrig.BusOptions{})
	standby := bus.Others(bus.Active("main"))[0]
	t.Run("stomp.py", func(t *testing.T) {
		assert.Zero(t, testrig.StartScript(t, standby, python, "-m", "pytest", "-q", "--tb=short", "../python/test_stomp.py").Wait())
	})
	t.Run("stompjs", func(t *testing.T) {
		assert.Zero(t, testrig.StartScript(t, standby, node, "--test", "--test-reporter=spec", "../node/websocket.test.js").Wait())
	})
}
