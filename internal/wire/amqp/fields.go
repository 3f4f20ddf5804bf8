package amqp

import "math"

// fields reads the items of a list or map in order. Items past the end are null.
// After a failure every item is null, so the caller checks err once, at the end.
type fields struct {
	rest []byte
	left int
	err  error
}

func readList(r Raw) fields { return readCompound(r, r.IsList(), "a list") }
func readMap(r Raw) fields  { return readCompound(r, r.IsMap(), "a map") }

func readCompound(r Raw, fits bool, want string) (f fields) {
	if fits {
		f.left, f.rest, f.err = elements(r[0], r[1:])
	} else {
		f.expect(r, false, want)
	}
	return f
}

func (f *fields) fail(err error) {
	if err != nil && f.err == nil {
		f.err, f.left = err, 0
	}
}

// expect fails unless r is null or, as fits says, of the wanted type.
func (f *fields) expect(r Raw, fits bool, want string) {
	if !fits && !r.IsNull() {
		f.fail(malformed("found a value of format 0x%02x where %s belongs", r[0], want))
	}
}

func (f *fields) next() Raw {
	if f.left == 0 {
		return nil
	}
	f.left--
	value, rest, err := Cut(f.rest)
	f.rest = rest
	f.fail(err)
	return value
}

func (f *fields) skip(n int) {
	for range n {
		f.next()
	}
}

func (f *fields) bool() bool {
	r := f.next()
	v, ok := r.Bool()
	f.expect(r, ok, "a boolean")
	return v
}

func (f *fields) number(limit uint64) Optional[uint64] {
	r := f.next()
	v, ok := r.Uint()
	f.expect(r, ok && v <= limit, "an unsigned integer in range")
	return Optional[uint64]{v, ok}
}

func (f *fields) optionalUint() Optional[uint32] {
	n := f.number(math.MaxUint32)
	return Optional[uint32]{uint32(n.Value), n.Set}
}

func (f *fields) optionalUshort() Optional[uint16] {
	n := f.number(math.MaxUint16)
	return Optional[uint16]{uint16(n.Value), n.Set}
}

func (f *fields) ubyte(fallback uint8) uint8 {
	return uint8(f.number(math.MaxUint8).Or(uint64(fallback)))
}

func (f *fields) uint() uint32 { return f.optionalUint().Value }

func (f *fields) mandatoryUint(name string) uint32 {
	n := f.optionalUint()
	if !n.Set {
		f.fail(malformed("the mandatory field %s is missing", name))
	}
	return n.Value
}

func (f *fields) timestamp() Timestamp {
	r := f.next()
	v, ok := r.Int()
	f.expect(r, ok, "a timestamp")
	return Timestamp(v)
}

func (f *fields) bytes() []byte {
	r := f.next()
	b := r.Bytes()
	f.expect(r, b != nil, "text or binary")
	return b
}

func (f *fields) string() string { return string(f.bytes()) }
func (f *fields) symbol() Symbol { return Symbol(f.bytes()) }

func (f *fields) value() any { return f.decode(f.next()) }

func (f *fields) decode(r Raw) any {
	v, err := r.Decode()
	f.fail(err)
	return v
}

func (f *fields) pairs() Map {
	r := f.next()
	m, ok := f.decode(r).(Map)
	f.expect(r, ok, "a map")
	return m
}

// symbols reads a field that holds one symbol or several (AMQP 1.4, "multiple").
func (f *fields) symbols() []Symbol {
	r := f.next()
	v := f.decode(r)
	items, several := v.([]any)
	if !several && v != nil {
		items = []any{v}
	}
	var symbols []Symbol
	for _, item := range items {
		switch name := item.(type) {
		case Symbol:
			symbols = append(symbols, name)
		case string:
			symbols = append(symbols, Symbol(name))
		default:
			f.expect(r, false, "an array of symbols")
		}
	}
	return symbols
}

// composite reads a described list, or returns false for a null.
func (f *fields) composite() (Descriptor, fields, bool) {
	r := f.next()
	if r.IsNull() {
		return unknownType, fields{}, false
	}
	descriptor, list := r.Described()
	return descriptor, readList(list), true
}

func (f *fields) unexpected(d Descriptor, want string) {
	f.fail(malformed("found descriptor 0x%x where %s belongs", uint64(d), want))
}
