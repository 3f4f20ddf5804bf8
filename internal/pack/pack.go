// Package pack writes and reads the fields of stored records: bytes, varints and
// length-prefixed strings, in an order that each record's owner defines.
package pack

import (
	"encoding/binary"
	"errors"
)

// ErrTruncated means that a record ended inside a field.
var ErrTruncated = errors.New("record ends inside a field")

// A Writer is a record under construction. Each method returns it, extended.
type Writer []byte

// Byte appends one byte.
func (w Writer) Byte(v byte) Writer { return append(w, v) }

// Bool appends 0 or 1.
func (w Writer) Bool(v bool) Writer {
	if v {
		return append(w, 1)
	}
	return append(w, 0)
}

// Uint appends a varint.
func (w Writer) Uint(v uint64) Writer { return binary.AppendUvarint(w, v) }

// Int appends a zigzag varint.
func (w Writer) Int(v int64) Writer { return binary.AppendVarint(w, v) }

// String appends a length and the text.
func (w Writer) String(v string) Writer { return append(w.Uint(uint64(len(v))), v...) }

// Bytes appends a length and the bytes.
func (w Writer) Bytes(v []byte) Writer { return append(w.Uint(uint64(len(v))), v...) }

// A Reader reads what a [Writer] wrote. After a failure every field reads as
// zero, so the caller checks [Reader.Err] once, at the end.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from b. The slices it returns point into b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.rest, r.err = nil, ErrTruncated
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// String reads length-prefixed text.
func (r *Reader) String() string { return string(r.Bytes()) }

// Bytes reads length-prefixed bytes.
func (r *Reader) Bytes() []byte { return r.take(r.Uint()) }

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.take(uint64(len(r.rest))) }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.err = nil, ErrTruncated
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}
