package amqp

import (
	"bytes"
	"encoding/binary"
)

// The eight bytes that open each layer of a connection, in both directions.
const (
	ProtocolHeader = "AMQP\x00\x01\x00\x00"
	SASLHeader     = "AMQP\x03\x01\x00\x00"
)

// Heartbeat is the empty frame that keeps an idle connection open.
const Heartbeat = "\x00\x00\x00\x08\x02\x00\x00\x00"

// MinMaxFrameSize is the frame size that every peer must accept.
const MinMaxFrameSize = 512

const (
	frameHeaderSize = 8
	amqpFrame       = 0
	saslFrame       = 1
)

// A Frame is one unit of a connection's traffic. A heartbeat has an empty body.
type Frame struct {
	Channel uint16
	Body    []byte
}

// ReadFrame returns the first frame of data and its size, or a size of zero if the
// frame is not all there yet. A frame over maxSize is refused by its header alone.
func ReadFrame(data []byte, maxSize uint32) (Frame, int, error) {
	if len(data) < frameHeaderSize {
		return Frame{}, 0, nil
	}
	size, offset := binary.BigEndian.Uint32(data), 4*uint32(data[4])
	switch {
	case size > maxSize:
		return Frame{}, 0, Errorf(FramingError, "a frame of %d bytes exceeds the max-frame-size of %d", size, maxSize)
	case offset < frameHeaderSize || offset > size || data[5] > saslFrame:
		return Frame{}, 0, Errorf(FramingError, "% x is not a frame header", data[:frameHeaderSize])
	case int(size) > len(data):
		return Frame{}, 0, nil
	}
	return Frame{binary.BigEndian.Uint16(data[6:]), data[offset:size:size]}, int(size), nil
}

// AppendFrame appends a performative as a frame of the layer it belongs to.
func AppendFrame(out []byte, channel uint16, p Performative) []byte {
	layer := byte(amqpFrame)
	switch p.(type) {
	case *SASLMechanisms, *SASLInit, *SASLChallenge, *SASLResponse, *SASLOutcome:
		layer = saslFrame
	}
	return endFrame(p.encode(beginFrame(out, layer, channel)), len(out))
}

func beginFrame(out []byte, layer byte, channel uint16) Encoder {
	return append(out, 0, 0, 0, 0, frameHeaderSize/4, layer, byte(channel>>8), byte(channel))
}

func endFrame(out []byte, start int) []byte {
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start))
	return out
}

// A Parser decodes frame bodies. The zero Parser is ready for use.
type Parser struct {
	flow        Flow
	transfer    Transfer
	disposition Disposition
}

// Parse decodes a frame's body, or returns nil for a heartbeat. A [Flow], [Transfer]
// or [Disposition] points into the Parser and the body, and lasts only until the next
// call. Every other performative is the caller's to keep.
func (p *Parser) Parse(body []byte) (Performative, error) {
	if len(body) == 0 {
		return nil, nil
	}
	raw, payload, err := Cut(body)
	if err != nil {
		return nil, err
	}
	descriptor, list := raw.Described()
	f := readList(list)
	var result Performative
	switch descriptor {
	case transferType:
		f.transfer(&p.transfer, payload)
		result = &p.transfer
	case dispositionType:
		f.disposition(&p.disposition)
		result = &p.disposition
	case flowType:
		p.flow = f.flow()
		result = &p.flow
	default:
		f.rest = bytes.Clone(f.rest)
		result = f.performative(descriptor)
	}
	if f.err != nil {
		return nil, f.err
	}
	return result, nil
}

func (f *fields) performative(descriptor Descriptor) Performative {
	switch descriptor {
	case openType:
		return f.open()
	case beginType:
		return f.begin()
	case attachType:
		return f.attach()
	case detachType:
		return &Detach{f.mandatoryUint("handle"), f.bool(), f.error()}
	case endType:
		return &End{f.error()}
	case closeType:
		return &Close{f.error()}
	case saslMechanismsType:
		return &SASLMechanisms{f.symbols()}
	case saslInitType:
		return &SASLInit{f.symbol(), f.bytes(), f.string()}
	case saslChallengeType:
		return &SASLChallenge{f.bytes()}
	case saslResponseType:
		return &SASLResponse{f.bytes()}
	case saslOutcomeType:
		return &SASLOutcome{f.ubyte(SASLRefused)}
	default:
		f.unexpected(descriptor, "a performative")
		return nil
	}
}
