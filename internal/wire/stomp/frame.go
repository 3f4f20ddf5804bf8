// Package stomp reads and writes the frames of STOMP 1.0, 1.1 and 1.2. It knows
// nothing of the broker.
//
// A frame is a command line, header lines, an empty line, a body and a NUL. Line
// ends between frames are heart-beats.
package stomp

import (
	"strconv"
	"strings"
)

// A Version decides how headers are escaped.
type Version uint8

// The versions. CONNECT and CONNECTED frames are always escaped as in V10.
const (
	V10 Version = iota
	V11
	V12
)

func (v Version) String() string { return "1." + strconv.Itoa(int(v)) }

// A Frame is one command with its headers and body.
type Frame struct {
	Command string
	// Headers have distinct names. Of a repeated header, only the first counts.
	Headers []Header
	Body    []byte
}

// A Header is a name and a value, unescaped.
type Header struct{ Name, Value string }

// Lookup returns the value of a header, and whether the frame has it.
func (f *Frame) Lookup(name string) (value string, ok bool) {
	for _, h := range f.Headers {
		if h.Name == name {
			return h.Value, true
		}
	}
	return "", false
}

// Get returns the value of the first of the named headers that has one, or "".
func (f *Frame) Get(names ...string) string {
	for _, name := range names {
		if value, _ := f.Lookup(name); value != "" {
			return value
		}
	}
	return ""
}

// No version can carry a NUL in a header, and 1.0 cannot carry a line end either.
// Stand-ins are written for them, so that no text can end its header or its frame.
var (
	escapers = [...]*strings.Replacer{
		V10: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, "\r", `\r`),
		V11: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, ":", `\c`, `\`, `\\`),
		V12: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, ":", `\c`, `\`, `\\`, "\r", `\r`),
	}
	needsEscape = [256]bool{0: true, '\n': true, '\r': true, ':': true, '\\': true}
)

// A Writer appends one frame to a buffer: [Begin], any headers, then [Writer.End].
type Writer struct {
	out     []byte
	version Version
}

// Begin starts a frame at the end of out.
func Begin(out []byte, v Version, command string) Writer {
	return Writer{append(append(out, command...), '\n'), v}
}

// Header adds a header, even if its value is empty.
func (w *Writer) Header(name, value string) {
	if w.version == V10 {
		name = strings.ReplaceAll(name, ":", `\c`)
	}
	w.escape(name, ':')
	w.escape(value, '\n')
}

// Optional adds a header unless its value is empty.
func (w *Writer) Optional(name, value string) {
	if value != "" {
		w.Header(name, value)
	}
}

// Number adds a header whose value is a number.
func (w *Writer) Number(name string, value int64) {
	w.escape(name, ':')
	w.out = append(strconv.AppendInt(w.out, value, 10), '\n')
}

func (w *Writer) escape(text string, terminator byte) {
	for i := range len(text) {
		if needsEscape[text[i]] {
			text = escapers[w.version].Replace(text)
			break
		}
	}
	w.out = append(append(w.out, text...), terminator)
}

// End adds the body and returns the buffer. A body that has a NUL in it needs a
// content-length header, which is the caller's to add.
func (w *Writer) End(body []byte) []byte {
	return append(append(append(w.out, '\n'), body...), 0)
}
