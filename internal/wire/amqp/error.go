package amqp

import "fmt"

// An Error is what a peer is told when something is refused or ended (AMQP 2.8.14).
// Decoding failures are Errors too, ready to be sent back.
type Error struct {
	Condition   Symbol
	Description string
	Info        Map
}

// The error conditions.
const (
	InternalError         Symbol = "amqp:internal-error"
	NotFound              Symbol = "amqp:not-found"
	UnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	DecodeError           Symbol = "amqp:decode-error"
	ResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	NotAllowed            Symbol = "amqp:not-allowed"
	InvalidField          Symbol = "amqp:invalid-field"
	NotImplemented        Symbol = "amqp:not-implemented"
	ResourceLocked        Symbol = "amqp:resource-locked"
	PreconditionFailed    Symbol = "amqp:precondition-failed"
	ResourceDeleted       Symbol = "amqp:resource-deleted"
	ConnectionForced      Symbol = "amqp:connection:forced"
	FramingError          Symbol = "amqp:connection:framing-error"
	HandleInUse           Symbol = "amqp:session:handle-in-use"
	UnattachedHandle      Symbol = "amqp:session:unattached-handle"
	MessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"
	UnknownTransaction    Symbol = "amqp:transaction:unknown-id"
	TransactionRollback   Symbol = "amqp:transaction:rollback"
)

// Errorf returns an Error with a formatted description.
func Errorf(condition Symbol, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Description, e.Condition) }

var (
	errTruncated = malformed("a value is cut short")
	errTooDeep   = malformed("values nest more than %d deep", MaxDepth)
)

func malformed(format string, args ...any) error { return Errorf(DecodeError, format, args...) }

func unknownFormat(code byte) error { return malformed("0x%02x is not an AMQP format code", code) }

func (e Encoder) error(v *Error) Encoder {
	if v == nil {
		return e.Null()
	}
	return e.begin(errorType).Symbol(v.Condition).optionalString(v.Description).pairs(v.Info).end(len(e))
}

func (f *fields) error() *Error {
	descriptor, inner, ok := f.composite()
	if !ok {
		return nil
	}
	if descriptor != errorType {
		f.unexpected(descriptor, "an error")
	}
	v := &Error{inner.symbol(), inner.string(), inner.pairs()}
	f.fail(inner.err)
	return v
}
