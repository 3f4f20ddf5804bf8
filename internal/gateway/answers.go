package gateway

import "github.com/tidings-mq/tidings/internal/engine"

// Answers holds what a client may hear only once the work behind it is durable, in
// the order of its requests. All that one read brings shares a confirmation.
type Answers[T any] struct {
	waiting []T
	// given and requested count answers since the connection began. A confirmation's
	// token is the count that it covers.
	given, requested uint64
	coverAcks        bool
}

// Add holds an answer until all that the connection has done so far is durable.
func (a *Answers[T]) Add(answer T) { a.waiting = append(a.waiting, answer) }

// CoverAcks makes the next request wait for acknowledgements outside transactions too.
func (a *Answers[T]) CoverAcks() { a.coverAcks = true }

// Latest returns the newest answer, which may be amended to stand for more work. It
// returns nil if that answer's confirmation has been requested.
func (a *Answers[T]) Latest() *T {
	if a.requested == a.total() {
		return nil
	}
	return &a.waiting[len(a.waiting)-1]
}

func (a *Answers[T]) total() uint64 { return a.given + uint64(len(a.waiting)) }

// Request asks for an [engine.Confirmed] event for the answers added since the last call.
func (a *Answers[T]) Request(from *engine.Conn) {
	switch total := a.total(); {
	case total == a.requested:
	case a.coverAcks:
		from.ConfirmAcks(total)
	default:
		from.Confirm(total)
	}
	a.requested, a.coverAcks = a.total(), false
}

// Give passes on the answers that a confirmation's token covers. send may add others.
func (a *Answers[T]) Give(token uint64, send func(*T)) {
	n := int(token - a.given)
	for i := range n {
		send(&a.waiting[i])
	}
	a.waiting, a.given = DropFirst(a.waiting, n), token
}

// DropFirst removes n elements without moving the others, and keeps the storage
// when that empties s.
func DropFirst[T any](s []T, n int) []T {
	clear(s[:n])
	if n == len(s) {
		return s[:0]
	}
	return s[n:]
}
