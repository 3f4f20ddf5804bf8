package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
)

// MaxInflatedBytes bounds a compressed body that has to be read. A larger one
// still passes between OpenWire clients, as it stays compressed on its way.
const MaxInflatedBytes = 64 << 20

// Body returns the content, inflated if it is compressed. By the message's kind
// it is raw bytes or the input of [ReadLongText], [ReadMap] or [ReadStream].
func (m *Message) Body() ([]byte, error) {
	if !m.Compressed || len(m.Content) == 0 {
		return m.Content, nil
	}
	in := input{rest: m.Content}
	if m.Kind == TypeBytesMessage {
		in.uint32() // the sender's word for the inflated size
	}
	inflater, err := zlib.NewReader(bytes.NewReader(in.rest))
	if err != nil {
		return nil, malformed("compressed body: %v", err)
	}
	body, err := io.ReadAll(io.LimitReader(inflater, MaxInflatedBytes+1))
	if err != nil {
		return nil, malformed("compressed body: %v", err)
	}
	if len(body) > MaxInflatedBytes {
		return nil, fmt.Errorf("the compressed body inflates to more than %d bytes", MaxInflatedBytes)
	}
	return body, nil
}

// ReadLongText returns the UTF-8 in a text message's body, or nil for a null text.
func ReadLongText(body []byte) ([]byte, error) {
	in := input{rest: body}
	if len(body) == 0 || int32(in.uint32()) == -1 {
		return nil, nil
	}
	in = input{rest: body}
	text := Text(in.long()).UTF8()
	return text, in.err
}

// AppendLongText encodes UTF-8 as the body of a text message.
func AppendLongText(b, text []byte) []byte {
	start := len(b)
	b = appendText(append(b, 0, 0, 0, 0), text)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}
