package amqp

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// An Encoder is a buffer under construction. Each method returns it, extended by a
// value in its shortest encoding.
//
// A list or map starts with [Encoder.Open] and ends with a call that is given the
// length the buffer had before: e.Open().Int(1).Int(2).CloseList(len(e)).
type Encoder []byte

// Null appends a null.
func (e Encoder) Null() Encoder { return append(e, codeNull) }

// Bool appends a boolean.
func (e Encoder) Bool(v bool) Encoder {
	if v {
		return append(e, codeTrue)
	}
	return append(e, codeFalse)
}

// Ubyte appends an unsigned byte.
func (e Encoder) Ubyte(v uint8) Encoder { return append(e, codeUbyte, v) }

// Ushort appends an unsigned short.
func (e Encoder) Ushort(v uint16) Encoder { return append(e, codeUshort, byte(v>>8), byte(v)) }

// Uint appends an unsigned int.
func (e Encoder) Uint(v uint32) Encoder {
	switch {
	case v == 0:
		return append(e, codeUint0)
	case v <= math.MaxUint8:
		return append(e, codeSmallUint, byte(v))
	}
	return e.four(codeUint, v)
}

// Ulong appends an unsigned long.
func (e Encoder) Ulong(v uint64) Encoder {
	if v <= math.MaxUint8 {
		return append(e, codeSmallUlong, byte(v))
	}
	return e.eight(codeUlong, v)
}

// Byte appends a signed byte.
func (e Encoder) Byte(v int8) Encoder { return append(e, codeByte, byte(v)) }

// Int appends a signed int.
func (e Encoder) Int(v int32) Encoder {
	if v == int32(int8(v)) {
		return append(e, codeSmallInt, byte(v))
	}
	return e.four(codeInt, uint32(v))
}

// Long appends a signed long.
func (e Encoder) Long(v int64) Encoder {
	if v == int64(int8(v)) {
		return append(e, codeSmallLong, byte(v))
	}
	return e.eight(codeLong, uint64(v))
}

// String appends a string.
func (e Encoder) String(v string) Encoder { return append(e.sized(codeString8, len(v)), v...) }

// Text appends UTF-8 bytes as a string.
func (e Encoder) Text(v []byte) Encoder { return append(e.sized(codeString8, len(v)), v...) }

// Symbol appends a symbol.
func (e Encoder) Symbol(v Symbol) Encoder { return append(e.sized(codeSymbol8, len(v)), v...) }

// Binary appends binary.
func (e Encoder) Binary(v []byte) Encoder { return append(e.sized(codeBinary8, len(v)), v...) }

// Raw appends a value that is already encoded.
func (e Encoder) Raw(v Raw) Encoder {
	if len(v) == 0 {
		return e.Null()
	}
	return append(e, v...)
}

// Describe appends a descriptor for the value that follows.
func (e Encoder) Describe(d Descriptor) Encoder { return append(e, codeDescribed).Ulong(uint64(d)) }

func (e Encoder) four(code byte, v uint32) Encoder {
	return binary.BigEndian.AppendUint32(append(e, code), v)
}

func (e Encoder) eight(code byte, v uint64) Encoder {
	return binary.BigEndian.AppendUint64(append(e, code), v)
}

func (e Encoder) sized(code byte, size int) Encoder {
	if size <= math.MaxUint8 {
		return append(e, code, byte(size))
	}
	return e.four(code|wide, uint32(size))
}

// shortHead is the code, size and count of a list or map with one-byte sizes.
const shortHead = 3

// Open starts a list or a map.
func (e Encoder) Open() Encoder { return append(e, 0, 0, 0) }

// CloseList ends the list that was opened at start.
func (e Encoder) CloseList(start int) Encoder { return e.close(codeList8, start, false) }

// CloseMap ends the map that was opened at start.
func (e Encoder) CloseMap(start int) Encoder { return e.close(codeMap8, start, false) }

func (e Encoder) close(code byte, start int, trimNulls bool) Encoder {
	first := start + shortHead
	count, end := 0, first
	for n, rest := 1, []byte(e[first:]); len(rest) > 0; n++ {
		var item Raw
		if item, rest, _ = Cut(rest); !trimNulls || !item.IsNull() {
			count, end = n, len(e)-len(rest)
		}
	}
	size := end - first
	switch {
	case count == 0 && code == codeList8:
		return append(e[:start], codeList0)
	case size < math.MaxUint8:
		e[start], e[start+1], e[start+2] = code, byte(size+1), byte(count)
		return e[:end]
	}
	var room [6]byte
	e = slices.Insert(e[:end], first, room[:]...)
	binary.BigEndian.PutUint32(e[start+5:], uint32(count))
	binary.BigEndian.PutUint32(e[start+1:], uint32(size+4))
	e[start] = code | wide
	return e
}

// begin starts a composite whose descriptor fits a byte, as all of AMQP's own do.
func (e Encoder) begin(d Descriptor) Encoder {
	return append(e, codeDescribed, codeSmallUlong, byte(d)).Open()
}

// end ends the composite that was begun at start, without its trailing nulls.
func (e Encoder) end(start int) Encoder { return e.close(codeList8, start+3, true) }

