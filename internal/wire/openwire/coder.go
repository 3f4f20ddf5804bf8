package openwire

import (
	"encoding/binary"
	"math"
)

// A coder moves fields between a frame and a command, in one direction. Each
// method takes a pointer, which it fills when reading and leaves as it is when
// writing. Reading expects the field to be zero.
type coder struct {
	Format
	input
	reading bool
	// headOnly stops a message at its content.
	headOnly bool
	out      []byte
	// bits is a tight frame's block of flags, of which bitCount are done.
	bits     []byte
	bitCount uint
	cache    []ID
	names    Names
}

func (c *coder) setFormat(f Format) {
	c.Format, c.cache = f, make([]ID, f.CacheSlots)
}

// flag writes v and returns it, or ignores v and returns the flag it reads.
func (c *coder) flag(v bool) bool {
	if !c.Tight {
		if c.reading {
			return c.uint8() != 0
		}
		c.out = append(c.out, boolByte(v))
		return v
	}
	index, shift := int(c.bitCount/8), c.bitCount%8
	c.bitCount++
	if c.reading {
		if index >= len(c.bits) {
			c.fail(errTruncated)
			return false
		}
		return c.bits[index]>>shift&1 != 0
	}
	if shift == 0 {
		c.bits = append(c.bits, 0)
	}
	c.bits[index] |= boolByte(v) << shift
	return v
}

func boolByte(v bool) byte {
	if v {
		return 1
	}
	return 0
}

func (c *coder) bool(v *bool) { *v = c.flag(*v) }

func (c *coder) byte(v *uint8) {
	if c.reading {
		*v = c.uint8()
	} else {
		c.out = append(c.out, *v)
	}
}

func (c *coder) int16(v *int16) {
	if c.reading {
		*v = int16(c.uint16())
	} else {
		c.out = binary.BigEndian.AppendUint16(c.out, uint16(*v))
	}
}

func (c *coder) int32(v *int32) {
	if c.reading {
		*v = int32(c.uint32())
	} else {
		c.out = binary.BigEndian.AppendUint32(c.out, uint32(*v))
	}
}

// int64 takes eight bytes or, in a tight frame, two flags and 0, 2, 4 or 8 bytes.
func (c *coder) int64(v *int64) {
	u := uint64(*v)
	wide, upper := true, true
	if c.Tight {
		wide = c.flag(u > math.MaxUint16)
		upper = c.flag(u > math.MaxUint32 || (u != 0 && !wide))
	}
	switch {
	case wide && upper && c.reading:
		*v = int64(c.uint64())
	case wide && upper:
		c.out = binary.BigEndian.AppendUint64(c.out, u)
	case wide:
		narrow := int32(u)
		c.int32(&narrow)
		*v = int64(uint32(narrow))
	case upper:
		narrow := int16(u)
		c.int16(&narrow)
		*v = int64(uint16(narrow))
	}
}

// bytes treats nil as null.
func (c *coder) bytes(v *[]byte) {
	switch {
	case !c.flag(*v != nil):
	case c.reading:
		*v = c.long()
	default:
		c.out = append(binary.BigEndian.AppendUint32(c.out, uint32(len(*v))), *v...)
	}
}

// text treats nil as null, and cuts what is longer than [MaxTextBytes].
func (c *coder) text(v *Text) {
	if !c.flag(*v != nil) {
		return
	}
	if c.Tight {
		// The flag promises ASCII, which clients read faster, with a signed length.
		c.flag(len(*v) <= math.MaxInt16 && isPlain(*v))
	}
	if c.reading {
		*v = c.short()
	} else {
		c.out = appendShort(c.out, v.clipped())
	}
}

// string treats the empty string as null.
func (c *coder) string(v *string) {
	var t Text
	if *v != "" {
		var scratch [128]byte
		t = appendText(scratch[:0], *v)
	}
	c.text(&t)
	if c.reading {
		*v = t.String()
	}
}

// name is a string that is likely to come again.
func (c *coder) name(v *string) {
	if !c.reading {
		c.string(v)
		return
	}
	var t Text
	c.text(&t)
	*v = c.names.Of(t)
}

// object moves the type of a nested object, whose fields follow unless it is null.
func (c *coder) object(t Type) Type {
	if !c.flag(t != TypeNull) {
		return TypeNull
	}
	c.byte((*uint8)(&t))
	if t == TypeNull || (c.Tight && t.IsMessage() && c.flag(false)) {
		c.fail(malformed("a nested object of type %d is not in plain form", t))
		return TypeNull
	}
	return t
}

// nested starts an object that can have only one type, and reports whether it is there.
func (c *coder) nested(t Type, present bool) bool {
	if !present && !c.reading {
		return c.flag(false)
	}
	got := c.object(t)
	if got != t && got != TypeNull {
		c.fail(malformed("an object of type %d is not supported here", got))
	}
	return got == t
}

// The methods below pass over fields that mean nothing to this broker.

func (c *coder) skipFlags(n int) {
	for range n {
		c.flag(false)
	}
}

func (c *coder) skipInt32()  { c.int32(new(int32)) }
func (c *coder) skipInt64()  { c.int64(new(int64)) }
func (c *coder) skipText()   { c.text(new(Text)) }
func (c *coder) skipObject() { c.nested(TypeNull, false) }

func (c *coder) skipIDs(of family) {
	if c.flag(false) {
		for n := c.uint16(); n > 0 && c.err == nil; n-- {
			c.id(new(ID), of)
		}
	}
}
