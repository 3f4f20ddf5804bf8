package stomp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// bodyKindNames are the values of the amq-msg-type header.
var bodyKindNames = [...]string{
	message.NoBody: "none", message.TextBody: "text", message.BytesBody: "bytes",
	message.MapBody: "map", message.StreamBody: "stream", message.ObjectBody: "object",
}

// readBody interprets the body of a SEND. The result may share the frame's memory.
func readBody(f *wire.Frame) (message.Body, error) {
	if f.Get("transformation") == mapTransformation {
		entries, err := parseXStream(f.Body)
		return message.Body{Kind: message.MapBody, Map: entries}, err
	}
	kind, err := bodyKind(f)
	switch {
	case err != nil:
		return message.Body{}, err
	case kind == message.MapBody || kind == message.StreamBody:
		return readStructure(f, kind)
	case kind != message.NoBody:
		return message.Body{Kind: kind, Data: f.Body}, nil
	case len(f.Body) > 0:
		return message.Body{}, errors.New("amq-msg-type none allows no body")
	}
	return message.Body{}, nil
}

// bodyKind follows ActiveMQ: a content-length means bytes, unless amq-msg-type says
// otherwise. So does a body that is not UTF-8, which no text could hold intact.
func bodyKind(f *wire.Frame) (message.BodyKind, error) {
	name := f.Get("amq-msg-type")
	if name == "" {
		if f.Get("content-length") == "" && utf8.Valid(f.Body) {
			return message.TextBody, nil
		}
		return message.BytesBody, nil
	}
	for kind, known := range bodyKindNames {
		if !strings.EqualFold(name, known) {
			continue
		}
		if message.BodyKind(kind) == message.TextBody && !utf8.Valid(f.Body) {
			return 0, errors.New("a text must be UTF-8; send other encodings with amq-msg-type bytes")
		}
		return message.BodyKind(kind), nil
	}
	return 0, fmt.Errorf("amq-msg-type %.40q is not one of %s", name, strings.Join(bodyKindNames[:], ", "))
}

func readStructure(f *wire.Frame, kind message.BodyKind) (message.Body, error) {
	types, err := url.ParseQuery(f.Get("body-types"))
	if err != nil {
		return message.Body{}, fmt.Errorf("body-types: %w", err)
	}
	value, err := parseJSON(f.Body, types)
	if err != nil {
		return message.Body{}, err
	}
	if entries, ok := value.([]message.Property); ok && kind == message.MapBody {
		return message.Body{Kind: kind, Map: entries}, nil
	}
	if items, ok := value.([]any); ok && kind == message.StreamBody {
		return message.Body{Kind: kind, Stream: items}, nil
	}
	return message.Body{}, errors.New("a map must be a JSON object, and a stream a JSON array")
}

// writeBody adds the headers that describe the body, and ends the frame. Text and
// bytes are told apart as in [bodyKind].
func writeBody(w *wire.Writer, c *message.Content, asXStream bool) []byte {
	body, contentType := c.Body.Data, c.ContentType
	switch kind := c.Body.Kind; {
	case kind == message.TextBody && bytes.IndexByte(body, 0) < 0:
	case kind == message.BytesBody:
		w.Number("content-length", int64(len(body)))
	case kind == message.MapBody && asXStream:
		w.Header("transformation", mapTransformation)
		body = appendXStream(nil, c.Body.Map)
	case kind == message.MapBody || kind == message.StreamBody:
		w.Header("amq-msg-type", bodyKindNames[kind])
		w.Optional("body-types", string(bodyTypes(&c.Body)))
		body, contentType = structureAsJSON(&c.Body), cmp.Or(contentType, "application/json")
	default:
		w.Header("amq-msg-type", bodyKindNames[kind])
		w.Number("content-length", int64(len(body)))
	}
	w.Optional("content-type", contentType)
	return w.End(body)
}

func structureAsJSON(body *message.Body) []byte {
	if body.Kind == message.MapBody {
		return appendJSON(nil, body.Map)
	}
	return appendJSON(nil, body.Stream)
}
