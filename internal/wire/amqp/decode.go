package amqp

import (
	"math"
	"slices"
)

// Decode returns the value as nil, bool, a sized Go integer or float, string, []byte,
// [Symbol], [Char], [Timestamp], [UUID], [Map], [Described] or []any (for lists and
// arrays). A decimal stays a [Raw]. Binary values point into r.
func (r Raw) Decode() (any, error) {
	if len(r) == 0 {
		return nil, nil
	}
	return decode(r[0], r[1:], 0)
}

// decode takes a format code apart from the bytes after it, as arrays store them.
func decode(code byte, b []byte, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	if code == codeDescribed {
		return decodeDescribed(b, depth+1)
	}
	if code < codeBinary8 {
		return decodeFixed(code, b)
	}
	switch content := b[sizeWidth(code):]; code &^ wide {
	case codeBinary8:
		return content, nil
	case codeString8:
		return string(content), nil
	case codeSymbol8:
		return Symbol(content), nil
	case codeList8:
		return decodeList(code, b, depth+1)
	case codeMap8:
		return decodeMap(code, b, depth+1)
	case codeArray8:
		return decodeArray(code, b, depth+1)
	}
	return nil, unknownFormat(code)
}

func decodeFixed(code byte, b []byte) (any, error) {
	switch n := bigEndian(b); code {
	case codeNull:
		return nil, nil
	case codeTrue, codeFalse, codeBool:
		return code == codeTrue || n != 0, nil
	case codeList0:
		return []any{}, nil
	case codeUbyte:
		return uint8(n), nil
	case codeUshort:
		return uint16(n), nil
	case codeUint0, codeSmallUint, codeUint:
		return uint32(n), nil
	case codeUlong0, codeSmallUlong, codeUlong:
		return n, nil
	case codeByte:
		return int8(n), nil
	case codeShort:
		return int16(n), nil
	case codeSmallInt, codeInt:
		return int32(signed(b)), nil
	case codeSmallLong, codeLong:
		return signed(b), nil
	case codeFloat:
		return math.Float32frombits(uint32(n)), nil
	case codeDouble:
		return math.Float64frombits(n), nil
	case codeChar:
		return Char(n), nil
	case codeTimestamp:
		return Timestamp(n), nil
	case codeUUID:
		return UUID(b), nil
	case codeDecimal32, codeDecimal64, codeDecimal128:
		return append(Raw{code}, b...), nil
	}
	return nil, unknownFormat(code)
}

// decodeNext decodes the first value of b.
func decodeNext(b []byte, depth int) (v any, rest []byte, err error) {
	raw, rest, err := Cut(b)
	if err != nil {
		return nil, nil, err
	}
	v, err = decode(raw[0], raw[1:], depth)
	return v, rest, err
}

func decodeDescribed(b []byte, depth int) (d Described, err error) {
	if d.Descriptor, b, err = decodeNext(b, depth); err == nil {
		d.Value, _, err = decodeNext(b, depth)
	}
	return d, err
}

// reserved is the most elements that get room before they have been decoded. Nested
// counts could otherwise each claim the same bytes.
const reserved = 64

func decodeList(code byte, b []byte, depth int) ([]any, error) {
	count, b, err := elements(code, b)
	items := make([]any, 0, min(count, reserved))
	for err == nil && len(items) < count {
		var item any
		item, b, err = decodeNext(b, depth)
		items = append(items, item)
	}
	return items, err
}

func decodeMap(code byte, b []byte, depth int) (Map, error) {
	items, err := decodeList(code, b, depth)
	if err != nil {
		return nil, err
	}
	m := make(Map, 0, len(items)/2)
	for pair := range slices.Chunk(items, 2) {
		m = append(m, Pair{pair[0], pair[1]})
	}
	return m, nil
}

// decodeArray drops the descriptor of described elements: repeating it for each
// would let a small array stand for a huge value.
func decodeArray(code byte, b []byte, depth int) ([]any, error) {
	count, b, err := elements(code, b)
	for err == nil && len(b) > 0 && b[0] == codeDescribed {
		_, b, err = Cut(b[1:])
	}
	if err != nil || count == 0 {
		return []any{}, err
	}
	if len(b) == 0 {
		return nil, errTruncated
	}
	code, b = b[0], b[1:]
	items := make([]any, 0, min(count, reserved))
	for range count {
		n, err := width(code, b)
		if err != nil {
			return nil, err
		}
		item, err := decode(code, b[:n:n], depth)
		if err != nil {
			return nil, err
		}
		items, b = append(items, item), b[n:]
	}
	return items, nil
}
