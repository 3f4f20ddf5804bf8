package openwire

import "encoding/binary"

// An input is a cursor over big-endian bytes. After a failure everything reads as
// zero, so its owner checks err once, at the end.
type input struct {
	rest []byte
	err  error
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.rest, in.err = nil, err
	}
}

// take returns the next n bytes, or nil if there are not so many.
func (in *input) take(n int) []byte {
	if n < 0 || n > len(in.rest) {
		in.fail(errTruncated)
		return nil
	}
	b := in.rest[:n:n]
	in.rest = in.rest[n:]
	return b
}

func (in *input) uint8() uint8 {
	if b := in.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (in *input) uint16() uint16 {
	if b := in.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (in *input) uint32() uint32 {
	if b := in.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (in *input) uint64() uint64 {
	if b := in.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// short reads bytes that follow a 16-bit length.
func (in *input) short() []byte { return in.take(int(in.uint16())) }

// long reads bytes that follow a signed 32-bit length.
func (in *input) long() []byte { return in.take(int(int32(in.uint32()))) }
