package selector

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/antchfx/xpath"
)

const (
	maxXPathBytes    = 4 << 10
	metadataVariable = "$metadata"
)

// metadataOrLiteral also matches literals, so that their contents are skipped.
var metadataOrLiteral = regexp.MustCompile(`'[^']*'|"[^"]*"|\$metadata\b`)

// unboundedFunction matches the library's additions to XPath 1.0 whose work or
// result can grow far beyond the text that they read.
var unboundedFunction = regexp.MustCompile(`'[^']*'|"[^"]*"|\b(replace|string-join|matches)\s*\(`)

// A path is an XPath expression over a message's XML body or, if it mentions
// $metadata, over its headers and properties.
type path struct {
	text       string
	onMetadata bool
	options    Options
}

func isBareXPath(text string) bool {
	rest, ok := strings.CutPrefix(text, metadataVariable)
	return strings.HasPrefix(text, "/") || ok && strings.IndexFunc(rest, continuesName) != 0
}

func compileXPath(text string, o Options) (*path, error) {
	if len(text) > maxXPathBytes {
		return nil, fmt.Errorf("the XPath has %d bytes, and the limit is %d", len(text), maxXPathBytes)
	}
	for _, match := range unboundedFunction.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			return nil, fmt.Errorf("%s() is not a function of XPath 1.0", match[1])
		}
	}
	p := &path{options: o}
	p.text = metadataOrLiteral.ReplaceAllStringFunc(text, func(match string) string {
		if match != metadataVariable {
			return match
		}
		p.onMetadata = true
		return "/" + metadataElement
	})
	if _, err := xpath.Compile(p.text); err != nil {
		return nil, fmt.Errorf("invalid XPath: %w", err)
	}
	return p, nil
}

// A selectedNode is the string value of the first node that a path selects.
type selectedNode string

// result returns a bool, a float64, a string or a selectedNode. It returns nil if
// no node is selected, the body is not XML within the limits, or the work runs out.
func (p *path) result(e *evaluation) any {
	d := e.document(p)
	if len(d.nodes) == 0 {
		return nil
	}
	// The library panics on a type error, and a cursor does when the work runs out.
	defer func() { _ = recover() }()
	// A compiled expression holds the state of its run, so goroutines cannot share one.
	result := xpath.MustCompile(p.text).Evaluate(d.newCursor())
	nodes, ok := result.(*xpath.NodeIterator)
	if !ok {
		return result
	}
	if nodes.MoveNext() {
		return selectedNode(nodes.Current().Value())
	}
	return nil
}

// evaluate converts the result as XPath's boolean() does.
func (p *path) evaluate(e *evaluation) value {
	switch result := p.result(e).(type) {
	case bool:
		return boolean(result)
	case float64:
		return boolean(result != 0 && !math.IsNaN(result))
	case string:
		return boolean(result != "")
	case selectedNode:
		return boolean(true)
	}
	return boolean(false)
}

// document builds the message's body or metadata as a tree, once.
func (e *evaluation) document(p *path) *document {
	cached, build := &e.body, p.options.limits().bodyDocument
	if p.onMetadata {
		cached, build = &e.metadata, metadataDocument
	}
	if *cached == nil {
		*cached = &document{}
		if content, err := e.subject.Content(); err == nil {
			*cached = build(content)
		}
	}
	return *cached
}
