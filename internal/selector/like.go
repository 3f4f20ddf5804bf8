package selector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Neither of these is a character.
const (
	anyCharacter rune = -1
	noEscape     rune = -2
)

// A pattern is the runs of characters between the % signs of a LIKE. Taking the
// earliest place for each run is never wrong, so matching does not backtrack and
// its time is linear in the length of the text.
type pattern []run

type run struct {
	characters []rune
	// literal is the run as a string, if it has no _ in it.
	literal string
	// accepts serves an inner run that has a _. It holds, for each character of
	// the run and for anyCharacter, one bit per position that accepts it.
	accepts map[rune]*positions
}

type positions [maxLikeCharacters / 64]uint64

func compilePattern(text string, escape rune) (pattern, error) {
	if n := utf8.RuneCountInString(text); n > maxLikeCharacters {
		return nil, fmt.Errorf("the LIKE pattern has %d characters, and the limit is %d", n, maxLikeCharacters)
	}
	p := pattern{{}}
	escaped := false
	for _, c := range text {
		last := &p[len(p)-1]
		switch {
		case escaped:
			last.characters, escaped = append(last.characters, c), false
		case c == escape:
			escaped = true
		case c == '%':
			p = append(p, run{})
		case c == '_':
			last.characters = append(last.characters, anyCharacter)
		default:
			last.characters = append(last.characters, c)
		}
	}
	if escaped {
		return nil, errors.New("the LIKE pattern ends with its escape character")
	}
	for i := 1; i < len(p)-1; i++ {
		p[i].prepareSearch()
	}
	return p, nil
}

func (r *run) prepareSearch() {
	if !slices.Contains(r.characters, anyCharacter) {
		r.literal = string(r.characters)
		return
	}
	r.accepts = map[rune]*positions{}
	for i, c := range r.characters {
		if r.accepts[c] == nil {
			r.accepts[c] = new(positions)
		}
		r.accepts[c][i/64] |= 1 << (i % 64)
	}
}

// affixes returns the text that every match begins with, and ends with.
func (p pattern) affixes() (prefix, suffix string) {
	// string turns anyCharacter into the replacement character, which itself matches any invalid byte.
	const inexact = string(utf8.RuneError)
	prefix, _, _ = strings.Cut(string(p[0].characters), inexact)
	pieces := strings.Split(string(p[len(p)-1].characters), inexact)
	return prefix, pieces[len(pieces)-1]
}

func (p pattern) matches(text string) bool {
	text, ok := p[0].cutPrefix(text)
	if len(p) == 1 {
		return ok && text == ""
	}
	for i := 1; ok && i < len(p)-1; i++ {
		text, ok = p[i].cutThrough(text)
	}
	return ok && p[len(p)-1].isSuffix(text)
}

func (r *run) cutPrefix(text string) (rest string, ok bool) {
	for _, want := range r.characters {
		c, size := utf8.DecodeRuneInString(text)
		if size == 0 || want != c && want != anyCharacter {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

func (r *run) isSuffix(text string) bool {
	start := len(text)
	for range r.characters {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	_, ok := r.cutPrefix(text[start:])
	return ok
}

// cutThrough returns what follows the first occurrence of the run. With a _ in
// the run it follows all partial matches at once, a bit each (shift-and).
func (r *run) cutThrough(text string) (rest string, ok bool) {
	if r.accepts == nil {
		_, rest, ok = strings.Cut(text, r.literal)
		return rest, ok
	}
	var partial positions
	last, wild := len(r.characters)-1, r.accepts[anyCharacter]
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		text = text[size:]
		same, carry := cmp.Or(r.accepts[c], wild), uint64(1)
		for i, word := range partial[:last/64+1] {
			partial[i], carry = (word<<1|carry)&(same[i]|wild[i]), word>>63
		}
		if partial[last/64]>>(last%64)&1 == 1 {
			return text, true
		}
	}
	return "", false
}
