package openwire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// An Entry is a named value of a map, such as a message's properties.
//
// A value is nil, bool, int8, [Char], int16, int32, int64, float32, float64,
// string, []byte, []Entry or []any.
type Entry struct {
	Name  string
	Value any
}

// A Char is a Java char.
type Char uint16

// Maps and lists that nest deeper, or hold more values in all, are refused.
const (
	MaxDepth  = 32
	MaxValues = 1 << 21
)

// The tags in front of values.
const (
	tagNull byte = iota
	tagBool
	tagByte
	tagChar
	tagShort
	tagInt
	tagLong
	tagDouble
	tagFloat
	tagString
	tagBytes
	tagMap
	tagList
	tagLongString
)

// A valueReader reads tagged values, within [MaxDepth] and [MaxValues].
type valueReader struct {
	input
	depth, values int
}

// CheckMap reports whether b is empty or a valid map, and shows visit, which may
// be nil, the name of each entry. It allocates nothing.
func CheckMap(b []byte, visit func(name Text)) error {
	r := valueReader{input: input{rest: b}}
	for n := r.outerCount(); n > 0 && r.err == nil; n-- {
		if name := r.short(); visit != nil {
			visit(name)
		}
		r.skip()
	}
	return r.err
}

// Lookup returns one value of an encoded map, or nil, and decodes no other.
func Lookup(b []byte, name string) any {
	var scratch [64]byte
	want := appendText(scratch[:0], name)
	r := valueReader{input: input{rest: b}}
	for n := r.outerCount(); n > 0 && r.err == nil; n-- {
		if !bytes.Equal(r.short(), want) {
			r.skip()
		} else if v := r.value(); r.err == nil {
			return v
		}
	}
	return nil
}

// ReadMap decodes a map. Its byte slices point into b.
func ReadMap(b []byte) ([]Entry, error) {
	r := valueReader{input: input{rest: b}}
	entries := r.entries(r.outerCount())
	return entries, r.err
}

// ReadStream decodes values that lie end to end. Its byte slices point into b.
func ReadStream(b []byte) ([]any, error) {
	r := valueReader{input: input{rest: b}}
	var values []any
	for len(r.rest) > 0 {
		r.spend(1)
		values = append(values, r.value())
	}
	return values, r.err
}

// outerCount reads the size of a map that may be absent.
func (r *valueReader) outerCount() int {
	if len(r.rest) == 0 {
		return 0
	}
	return r.count()
}

// count reads the size of a map or list, in which -1 stands for null.
func (r *valueReader) count() int {
	n := int(int32(r.uint32()))
	if n < -1 || n > len(r.rest) {
		r.fail(malformed("a map or list claims %d values in %d bytes", n, len(r.rest)))
	}
	if r.depth > MaxDepth {
		r.fail(malformed("maps and lists nest deeper than %d", MaxDepth))
	}
	if r.spend(max(n, 0)); r.err != nil {
		return 0
	}
	return max(n, 0)
}

func (r *valueReader) spend(values int) {
	if r.values += values; r.values > MaxValues {
		r.fail(malformed("there are more than %d values", MaxValues))
	}
}

func (r *valueReader) entries(count int) []Entry {
	var entries []Entry
	for ; count > 0 && r.err == nil; count-- {
		entries = append(entries, Entry{Text(r.short()).String(), r.value()})
	}
	return entries
}

func (r *valueReader) list(count int) []any {
	var values []any
	for ; count > 0 && r.err == nil; count-- {
		values = append(values, r.value())
	}
	return values
}

func (r *valueReader) value() any {
	tag := r.uint8()
	if tag != tagMap && tag != tagList {
		if payload := r.scalar(tag); r.err == nil {
			return scalarValue(tag, payload)
		}
		return nil
	}
	r.depth++
	defer func() { r.depth-- }()
	if tag == tagMap {
		return r.entries(r.count())
	}
	return r.list(r.count())
}

