package config

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Parse reads the text of a file, whose name is used in errors.
func Parse(file string, text []byte) (*Config, error) {
	document, err := parseDocument(file, text)
	if err != nil {
		return nil, err
	}
	c := &Config{source: source{file, map[key]int{}}}
	d := decoder{report{source: c.source}}
	d.decode("", document.Content[0], reflect.ValueOf(c).Elem(), "")
	if err := d.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// parseDocument returns a document with one root, which is null for an empty file.
func parseDocument(file string, text []byte) (*yaml.Node, error) {
	var documents []*yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		err := stream.Decode(document)
		switch {
		case errors.Is(err, io.EOF):
			empty := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!null"}}}
			return append(documents, empty)[0], nil
		case err != nil:
			return nil, syntaxProblem(file, err)
		case isNull(document.Content[0]):
		case len(documents) > 0:
			return nil, &Problem{File: file, Line: document.Line, Text: "a second YAML document starts here; remove the ---"}
		default:
			documents = append(documents, document)
		}
	}
}

func syntaxProblem(file string, err error) error {
	p := &Problem{File: file, Line: 1, Text: strings.TrimPrefix(err.Error(), "yaml: ")}
	if _, err := fmt.Sscanf(p.Text, "line %d:", &p.Line); err == nil {
		_, p.Text, _ = strings.Cut(p.Text, ": ")
	}
	p.Text += `; save the file as UTF-8, indent with spaces, and quote text that starts with * or > or holds ": "`
	return p
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// A decoder fills a Config from YAML nodes. The library's own decoding cannot
// name the key of a bad value, nor keep lines for the checks that come later.
type decoder struct{ report }

func (d *decoder) decode(k key, node *yaml.Node, into reflect.Value, tag reflect.StructTag) {
	node = resolve(node)
	switch kind := into.Kind(); {
	case isNull(node):
	case kind == reflect.Slice:
		d.decodeList(k, node, into)
	case kind == reflect.Struct || kind == reflect.Map:
		d.decodeMapping(k, node, into)
	case node.Kind != yaml.ScalarNode:
		d.addf(k, "expected a single value; quote it if it starts with [ or {")
	default:
		d.add(k, decodeScalar(node, into, strings.Fields(tag.Get("oneof"))))
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// items takes a lone value for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func (d *decoder) decodeList(k key, node *yaml.Node, into reflect.Value) {
	list := items(node)
	into.Set(reflect.MakeSlice(into.Type(), len(list), len(list)))
	for i, item := range list {
		d.lines[k.item(i)] = item.Line
		d.decode(k.item(i), item, into.Index(i), "")
	}
}

func (d *decoder) decodeMapping(k key, node *yaml.Node, into reflect.Value) {
	if node.Kind != yaml.MappingNode {
		d.lines[k] = node.Line
		d.addf(k, "expected keys with values, written `key: value`%s", keyAdvice(into.Type()))
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(d.withMerged(k, node), 2) {
		name := pair[0].Value
		if into.Kind() == reflect.Struct {
			name = strings.ToLower(name)
		}
		d.lines[k.child(name)] = pair[0].Line
		if line, twice := seen[name]; twice {
			d.addf(k.child(name), "already set on line %d; keep one of the two", line)
			continue
		}
		seen[name] = pair[0].Line
		d.decodeEntry(k.child(name), name, pair[1], into)
	}
}

// withMerged returns a mapping's keys and values, with those that `<<` brings in.
func (d *decoder) withMerged(k key, node *yaml.Node) []*yaml.Node {
	if !slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.ShortTag() == "!!merge" }) {
		return node.Content
	}
	var merged map[string]yaml.Node
	d.add(k, node.Decode(&merged))
	var content []*yaml.Node
	for name, value := range sorted(merged) {
		content = append(content, &yaml.Node{Value: name, Line: value.Line}, &value)
	}
	return content
}

func (d *decoder) decodeEntry(k key, name string, node *yaml.Node, into reflect.Value) {
	if into.Kind() == reflect.Map {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(k, node, value, "")
		into.SetMapIndex(reflect.ValueOf(name), value)
		return
	}
	for _, field := range keyFields(into.Type()) {
		if keyName(field) == name {
			d.decode(k, node, into.FieldByIndex(field.Index), field.Tag)
			return
		}
	}
	d.addf(k, "unknown key%s", keyAdvice(into.Type()))
}

// keyFields returns the fields of a struct that the file can set.
func keyFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return keyName(f) == "" })
}

func keyName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return name
}

func keyAdvice(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	var names []string
	for _, field := range keyFields(t) {
		names = append(names, keyName(field))
	}
	return "; the keys here are " + strings.Join(names, ", ")
}

func decodeScalar(node *yaml.Node, into reflect.Value, choices []string) error {
	text := strings.TrimSpace(node.Value)
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *bool:
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}
		if plain.Decode(target) != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *int:
		count, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if *target = count; err != nil || count < 1 {
			return fmt.Errorf("%q is not a count; write a whole number from 1, or leave the key out for its default", text)
		}
	case *string:
		if *target = text; len(choices) > 0 {
			if *target = strings.ToLower(text); !slices.Contains(choices, *target) {
				return fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
			}
		}
	}
	return nil
}
