package openwire

import (
	"encoding/binary"
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is a string in Java's modified UTF-8, which writes NUL as two bytes and a
// character beyond U+FFFF as two surrogates. Nil stands for Java's null.
type Text []byte

// MaxTextBytes is the longest text that a header field or a property name holds.
const MaxTextBytes = math.MaxUint16

// TextOf encodes s. The empty string becomes null.
func TextOf(s string) Text { return appendText(nil, s) }

// String decodes t. What is not valid becomes U+FFFD.
func (t Text) String() string {
	if utf8.Valid(t) {
		return string(t)
	}
	return string(t.UTF8())
}

// UTF8 decodes t, and returns t itself where the two encodings agree.
func (t Text) UTF8() []byte {
	if utf8.Valid(t) {
		return t
	}
	out := make([]byte, 0, len(t))
	for len(t) > 0 {
		r, size := t.firstRune()
		out, t = utf8.AppendRune(out, r), t[size:]
	}
	return out
}

func (t Text) firstRune() (r rune, size int) {
	switch {
	case len(t) >= 2 && t[0] == 0xC0 && t[1] == 0x80:
		return 0, 2
	case len(t) >= 3 && t[0] == 0xED && t[1] >= 0xA0:
		if len(t) >= 6 && t[3] == 0xED {
			if r := utf16.DecodeRune(surrogate(t), surrogate(t[3:])); r != utf8.RuneError {
				return r, 6
			}
		}
		return utf8.RuneError, 3
	}
	return utf8.DecodeRune(t)
}

func surrogate(t Text) rune { return 0xD000 | rune(t[1]&0x3F)<<6 | rune(t[2]&0x3F) }

// clipped returns the whole characters that fit in [MaxTextBytes].
func (t Text) clipped() Text {
	if len(t) <= MaxTextBytes {
		return t
	}
	end := MaxTextBytes
	for end > 0 && !utf8.RuneStart(t[end]) {
		end--
	}
	return t[:end]
}

func appendText[S string | []byte](b []byte, s S) []byte {
	if isPlain(s) {
		return append(b, s...)
	}
	for _, r := range string(s) {
		switch {
		case r == 0:
			b = append(b, 0xC0, 0x80)
		case r > math.MaxUint16:
			high, low := utf16.EncodeRune(r)
			b = appendSurrogate(appendSurrogate(b, high), low)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

func appendSurrogate(b []byte, r rune) []byte {
	return append(b, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// isPlain reports whether s is ASCII without NUL, which every encoding writes alike.
func isPlain[S ~string | ~[]byte](s S) bool {
	for i := range len(s) {
		if s[i] == 0 || s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func appendShort(b []byte, t Text) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(t))), t...)
}

// Names decodes the names that recur on a connection without allocating each
// time. The zero value is ready, and nil remembers nothing.
type Names struct{ known map[string]string }

// A full [Names] starts afresh, and a longer name is not remembered.
const (
	maxNames     = 512
	maxNameBytes = 256
)

// Of returns t as a string.
func (n *Names) Of(t Text) string {
	if n == nil || len(t) == 0 || len(t) > maxNameBytes {
		return t.String()
	}
	if name, ok := n.known[string(t)]; ok {
		return name
	}
	if n.known == nil || len(n.known) == maxNames {
		n.known = map[string]string{}
	}
	name := t.String()
	n.known[string(t)] = name
	return name
}
