package journal

import (
	"github.com/tidings-mq/tidings/internal/pack"
)

// The kinds of page, which is the first byte of an image. The values are stored.
const (
	pageOfBodies = iota + 1
	pageOfEntries
	pageOfFacts
)

// A page is a part of the ledger that a checkpoint writes as a whole, or not at all.
type page interface {
	encode() pack.Writer
	state() *pageState
}

// An image is what a page held when a checkpoint began.
//
// It is encoded as late as can be: when the checkpoint gets to it, or just before
// the page changes. So a checkpoint is exact, and yet never stops the writer for long.
type image struct {
	source page   // until it is encoded
	data   []byte // from then until it is written

	key       uint64
	positions []Position // of its frames, once written
	bytes     int
}

func (i *image) encode() {
	if i.source != nil {
		i.data, i.source = i.source.encode(), nil
	}
}

// pageState is embedded in every page.
type pageState struct {
	image *image // nil if the page has changed since a checkpoint last began
}

func (s *pageState) state() *pageState { return s }

// touch must be called before a page changes.
func (s *pageState) touch() {
	if s.image != nil {
		s.image.encode()
		s.image = nil
	}
}

// sparse says whether a slice of the given length is worth rebuilding for what is live in it.
func sparse(live, length int) bool { return length >= 32 && live < length/4 }
