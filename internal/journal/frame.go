package journal

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// A frameKind says what a frame is part of. The values are stored.
type frameKind uint8

const (
	frameBody    frameKind = iota + 1 // a piece of a body; the key is the piece's ID
	frameCopy                         // the same, copied forward
	frameRecord                       // the operations of one or more commits
	framePage                         // a checkpoint page; the key tells it from its neighbours
	frameRoot                         // the list of a checkpoint's pages
	frameImport                       // key 1 opens a restore or salvage, and key 0 completes it
	frameKindEnd                      // not a kind
)

// edges says whether a frame begins its item, ends it, both or neither.
type edges uint8

const (
	first edges = 1 << iota
	last
	whole     = first | last
	edgesBits = 2
)

const (
	frameHeaderBytes = 16 // at most
	// pieceBytes is the most that one frame carries. It is a constant of the
	// format, so that a body has the same pieces in every log.
	pieceBytes = MinBatchBytes - frameHeaderBytes
)

// A frame is the unit within a batch. A large item is cut into several.
type frame struct {
	kind  frameKind
	edges edges
	key   uint64
	data  []byte
}

// eachFrame visits the frames of a batch, and stops at the first error.
func eachFrame(batch Batch, visit func(frame) error) error {
	r := pack.NewReader(batch.Data)
	for r.Len() > 0 {
		head := r.Byte()
		f := frame{frameKind(head >> edgesBits), edges(head) & whole, r.Uint(), r.Bytes()}
		err := r.Err()
		switch {
		case err != nil:
		case f.kind == 0 || f.kind >= frameKindEnd:
			err = fmt.Errorf("unknown kind of frame %d", f.kind)
		case f.key >= idLimit || len(f.data) > pieceBytes:
			err = errors.New("a frame is out of range")
		default:
			err = visit(f)
		}
		if err != nil {
			return damageAt(batch.Position, err)
		}
	}
	return nil
}

// An assembler joins the frames of an item.
type assembler struct {
	data []byte
	open bool
}

// add returns the item once f completes it. An item whose end was lost in a crash
// is discarded when the next begins.
func (a *assembler) add(f frame) (item []byte, complete bool) {
	if f.edges&first != 0 {
		*a = assembler{open: true}
	}
	switch {
	case !a.open:
		return nil, false
	case f.edges == whole:
		item = f.data
	case f.edges&last != 0:
		a.data = append(a.data, f.data...)
		item = a.data
	default:
		a.data = append(a.data, f.data...)
		return nil, false
	}
	*a = assembler{}
	return item, true
}

// A batcher packs frames into batches, and hands them to a sink whenever it holds
// enough. After the sink fails it discards everything, so that the caller checks
// once, at flush.
type batcher struct {
	batchBytes int
	flushBytes int
	sink       func(batches [][]byte) error

	buffer  []byte
	start   int      // of the open batch in buffer
	batches [][]byte // the closed ones
	header  []byte
	err     error
}

// body adds a message, in pieces if it is large.
func (b *batcher) body(id ID, m *message.Message) {
	b.header = m.AppendHeader(b.header[:0])
	b.cut(frameBody, uint64(id), idStep, b.header, m.Data)
}

// maxPieces bounds the number of frames that body makes of m.
func maxPieces(m *message.Message) int { return 1 + weigh(m)/pieceBytes }

// item adds anything but a body.
func (b *batcher) item(kind frameKind, key uint64, data []byte) { b.cut(kind, key, 0, nil, data) }

// cut adds head and tail as one item. The key rises by step from frame to frame.
func (b *batcher) cut(kind frameKind, key, step uint64, head, tail []byte) {
	for edge := first; edge&last == 0; key += step {
		fromHead := min(len(head), pieceBytes)
		fromTail := min(len(tail), pieceBytes-fromHead)
		if fromHead == len(head) && fromTail == len(tail) {
			edge |= last
		}
		b.add(frame{kind, edge, key, head[:fromHead]}, tail[:fromTail])
		head, tail, edge = head[fromHead:], tail[fromTail:], edge&^first
	}
}

// add adds one frame, whose data goes on in more.
func (b *batcher) add(f frame, more []byte) {
	size := len(f.data) + len(more)
	if len(b.buffer)-b.start+frameHeaderBytes+size > b.batchBytes {
		b.closeBatch()
		if len(b.buffer) >= b.flushBytes {
			b.drain()
		}
	}
	b.buffer = pack.Writer(b.buffer).Byte(byte(f.kind)<<edgesBits | byte(f.edges)).Uint(f.key).Uint(uint64(size))
	b.buffer = append(append(b.buffer, f.data...), more...)
}

func (b *batcher) closeBatch() {
	if len(b.buffer) > b.start {
		b.batches = append(b.batches, b.buffer[b.start:])
		b.start = len(b.buffer)
	}
}

func (b *batcher) drain() {
	if b.err == nil && len(b.batches) > 0 {
		b.err = b.sink(b.batches)
	}
	clear(b.batches)
	b.buffer, b.start, b.batches = b.buffer[:0], 0, b.batches[:0]
}

// flush hands over all that is left, and returns the sink's first failure.
func (b *batcher) flush() error {
	b.closeBatch()
	b.drain()
	return b.err
}
