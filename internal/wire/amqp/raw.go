package amqp

import (
	"encoding/binary"
	"iter"
	"math"
)

// A Raw is exactly one encoded value, as [Cut] delimits it. An empty Raw reads as
// null. Its methods allocate nothing, and what they return points into it.
type Raw []byte

// Cut splits the first value off b. It does not look inside lists, maps or arrays.
func Cut(b []byte) (value Raw, rest []byte, err error) {
	if n := shortLength(b); n <= len(b) {
		return Raw(b[:n:n]), b[n:], nil
	}
	end := 0
	for wanted := 1; wanted > 0; {
		if end >= len(b) {
			return nil, nil, errTruncated
		}
		code := b[end]
		end++
		if code == codeDescribed {
			wanted++
			continue
		}
		n, err := width(code, b[end:])
		if err != nil {
			return nil, nil, err
		}
		end += n
		wanted--
	}
	return Raw(b[:end:end]), b[end:], nil
}

var fixedWidths = [16]uint8{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16}

// shortLength returns the length of the usual value, whose format has a fixed width
// or a one-byte size. For any other it returns more than len(b).
func shortLength(b []byte) int {
	switch {
	case len(b) < 2 || b[0] < codeNull:
	case b[0] < codeBinary8:
		return 1 + int(fixedWidths[b[0]>>4])
	case b[0]&wide == 0:
		return 2 + int(b[1])
	}
	return math.MaxInt
}

// width returns how many bytes of b belong to a value of the given format.
func width(code byte, b []byte) (int, error) {
	var n uint64
	switch {
	case code < codeNull:
		return 0, unknownFormat(code)
	case code < codeBinary8:
		n = uint64(fixedWidths[code>>4])
	case len(b) < sizeWidth(code):
		return 0, errTruncated
	case code&wide == 0:
		n = 1 + uint64(b[0])
	default:
		n = 4 + uint64(binary.BigEndian.Uint32(b))
	}
	if n > uint64(len(b)) {
		return 0, errTruncated
	}
	return int(n), nil
}

// sizeWidth returns the width of the size and count of a variable-width format.
func sizeWidth(code byte) int {
	if code&wide == 0 {
		return 1
	}
	return 4
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

func (r Raw) code() byte {
	if len(r) == 0 {
		return codeNull
	}
	return r[0]
}

// is reports whether r has a variable-width format, in its short or its wide form.
func (r Raw) is(code byte) bool { return r.code()&^wide == code }

// IsNull reports whether the value is null or absent.
func (r Raw) IsNull() bool { return r.code() == codeNull }

// IsString reports whether the value is a string.
func (r Raw) IsString() bool { return r.is(codeString8) }

// IsBinary reports whether the value is binary.
func (r Raw) IsBinary() bool { return r.is(codeBinary8) }

// IsList reports whether the value is a list.
func (r Raw) IsList() bool { return r.is(codeList8) || r.code() == codeList0 }

// IsMap reports whether the value is a map.
func (r Raw) IsMap() bool { return r.is(codeMap8) }

// Bytes returns the content of a string, a symbol or binary, and otherwise nil.
func (r Raw) Bytes() []byte {
	if r.IsString() || r.is(codeSymbol8) || r.IsBinary() {
		return r[1+sizeWidth(r[0]):]
	}
	return nil
}

// Bool returns the value of a boolean.
func (r Raw) Bool() (v, ok bool) {
	switch r.code() {
	case codeTrue, codeFalse:
		return r[0] == codeTrue, true
	case codeBool:
		return r[1] != 0, true
	}
	return false, false
}

// Uint returns the value of an unsigned integer of any width.
func (r Raw) Uint() (v uint64, ok bool) {
	switch r.code() {
	case codeUint0, codeUlong0, codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		return bigEndian(r[1:]), true
	}
	return 0, false
}

// Int returns the value of a timestamp, or of any integer that fits.
func (r Raw) Int() (v int64, ok bool) {
	switch r.code() {
	case codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong, codeTimestamp:
		return signed(r[1:]), true
	}
	if n, ok := r.Uint(); ok && n <= math.MaxInt64 {
		return int64(n), true
	}
	return 0, false
}

func signed(b []byte) int64 {
	unused := 64 - 8*len(b)
	return int64(bigEndian(b)<<unused) >> unused
}

// Described takes a described value apart. For any other value, and for a symbolic
// descriptor that AMQP does not define, the descriptor equals none of the constants.
func (r Raw) Described() (Descriptor, Raw) {
	if r.code() != codeDescribed {
		return unknownType, nil
	}
	if len(r) > 3 && r[1] == codeSmallUlong {
		return Descriptor(r[2]), r[3:]
	}
	descriptor, value, _ := Cut(r[1:])
	if n, ok := descriptor.Uint(); ok {
		return Descriptor(n), value
	}
	if known, ok := descriptorNames[string(descriptor.Bytes())]; ok {
		return known, value
	}
	return unknownType, value
}

// elements returns the count and the bytes of the elements of a list, map or array,
// given what follows its format code. The count never exceeds the number of bytes.
func elements(code byte, b []byte) (count int, rest []byte, err error) {
	if code == codeList0 {
		return 0, nil, nil
	}
	w := sizeWidth(code)
	if len(b) < 2*w {
		return 0, nil, errTruncated
	}
	n, rest := bigEndian(b[w:2*w]), b[2*w:]
	if n > uint64(len(rest)) {
		return 0, nil, malformed("a count of %d exceeds the %d bytes that hold the elements", n, len(rest))
	}
	if code&^wide == codeMap8 && n%2 != 0 {
		return 0, nil, malformed("a map has a key without a value")
	}
	return int(n), rest, nil
}

// Fields fills into with the first items of a list. A null has no items.
func (r Raw) Fields(into []Raw) error {
	f := readList(r)
	for i := range into {
		into[i] = f.next()
	}
	return f.err
}

// Pairs yields the keys and values of a map, up to any damage: see [Raw.CheckMap].
func (r Raw) Pairs() iter.Seq2[Raw, Raw] {
	return func(yield func(Raw, Raw) bool) {
		for f := readMap(r); f.left > 0; {
			key, value := f.next(), f.next()
			if f.err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// CheckMap returns an error unless r is null, or a map with all of its entries.
func (r Raw) CheckMap() error {
	f := readMap(r)
	for f.left > 0 {
		f.next()
	}
	return f.err
}

// Lookup returns what a map holds under a string or symbol, or an empty Raw.
func (r Raw) Lookup(key string) Raw {
	for k, v := range r.Pairs() {
		if string(k.Bytes()) == key {
			return v
		}
	}
	return nil
}
