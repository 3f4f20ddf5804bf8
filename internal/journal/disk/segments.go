package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A segmentSet is a series of numbered files of blocks. The log and the scratch
// store differ in how they write theirs, and share the rest.
type segmentSet struct {
	fs     vfs.FS
	dir    string
	suffix string
	salt   uint64

	// reading is read-locked while a file is open for reading, which on Windows
	// would keep it from being renamed or removed.
	reading sync.RWMutex

	mu       sync.Mutex
	segments []journal.Segment // in order; Bytes is the size of the file
	end      journal.Position  // where the next block goes

	// The appender alone uses these.
	file      vfs.File // the last segment
	tag       tag
	buffer    []byte // blocks that are still to be written at end
	positions []journal.Position
}

func (s *segmentSet) path(segment uint32) string {
	return filepath.Join(s.dir, fmt.Sprintf("%010d%s", segment, s.suffix))
}

// among picks this set's files from a directory listing, in order.
func (s *segmentSet) among(sizes map[string]int64) []journal.Segment {
	var segments []journal.Segment
	for name, size := range sizes {
		number, err := strconv.ParseUint(strings.TrimSuffix(name, s.suffix), 10, 32)
		if err == nil && name == filepath.Base(s.path(uint32(number))) {
			segments = append(segments, journal.Segment{Number: uint32(number), Bytes: size})
		}
	}
	slices.SortFunc(segments, func(a, b journal.Segment) int { return cmp.Compare(a.Number, b.Number) })
	return segments
}

func (s *segmentSet) damage(at journal.Position, problem string) error {
	return &journal.DamageError{File: s.path(at.Segment()), Position: at, Problem: problem}
}

// openCursor opens the segment of a position.
func (s *segmentSet) openCursor(at journal.Position) (*cursor, error) {
	file, err := s.fs.Open(s.path(at.Segment()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.damage(at, "the file is missing")
	}
	if err != nil {
		return nil, err
	}
	buffer, _ := windows.Get().(*[maxBlockBytes]byte)
	return &cursor{file: file, tag: tagOf(s.salt, at.Segment()), buffer: buffer}, nil
}

// unsound explains why a cursor found no block where one must be.
func (s *segmentSet) unsound(c *cursor, at journal.Position) error {
	short := len(c.view(at.Offset(), headerBytes)) < headerBytes
	switch {
	case c.err != nil:
		return c.err
	case short:
		return s.damage(at, "the file is cut short")
	default:
		return s.damage(at, "a batch fails its checksum")
	}
}

// Traits implements [journal.Store].
func (s *segmentSet) Traits() journal.Traits {
	return journal.Traits{BatchBytes: batchBytes, TrimsTail: true}
}

// Read implements [journal.Store], with one read of the file.
func (s *segmentSet) Read(at journal.Position, visit func(journal.Batch)) error {
	s.reading.RLock()
	c, err := s.openCursor(at)
	if err != nil {
		s.reading.RUnlock()
		return err
	}
	b, sound := c.at(at.Offset())
	if !sound || b.seals() {
		err = s.unsound(c, at)
	}
	c.freeze()
	s.reading.RUnlock()
	defer c.close()
	for ; sound && !b.seals(); b, sound = c.at(b.end()) {
		visit(journal.Batch{Position: journal.At(at.Segment(), b.offset), Data: b.data})
	}
	return err
}

// Segments implements [journal.Store].
func (s *segmentSet) Segments() []journal.Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.segments)
}

// forget takes a segment off the list, and waits until nobody is reading its file.
func (s *segmentSet) forget(number uint32) (journal.Segment, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	index := slices.IndexFunc(s.segments, func(segment journal.Segment) bool { return segment.Number == number })
	if index < 0 || number == s.end.Segment() {
		return journal.Segment{}, fmt.Errorf("drop %s: it is not a finished segment", s.path(number))
	}
	segment := s.segments[index]
	s.segments = slices.Delete(s.segments, index, index+1)
	return segment, nil
}

// usage returns the size of the files, and the part of that which is not written yet.
func (s *segmentSet) usage() (total, vacant int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range s.segments {
		total += segment.Bytes
		if segment.Number == s.end.Segment() {
			vacant = segment.Bytes - int64(s.end.Offset())
		}
	}
	return total, vacant
}

// begin makes an open file the last segment.
func (s *segmentSet) begin(segment journal.Segment, file vfs.File) error {
	previous := s.file
	s.file, s.tag = file, tagOf(s.salt, segment.Number)
	s.mu.Lock()
	s.segments, s.end = append(s.segments, segment), journal.At(segment.Number, 0)
	s.mu.Unlock()
	if previous == nil {
		return nil
	}
	return previous.Close()
}

// fits reports whether a batch, and a seal after it, fit a segment of the given size.
func (s *segmentSet) fits(batch []byte, capacity int64) bool {
	return s.file != nil && int64(s.end.Offset())+int64(len(s.buffer)+len(batch)+2*headerBytes) <= capacity
}

// stage adds a block to the buffer, and returns its position.
func (s *segmentSet) stage(batch []byte) journal.Position {
	at := s.end + journal.Position(len(s.buffer))
	s.buffer = s.tag.appendBlock(s.buffer, block{offset: at.Offset(), synced: s.end.Offset(), data: batch})
	return at
}

// write writes the staged blocks, and returns the position after them.
func (s *segmentSet) write() (journal.Position, error) {
	n, err := s.file.WriteAt(s.buffer, int64(s.end.Offset()))
	s.buffer = s.buffer[:0]
	return s.end + journal.Position(n), err
}

func checkBatches(batches [][]byte) error {
	for _, batch := range batches {
		if len(batch) == 0 || len(batch) > batchBytes {
			return fmt.Errorf("a batch of %d bytes is not between 1 and %d", len(batch), batchBytes)
		}
	}
	return nil
}
