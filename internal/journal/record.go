package journal

import (
	"github.com/tidings-mq/tidings/internal/pack"
)

// An ID names a body. IDs start at 1, stay below 2^56 and rise with every Put,
// also across restarts: past every ID that was ever written to the log.
//
// Durable bodies have odd IDs and the others even ones. A body too large for one
// frame also uses up the next IDs of its parity, one for each further piece.
type ID uint64

const (
	idLimit = 1 << 56
	idStep  = 2
)

func (id ID) durable() bool { return id%idStep == 1 }

// A QueueID names a set of entries. It needs no declaring.
type QueueID uint64

// A Ticket names a commit. Tickets rise with every Commit, from 1 after Open.
type Ticket uint64

// A Table is a name space for facts.
type Table uint8

// An Entry is a queue's reference to a durable body. Only ID means anything to
// the journal. An entry costs least when all else but Priority is zero.
type Entry struct {
	ID              ID
	Group           uint64
	Expires, Due    int64
	Deliveries      uint16
	Priority, Flags uint8
}

// An entry's tag is its priority, if that is all it has to say, or one of these.
const (
	tagDetailed = 0xFE
	tagRemoved  = 0xFF // never stored
)

func (e Entry) tag() byte {
	if e.Priority < tagDetailed && e == (Entry{ID: e.ID, Priority: e.Priority}) {
		return e.Priority
	}
	return tagDetailed
}

// appendEntry writes e, with its ID as the distance from base.
func appendEntry(w pack.Writer, e Entry, base ID) pack.Writer {
	tag := e.tag()
	w = w.Uint(uint64(e.ID - base)).Byte(tag)
	if tag != tagDetailed {
		return w
	}
	return w.Byte(e.Priority).Byte(e.Flags).Uint(uint64(e.Deliveries)).Uint(e.Group).Int(e.Expires).Int(e.Due)
}

func readEntry(r *pack.Reader, base ID) Entry {
	e := Entry{ID: (base + ID(r.Uint())) % idLimit, Priority: r.Byte()}
	if e.Priority == tagDetailed {
		e.Priority, e.Flags, e.Deliveries = r.Byte(), r.Byte(), uint16(r.Uint())
		e.Group, e.Expires, e.Due = r.Uint(), r.Int(), r.Int()
	}
	return e
}

// The operations of a record. The values are stored.
const (
	opEnqueue = iota + 1
	opRemove
	opDropQueue
	opSet
	opDelete
)

// A Record is one atomic commit of any size. Its operations apply in order.
// The zero value is ready, and a record may be reused after Reset.
type Record struct {
	ops pack.Writer
}

// Enqueue inserts an entry, or replaces the one with its ID.
func (r *Record) Enqueue(q QueueID, e Entry) {
	r.ops = appendEntry(r.ops.Byte(opEnqueue).Uint(uint64(q)), e, 0)
}

// Remove removes an entry, if it is there.
func (r *Record) Remove(q QueueID, id ID) {
	r.ops = r.ops.Byte(opRemove).Uint(uint64(q)).Uint(uint64(id))
}

// DropQueue removes all of a queue's entries.
func (r *Record) DropQueue(q QueueID) {
	r.ops = r.ops.Byte(opDropQueue).Uint(uint64(q))
}

// Set stores a copy of value as a fact.
func (r *Record) Set(t Table, key string, value []byte) {
	r.ops = appendFactName(r.ops.Byte(opSet), t, key).Bytes(value)
}

// Delete removes a fact, if it is there.
func (r *Record) Delete(t Table, key string) {
	r.ops = appendFactName(r.ops.Byte(opDelete), t, key)
}

// Empty reports whether the record has no operations.
func (r *Record) Empty() bool { return len(r.ops) == 0 }

// Reset empties the record.
func (r *Record) Reset() { r.ops = recycle(r.ops) }

// appendFactName writes the table and the key as one string, which is the fact's name.
func appendFactName(w pack.Writer, t Table, key string) pack.Writer {
	return append(w.Uint(uint64(1+len(key))).Byte(byte(t)), key...)
}

// recycle empties a slice for reuse, unless one burst made it too large to keep.
func recycle[S ~[]E, E any](s S) S {
	const keepElements = 256 << 10
	if cap(s) > keepElements {
		return nil
	}
	return s[:0]
}
