package selector

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"

	"github.com/antchfx/xpath"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/xmltext"
)

const metadataElement = "metadata"

// A document is an XML tree, in document order from the root at index 0. It has no
// nodes if the message could not be read.
type document struct {
	nodes []node
	// text is all character data in order, so an element's value is a slice of it.
	text []byte
	// sourceBytes is the size of what the document was made from.
	sourceBytes int
}

// A node links to others by index. Zero means none, except as a parent.
type node struct {
	kind       xpath.NodeType
	name       xml.Name
	attributes []xml.Attr
	// start and end delimit the node's string value in the document's text.
	start, end            int
	parent                int
	previous, next        int
	firstChild, lastChild int
}

// A builder grows a document. Nodes are added as children of the open one.
type builder struct {
	document
	open, depth int
}

func newBuilder() *builder {
	return &builder{document: document{nodes: []node{{kind: xpath.RootNode}}}}
}

func (b *builder) begin(n node) {
	index, parent := len(b.nodes), &b.nodes[b.open]
	n.parent, n.previous, n.start = b.open, parent.lastChild, len(b.text)
	if n.previous == 0 {
		parent.firstChild = index
	} else {
		b.nodes[n.previous].next = index
	}
	parent.lastChild = index
	b.nodes, b.open = append(b.nodes, n), index
	b.depth++
}

func (b *builder) beginElement(name string) {
	b.begin(node{kind: xpath.ElementNode, name: xml.Name{Local: name}})
}

func (b *builder) end() {
	b.nodes[b.open].end = len(b.text)
	b.open = b.nodes[b.open].parent
	b.depth--
}

// addText joins adjacent pieces, such as those around a CDATA section, in one node.
func (b *builder) addText(text []byte) {
	if last := b.nodes[b.open].lastChild; b.nodes[last].kind != xpath.TextNode {
		b.begin(node{kind: xpath.TextNode})
		b.end()
	}
	b.text = append(b.text, text...)
	b.nodes[b.nodes[b.open].lastChild].end = len(b.text)
}

func (b *builder) finish(sourceBytes int) *document {
	b.end()
	b.sourceBytes = sourceBytes
	return &b.document
}

// bodyDocument parses a text or bytes body. It resolves no entities but the five
// that XML predefines, and keeps namespace prefixes as they are written.
func (l Limits) bodyDocument(c *message.Content) *document {
	if c.Body.Kind != message.TextBody && c.Body.Kind != message.BytesBody || len(c.Body.Data) > l.XMLBytes {
		return &document{}
	}
	var decoder *xml.Decoder
	if c.Body.Kind == message.TextBody {
		decoder = xmltext.UTF8Decoder(bytes.NewReader(c.Body.Data))
	} else {
		decoder = xmltext.Decoder(c.Body.Data)
	}
	b := newBuilder()
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && b.depth == 0 && len(b.nodes) > 1 {
			return b.finish(len(c.Body.Data))
		}
		if err != nil || !b.addToken(token) || b.depth > l.XMLDepth {
			return &document{}
		}
	}
}

// addToken reports whether the document is still well nested.
func (b *builder) addToken(token xml.Token) bool {
	switch t := token.(type) {
	case xml.StartElement:
		b.begin(node{kind: xpath.ElementNode, name: t.Name, attributes: t.Attr})
	case xml.EndElement:
		if b.depth == 0 || b.nodes[b.open].name != t.Name {
			return false
		}
		b.end()
	case xml.CharData:
		if b.depth > 0 {
			b.addText(t)
		}
	}
	return true
}

// metadataDocument lists a message's headers and properties, each as
//
//	<property><name>GROUPID</name><value>101</value></property>
//
// A property's own string value is that of its value, so /value may be left out.
func metadataDocument(c *message.Content) *document {
	b := newBuilder()
	b.beginElement(metadataElement)
	for _, p := range append(headersOf(c), c.Properties...) {
		if text, ok := keyText(p.Value); ok {
			b.addProperty(p.Name, text)
		}
	}
	b.end()
	return b.finish(len(b.text))
}

func headersOf(c *message.Content) []message.Property {
	envelope := message.Message{Envelope: c.Envelope}
	headers := []message.Property{
		{Name: "JMSMessageID", Value: c.ID},
		{Name: "JMSCorrelationID", Value: c.CorrelationID},
		{Name: "JMSType", Value: c.Type},
		{Name: "JMSTimestamp", Value: c.Timestamp},
		{Name: "JMSXUserID", Value: c.User},
	}
	for _, name := range []string{"JMSDeliveryMode", "JMSPriority", "JMSExpiration", "JMSXGroupID"} {
		headers = append(headers, message.Property{Name: name, Value: envelope.Field(name)})
	}
	return slices.DeleteFunc(headers, func(p message.Property) bool { return p.Value == "" })
}

func (b *builder) addProperty(name, text string) {
	b.beginElement("property")
	b.addLeaf("name", name)
	b.nodes[b.open].start = len(b.text)
	b.addLeaf("value", text)
	b.end()
}

func (b *builder) addLeaf(name, text string) {
	b.beginElement(name)
	b.addText([]byte(text))
	b.end()
}
