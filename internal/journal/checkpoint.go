package journal

import (
	"errors"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/pack"
)

// A checkpoint is the ledger as it was just after one batch. Its root lists an
// image of every page; most were written for earlier checkpoints.
type checkpoint struct {
	after  Position
	lastID ID
	images []*image

	// pinned has the bytes of the images in each segment.
	pinned    map[uint32]int64
	rootBytes int64
	// writtenBytes is what this checkpoint added to the log.
	writtenBytes int64
	began        time.Time
}

func (c *checkpoint) needs() needs {
	return needs{horizon: c.after.Segment(), pinned: c.pinned, costBytes: c.rootBytes}
}

// pin works out which segments the images keep.
func (c *checkpoint) pin() {
	c.pinned = map[uint32]int64{}
	for _, i := range c.images {
		for _, at := range i.positions {
			c.pinned[at.Segment()] += int64(1 + i.bytes/len(i.positions))
		}
	}
}

func (c *checkpoint) encodeRoot() []byte {
	w := pack.Writer(nil).Uint(uint64(c.after)).Uint(uint64(c.lastID))
	var previous Position
	for _, i := range c.images {
		w = w.Uint(i.key).Uint(uint64(len(i.positions)))
		for _, at := range i.positions {
			w, previous = w.Int(int64(at-previous)), at
		}
	}
	return w
}

func decodeRoot(data []byte) (*checkpoint, error) {
	r := pack.NewReader(data)
	c := &checkpoint{after: Position(r.Uint()), lastID: ID(r.Uint()), rootBytes: int64(len(data))}
	var at Position
	for r.Len() > 0 {
		i := &image{key: r.Uint()}
		for count := r.Uint(); count > 0 && r.Err() == nil; count-- {
			at += Position(r.Int())
			i.positions = append(i.positions, at)
		}
		if len(i.positions) == 0 {
			return nil, errors.New("a checkpoint lists a page that is nowhere")
		}
		c.images = append(c.images, i)
	}
	return c, r.Err()
}

// beginCheckpoint fixes what a checkpoint will hold, and returns the images that
// it must write: those of changed pages, and of pages in the segments to vacate.
func (l *ledger) beginCheckpoint(vacate map[uint32]bool) (c *checkpoint, owed []*image) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c = &checkpoint{after: l.applied, lastID: l.lastID, began: time.Now()}
	l.tailBytes = 0
	vacated := func(at Position) bool { return vacate[at.Segment()] }
	for _, p := range l.pages() {
		state := p.state()
		if state.image == nil || slices.ContainsFunc(state.image.positions, vacated) {
			state.image = &image{source: p, key: uint64(len(owed))}
			owed = append(owed, state.image)
		}
		c.images = append(c.images, state.image)
	}
	return c, owed
}

// takeData returns an image's bytes, once.
func (l *ledger) takeData(i *image) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	i.encode()
	data := i.data
	i.data, i.bytes = nil, len(data)
	return data
}

// writeCheckpoint writes the changed pages and a root, in short turns with the
// writer, and then marks the root. The caller holds j.maintaining.
func (j *Journal) writeCheckpoint(vacate map[uint32]bool) error {
	j.writing.Lock()
	c, owed := j.ledger.beginCheckpoint(vacate)
	j.writing.Unlock()

	var root Position
	out := j.background(func(batch Batch) error {
		c.writtenBytes += int64(len(batch.Data))
		return eachFrame(batch, func(f frame) error {
			if f.kind == framePage {
				owed[f.key].positions = append(owed[f.key].positions, batch.Position)
			} else if f.edges&first != 0 {
				root = batch.Position
			}
			return nil
		})
	})
	for _, i := range owed {
		out.item(framePage, i.key, j.ledger.takeData(i))
	}
	if err := out.flush(); err != nil {
		return err
	}
	data := c.encodeRoot()
	out.item(frameRoot, 0, data)
	if err := out.flush(); err != nil {
		return err
	}
	if err := j.mark(root); err != nil {
		return err
	}
	c.rootBytes = int64(len(data))
	c.pin()
	j.checkpoint = c
	j.counters.checkpoints.Add(1)
	return nil
}

func (j *Journal) mark(root Position) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if err := j.failure(); err != nil {
		return err
	}
	j.unvouched = false
	return j.log.Mark(root)
}
