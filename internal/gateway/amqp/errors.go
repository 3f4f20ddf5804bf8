package amqp

import (
	"errors"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// conditions is chosen for the exception that Qpid JMS makes of each.
var conditions = []struct {
	reason    error
	condition wire.Symbol
}{
	{engine.ErrRolledBack, wire.TransactionRollback},
	{engine.ErrNotFound, wire.NotFound},
	{engine.ErrBadDestination, wire.NotFound},
	{engine.ErrBadSelector, wire.InvalidField},
	{engine.ErrBadMessage, wire.InvalidField},
	{engine.ErrClientID, wire.InvalidField},
	{engine.ErrInUse, wire.ResourceLocked},
	{engine.ErrIllegalState, wire.NotAllowed},
	{engine.ErrForbidden, wire.UnauthorizedAccess},
	{engine.ErrLimit, wire.ResourceLimitExceeded},
	{engine.ErrUnavailable, wire.ConnectionForced},
}

// toWire returns what the client is told of an error, or nil for none.
func toWire(err error) *wire.Error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[*wire.Error](err); ok {
		return own
	}
	result := &wire.Error{Condition: wire.InternalError, Description: err.Error()}
	for _, c := range conditions {
		if errors.Is(err, c.reason) {
			result.Condition = c.condition
			break
		}
	}
	if errors.Is(err, engine.ErrClientID) {
		result.Info = wire.Map{{Key: wire.InvalidFieldKey, Value: wire.ContainerIDField}}
	}
	return result
}
