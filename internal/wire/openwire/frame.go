// Package openwire reads and writes the wire protocol of ActiveMQ Classic's
// clients, in versions 9 to 12, tight or loose, with or without the id cache.
//
// A frame is a big-endian int32 length, a type byte and the command's fields.
// Fields carry no tags or lengths, so each command states its layout once, in a
// fields method that serves both directions.
//
// Input is never trusted. Types come from a closed table and each nested one is
// checked, so commands cannot nest without end; class names are inert text; no
// length allocates more than the bytes that are there.
package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The protocol versions that this package speaks.
const (
	OldestVersion = 9
	Version       = 12
)

// PrefixBytes is the size of the length in front of every frame.
const PrefixBytes = 4

// ErrMalformed is matched by every error about bytes that are not valid OpenWire.
var ErrMalformed = errors.New("malformed OpenWire")

var errTruncated = malformed("the data ends inside a field")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// A Format is how the frames after the handshake are encoded.
type Format struct {
	Version int32
	// Tight gathers a frame's flags in a block of bits and shortens its numbers.
	Tight bool
	// CacheSlots, if not zero, lets a slot number stand for an [ID] sent earlier.
	CacheSlots int
}

// A Decoder reads the frames of one connection, in order. The zero value reads
// the handshake.
type Decoder struct {
	coder coder
	// The two commands that make up nearly all traffic are reused.
	message Message
	ack     MessageAck
}

// SetFormat applies the outcome of the handshake.
func (d *Decoder) SetFormat(f Format) { d.coder.setFormat(f) }

// Decode reads a frame, given without its length. The command, and the slices in
// it, are valid only as long as the frame and until the next call.
func (d *Decoder) Decode(frame []byte) (Command, error) {
	command := d.read(frame)
	if d.coder.err != nil {
		return nil, d.coder.err
	}
	return command, nil
}

// Forget lets go of the last frame, which would keep its whole buffer in memory.
func (d *Decoder) Forget() {
	d.message, d.ack, d.coder.input, d.coder.bits = Message{}, MessageAck{}, input{}, nil
}

// DecodeHead reads a message up to its content from the start of a frame, for a
// caller that discards the rest. That keeps the id cache in step with the sender's.
func (d *Decoder) DecodeHead(start []byte) (*Message, error) {
	d.coder.headOnly = true
	defer func() { d.coder.headOnly = false }()
	command, err := d.Decode(start)
	if err != nil {
		return nil, err
	}
	m, ok := command.(*Message)
	if !ok {
		return nil, malformed("a command of type %d is not a message", command.Type())
	}
	return m, nil
}

func (d *Decoder) read(frame []byte) Command {
	c := &d.coder
	c.reading, c.input = true, input{rest: frame}
	t := Type(c.uint8())
	command := d.blank(t)
	if command == nil {
		c.fail(malformed("command type %d is not supported", t))
		return nil
	}
	if c.Tight {
		c.bits, c.bitCount = c.take(c.bitBlockSize()), 0
	}
	command.fields(c)
	return command
}

func (d *Decoder) blank(t Type) Command {
	switch {
	case t.IsMessage():
		d.message = Message{Kind: t}
		return &d.message
	case t == TypeMessageAck:
		d.ack = MessageAck{}
		return &d.ack
	}
	return newCommand(t)
}

// The markers of a bit block whose size takes one more byte, or two.
const (
	mediumBitBlock = 0xC0
	longBitBlock   = 0x80
)

func (c *coder) bitBlockSize() int {
	switch size := c.uint8(); size {
	case mediumBitBlock:
		return int(c.uint8())
	case longBitBlock:
		return int(c.uint16())
	default:
		return int(size)
	}
}

// An Encoder writes the frames of one connection, which must be sent in order.
// The zero value writes the handshake.
type Encoder struct{ coder coder }

// SetFormat applies the outcome of the handshake.
func (e *Encoder) SetFormat(f Format) { e.coder.setFormat(f) }

// usualBitBytes holds the flags of any dispatch. The bit block precedes the fields
// but is known only after them; padding it to this size saves moving the body.
const usualBitBytes = 12

// Append appends a command's frame, with its length.
func (e *Encoder) Append(out []byte, command Command) []byte {
	c := &e.coder
	start := len(out)
	out = append(out, 0, 0, 0, 0, byte(command.Type()))
	block := len(out)
	if c.Tight {
		out = append(append(out, usualBitBytes), make([]byte, usualBitBytes)...)
	}
	c.out, c.bits, c.bitCount = out, c.bits[:0], 0
	command.fields(c)
	out, c.out = c.out, nil
	if len(c.bits) > usualBitBytes {
		sized := binary.BigEndian.AppendUint16([]byte{longBitBlock}, uint16(len(c.bits)))
		out = slices.Replace(out, block, block+1+usualBitBytes, append(sized, c.bits...)...)
	} else if c.Tight {
		copy(out[block+1:], c.bits)
	}
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-PrefixBytes))
	return out
}
