package jetstream

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tidings-mq/tidings/internal/journal"
)

// neighbourBytes bounds what Read visits after the batch that was asked for.
const neighbourBytes = 128 << 10

var errDropped = errors.New("the batch is not in the log")

// Read implements [journal.Store].
func (l *Log) Read(at journal.Position, visit func(journal.Batch)) error {
	from, last, found := l.locate(at)
	if !found {
		return l.explain(errDropped, at, 0)
	}
	run, err := l.reader.fetch(l.life, from, last)
	if err == nil && run[0].kind != kindBatch {
		err = errDropped
	}
	if err != nil {
		return l.explain(err, at, from)
	}
	var filter epochFilter
	for budget := neighbourBytes; len(run) > 0 && budget > 0; run = run[1:] {
		if r := run[0]; filter.admits(r) && r.kind == kindBatch {
			visit(journal.Batch{Position: l.position(r.sequence), Data: r.body})
			budget -= len(r.body)
		}
	}
	return nil
}

// Scan implements [journal.Log].
func (l *Log) Scan(at journal.Position) iter.Seq2[journal.Batch, error] {
	at = max(at, journal.At(1, 0))
	from, last, found := l.locate(at)
	return func(yield func(journal.Batch, error) bool) {
		if !found && !yield(journal.Batch{}, l.explain(errDropped, at, 0)) {
			return
		}
		for r, err := range l.reader.records(l.life, from, last) {
			if err != nil || r.kind == kindBatch {
				at := l.position(r.sequence)
				if !yield(journal.Batch{Position: at, Data: r.body}, l.explain(err, at, r.sequence)) {
					return
				}
			}
		}
	}
}

// locate returns the sequence of a position, or else the floor, and the end of the log.
func (l *Log) locate(at journal.Position) (sequence, last uint64, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sequence, found = l.layout.sequence(at); !found {
		sequence = l.layout.floor()
	}
	return sequence, l.layout.last, found
}

func (l *Log) position(sequence uint64) journal.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.layout.position(sequence)
}

// explain turns the failure of a read into damage, or else into the end of the log:
// a writer that cannot reach the replicas must make way for one that can.
func (l *Log) explain(err error, at journal.Position, sequence uint64) error {
	place := "stream " + l.stream.name
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errDropped):
		return &journal.DamageError{File: place, Position: at, Problem: err.Error()}
	case unsound(err):
		return &journal.DamageError{File: place, Position: at, Problem: fmt.Sprintf("%v at sequence %d on every replica", err, sequence)}
	default:
		l.fail(fmt.Errorf("read %s: %w", place, err))
		return context.Cause(l.life)
	}
}