func (r *valueReader) skip() {
	tag := r.uint8()
	if tag != tagMap && tag != tagList {
		r.scalar(tag)
		return
	}
	r.depth++
	for n := r.count(); n > 0 && r.err == nil; n-- {
		if tag == tagMap {
			r.short()
		}
		r.skip()
	}
	r.depth--
}

var fixedSizes = [...]int{
	tagNull: 0, tagBool: 1, tagByte: 1, tagChar: 2, tagShort: 2, tagInt: 4, tagLong: 8, tagDouble: 8, tagFloat: 4,
}

// scalar returns the bytes of a value that holds no others.
func (r *valueReader) scalar(tag byte) []byte {
	switch {
	case int(tag) < len(fixedSizes):
		return r.take(fixedSizes[tag])
	case tag == tagString:
		return r.short()
	case tag == tagBytes || tag == tagLongString:
		return r.long()
	}
	r.fail(malformed("a value has the unknown tag %d", tag))
	return nil
}

func scalarValue(tag byte, b []byte) any {
	switch tag {
	case tagBool:
		return b[0] != 0
	case tagByte:
		return int8(b[0])
	case tagChar:
		return Char(binary.BigEndian.Uint16(b))
	case tagShort:
		return int16(binary.BigEndian.Uint16(b))
	case tagInt:
		return int32(binary.BigEndian.Uint32(b))
	case tagLong:
		return int64(binary.BigEndian.Uint64(b))
	case tagDouble:
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	case tagFloat:
		return math.Float32frombits(binary.BigEndian.Uint32(b))
	case tagString, tagLongString:
		return Text(b).String()
	case tagBytes:
		return b
	}
	return nil
}

// AppendMap encodes a map.
func AppendMap(b []byte, entries []Entry) ([]byte, error) {
	b = binary.BigEndian.AppendUint32(b, uint32(len(entries)))
	for _, e := range entries {
		name := TextOf(e.Name)
		if len(name) > MaxTextBytes {
			return nil, fmt.Errorf("the name %.40q is longer than OpenWire's %d bytes", e.Name, MaxTextBytes)
		}
		var err error
		if b, err = appendValue(appendShort(b, name), e.Value); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// AppendStream encodes values end to end.
func AppendStream(b []byte, values []any) ([]byte, error) {
	for _, v := range values {
		var err error
		if b, err = appendValue(b, v); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func appendValue(b []byte, value any) ([]byte, error) {
	order := binary.BigEndian
	switch v := value.(type) {
	case nil:
		return append(b, tagNull), nil
	case bool:
		return append(b, tagBool, boolByte(v)), nil
	case int8:
		return append(b, tagByte, byte(v)), nil
	case Char:
		return order.AppendUint16(append(b, tagChar), uint16(v)), nil
	case int16:
		return order.AppendUint16(append(b, tagShort), uint16(v)), nil
	case int32:
		return order.AppendUint32(append(b, tagInt), uint32(v)), nil
	case int64:
		return order.AppendUint64(append(b, tagLong), uint64(v)), nil
	case float64:
		return order.AppendUint64(append(b, tagDouble), math.Float64bits(v)), nil
	case float32:
		return order.AppendUint32(append(b, tagFloat), math.Float32bits(v)), nil
	case string:
		if t := TextOf(v); len(t) <= math.MaxInt16 {
			return appendShort(append(b, tagString), t), nil
		}
		return AppendLongText(append(b, tagLongString), []byte(v)), nil
	case []byte:
		return append(order.AppendUint32(append(b, tagBytes), uint32(len(v))), v...), nil
	case []Entry:
		return AppendMap(append(b, tagMap), v)
	case []any:
		return AppendStream(order.AppendUint32(append(b, tagList), uint32(len(v))), v)
	}
	return nil, fmt.Errorf("OpenWire has no form for a value of type %T", value)
}
