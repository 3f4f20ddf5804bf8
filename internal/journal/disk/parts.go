package disk

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A Scratch is a scratch store on its own, for a log that is kept elsewhere.
type Scratch struct{ *scratch }

// OpenScratch removes the scratch files that a crash left in dir, which the caller
// must have to itself.
func OpenScratch(fs vfs.FS, dir string, o Options) (*Scratch, error) {
	if err := fs.MakeDir(dir); err != nil {
		return nil, err
	}
	volume, err := fs.Space(dir)
	if err != nil {
		return nil, err
	}
	s := newScratch(&Log{segmentSet: segmentSet{fs: fs, dir: dir}, options: o.withDefaults(volume)})
	sizes, err := fs.List(dir)
	for _, segment := range s.among(sizes) {
		err = errors.Join(err, fs.Remove(s.path(segment.Number)))
	}
	if err != nil {
		return nil, fmt.Errorf("empty %s: %w", dir, err)
	}
	return &Scratch{s}, nil
}

// SegmentBytes is the size of segment that suits the store's limit and this disk.
func (s *Scratch) SegmentBytes() int64 { return s.log.options.SegmentBytes }

// Room measures what the disk that holds dir leaves for new messages.
func Room(fs vfs.FS, dir string, o Options) (journal.Space, error) {
	volume, err := fs.Space(dir)
	if err != nil {
		return journal.Space{}, err
	}
	return (&Log{segmentSet: segmentSet{fs: fs, dir: dir}, options: o.withDefaults(volume)}).diskSpace(0)
}

// Files lists those of a log's files that are in dir, the manifest last.
func Files(fs vfs.FS, dir string) ([]string, error) {
	sizes, err := fs.List(dir)
	set := segmentSet{dir: dir, suffix: ".segment"}
	var paths []string
	for _, segment := range set.among(sizes) {
		paths = append(paths, set.path(segment.Number))
	}
	if _, found := sizes[manifestName]; found {
		paths = append(paths, filepath.Join(dir, manifestName))
	}
	return paths, err
}
