package interop

import (
	"testing"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// TestOpenWire runs the Java cases through the ActiveMQ 6 client.
func TestOpenWire(t *testing.T) {
	t.Parallel()
	jvm := testrig.StartJVM(t, "jakarta")
	jvm.Run(t, "tight", "jms", "activemq", "faults", "frameworks", "sharing")
	jvm.Run(t, "loose", "jms", "activemq")
	jvm.Run(t, "failover", "jms")
}

// TestOpenWireClassic runs a smaller suite through the ActiveMQ 5 client.
func TestOpenWireClassic(t *testing.T) {
	t.Parallel()
	jvm := testrig.StartJVM(t, "javax")
	jvm.Run(t, "tight", "classic")
	jvm.Run(t, "loose", "classic")
}

// TestOpenWireOrders publishes 100,000 orders while the broker and the instances
// of the application are killed in turn.
func TestOpenWireOrders(t *testing.T) {
	t.Parallel()
	testrig.StartJVM(t, "jakarta").Run(t, "failover", "orders")
}
