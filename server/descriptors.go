package server

import (
	"cmp"

	"github.com/tidings-mq/tidings/internal/broker"
)

// A socketBudget divides the process's descriptors, so that no number of sockets
// takes those that the store needs.
type socketBudget struct {
	// messaging exceeds logins by the sockets that are only told of their refusal.
	logins, messaging, http int
}

// newSocketBudget leaves the broker a fixed number of descriptors, and an eighth of the rest.
func newSocketBudget(openFiles int) socketBudget {
	const fixed = 64
	eighth := max((openFiles-fixed)/8, 1)
	return socketBudget{logins: 5 * eighth, messaging: 6 * eighth, http: eighth}
}

func (s *Server) brokerSettings(c *Config) broker.Settings {
	settings := c.Broker()
	settings.Limits.Connections = min(cmp.Or(settings.Limits.Connections, broker.DefaultLimits.Connections), s.budget.logins)
	return settings
}
