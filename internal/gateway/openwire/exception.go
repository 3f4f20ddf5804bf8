package openwire

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// jmsExceptions names the JMS class for each kind of refusal. Clients instantiate
// whatever class a broker names, so no name comes from anywhere but this file.
var jmsExceptions = []struct {
	reason error
	class  string
}{
	{engine.ErrRolledBack, "TransactionRolledBackException"},
	{engine.ErrNotFound, "InvalidDestinationException"},
	{engine.ErrBadDestination, "InvalidDestinationException"},
	{engine.ErrBadSelector, "InvalidSelectorException"},
	{engine.ErrBadMessage, "MessageFormatException"},
	{engine.ErrClientID, "InvalidClientIDException"},
	{engine.ErrIllegalState, "IllegalStateException"},
	{engine.ErrLimit, "ResourceAllocationException"},
}

// maxExceptionBytes keeps a text that quotes a client's names within a string field.
const maxExceptionBytes = 8 << 10

func exceptionFor(cause error, jmsPackage string) wire.Exception {
	text := cause.Error()
	if len(text) > maxExceptionBytes {
		text = text[:maxExceptionBytes] + "..."
	}
	if errors.As(cause, new(xaError)) {
		// The client finds the code at the very end of the text.
		return wire.Exception{Class: "javax.transaction.xa.XAException", Message: fmt.Sprintf("%s xaErrorCode:%d", text, xaCode(cause))}
	}
	for _, e := range jmsExceptions {
		if errors.Is(cause, e.reason) {
			return wire.Exception{Class: jmsPackage + e.class, Message: text}
		}
	}
	if errors.Is(cause, engine.ErrForbidden) {
		// The client makes a JMSSecurityException of this one, and stops reconnecting.
		return wire.Exception{Class: "java.lang.SecurityException", Message: text}
	}
	return wire.Exception{Class: jmsPackage + "JMSException", Message: text}
}

// An xaError is the failure of a step of an XA transaction.
type xaError struct{ error }

func (e xaError) Unwrap() error { return e.error }

// The results and error codes of javax.transaction.xa.
const (
	xaOK              = 0
	xaReadOnly        = 3
	xaRolledBack      = 100
	xaManagerError    = -3
	xaUnknownBranch   = -4
	xaWrongState      = -6
	xaManagerHasEnded = -7
)

func xaCode(cause error) int {
	switch {
	case errors.Is(cause, engine.ErrRolledBack):
		return xaRolledBack
	case errors.Is(cause, engine.ErrUnknownXID):
		return xaUnknownBranch
	case errors.Is(cause, engine.ErrBranchState), errors.Is(cause, engine.ErrIllegalState):
		return xaWrongState
	case errors.Is(cause, engine.ErrUnavailable):
		return xaManagerHasEnded
	default:
		return xaManagerError
	}
}
