package engine

import (
	"errors"
	"fmt"
)

// The reasons for which the engine refuses a call. Its errors match one of these
// with [errors.Is]; their text names the object, the cause and the remedy.
var (
	ErrNotFound       = errors.New("no such destination or subscription")
	ErrBadDestination = errors.New("invalid destination")
	ErrBadSelector    = errors.New("invalid selector")
	ErrBadMessage     = errors.New("invalid message")
	ErrClientID       = errors.New("client id in use")
	ErrInUse          = errors.New("in use")
	ErrIllegalState   = errors.New("not allowed in this state")
	ErrForbidden      = errors.New("not permitted")
	ErrLimit          = errors.New("limit reached")
	ErrRolledBack     = errors.New("transaction rolled back")
	ErrUnknownXID     = errors.New("unknown transaction branch")
	ErrBranchState    = errors.New("transaction branch is in another state")
	ErrUnavailable    = errors.New("broker unavailable")

	// The reasons on a bus are special cases of those above.
	ErrWrongEngine  = Refuse(ErrIllegalState, "its home is another engine")
	ErrEngineAbsent = Refuse(ErrLimit, "another engine is absent")
)

// A refusal matches its reason without repeating the reason's text.
type refusal struct {
	reason error
	text   string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.reason }

// Refuse returns an error with the given text that matches reason.
func Refuse(reason error, format string, args ...any) error {
	return &refusal{reason, fmt.Sprintf(format, args...)}
}
