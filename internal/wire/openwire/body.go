package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// maxInflatedBytes is the size of the largest message that a broker can be set to take.
	maxInflatedBytes = 1 << 30
	// maxInflation is the best ratio that deflate can reach.
	maxInflation = 1032
)

// InflatesBeyond reports whether the content is compressed, and larger than limit
// when it is not. It keeps none of the inflated bytes.
func (m *Message) InflatesBeyond(limit int) bool {
	if !m.Compressed || len(m.Content) <= limit/maxInflation {
		return false
	}
	inflater, err := m.inflate(limit)
	if err != nil {
		return false // Whoever reads the body reports that.
	}
	size, _ := io.Copy(io.Discard, inflater)
	return size > int64(limit)
}

// inflate returns a reader that ends one byte past the limit.
func (m *Message) inflate(limit int) (io.Reader, error) {
	in := input{rest: m.Content}
	if m.Kind == TypeBytesMessage {
		in.uint32() // the sender's word for the inflated size
	}
	inflater, err := zlib.NewReader(bytes.NewReader(in.rest))
	return io.LimitReader(inflater, int64(limit)+1), err
}

// Body returns the content, inflated if it is compressed. By the message's kind
// it is raw bytes or the input of [ReadLongText], [ReadMap] or [ReadStream].
func (m *Message) Body() ([]byte, error) {
	if !m.Compressed || len(m.Content) == 0 {
		return m.Content, nil
	}
	inflater, err := m.inflate(maxInflatedBytes)
	if err != nil {
		return nil, malformed("compressed body: %v", err)
	}
	body, err := io.ReadAll(inflater)
	if err != nil {
		return nil, malformed("compressed body: %v", err)
	}
	if len(body) > maxInflatedBytes {
		return nil, fmt.Errorf("the compressed body inflates to more than %d bytes", maxInflatedBytes)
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
