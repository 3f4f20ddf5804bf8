package channel

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/xmltext"
)

// maxCompositeBytes bounds the file that [ReadComposite] accepts.
const maxCompositeBytes = 8 << 20

// An element is any part of a composite. Names are matched without their
// namespace or letter case, since SCA versions and vendors differ in both.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []element  `xml:",any"`
}

func (e *element) is(name string) bool { return strings.EqualFold(e.XMLName.Local, name) }

func (e *element) attribute(name string) string {
	for _, a := range e.Attributes {
		if strings.EqualFold(a.Name.Local, name) {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

func (e *element) requiresDurable() bool {
	for intent := range strings.FieldsSeq(e.attribute("requires")) {
		if strings.EqualFold(intent[strings.IndexByte(intent, ':')+1:], "durable") {
			return true
		}
	}
	return false
}

// ReadComposite reads the bindings of an SCA composite, or of one channel element:
//
//	<channel name="orders" requires="f3:durable">
//	  <binding.jms><destination jndiName="ep.orders"/></binding.jms>
//	</channel>
//
// A channel without a binding stays in process, and so cannot be durable. The file
// may have 8 MiB.
func ReadComposite(r io.Reader) (Bindings, error) {
	root, err := parseComposite(r)
	if err != nil {
		return nil, fmt.Errorf("read composite: %w", err)
	}
	bindings, seen := Bindings{}, map[string]bool{}
	for _, e := range root.Children {
		if !e.is("channel") {
			continue
		}
		name := e.attribute("name")
		if name == "" || seen[name] {
			return nil, fmt.Errorf("read composite: channel %q: each channel needs a name of its own", name)
		}
		seen[name] = true
		if err := bindings.add(name, &e, root.requiresDurable()); err != nil {
			return nil, fmt.Errorf("read composite: channel %q: %w", name, err)
		}
	}
	return bindings, nil
}

func parseComposite(r io.Reader) (*element, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxCompositeBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxCompositeBytes {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxCompositeBytes)
	}
	var root element
	switch err := xmltext.Decoder(data).Decode(&root); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it holds no XML element")
	case err != nil:
		return nil, err
	case root.is("channel"):
		return &element{Children: []element{root}}, nil
	case !root.is("composite"):
		return nil, fmt.Errorf("its root is <%s>, not <composite> or <channel>", root.XMLName.Local)
	}
	return &root, nil
}

func (b Bindings) add(name string, channel *element, durable bool) (err error) {
	for _, e := range channel.Children {
		_, bound := b[name]
		switch {
		case !strings.HasPrefix(strings.ToLower(e.XMLName.Local), "binding."):
		case !e.is("binding.jms") || bound:
			return fmt.Errorf("<%s> is not supported here; a channel takes one <binding.jms>", e.XMLName.Local)
		default:
			if b[name], err = readBinding(name, &e, durable || channel.requiresDurable()); err != nil {
				return err
			}
		}
	}
	if _, bound := b[name]; !bound && channel.requiresDurable() {
		return errors.New("it requires durability but has no binding; add <binding.jms/>")
	}
	return nil
}

func readBinding(channel string, jms *element, durable bool) (Binding, error) {
	binding := Binding{Destination: tidings.Topic(channel), Durable: durable || jms.requiresDurable()}
	if jms.attribute("uri") != "" {
		return binding, errors.New(`the uri attribute is not supported; write <destination jndiName="NAME"/>`)
	}
	for _, e := range jms.Children {
		switch {
		case e.is("messageSelection"):
			binding.Selector = e.attribute("selector")
		case e.is("destination"):
			name := cmp.Or(e.attribute("jndiName"), e.attribute("name"), channel)
			kind := strings.ToLower(cmp.Or(e.attribute("type"), "topic"))
			if kind != "topic" && kind != "queue" {
				return binding, fmt.Errorf("destination type %q is neither topic nor queue", kind)
			}
			if err := binding.Destination.UnmarshalText([]byte(kind + ":" + name)); err != nil {
				return binding, err
			}
		}
	}
	return binding, nil
}
