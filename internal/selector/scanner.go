package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenClass uint8

const (
	endToken    tokenClass = iota
	symbolToken            // an operator, or a keyword in upper case
	nameToken
	stringToken
	numberToken
)

type token struct {
	class  tokenClass
	text   string
	offset int
}

var (
	keywords = []string{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}
	// symbols lists each operator before any that is a prefix of it.
	symbols = []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","}
	// numberSyntax is Java's.
	numberSyntax = regexp.MustCompile(`^(?i:0x[0-9a-f]+l?|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[lfd]?)`)
)

// scan splits a selector into tokens, the last of which is an endToken.
func scan(text string) ([]token, error) {
	var tokens []token
	rest := text
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		offset := len(text) - len(rest)
		if rest == "" {
			return append(tokens, token{offset: offset}), nil
		}
		t, after, err := scanToken(rest)
		if err != nil {
			return nil, errorAt(text, offset, err)
		}
		t.offset = offset
		tokens, rest = append(tokens, t), after
	}
}

func errorAt(text string, offset int, err error) error {
	return fmt.Errorf("at character %d: %w", utf8.RuneCountInString(text[:offset])+1, err)
}

func scanToken(text string) (t token, rest string, err error) {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case first == '\'':
		return scanQuoted(text, stringToken)
	case first == '"':
		return scanQuoted(text, nameToken)
	case startsName(first):
		rest = strings.TrimLeftFunc(text, continuesName)
		word := text[:len(text)-len(rest)]
		// Comparing lengths keeps out letters, such as ı, whose upper case is ASCII.
		if upper := strings.ToUpper(word); len(upper) == len(word) && slices.Contains(keywords, upper) {
			return token{class: symbolToken, text: upper}, rest, nil
		}
		return token{class: nameToken, text: word}, rest, nil
	}
	for _, symbol := range symbols {
		if rest, ok := strings.CutPrefix(text, symbol); ok {
			return token{class: symbolToken, text: symbol}, rest, nil
		}
	}
	if number := numberSyntax.FindString(text); number != "" {
		return token{class: numberToken, text: number}, text[len(number):], nil
	}
	if first == '!' {
		return t, "", fmt.Errorf("unexpected %q; write <> for \"not equal\"", first)
	}
	return t, "", fmt.Errorf("unexpected %q", first)
}

// scanQuoted reads up to the closing quote. A doubled quote stands for one.
func scanQuoted(text string, class tokenClass) (token, string, error) {
	quote, rest := text[:1], text[1:]
	for {
		_, after, closed := strings.Cut(rest, quote)
		if !closed {
			return token{}, "", fmt.Errorf("the closing %s is missing", quote)
		}
		var doubled bool
		if rest, doubled = strings.CutPrefix(after, quote); !doubled {
			inner := text[1 : len(text)-len(rest)-1]
			return token{class: class, text: strings.ReplaceAll(inner, quote+quote, quote)}, rest, nil
		}
	}
}

func startsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}

// parseNumber reads a Java literal. The sign belongs to it because the least long
// has no positive counterpart.
func parseNumber(sign, literal string) (v value, err error) {
	digits := strings.ToLower(literal)
	switch {
	case strings.HasPrefix(digits, "0x"):
		var bits uint64
		bits, err = strconv.ParseUint(strings.TrimSuffix(digits, "l"), 0, 64)
		if sign == "-" {
			bits = -bits
		}
		v = exact(int64(bits))
	case strings.ContainsAny(digits, ".efd"):
		precision := doubleKind
		if strings.HasSuffix(digits, "f") {
			precision = floatKind
		}
		var n float64
		n, err = strconv.ParseFloat(sign+strings.TrimRight(digits, "fd"), 64)
		v = approximate(precision, n)
	default:
		var n int64
		n, err = strconv.ParseInt(sign+strings.TrimSuffix(digits, "l"), 0, 64)
		v = exact(n)
	}
	if err != nil {
		return v, fmt.Errorf("%.40s is not a long or a double", sign+literal)
	}
	return v, nil
}
