// Package selector parses, evaluates and indexes message selectors (JMS 3.8.1),
// and their XPath extension.
//
// A selector's size and depth are bounded when it is parsed, and evaluation never
// fails: whatever cannot be computed is unknown, and does not match.
package selector

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/message"
)

// A Subject is what a selector examines. A [message.Message] is one.
type Subject interface {
	Field(name string) any
	Content() (*message.Content, error)
}

// Options vary the selector language.
type Options struct {
	// CoerceStrings lets a string stand for the number or boolean it spells where
	// the selector needs one, since STOMP headers have no other type.
	CoerceStrings bool
	// Trusted waives the limits on the text, for one that is configured or was accepted before.
	Trusted bool
	// Limits may change while selectors are in use. Nil stands for the defaults.
	Limits *atomic.Pointer[Limits]
}

// A Selector is an immutable condition on messages. Nil selects every message.
type Selector struct {
	source
	condition expression
}

// A source is all that decides a selector's meaning.
type source struct {
	text   string
	coerce bool
}

// Parse compiles a selector. It returns nil for a blank text.
func Parse(text string, o Options) (*Selector, error) {
	trimmed, err := trim(text, o)
	if trimmed == "" {
		return nil, err
	}
	var condition expression
	if isBareXPath(trimmed) {
		condition, err = compileXPath(trimmed, o)
	} else {
		condition, err = parse(text, o)
	}
	if err != nil {
		return nil, fmt.Errorf("selector %.200q: %w", text, err)
	}
	return &Selector{source{text, o.CoerceStrings}, condition}, nil
}

func trim(text string, o Options) (string, error) {
	if limit := o.limits().TextBytes; len(text) > limit && !o.Trusted {
		return "", fmt.Errorf("selector %.40q...: it has %d bytes, and the limit is %d; "+
			"shorten it or raise limits.selector-size", text, len(text), limit)
	}
	return strings.TrimSpace(text), nil
}

// Matches reports whether the selector is true of m. Any goroutine may call it.
func (s *Selector) Matches(m Subject) bool {
	return s == nil || s.holds(&evaluation{subject: m})
}

func (s *Selector) holds(e *evaluation) bool {
	return s == nil || s.condition.evaluate(e).isTrue()
}

// String returns the text that was parsed.
func (s *Selector) String() string { return s.identity().text }

func (s *Selector) identity() source {
	if s == nil {
		return source{}
	}
	return s.source
}

// An evaluation remembers what has been read from one message, so that many
// selectors can share the work.
type evaluation struct {
	subject Subject
	// fields is nil when there is only one selector to serve.
	fields         map[string]value
	body, metadata *document
}

func (e *evaluation) field(name string) value {
	v, ok := e.fields[name]
	if !ok {
		v = valueOf(e.subject.Field(name))
		if e.fields != nil {
			e.fields[name] = v
		}
	}
	return v
}
