package journal

import (
	"errors"
	"fmt"
	"iter"
)

// FormatVersion numbers the stored format. A [Log] records it when it is
// created, and refuses to open one that is newer.
const FormatVersion = 1

// MinBatchBytes is the smallest cap that a [Store] may put on a batch.
const MinBatchBytes = 64 << 10

var (
	// ErrGone means that a body has neither a hold nor an entry any more.
	ErrGone = errors.New("the message is no longer stored")
	// ErrFull is matched by every refusal for want of space.
	ErrFull = errors.New("no room for new messages")
	// ErrNewerFormat means that a later version of Tidings wrote the data.
	ErrNewerFormat = errors.New("written by a newer version of Tidings")
	// ErrClosed is the result of using a journal or a log after Close.
	ErrClosed = errors.New("the journal is closed")
)

// A Position names a batch. Positions rise with every append and are never zero.
// The high half numbers a segment, the unit in which space is given back; what
// the low half counts is up to the store.
type Position uint64

// At returns the position with the given halves.
func At(segment, offset uint32) Position { return Position(segment)<<32 | Position(offset) }

// Segment returns the high half.
func (p Position) Segment() uint32 { return uint32(p >> 32) }

// Offset returns the low half.
func (p Position) Offset() uint32 { return uint32(p) }

// A Batch is what one position holds. Data is valid only until the next batch is handed over.
type Batch struct {
	Position Position
	Data     []byte
}

// A Segment is a run of batches that are dropped together.
type Segment struct {
	Number uint32
	Bytes  int64
}

// Traits are the fixed properties of a store.
type Traits struct {
	// BatchBytes caps a batch. It is at least [MinBatchBytes].
	BatchBytes int
	// DropsHeadOnly says that only the oldest segment can be dropped.
	DropsHeadOnly bool
	// TrimsTail says that after a crash, damage to the last append passes for an
	// interrupted write, unless a [Log.Mark] followed it.
	TrimsTail bool
}

// Space says how full a store is.
type Space struct {
	UsedBytes int64
	// FreeBytes is what new messages may still take. A store keeps a reserve
	// beyond it, for acknowledgements, checkpoints and copying.
	FreeBytes int64
	// Full is the refusal to give once FreeBytes are spent. It matches [ErrFull].
	Full error
}

// A Store keeps checksummed batches. One goroutine at a time appends, and one at
// a time drops. The other methods may be called at any time.
type Store interface {
	Traits() Traits
	// Append stores non-empty batches in order, with as many in flight as suits the
	// store, and returns their positions in a slice that the next Append may reuse.
	// It does not keep the batches. After an error any prefix of them may be stored.
	Append(batches [][]byte) ([]Position, error)
	// Read visits the batch at a position, and then any that follow and cost
	// little more to fetch. A batch that fails its checksum is never visited.
	Read(at Position, visit func(Batch)) error
	// Segments lists the segments, oldest first. The last is still being appended to.
	Segments() []Segment
	// Drop gives up a segment other than the last. After a crash it may be back.
	Drop(segment uint32) error
	Space() (Space, error)
}

// A Log is a durable [Store]: a batch survives a crash once Append returns, and
// after a failed Append the log takes no more until it is opened again.
type Log interface {
	Store
	// Scan yields every batch from a position (zero: the first ever) to the last one
	// appended before the call. Whatever is missing or unsound yields a
	// [*DamageError], after which the caller may go on.
	Scan(from Position) iter.Seq2[Batch, error]
	// Mark durably remembers one position. It counts as appending.
	Mark(at Position) error
	// Marked returns the position last marked, or zero.
	Marked() Position
	// Tend does slow housekeeping beside the appends. It counts as dropping.
	Tend() error
	// Scratch returns a local store that is empty when the log opens, and need not
	// survive a crash. An append to it may be tried again after a failure.
	Scratch() Store
	// Close releases the log. Further calls do nothing.
	Close() error
}

// A DamageError reports stored data that was once sound, and is not now.
type DamageError struct {
	// File is empty when the fault lies in what a sound batch says.
	File     string
	Position Position
	Problem  string
}

func (e *DamageError) Error() string {
	place := e.File
	if place == "" {
		place = fmt.Sprintf("segment %d", e.Position.Segment())
	}
	return fmt.Sprintf("journal damaged: %s, offset %d: %s; restore a backup, or salvage what is sound with tidings verify",
		place, e.Position.Offset(), e.Problem)
}

func damageAt(at Position, problem error) error {
	return &DamageError{Position: at, Problem: problem.Error()}
}
