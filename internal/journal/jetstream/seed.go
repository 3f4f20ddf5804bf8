package jetstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/journal"
)

const seedToken = "seed"

// A Seed is a journal on one node that a new log starts from.
type Seed interface {
	// Pending is false once Plant has succeeded.
	Pending() bool
	// Plant copies the journal into the log.
	Plant(context.Context, journal.Log) error
	// Unwanted explains what to do now that the log has begun without it.
	Unwanted() error
}

// announceSeed answers the nodes that ask before they take an empty log.
func (s *Stream) announceSeed() {
	if s.options.Seed != nil {
		// The subscription fails only on a closed connection, and ends with the connection.
		_, _ = s.conn.Subscribe(s.subject(seedToken), func(m *nats.Msg) { _ = m.Respond([]byte(s.options.Node)) })
	}
}

// yieldToSeed fails while another node has something to put in the empty log.
func (s *Stream) yieldToSeed(ctx context.Context) error {
	if s.options.Seed != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := s.conn.RequestWithContext(ctx, s.subject(seedToken), nil)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("node %s is about to fill it from a journal", reply.Data)
}

func (s *Stream) plantSeed(ctx context.Context, l *Log) error {
	if s.options.Seed == nil || !s.options.Seed.Pending() {
		return nil
	}
	return s.options.Seed.Plant(ctx, lent{l})
}

// A lent log stays open when its borrower closes it.
type lent struct{ journal.Log }

func (lent) Close() error { return nil }
