package stomp

import (
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings/internal/message"
)

// mapTransformation is the value of ActiveMQ's transformation header for a map in
// XStream's JSON. There an entry names the types of its key and value, and merges
// the two if they are the same:
//
//	{"map":{"entry":[{"string":["city","Oslo"]},{"string":"count","int":5}]}}
const mapTransformation = "jms-map-json"

type object = []message.Property

func appendXStream(out []byte, entries []message.Property) []byte {
	list := make([]any, len(entries))
	for i, entry := range entries {
		_, typeName := formatValue(entry.Value)
		switch typeName {
		case "string":
			list[i] = object{{Name: "string", Value: []any{entry.Name, entry.Value}}}
			continue
		case "bytes":
			typeName = "byte-array"
		}
		list[i] = object{{Name: "string", Value: entry.Name}, {Name: typeName, Value: entry.Value}}
	}
	return appendJSON(out, object{{Name: "map", Value: object{{Name: "entry", Value: list}}}})
}

var errXStream = errors.New(`it is not of the form {"map":{"entry":[{"string":["key","value"]},{"string":"key","int":1}]}}`)

func parseXStream(data []byte) ([]message.Property, error) {
	document, err := parseJSON(data, nil)
	if err != nil {
		return nil, err
	}
	wrapper, ok := member(document, "map")
	if !ok {
		return nil, errXStream
	}
	var entries []message.Property
	for _, content := range asList(wrapper) {
		list, ok := member(content, "entry")
		if !ok && content != "" { // XStream writes an empty map as ""
			return nil, errXStream
		}
		for _, item := range asList(list) {
			entry, err := parseXStreamEntry(item)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func parseXStreamEntry(item any) (message.Property, error) {
	fields, _ := item.(object)
	var typed []message.Property
	for _, field := range fields {
		if field.Value == nil {
			typed = append(typed, field)
		}
		for _, value := range asList(field.Value) {
			typed = append(typed, message.Property{Name: field.Name, Value: value})
		}
	}
	if len(typed) != 2 || typed[0].Name != "string" {
		return message.Property{}, errXStream
	}
	typeName := typed[1].Name
	if typeName == "byte-array" {
		typeName = "bytes"
	}
	text, _ := formatValue(typed[1].Value)
	value, err := parseValue(text, typeName)
	return message.Property{Name: fmt.Sprint(typed[0].Value), Value: value}, err
}

// member returns the value of an object's only member, if it has the given name.
func member(value any, name string) (any, bool) {
	if fields, ok := value.(object); ok && len(fields) == 1 && fields[0].Name == name {
		return fields[0].Value, true
	}
	return nil, false
}

// asList undoes XStream's habit of writing a list of one item as that item.
func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}
