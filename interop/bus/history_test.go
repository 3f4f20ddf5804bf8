package bus

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The ways in which a history can break the bus's promises.
var (
	errLost     = errors.New("lost")
	errDoubled  = errors.New("delivered again after its commit")
	errAborted  = errors.New("seen though aborted")
	errInvented = errors.New("seen though never sent")
	errOrder    = errors.New("out of order")
	errMinority = errors.New("confirmed by a node that was cut off")
)

// An outcome is what a client was told of a send or a transaction.
type outcome int

const (
	unknown outcome = iota
	confirmed
	aborted
)

// An id names a message. A producer sends its numbers in rising order.
type id struct {
	Producer string
	Number   int
}

// A send is one message or one transaction of several. Each message is owed to every reader.
type send struct {
	messages     []id
	outcome      outcome
	node         string // the only node that the producer dials, if there is one
	began, ended time.Time
}

// A take is a transaction in which a reader acknowledges messages.
type take struct {
	messages []id
	outcome  outcome
}

// An isolation is a time in which nothing passed between a node and the others.
type isolation struct {
	node        string
	from, until time.Time
}

// A history is all that the clients did and saw, until the readers had nothing left to take.
type history struct {
	sends      []send
	takes      map[string][]take // by reader, in order
	isolations []isolation
}

// check returns every breach of a promise. A deposed writer that confirms shows in
// one of two ways: its confirmation falls in its isolation, or the message is lost.
func (h *history) check() (breaches []error) {
	outcomes, owed := map[id]outcome{}, h.owed()
	for _, s := range h.sends {
		for _, message := range s.messages {
			outcomes[message] = s.outcome
		}
		if s.outcome == confirmed && slices.ContainsFunc(h.isolations, s.within) {
			breaches = append(breaches, fmt.Errorf("%v: %w: %s", s.messages, errMinority, s.node))
		}
	}
	for reader, takes := range h.takes {
		checkReader(takes, outcomes, owed, func(message id, breach error) {
			breaches = append(breaches, fmt.Errorf("%v at %s: %w", message, reader, breach))
		})
	}
	return breaches
}

func (s send) within(i isolation) bool {
	return s.node == i.node && s.began.After(i.from) && s.ended.Before(i.until)
}

// owed lists the messages that took effect: those confirmed, and the whole of any
// send with an unknown outcome of which some reader saw some part.
func (h *history) owed() (owed []id) {
	seen := map[id]bool{}
	for _, takes := range h.takes {
		for _, t := range takes {
			for _, message := range t.messages {
				seen[message] = true
			}
		}
	}
	for _, s := range h.sends {
		if s.outcome == confirmed || s.outcome == unknown && slices.ContainsFunc(s.messages, func(m id) bool { return seen[m] }) {
			owed = append(owed, s.messages...)
		}
	}
	return owed
}

func checkReader(takes []take, sent map[id]outcome, owed []id, report func(id, error)) {
	last := map[id]outcome{}    // of the latest take of each message
	highest := map[string]int{} // by producer, of the committed numbers
	for _, t := range takes {
		for _, message := range t.messages {
			switch result, known := sent[message]; {
			case !known:
				report(message, errInvented)
			case result == aborted:
				report(message, errAborted)
			case last[message] == confirmed:
				report(message, errDoubled)
				continue
			case t.outcome == confirmed && message.Number < highest[message.Producer]:
				report(message, errOrder)
			case t.outcome == confirmed:
				highest[message.Producer] = message.Number
			}
			last[message] = t.outcome
		}
	}
	for _, message := range owed {
		if result, seen := last[message]; !seen || result == aborted {
			report(message, errLost)
		}
	}
}
