package openwire

import wire "github.com/tidings-mq/tidings/internal/wire/openwire"

// An answer is a command of its own or, without one, plain success.
type answer struct {
	to      wire.Header
	command wire.Command
}

// answer reports success once all that the client has done so far is durable.
func (c *connection) answer(to wire.Header) {
	if to.ResponseRequired {
		c.answers.Add(answer{to: to})
	}
}

// answerWith is like answer, for a command that says more.
func (c *connection) answerWith(command wire.Command) { c.answers.Add(answer{command: command}) }

func (c *connection) give(a *answer) {
	if a.command != nil {
		c.write(a.command)
	} else {
		c.respond(a.to)
	}
}
