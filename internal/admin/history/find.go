package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
)

// A search keeps the latest maxMessages that match, and the latest maxFates of each.
const (
	maxMessages = 100
	maxFates    = 10_000
)

// A Message is one that was stored, with its fates in the order of their time.
// A dead letter, or a message that was moved, is another with the same ID.
type Message struct {
	ID, CorrelationID, Destination string
	// Sent is in Unix milliseconds.
	Sent  int64
	Fates []engine.Fate

	number uint64
}

// Found is the outcome of a search.
type Found struct {
	Messages []*Message
	// Since is the time of the history's first event, in Unix milliseconds.
	Since     int64
	Truncated bool
}

// Find reads the whole history for the messages with a message id or correlation id.
func (h *History) Find(ctx context.Context, id string) (Found, error) {
	h.flush()
	h.writing.Lock()
	all := slices.Clone(h.files.all)
	h.writing.Unlock()

	s := search{id: clip(id), followed: map[uint64]*Message{}}
	for _, f := range all {
		// A file that is gone has just been trimmed.
		if err := s.scan(ctx, h.files.path(f)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Found{}, err
		}
	}
	return s.Found, nil
}

type search struct {
	Found

	id       string
	followed map[uint64]*Message
}

func (s *search) scan(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	r := bufio.NewReader(file)
	for events, ok := readBlock(r, nil); ok && ctx.Err() == nil; events, ok = readBlock(r, events) {
		decode(events, s.visit)
	}
	return ctx.Err()
}

func (s *search) visit(ev *event) {
	s.Since = cmp.Or(s.Since, ev.Time)
	if ev.Kind == engine.Sent {
		// After a restart, the journal may give the number of a finished message to another.
		delete(s.followed, ev.MessageID)
		if string(ev.id) == s.id || string(ev.correlationID) == s.id {
			s.follow(ev)
		}
	} else if m := s.followed[ev.MessageID]; m != nil {
		if m.Fates = append(m.Fates, ev.Fate); len(m.Fates) > maxFates {
			m.Fates, s.Truncated = m.Fates[1:], true
		}
	}
}

func (s *search) follow(ev *event) {
	m := &Message{
		ID: string(ev.id), CorrelationID: string(ev.correlationID), Destination: ev.destination.String(),
		Sent: ev.Time, number: ev.MessageID,
	}
	s.followed[m.number] = m
	if s.Messages = append(s.Messages, m); len(s.Messages) > maxMessages {
		if oldest := s.Messages[0]; s.followed[oldest.number] == oldest {
			delete(s.followed, oldest.number)
		}
		s.Messages, s.Truncated = s.Messages[1:], true
	}
}
