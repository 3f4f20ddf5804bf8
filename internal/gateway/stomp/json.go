package stomp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"

	"github.com/tidings-mq/tidings/internal/message"
)

// A JSON body that passes one of these limits is refused.
const (
	maxJSONDepth  = 16
	maxJSONValues = 1 << 20
)

// appendJSON writes a value. What JSON has no form for becomes a string.
func appendJSON(out []byte, value any) []byte {
	switch v := value.(type) {
	case []any:
		return appendItems(out, "[]", v, appendJSON)
	case []message.Property:
		return appendItems(out, "{}", v, func(out []byte, p message.Property) []byte {
			return appendJSON(append(appendJSON(out, p.Name), ':'), p.Value)
		})
	case message.Char:
		value, _ = formatValue(v)
	}
	encoded, err := json.Marshal(value)
	if err != nil { // NaN or an infinity
		return strconv.AppendQuote(out, fmt.Sprint(value))
	}
	return append(out, encoded...)
}

func appendItems[T any](out []byte, brackets string, items []T, appendItem func([]byte, T) []byte) []byte {
	out = append(out, brackets[0])
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendItem(out, item)
	}
	return append(out, brackets[1])
}

// bodyTypes lists the items of a map or stream whose JSON does not tell their type.
func bodyTypes(body *message.Body) (types typeList) {
	add := func(name string, value any) {
		switch value.(type) {
		case nil, bool, string, int64, []any, []message.Property:
		default:
			_, typeName := formatValue(value)
			types = types.add(name, typeName)
		}
	}
	for _, entry := range body.Map {
		add(entry.Name, entry.Value)
	}
	for i, item := range body.Stream {
		add(strconv.Itoa(i), item)
	}
	return types
}

// A jsonReader reads tokens, to keep the order of a map and all the digits of a long.
type jsonReader struct {
	*json.Decoder
	// types are those of the outermost items, by name or position.
	types  url.Values
	values int
}

func parseJSON(data []byte, types url.Values) (any, error) {
	r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF")))), types: types}
	r.UseNumber()
	value, err := r.value(0, "")
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the JSON is incomplete")
	}
	if err != nil {
		return nil, err
	}
	if _, err := r.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return value, nil
}

func (r *jsonReader) value(depth int, name string) (any, error) {
	if r.values++; r.values > maxJSONValues || depth > maxJSONDepth {
		return nil, fmt.Errorf("the JSON passes the limit of %d values or %d levels", maxJSONValues, maxJSONDepth)
	}
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	switch {
	case token == json.Delim('['):
		return r.list(depth + 1)
	case token == json.Delim('{'):
		return r.object(depth + 1)
	case depth == 1 && token != nil && r.types.Has(name):
		return parseValue(fmt.Sprint(token), r.types.Get(name))
	}
	number, ok := token.(json.Number)
	if !ok {
		return token, nil
	}
	if n, err := number.Int64(); err == nil {
		return n, nil
	}
	return parseValue(number.String(), "double")
}

func (r *jsonReader) list(depth int) (any, error) {
	items := []any{}
	for r.More() {
		item, err := r.value(depth, strconv.Itoa(len(items)))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.Token()
	return items, err
}

func (r *jsonReader) object(depth int) (any, error) {
	entries := []message.Property{}
	for r.More() {
		token, err := r.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		value, err := r.value(depth, name)
		if err != nil {
			return nil, err
		}
		entries = append(entries, message.Property{Name: name, Value: value})
	}
	_, err := r.Token()
	return entries, err
}