// Value appends anything that [Raw.Decode] returns, or an int (as a long), a
// [time.Time], a []Symbol (as an array) or a map[string]any.
func (e Encoder) Value(v any) (Encoder, error) { return e.value(v, 0) }

func (e Encoder) value(v any, depth int) (Encoder, error) {
	if depth > MaxDepth {
		return e, errTooDeep
	}
	switch v := v.(type) {
	case []any:
		out, err := e.Open().values(depth+1, v...)
		return out.CloseList(len(e)), err
	case Map:
		return e.mapOf(v, depth+1)
	case map[string]any:
		m := make(Map, 0, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			m = append(m, Pair{key, v[key]})
		}
		return e.mapOf(m, depth+1)
	case Described:
		return append(e, codeDescribed).values(depth+1, v.Descriptor, v.Value)
	case []Symbol:
		return e.symbolArray(v), nil
	}
	return e.scalar(v)
}

func (e Encoder) values(depth int, items ...any) (_ Encoder, err error) {
	for _, item := range items {
		if e, err = e.value(item, depth); err != nil {
			break
		}
	}
	return e, err
}

func (e Encoder) mapOf(m Map, depth int) (out Encoder, err error) {
	out = e.Open()
	for _, p := range m {
		if out, err = out.values(depth, p.Key, p.Value); err != nil {
			return e, err
		}
	}
	return out.CloseMap(len(e)), nil
}

func (e Encoder) scalar(v any) (Encoder, error) {
	switch v := v.(type) {
	case nil:
		return e.Null(), nil
	case bool:
		return e.Bool(v), nil
	case string:
		return e.String(v), nil
	case []byte:
		return e.Binary(v), nil
	case Symbol:
		return e.Symbol(v), nil
	case Char:
		return e.four(codeChar, uint32(v)), nil
	case Timestamp:
		return e.eight(codeTimestamp, uint64(v)), nil
	case time.Time:
		return e.eight(codeTimestamp, uint64(v.UnixMilli())), nil
	case UUID:
		return append(append(e, codeUUID), v[:]...), nil
	case Raw:
		return e.Raw(v), nil
	}
	return e.number(v)
}

func (e Encoder) number(v any) (Encoder, error) {
	switch v := v.(type) {
	case uint8:
		return e.Ubyte(v), nil
	case uint16:
		return e.Ushort(v), nil
	case uint32:
		return e.Uint(v), nil
	case uint64:
		return e.Ulong(v), nil
	case int8:
		return e.Byte(v), nil
	case int16:
		return append(e, codeShort, byte(v>>8), byte(v)), nil
	case int32:
		return e.Int(v), nil
	case int64:
		return e.Long(v), nil
	case int:
		return e.Long(int64(v)), nil
	case float32:
		return e.four(codeFloat, math.Float32bits(v)), nil
	case float64:
		return e.eight(codeDouble, math.Float64bits(v)), nil
	}
	return e, fmt.Errorf("amqp: a value of type %T has no AMQP encoding", v)
}

func (e Encoder) symbolArray(symbols []Symbol) Encoder {
	out := append(binary.BigEndian.AppendUint32(e.four(codeArray8|wide, 0), uint32(len(symbols))), codeSymbol8|wide)
	for _, s := range symbols {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(s))), s...)
	}
	binary.BigEndian.PutUint32(out[len(e)+1:], uint32(len(out)-len(e)-5))
	return out
}

// The methods below write the fields of composites, where null stands for the default.

func (e Encoder) flag(v bool) Encoder {
	if !v {
		return e.Null()
	}
	return e.Bool(true)
}

func (e Encoder) optionalUint(v Optional[uint32]) Encoder {
	if !v.Set {
		return e.Null()
	}
	return e.Uint(v.Value)
}

func (e Encoder) nonzeroUint(v uint32) Encoder { return e.optionalUint(Optional[uint32]{v, v != 0}) }

func (e Encoder) optionalUshort(v Optional[uint16]) Encoder {
	if !v.Set {
		return e.Null()
	}
	return e.Ushort(v.Value)
}

func (e Encoder) optionalTimestamp(v Timestamp) Encoder {
	if v == 0 {
		return e.Null()
	}
	return e.eight(codeTimestamp, uint64(v))
}

func (e Encoder) optionalString(v string) Encoder {
	if v == "" {
		return e.Null()
	}
	return e.String(v)
}

func (e Encoder) optionalSymbol(v Symbol) Encoder {
	if v == "" {
		return e.Null()
	}
	return e.Symbol(v)
}

func (e Encoder) optionalBinary(v []byte) Encoder {
	if v == nil {
		return e.Null()
	}
	return e.Binary(v)
}

func (e Encoder) symbols(v []Symbol) Encoder {
	if len(v) == 0 {
		return e.Null()
	}
	return e.symbolArray(v)
}

func (e Encoder) pairs(m Map) Encoder {
	if len(m) == 0 {
		return e.Null()
	}
	return e.mustValue(m)
}

// mustValue is for values that were decoded or that the program itself chose, so a
// failure is a bug.
func (e Encoder) mustValue(v any) Encoder {
	e, err := e.Value(v)
	if err != nil {
		panic(err)
	}
	return e
}
