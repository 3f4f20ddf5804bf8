package selector

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Key extracts a correlation key from messages. Any goroutine may use it.
type Key struct {
	// Either path or name is set.
	path *path
	name string
}

// ParseKey compiles the name of a property or header, or an XPath.
func ParseKey(text string, o Options) (*Key, error) {
	text, err := trim(text, o)
	if err != nil {
		return nil, err
	}
	key, err := parseKey(text, o)
	if err != nil {
		return nil, fmt.Errorf("key %.200q: %w", text, err)
	}
	return key, nil
}

func parseKey(text string, o Options) (*Key, error) {
	if text != "" && strings.TrimFunc(text, isPlainNameCharacter) == "" {
		return &Key{name: text}, nil
	}
	if text != "" {
		s, err := Parse(text, o)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		switch x := s.condition.(type) {
		case field:
			return &Key{name: string(x)}, nil
		case *path:
			return &Key{path: x}, nil
		}
	}
	return nil, errors.New("give the name of a property, or an XPath such as /order/@id")
}

// isPlainNameCharacter admits names such as order-id, which a selector would quote.
func isPlainNameCharacter(r rune) bool { return continuesName(r) || r == '-' || r == '.' }

// Of returns a message's key, if it has one. A number and the string that spells
// it give the same key, so senders of different protocols agree.
func (k *Key) Of(m Subject) (key string, ok bool) {
	if k.path == nil {
		return keyText(m.Field(k.name))
	}
	switch result := k.path.result(&evaluation{subject: m}).(type) {
	case selectedNode:
		return strings.TrimSpace(string(result)), true
	case string:
		return result, result != ""
	default:
		return keyText(result)
	}
}

func keyText(field any) (text string, ok bool) {
	switch v := field.(type) {
	case string:
		return v, true
	case bool, int8, int16, int32, int64:
		return fmt.Sprint(v), true
	case float32:
		return strconv.FormatFloat(float64(v), 'f', -1, 32), !math.IsNaN(float64(v))
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), !math.IsNaN(v)
	}
	return "", false
}
