package interop

import (
	"testing"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// TestQpidJMS runs the Java cases through Qpid JMS.
func TestQpidJMS(t *testing.T) {
	t.Parallel()
	testrig.StartJVM(t, "jakarta").Run(t, "qpid", "jms", "qpid", "faults", "frameworks", "sharing")
}

// TestQpidJMSOrders publishes 100,000 orders to shared durable subscriptions while the
// broker and the instances of the application are killed in turn.
func TestQpidJMSOrders(t *testing.T) {
	t.Parallel()
	testrig.StartJVM(t, "jakarta").Run(t, "qpid", "orders")
}
