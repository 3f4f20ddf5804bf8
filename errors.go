package tidings

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// The reasons for which a call fails. Match them with [errors.Is]; the error's own
// text names the object, the cause and the remedy.
var (
	// ErrInvalid is for a malformed URL, destination, selector or message.
	ErrInvalid = errors.New("invalid argument")
	// ErrNotFound is for a destination or subscription that does not exist, or no longer does.
	ErrNotFound = errors.New("not found")
	// ErrForbidden is for a failed login or a missing permission.
	ErrForbidden = errors.New("not permitted")
	// ErrInUse is for a client id or subscription that someone else holds.
	ErrInUse = errors.New("in use")
	// ErrLimit is for a full queue or store, or a message that is too large.
	ErrLimit = errors.New("limit reached")
	// ErrUnsupported is for a feature that this broker does not offer.
	ErrUnsupported = errors.New("not supported by the broker")
	// ErrDisconnected is for a broker that cannot be reached, and for what cannot
	// outlive a broken socket, such as a request.
	ErrDisconnected = errors.New("not connected to the broker")
	// ErrClosed is for a connection, consumer or transaction that has ended.
	ErrClosed = errors.New("closed")
	// ErrRolledBack says that none of a transaction took effect.
	ErrRolledBack = errors.New("transaction rolled back")
	// ErrInDoubt says that all of a transaction took effect or none, and that the
	// client could not learn which.
	ErrInDoubt = errors.New("transaction outcome unknown")
)

// A BrokerError is a refusal by the broker.
type BrokerError struct {
	// Condition is the AMQP error condition, such as amqp:not-found.
	Condition   string
	Description string
	reason      error
}

// Error returns the description and the condition.
func (e *BrokerError) Error() string { return fmt.Sprintf("%s (%s)", e.Description, e.Condition) }

// Unwrap returns the one of this package's errors that fits the condition, if any.
func (e *BrokerError) Unwrap() error { return e.reason }

var reasons = map[amqp.Symbol]error{
	amqp.InvalidField:          ErrInvalid,
	amqp.DecodeError:           ErrInvalid,
	amqp.NotFound:              ErrNotFound,
	amqp.ResourceDeleted:       ErrNotFound,
	amqp.UnauthorizedAccess:    ErrForbidden,
	amqp.ResourceLocked:        ErrInUse,
	amqp.ResourceLimitExceeded: ErrLimit,
	amqp.MessageSizeExceeded:   ErrLimit,
	amqp.NotImplemented:        ErrUnsupported,
	amqp.TransactionRollback:   ErrRolledBack,
	amqp.UnknownTransaction:    ErrRolledBack,
}

// refusal converts what the broker said about an action, which may be nothing.
func refusal(e *amqp.Error, action string) error {
	if e == nil {
		e = amqp.Errorf(amqp.InternalError, "the broker %s and gave no reason", action)
	}
	reason := reasons[e.Condition]
	if e.Info.Text(amqp.InvalidFieldKey) == string(amqp.ContainerIDField) {
		reason = ErrInUse
	}
	return &BrokerError{string(e.Condition), e.Description, reason}
}

// A failure matches its reason without repeating the reason's text.
type failure struct {
	error
	reason error
}

func (f failure) Unwrap() []error { return []error{f.error, f.reason} }

func fail(reason error, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), reason}
}

func invalid(format string, args ...any) error { return fail(ErrInvalid, format, args...) }
