package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings-mq/tidings"
)

// A jsonLine is a message as `receive --json` writes it and `send --jsonl` reads it.
type jsonLine struct {
	ID              string              `json:"id,omitempty"`
	Destination     tidings.Destination `json:"destination,omitzero"`
	Kind            string              `json:"kind,omitempty"`
	Body            *string             `json:"body,omitempty"`
	Base64          []byte              `json:"base64,omitempty"`
	Value           any                 `json:"value,omitempty"`
	Properties      map[string]any      `json:"properties,omitempty"`
	Type            string              `json:"type,omitempty"`
	CorrelationID   string              `json:"correlationId,omitempty"`
	ReplyTo         tidings.Destination `json:"replyTo,omitzero"`
	ContentType     string              `json:"contentType,omitempty"`
	ContentEncoding string              `json:"contentEncoding,omitempty"`
	Group           string              `json:"group,omitempty"`
	GroupSequence   int32               `json:"groupSequence,omitempty"`
	Priority        *int                `json:"priority,omitempty"`
	NonPersistent   bool                `json:"nonPersistent,omitempty"`
	Timestamp       time.Time           `json:"timestamp,omitzero"`
	Expires         time.Time           `json:"expires,omitzero"`
	DeliverAt       time.Time           `json:"deliverAt,omitzero"`
	Deliveries      int                 `json:"deliveries,omitempty"`
}

var bodyKindNames = []string{
	tidings.BodyBytes: "bytes", tidings.BodyText: "text", tidings.BodyMap: "map",
	tidings.BodyStream: "stream", tidings.BodyObject: "object", tidings.BodyNone: "none",
}

func newJSONLine(m *tidings.Message) *jsonLine {
	line := &jsonLine{
		ID: m.ID, Destination: m.Destination, Kind: bodyKindNames[m.Kind], Value: m.Value, Properties: maps.Collect(m.Properties()),
		Type: m.Type, CorrelationID: m.CorrelationID, ReplyTo: m.ReplyTo, ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
		Group: m.Group, GroupSequence: m.GroupSequence, Priority: m.Priority, NonPersistent: m.NonPersistent,
		Timestamp: m.Timestamp.UTC(), Expires: m.Expires.UTC(), DeliverAt: m.DeliverAt.UTC(), Deliveries: m.Deliveries,
	}
	if m.Kind == tidings.BodyText && m.Body != nil {
		line.Body = new(string(m.Body))
	} else {
		line.Base64 = m.Body
	}
	return line
}

// applyJSONLine sets in m what a line gives, and leaves the rest.
func applyJSONLine(m *tidings.Message, text []byte) (err error) {
	if !utf8.Valid(text) { // The decoder would replace the bytes.
		return errors.New("the line is not UTF-8; convert the input, or give the body as base64")
	}
	var line jsonLine
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		return fmt.Errorf(`not a message such as {"body":"hello"} (without --jsonl, each line is sent as it is): %w`, err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the message; write one a line")
	}
	if m.Kind, err = line.bodyKind(); err != nil {
		return err
	}
	if m.Body, m.Value = line.Base64, withNumbers(line.Value); line.Body != nil {
		m.Body = []byte(*line.Body)
	}
	for name, value := range line.Properties {
		m.With(name, withNumbers(value))
	}
	m.ID, m.GroupSequence, m.Timestamp, m.ContentEncoding = line.ID, line.GroupSequence, line.Timestamp, line.ContentEncoding
	m.Type, m.CorrelationID = cmp.Or(line.Type, m.Type), cmp.Or(line.CorrelationID, m.CorrelationID)
	m.ReplyTo, m.ContentType = cmp.Or(line.ReplyTo, m.ReplyTo), cmp.Or(line.ContentType, m.ContentType)
	m.Group, m.Priority, m.NonPersistent = cmp.Or(line.Group, m.Group), cmp.Or(line.Priority, m.Priority), line.NonPersistent || m.NonPersistent
	m.Expires, m.DeliverAt = cmp.Or(line.Expires, m.Expires), cmp.Or(line.DeliverAt, m.DeliverAt)
	return nil
}

func (line *jsonLine) bodyKind() (tidings.BodyKind, error) {
	_, isList := line.Value.([]any)
	switch named := slices.Index(bodyKindNames, strings.ToLower(line.Kind)); {
	case line.Body != nil && line.Base64 != nil:
		return 0, errors.New("it has both body and base64")
	case named >= 0:
		return tidings.BodyKind(named), nil
	case line.Kind != "":
		return 0, fmt.Errorf("kind %q is not one of %s", line.Kind, strings.Join(bodyKindNames, ", "))
	case line.Body != nil:
		return tidings.BodyText, nil
	case line.Base64 != nil:
		return tidings.BodyBytes, nil
	case isList:
		return tidings.BodyStream, nil
	case line.Value != nil:
		return tidings.BodyMap, nil
	}
	return tidings.BodyNone, nil
}

// withNumbers turns whole JSON numbers into longs, and the others into doubles.
func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64()
		return fraction
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return value
}
