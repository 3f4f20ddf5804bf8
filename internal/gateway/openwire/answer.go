package openwire

import wire "github.com/tidings-mq/tidings/internal/wire/openwire"

// An answerQueue holds what the client may hear only once its work is durable.
// Answers are numbered from 1, and one confirmation covers all up to its token.
type answerQueue struct {
	waiting []answer
	// sent and requested are the numbers of the last answer sent and asked about.
	sent, requested uint64
	// awaitAcks is set when an answer not yet asked about vouches for acknowledgements.
	awaitAcks bool
}

// An answer is a command of its own or, without one, plain success.
type answer struct {
	to      wire.Header
	command wire.Command
}

// answer reports success once all that the client has done so far is durable.
func (c *connection) answer(to wire.Header) {
	if to.ResponseRequired {
		c.answers.waiting = append(c.answers.waiting, answer{to: to})
	}
}

// answerWith is like answer, for a command that says more.
func (c *connection) answerWith(command wire.Command) {
	c.answers.waiting = append(c.answers.waiting, answer{command: command})
}

func (c *connection) requestConfirmation() {
	q := &c.answers
	last := q.sent + uint64(len(q.waiting))
	switch {
	case last == q.requested:
	case q.awaitAcks:
		c.conn.ConfirmAcks(last)
	default:
		c.conn.Confirm(last)
	}
	q.requested, q.awaitAcks = last, false
}

func (c *connection) sendAnswers(token uint64) {
	q := &c.answers
	due := q.waiting[:token-q.sent]
	for _, a := range due {
		if a.command != nil {
			c.write(a.command)
		} else {
			c.respond(a.to)
		}
	}
	q.waiting, q.sent = dropFirst(q.waiting, len(due)), token
}

// dropFirst removes n elements without moving the others, and keeps the storage
// when that empties s.
func dropFirst[T any](s []T, n int) []T {
	clear(s[:n])
	if n == len(s) {
		return s[:0]
	}
	return s[n:]
}
