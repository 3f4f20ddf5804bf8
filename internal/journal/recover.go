package journal

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"
)

const progressInterval = 3 * time.Second

// A recovery rebuilds a ledger from the marked checkpoint and the batches after it.
// It writes nothing.
type recovery struct {
	log    Log
	ledger *ledger
	logger *slog.Logger
	// failed hears of each fault. Recovery goes on past it if that returns nil.
	failed func(error) error

	checkpoint *checkpoint
	// incomplete is set when recovery went on without a part of the checkpoint.
	incomplete bool
	// pages has the page frames of the batches read last.
	pages    map[pageAddress][]frame
	reported time.Time
}

type pageAddress struct {
	at  Position
	key uint64
}

func newRecovery(log Log, bodies *cache, logger *slog.Logger) *recovery {
	return &recovery{
		log: log, ledger: newLedger(log, bodies), logger: logger, failed: func(err error) error { return err },
		checkpoint: &checkpoint{}, pages: map[pageAddress][]frame{}, reported: time.Now(),
	}
}

func (r *recovery) run() error {
	if err := r.loadCheckpoint(); err != nil {
		return err
	}
	if err := r.replay(r.checkpoint.after); err != nil {
		return err
	}
	if r.ledger.importing {
		return r.failed(errors.New("the journal holds an unfinished restore; empty its directory and restore again"))
	}
	return nil
}

func (r *recovery) loadCheckpoint() error {
	at := r.log.Marked()
	if at == 0 {
		return nil
	}
	c, err := r.readRoot(at)
	if err != nil {
		r.incomplete = true
		return r.failed(err)
	}
	r.checkpoint, r.ledger.applied, r.ledger.lastID = c, c.after, c.lastID
	slices.SortStableFunc(c.images, func(a, b *image) int { return cmp.Compare(a.positions[0], b.positions[0]) })
	for done, i := range c.images {
		r.progress("loading the checkpoint", done, len(c.images))
		if err := r.loadPage(i); err != nil {
			r.incomplete = true
			if err := r.failed(err); err != nil {
				return err
			}
		}
	}
	r.ledger.pagesLoaded()
	c.pin()
	return nil
}

func (r *recovery) readRoot(at Position) (*checkpoint, error) {
	var root assembler
	var c *checkpoint
	for batch, err := range r.log.Scan(at) {
		if err == nil {
			err = eachFrame(batch, func(f frame) (err error) {
				if f.kind != frameRoot {
					return nil
				}
				if data, complete := root.add(f); complete {
					c, err = decodeRoot(data)
				}
				return err
			})
		}
		if err != nil || c != nil {
			return c, err
		}
	}
	return nil, damageAt(at, errors.New("the checkpoint is not there"))
}

func (r *recovery) loadPage(i *image) error {
	var parts assembler
	for _, at := range slices.Compact(slices.Clone(i.positions)) {
		frames, err := r.pageFrames(pageAddress{at, i.key})
		if err != nil {
			return err
		}
		for _, f := range frames {
			data, complete := parts.add(f)
			if !complete {
				continue
			}
			p, err := r.ledger.loadPage(data)
			if err != nil {
				return damageAt(at, err)
			}
			i.bytes, p.state().image = len(data), i
			return nil
		}
	}
	return damageAt(i.positions[0], errors.New("a page of the checkpoint is not there"))
}

// pageFrames returns what one batch holds of one page.
func (r *recovery) pageFrames(address pageAddress) ([]frame, error) {
	if frames, read := r.pages[address]; read {
		return frames, nil
	}
	clear(r.pages)
	var failure error
	err := r.log.Read(address.at, func(batch Batch) {
		failure = errors.Join(failure, eachFrame(batch, func(f frame) error {
			if f.kind == framePage {
				f.data = bytes.Clone(f.data)
				address := pageAddress{batch.Position, f.key}
				r.pages[address] = append(r.pages[address], f)
			}
			return nil
		}))
	})
	return r.pages[address], errors.Join(err, failure)
}

// replay applies the batches after a position.
func (r *recovery) replay(after Position) error {
	segments := slices.DeleteFunc(r.log.Segments(), func(s Segment) bool { return s.Number < after.Segment() })
	done := 0
	for batch, err := range r.log.Scan(after) {
		if err == nil && batch.Position != after {
			if batch.Position.Segment() != r.ledger.applied.Segment() {
				done++
			}
			r.progress("replaying the log", done, max(done, len(segments)))
			err = r.ledger.apply(batch)
			r.ledger.index.unused = r.ledger.index.unused[:0]
		}
		if err != nil {
			r.ledger.record = assembler{}
			if err := r.failed(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *recovery) progress(phase string, done, total int) {
	if time.Since(r.reported) >= progressInterval {
		r.reported = time.Now()
		r.logger.Info("recovering the journal", "phase", phase, "done", done, "of", total)
	}
}

// checkSegments makes sure that no segment with a live body has gone missing.
func (r *recovery) checkSegments() error {
	present := map[uint32]bool{}
	for _, segment := range r.log.Segments() {
		present[segment.Number] = true
	}
	for segment := range r.ledger.index.live {
		if !present[segment] {
			return r.ledger.eachPiece(
				func(at Position) bool { return !present[at.Segment()] },
				func(frame) error { return nil },
				func(_ Position, err error) error { return err })
		}
	}
	return nil
}
