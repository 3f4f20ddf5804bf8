package activemq

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidings-mq/tidings/internal/xmltext"
)

// maxDepth is several times the nesting of a real file.
const maxDepth = 100

// An element remembers which of its parts have been read, so that whatever the
// importer does not know is reported without a list of all that ActiveMQ has.
type element struct {
	name       string
	line       int
	attributes []*attribute
	children   []*element
	read       bool
}

type attribute struct {
	name, value string
	read        bool
}

// parse returns a nameless element around the root, with placeholders filled in.
func parse(from io.Reader, properties map[string]string) (*element, error) {
	document, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	decoder := xmltext.Decoder(document)
	open := []*element{{read: true}}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, fmt.Errorf("%w; it must be well-formed, and in UTF-8 unless it declares another encoding", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, fmt.Errorf("line %d: elements are nested more than %d deep", line, maxDepth)
			}
			parent, child := open[len(open)-1], newElement(token, line, properties)
			parent.children, open = append(parent.children, child), append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
}

func newElement(start xml.StartElement, line int, properties map[string]string) *element {
	e := &element{name: start.Name.Local, line: line}
	for _, a := range start.Attr {
		if a.Name.Space == "" && a.Name.Local != "xmlns" {
			e.attributes = append(e.attributes, &attribute{name: a.Name.Local, value: expand(a.Value, properties)})
		}
	}
	return e
}

// placeholder matches Spring's ${name} and ${name:default}.
var placeholder = regexp.MustCompile(`\$\{([^}:]*)(:[^}]*)?\}`)

func expand(text string, properties map[string]string) string {
	return placeholder.ReplaceAllStringFunc(text, func(whole string) string {
		parts := placeholder.FindStringSubmatch(whole)
		if value, known := properties[parts[1]]; known {
			return value
		} else if fallback, given := strings.CutPrefix(parts[2], ":"); given {
			return fallback
		}
		return whole
	})
}

// all returns the elements with a name at any depth below e, in order. They and
// the wrappers around them count as read.
func (e *element) all(name string) []*element {
	var found []*element
	for _, child := range e.children {
		below := []*element{child}
		if !strings.EqualFold(child.name, name) {
			below = child.all(name)
		}
		child.read = child.read || len(below) > 0
		found = append(found, below...)
	}
	return found
}

func (e *element) attribute(name string) *attribute {
	for _, a := range e.attributes {
		if strings.EqualFold(a.name, name) {
			return a
		}
	}
	return nil
}

// convert passes on an attribute's value. It counts as read if use accepts it.
func (e *element) convert(name string, use func(value string) bool) {
	if a := e.attribute(name); a != nil && !placeholder.MatchString(a.value) {
		a.read = use(a.value)
	}
}

// text returns an attribute without the spaces around it, or "".
func (e *element) text(name string) (text string) {
	e.convert(name, func(value string) bool {
		text = strings.TrimSpace(value)
		return true
	})
	return text
}

// list returns the parts of a comma-separated attribute.
func (e *element) list(name string) []string {
	var parts []string
	for part := range strings.SplitSeq(e.text(name), ",") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// unresolved reports whether any of the attributes still holds a placeholder.
func (e *element) unresolved(names ...string) bool {
	for _, name := range names {
		if a := e.attribute(name); a != nil && placeholder.MatchString(a.value) {
			return true
		}
	}
	return false
}

// label names an element for a note, by attributes that hold no secret.
func (e *element) label() string {
	for _, name := range []string{"name", "username", "queue", "topic", "physicalName", "class", "resource"} {
		if a := e.attribute(name); a != nil {
			return fmt.Sprintf("<%s %s=%q>", e.name, a.name, a.value)
		}
	}
	return "<" + e.name + ">"
}
