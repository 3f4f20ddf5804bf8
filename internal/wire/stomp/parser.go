package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxScannedHeaders is the number up to which repeats are found without a map.
const maxScannedHeaders = 32

// A Parser cuts a stream into frames. It remembers how far it has got in an
// incomplete frame, so its work is linear however the bytes are divided.
type Parser struct {
	Version Version
	// MaxHeaderBytes bounds a frame's command and headers together.
	MaxHeaderBytes int
	MaxBodyBytes   int

	frame Frame
	// These are offsets from the start of the current frame. bodyStart is zero
	// until the headers are complete.
	scanned, bodyStart int
	// bodyBytes is the content-length, or -1 without one.
	bodyBytes int
}

// Next returns the first frame in data, or nil if it is incomplete, and the number
// of bytes that it has used. The next call must be given the remaining bytes,
// followed by any new ones. The frame is valid until then; its body is part of data.
// After an error the stream cannot be read further.
func (p *Parser) Next(data []byte) (frame *Frame, used int, err error) {
	p.frame.Body = nil // which would keep its whole buffer in memory
	if p.scanned == 0 {
		// Some clients pad between frames with NULs.
		used = len(data) - len(bytes.TrimLeft(data, "\r\n\x00"))
		data = data[used:]
	}
	if p.bodyStart == 0 {
		if err := p.readHead(data); err != nil || p.bodyStart == 0 {
			return nil, used, err
		}
	}
	end, err := p.findEnd(data)
	if end == 0 {
		return nil, used, err
	}
	p.frame.Body = data[p.bodyStart:end:end]
	p.scanned, p.bodyStart = 0, 0
	return &p.frame, used + end + 1, nil
}

// readHead sets bodyStart if data reaches the empty line after the headers.
func (p *Parser) readHead(data []byte) error {
	window := data[:min(len(data), p.MaxHeaderBytes)]
	for {
		unseen := window[p.scanned:]
		line, _, complete := bytes.Cut(unseen, []byte("\n"))
		if bytes.IndexByte(line, 0) >= 0 {
			return errors.New("a frame ends among its headers; put an empty line before the body and its NUL")
		}
		if !complete {
			p.scanned = len(window)
			break
		}
		p.scanned += len(line) + 1
		if head := window[:p.scanned]; bytes.HasSuffix(head, []byte("\n\n")) || bytes.HasSuffix(head, []byte("\n\r\n")) {
			p.bodyStart = p.scanned
			return p.parseHead(string(head))
		}
	}
	if len(window) == p.MaxHeaderBytes {
		return fmt.Errorf("a frame's headers are longer than the limit of %d bytes; send fewer or raise limits.header-size", p.MaxHeaderBytes)
	}
	return nil
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func (p *Parser) parseHead(head string) error {
	command, rest := cutLine(head)
	command = strings.ToUpper(strings.TrimSpace(strings.TrimPrefix(command, "\uFEFF")))
	p.frame = Frame{Command: command, Headers: p.frame.Headers[:0]}
	for line, rest := cutLine(rest); line != ""; line, rest = cutLine(rest) {
		header, err := p.parseHeader(line)
		if err != nil {
			return err
		}
		p.frame.Headers = append(p.frame.Headers, header)
	}
	p.frame.dropRepeats()
	return p.parseLength()
}

// parseHeader quotes no value in its errors, since one could be a password.
func (p *Parser) parseHeader(line string) (Header, error) {
	name, value, ok := strings.Cut(line, ":")
	switch {
	case !ok || name == "":
		return Header{}, fmt.Errorf("header line %d is not of the form name:value", len(p.frame.Headers)+1)
	case p.Version == V10 || !strings.Contains(line, `\`):
		return Header{name, value}, nil
	}
	name, nameOK := unescape(name)
	value, valueOK := unescape(value)
	if !nameOK || !valueOK {
		return Header{}, fmt.Errorf(`header %.40q has an undefined escape; write a backslash as \\`, name)
	}
	return Header{name, value}, nil
}

func unescape(text string) (plain string, ok bool) {
	const codes, meanings = `nrc\`, "\n\r:\\"
	var b strings.Builder
	for rest := text; ; rest = rest[1:] {
		var before string
		before, rest, ok = strings.Cut(rest, `\`)
		b.WriteString(before)
		if !ok {
			return b.String(), true
		}
		if rest == "" || strings.IndexByte(codes, rest[0]) < 0 {
			return text, false
		}
		b.WriteByte(meanings[strings.IndexByte(codes, rest[0])])
	}
}

func (f *Frame) dropRepeats() {
	all := f.Headers
	if len(all) > maxScannedHeaders {
		seen := map[string]bool{}
		f.Headers = slices.DeleteFunc(all, func(h Header) bool {
			repeat := seen[h.Name]
			seen[h.Name] = true
			return repeat
		})
		return
	}
	f.Headers = all[:0]
	for _, h := range all {
		if _, repeat := f.Lookup(h.Name); !repeat {
			f.Headers = append(f.Headers, h)
		}
	}
}

func (p *Parser) parseLength() error {
	p.bodyBytes = -1
	text, ok := p.frame.Lookup("content-length")
	if !ok {
		return nil
	}
	length, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return fmt.Errorf("content-length %.40q is not a number of bytes", text)
	}
	if length > uint64(p.MaxBodyBytes) {
		return p.bodyTooLong()
	}
	p.bodyBytes = int(length)
	return nil
}

func (p *Parser) bodyTooLong() error {
	return fmt.Errorf("a frame's body is longer than the limit of %d bytes; send less or raise limits.message-size", p.MaxBodyBytes)
}

// findEnd returns the offset of the frame's NUL, or zero if it is yet to come.
func (p *Parser) findEnd(data []byte) (int, error) {
	if p.bodyBytes >= 0 {
		if len(data)-p.bodyStart <= p.bodyBytes {
			return 0, nil
		}
		if end := p.bodyStart + p.bodyBytes; data[end] == 0 {
			return end, nil
		}
		return 0, fmt.Errorf("the body does not end after its content-length of %d; count bytes, not characters", p.bodyBytes)
	}
	text, _, complete := bytes.Cut(data[p.scanned:], []byte{0})
	p.scanned += len(text)
	switch {
	case p.scanned-p.bodyStart > p.MaxBodyBytes:
		return 0, p.bodyTooLong()
	case complete:
		return p.scanned, nil
	}
	return 0, nil
}
