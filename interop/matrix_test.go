package interop

import (
	"testing"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// TestSubscriptionMatrix restarts three instances under load, for every durability,
// scope, sharing policy and protocol.
func TestSubscriptionMatrix(t *testing.T) {
	t.Parallel()
	jvm := testrig.StartJVM(t, "jakarta")
	jvm.Run(t, "tight", "matrix")
	jvm.Run(t, "qpid", "matrix")
}
