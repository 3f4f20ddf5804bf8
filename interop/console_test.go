package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidings-mq/tidings/internal/testrig"
)

const consoleConfig = `
history: 16MiB
subscriptions:
  billing: {topic: orders, selector: "total > 100"}
  audit: {topic: orders}
  fulfilment: {topic: shipments, process: true}
routes:
  - {from: "topic:orders", to: "queue:archive"}
`

func TestConsole(t *testing.T) {
	t.Parallel()
	testrig.Need(t, "chromium", "Chromium")
	b := testrig.StartBroker(t, consoleConfig)
	assert.Zero(t, testrig.StartScript(t, b, testrig.NodeJS(t), "--test", "--test-reporter=spec", "node/console.test.js").Wait())
}
