package api

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Draft is a message to send or to explain.
type Draft struct {
	Destination   string     `json:"destination"             doc:"queue:NAME or topic:NAME."`
	Body          string     `json:"body,omitempty"          doc:"The text of a text message."`
	Base64        []byte     `json:"base64,omitempty"        doc:"The bytes of a bytes message."`
	Properties    []Property `json:"properties,omitempty"`
	Type          string     `json:"type,omitempty"`
	CorrelationID string     `json:"correlationId,omitempty"`
	Group         string     `json:"group,omitempty"`
	Priority      *uint8     `json:"priority,omitempty"      maximum:"9"`
	NonPersistent bool       `json:"nonPersistent,omitempty"`
}

// A Property has its value as text, since JSON's numbers hold neither a JMS type
// nor every long.
type Property struct {
	Name  string `json:"name"           minLength:"1"`
	Type  string `json:"type,omitempty" doc:"To send: string (the default), int, long, double or boolean."`
	Value string `json:"value"`
}

// A Receipt confirms a send.
type Receipt struct {
	ID string `json:"id"`
}

// A Message is one that waits in a queue.
type Message struct {
	ID                  string     `json:"id,omitempty"`
	Destination         string     `json:"destination"`
	OriginalDestination string     `json:"originalDestination,omitempty"`
	Kind                string     `json:"kind"                    enum:"none,text,bytes,map,stream,object,unreadable"`
	Bytes               int        `json:"bytes"                   doc:"The size of the whole message."`
	Body                string     `json:"body,omitempty"          doc:"A text body, or why the message is unreadable."`
	Base64              []byte     `json:"base64,omitempty"        doc:"A bytes or object body."`
	Entries             []Property `json:"entries,omitempty"       doc:"A map or stream body."`
	Truncated           bool       `json:"truncated,omitempty"     doc:"Whether the body was cut short at bodyBytes."`
	Properties          []Property `json:"properties,omitempty"`
	Type                string     `json:"type,omitempty"`
	CorrelationID       string     `json:"correlationId,omitempty"`
	ReplyTo             string     `json:"replyTo,omitempty"`
	ContentType         string     `json:"contentType,omitempty"`
	Group               string     `json:"group,omitempty"`
	Priority            uint8      `json:"priority"`
	NonPersistent       bool       `json:"nonPersistent,omitempty"`
	Timestamp           time.Time  `json:"timestamp,omitzero"`
	Expires             time.Time  `json:"expires,omitzero"`
	DeliverAt           time.Time  `json:"deliverAt,omitzero"`
	Failures            int        `json:"failures"                doc:"Failed deliveries from this queue."`
}

// Parse returns the value in the property's type.
func (p Property) Parse() (any, error) {
	switch strings.ToLower(p.Type) {
	case "", "string":
		return p.Value, nil
	case "int":
		n, err := strconv.ParseInt(p.Value, 10, 32)
		return int32(n), err
	case "long":
		return strconv.ParseInt(p.Value, 10, 64)
	case "double":
		return strconv.ParseFloat(p.Value, 64)
	case "bool", "boolean":
		return strconv.ParseBool(strings.ToLower(p.Value))
	}
	return nil, fmt.Errorf("type %q is not string, int, long, double or bool", p.Type)
}
