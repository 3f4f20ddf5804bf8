package disk

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidings-mq/tidings/internal/journal"
)

// scratch is a [journal.Store] of files that are never synced, and that the next
// Open removes.
type scratch struct {
	segmentSet
	log *Log
}

func newScratch(l *Log) *scratch {
	return &scratch{segmentSet: segmentSet{fs: l.fs, dir: l.dir, suffix: ".scratch", salt: newSalt()}, log: l}
}

func (s *scratch) Append(batches [][]byte) ([]journal.Position, error) {
	if err := checkBatches(batches); err != nil {
		return nil, err
	}
	capacity := max(min(s.log.options.SegmentBytes, s.log.options.ScratchBytes/segmentsPerStore), minSegmentBytes)
	s.positions = s.positions[:0]
	for _, batch := range batches {
		if !s.fits(batch, capacity) {
			if err := s.roll(); err != nil {
				return nil, err
			}
		}
		s.positions = append(s.positions, s.stage(batch))
	}
	return s.positions, s.flush()
}

func (s *scratch) flush() error {
	if len(s.buffer) == 0 {
		return nil
	}
	end, err := s.write()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end, s.segments[len(s.segments)-1].Bytes = end, int64(end.Offset())
	return nil
}

func (s *scratch) roll() error {
	if err := s.flush(); err != nil {
		return err
	}
	next := journal.Segment{Number: s.end.Segment() + 1}
	file, err := s.fs.Create(s.path(next.Number))
	if err != nil {
		return err
	}
	return s.begin(next, file)
}

func (s *scratch) Drop(number uint32) error {
	if _, err := s.forget(number); err != nil {
		return err
	}
	return s.fs.Remove(s.path(number))
}

func (s *scratch) Space() (journal.Space, error) {
	used, _ := s.usage()
	space, err := s.log.diskSpace(used)
	if limit := s.log.options.ScratchBytes; limit-used < space.FreeBytes {
		space.FreeBytes = limit - used
		space.Full = fmt.Errorf("%w: non-persistent messages fill their %s of disk in %s; consume or purge them, or raise the limit",
			journal.ErrFull, humanize.IBytes(uint64(limit)), s.dir)
	}
	return space, err
}

// Close removes the files.
func (s *scratch) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	for _, segment := range s.Segments() {
		err = errors.Join(err, s.fs.Remove(s.path(segment.Number)))
	}
	return err
}
