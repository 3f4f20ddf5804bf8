package selector

import (
	"encoding/xml"

	"github.com/antchfx/xpath"
)

// An XPath may take this many steps over a document, a step being one move or 16
// bytes read. Nested predicates would otherwise take time without bound.
const (
	baseSteps    = 10_000
	stepsPerNode = 32
	bytesPerStep = 16
)

// A cursor is the XPath library's view of a document. It panics when it and its
// copies have used up their steps.
type cursor struct {
	*document
	index int
	// attribute counts from 1, and is 0 on the node itself.
	attribute int
	steps     *int
}

func (d *document) newCursor() *cursor {
	steps := baseSteps + stepsPerNode*(len(d.nodes)+d.sourceBytes/bytesPerStep)
	return &cursor{document: d, steps: &steps}
}

func (c *cursor) spend(steps int) {
	if *c.steps -= steps; *c.steps < 0 {
		panic("selector: the XPath takes too many steps")
	}
}

func (c *cursor) node() *node { return &c.nodes[c.index] }

func (c *cursor) name() xml.Name {
	if c.attribute > 0 {
		return c.node().attributes[c.attribute-1].Name
	}
	return c.node().name
}

func (c *cursor) LocalName() string { return c.name().Local }
func (c *cursor) Prefix() string    { return c.name().Space }

// NamespaceURL serves namespace-uri(), by finding the nearest declaration.
func (c *cursor) NamespaceURL() string {
	declaration := xml.Name{Space: "xmlns", Local: c.Prefix()}
	if c.Prefix() == "" {
		declaration = xml.Name{Local: "xmlns"}
	}
	for i := c.index; i != 0 && (c.attribute == 0 || c.Prefix() != ""); i = c.nodes[i].parent {
		c.spend(1 + len(c.nodes[i].attributes))
		for _, a := range c.nodes[i].attributes {
			if a.Name == declaration {
				return a.Value
			}
		}
	}
	return ""
}

func (c *cursor) NodeType() xpath.NodeType {
	if c.attribute > 0 {
		return xpath.AttributeNode
	}
	return c.node().kind
}

func (c *cursor) Value() (text string) {
	if n := c.node(); c.attribute > 0 {
		text = n.attributes[c.attribute-1].Value
	} else {
		text = string(c.text[n.start:n.end])
	}
	c.spend(1 + len(text)/bytesPerStep)
	return text
}

func (c *cursor) Copy() xpath.NodeNavigator {
	c.spend(1)
	twin := *c
	return &twin
}

func (c *cursor) MoveTo(other xpath.NodeNavigator) bool {
	twin, ok := other.(*cursor)
	if ok {
		*c = *twin
	}
	return ok
}

func (c *cursor) MoveToRoot() { c.index, c.attribute = 0, 0 }

func (c *cursor) MoveToParent() bool {
	c.spend(1)
	switch {
	case c.attribute > 0:
		c.attribute = 0
	case c.index > 0:
		c.index = c.node().parent
	default:
		return false
	}
	return true
}

func (c *cursor) MoveToNextAttribute() bool {
	c.spend(1)
	if c.attribute == len(c.node().attributes) {
		return false
	}
	c.attribute++
	return true
}

func (c *cursor) MoveToChild() bool    { return c.follow(c.node().firstChild) }
func (c *cursor) MoveToNext() bool     { return c.follow(c.node().next) }
func (c *cursor) MoveToPrevious() bool { return c.follow(c.node().previous) }

func (c *cursor) MoveToFirst() bool {
	return c.node().previous != 0 && c.follow(c.nodes[c.node().parent].firstChild)
}

func (c *cursor) follow(link int) bool {
	c.spend(1)
	if link == 0 || c.attribute > 0 {
		return false
	}
	c.index = link
	return true
}
