package stomp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"unicode/utf16"

	"github.com/tidings-mq/tidings/internal/message"
)

// formatValue returns the text of a property or of an item of a body, and the name
// of its type. [parseValue] reverses it.
func formatValue(value any) (text, typeName string) {
	switch v := value.(type) {
	case nil:
		return "", "null"
	case string:
		return v, "string"
	case bool:
		return strconv.FormatBool(v), "boolean"
	case int8:
		return strconv.Itoa(int(v)), "byte"
	case int16:
		return strconv.Itoa(int(v)), "short"
	case int32:
		return strconv.Itoa(int(v)), "int"
	case int64:
		return strconv.FormatInt(v, 10), "long"
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32), "float"
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64), "double"
	case message.Char:
		return string(rune(v)), "char"
	case []byte:
		return base64.StdEncoding.EncodeToString(v), "bytes"
	}
	return string(appendJSON(nil, value)), "json"
}

func parseValue(text, typeName string) (value any, err error) {
	switch typeName {
	case "null":
	case "string":
		value = text
	case "boolean":
		value, err = strconv.ParseBool(text)
	case "byte":
		value, err = parseInteger[int8](text, 8)
	case "short":
		value, err = parseInteger[int16](text, 16)
	case "int":
		value, err = parseInteger[int32](text, 32)
	case "long":
		value, err = parseInteger[int64](text, 64)
	case "float":
		value, err = parseFloat[float32](text, 32)
	case "double":
		value, err = parseFloat[float64](text, 64)
	case "char":
		value, err = parseChar(text)
	case "bytes":
		value, err = base64.StdEncoding.DecodeString(text)
	case "json":
		value, err = parseJSON([]byte(text), nil)
	default:
		return nil, fmt.Errorf("%.40q is no type; use string, boolean, byte, short, int, long, float, double, char, bytes, json or null", typeName)
	}
	if err != nil {
		return nil, fmt.Errorf("%.40q is not of type %s", text, typeName)
	}
	return value, nil
}

func parseInteger[N int8 | int16 | int32 | int64](text string, bits int) (N, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	return N(n), err
}

func parseFloat[N float32 | float64](text string, bits int) (N, error) {
	n, err := strconv.ParseFloat(text, bits)
	return N(n), err
}

func parseChar(text string) (any, error) {
	if units := utf16.Encode([]rune(text)); len(units) == 1 {
		return message.Char(units[0]), nil
	}
	return nil, errors.New("not one UTF-16 unit")
}

// A typeList is the value of a property-types or body-types header, which has the
// form of a URL query: count=int&ratio=float.
type typeList []byte

func (l typeList) add(name, typeName string) typeList {
	if len(l) > 0 {
		l = append(l, '&')
	}
	return append(append(append(l, url.QueryEscape(name)...), '='), typeName...)
}
