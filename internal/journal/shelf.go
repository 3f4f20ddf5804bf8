package journal

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/tidings-mq/tidings/internal/message"
)

// A shelf is the bodies in one store: the log, or the scratch files.
type shelf struct {
	store Store
	cache *cache

	// mu is never held during I/O. The cache learns of a body's coming and going
	// under it, so that it never keeps one that was freed.
	mu    sync.Mutex
	index bodyIndex
}

// readAheadBytes bounds the bodies that one read adds to the cache, so that many
// consumers of small messages do not evict each other's.
const readAheadBytes = 96 << 10

var errNoPiece = errors.New("a batch lacks the message that the index places there")

// read fetches a body from the store, and leaves it and the next few in the cache.
func (s *shelf) read(id ID) (*message.Message, error) {
	s.mu.Lock()
	pieces, size := s.index.extent(id)
	s.mu.Unlock()
	switch pieces {
	case 0:
		return nil, ErrGone
	case 1:
		return s.readSmall(id)
	default:
		return s.readLarge(id, pieces, size)
	}
}

func (s *shelf) readSmall(id ID) (*message.Message, error) {
	var wanted *message.Message
	var neighbours []body
	budget := min(readAheadBytes, s.cache.limit/2)
	err := s.readAround(id, func(f frame) (err error) {
		// Copies, since one cached body must not keep a whole batch in memory.
		if ID(f.key) == id {
			wanted, err = message.Unmarshal(bytes.Clone(f.data))
		} else if wanted != nil && budget > 0 && f.edges == whole && s.cache.get(ID(f.key)) == nil {
			if m, err := message.Unmarshal(bytes.Clone(f.data)); err == nil {
				neighbours, budget = append(neighbours, body{ID(f.key), m}), budget-int64(weigh(m))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.admit(append(neighbours, body{id, wanted}))
	return wanted, nil
}

func (s *shelf) readLarge(id ID, pieces int, size int64) (*message.Message, error) {
	data := make([]byte, 0, size)
	next, end := id, id+ID(pieces)*idStep
	for next < end {
		err := s.readAround(next, func(f frame) error {
			if ID(f.key) == next && next < end {
				data, next = append(data, f.data...), next+idStep
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	m, err := message.Unmarshal(data)
	if err != nil {
		return nil, damageAt(s.locate(id), err)
	}
	s.admit([]body{{id, m}})
	return m, nil
}

// admit caches those of the bodies that are still live.
func (s *shelf) admit(bodies []body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.admit(slices.DeleteFunc(bodies, func(b body) bool { return s.index.locate(b.id) == 0 }))
}

func (s *shelf) locate(id ID) Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.locate(id)
}

// readAround visits a piece and the live pieces that are read along with it.
// If the piece is copied forward meanwhile, it looks again.
func (s *shelf) readAround(id ID, visit func(frame) error) error {
	for at := s.locate(id); at != 0; {
		seen := false
		_, err := s.readPieces(at, func(f frame) error {
			seen = seen || ID(f.key) == id
			return visit(f)
		})
		now := s.locate(id)
		switch {
		case seen, now == at && err != nil:
			return err
		case now == at:
			return damageAt(at, errNoPiece)
		}
		at = now
	}
	return ErrGone
}

// readPieces visits the live pieces of the batch at a position, and of the batches
// that the store reads along with it. It returns the position of the last.
func (s *shelf) readPieces(at Position, visit func(frame) error) (Position, error) {
	var failure error
	var live []frame
	err := s.store.Read(at, func(batch Batch) {
		if failure != nil {
			return
		}
		at = batch.Position
		live, failure = s.livePieces(batch, live[:0])
		for _, f := range live {
			if err := visit(f); err != nil {
				failure = damageAt(at, err)
			}
		}
	})
	return at, errors.Join(err, failure)
}

func (s *shelf) livePieces(batch Batch, live []frame) ([]frame, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := eachFrame(batch, func(f frame) error {
		if (f.kind == frameBody || f.kind == frameCopy) && s.index.locate(ID(f.key)) == batch.Position {
			live = append(live, f)
		}
		return nil
	})
	return live, err
}

// eachPiece visits the live pieces in the wanted batches, and perhaps a few more,
// until visit fails. It tells failed of each batch it cannot read, and stops if
// that returns an error.
func (s *shelf) eachPiece(wanted func(Position) bool, visit func(frame) error, failed func(Position, error) error) error {
	s.mu.Lock()
	batches := s.index.batches(wanted)
	s.mu.Unlock()
	var done Position
	var stop, err error
	for _, at := range batches {
		if at <= done {
			continue
		}
		done, err = s.readPieces(at, func(f frame) error {
			if stop == nil {
				stop = visit(f)
			}
			return nil
		})
		if stop == nil && err != nil {
			stop = failed(done, err)
		}
		if stop != nil {
			return stop
		}
	}
	return nil
}
