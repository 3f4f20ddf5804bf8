package stomp

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// propertyPrefix marks a header as a property whose own name is reserved.
const propertyPrefix = "property."

// isReserved reports whether a header means something to STOMP or to this gateway.
// Those that only the broker may set are ignored on a SEND, so that a client can
// forward a MESSAGE with all its headers.
func isReserved(name string) bool {
	switch name {
	case "destination", "destination-type", "receipt", "transaction", "content-length", "content-type",
		"persistent", "priority", "expires", "timestamp", "correlation-id", "reply-to", "type",
		"JMSXGroupID", "JMSXGroupSeq", "AMQ_SCHEDULED_TIME",
		"amq-msg-type", "transformation", "property-types", "body-types",
		"message-id", "subscription", "ack", "redelivered", "browser", "original-destination",
		"JMSXUserID", "JMSXDeliveryCount", "JMSXGroupFirstForConsumer":
		return true
	}
	return false
}

// readHeaders fills in what the headers of a SEND say, except for destinations.
func readHeaders(f *wire.Frame, c *message.Content) error {
	o := options{Frame: f}
	c.Persistent = o.flag("persistent", true)
	c.Priority = uint8(o.number("priority", message.DefaultPriority, 0, message.MaxPriority))
	c.Expires, c.DeliverAt = o.time("expires", 0), o.time("AMQ_SCHEDULED_TIME", 0)
	c.Timestamp = o.time("timestamp", c.Timestamp)
	// The engine keeps the group, which must not pin the text of all the headers.
	c.Group = strings.Clone(f.Get("JMSXGroupID"))
	c.GroupSequence = int32(o.number("JMSXGroupSeq", 0, math.MinInt32, math.MaxInt32))
	c.EndsGroup = c.GroupSequence < 0
	c.CorrelationID, c.Type, c.ContentType = f.Get("correlation-id"), f.Get("type"), f.Get("content-type")
	if o.err != nil {
		return o.err
	}
	return readProperties(f, c)
}

func readProperties(f *wire.Frame, c *message.Content) (err error) {
	var types url.Values
	if list := f.Get("property-types"); list != "" {
		if types, err = url.ParseQuery(list); err != nil {
			return fmt.Errorf("property-types: %w", err)
		}
	}
	for _, h := range f.Headers {
		if !utf8.ValidString(h.Name) || !utf8.ValidString(h.Value) {
			return fmt.Errorf("header %.40q is not UTF-8", h.Name)
		}
		if isReserved(h.Name) {
			continue
		}
		p := message.Property{Name: h.Name, Value: h.Value}
		if name, ok := strings.CutPrefix(h.Name, propertyPrefix); ok && isReserved(name) {
			p.Name = name
		}
		if types.Has(p.Name) {
			if p.Value, err = parseValue(h.Value, types.Get(p.Name)); err != nil {
				return fmt.Errorf("header %.40q: %w", h.Name, err)
			}
		}
		c.Properties = append(c.Properties, p)
	}
	return nil
}

// writeHeaders is the reverse of [readHeaders].
func writeHeaders(w *wire.Writer, c *message.Content) {
	w.Header("persistent", strconv.FormatBool(c.Persistent))
	w.Number("priority", int64(c.Priority))
	w.Number("expires", c.Expires)
	w.Number("timestamp", c.Timestamp)
	w.Optional("correlation-id", c.CorrelationID)
	w.Optional("type", c.Type)
	w.Optional("JMSXUserID", c.User)
	w.Optional("JMSXGroupID", c.Group)
	if c.GroupSequence != 0 {
		w.Number("JMSXGroupSeq", int64(c.GroupSequence))
	}
	var types typeList
	for _, p := range c.Properties {
		text, typeName := formatValue(p.Value)
		if typeName != "string" {
			types = types.add(p.Name, typeName)
		}
		switch {
		case isReserved(p.Name):
			w.Header(propertyPrefix+p.Name, text)
		case p.Name != "":
			w.Header(p.Name, text)
		}
		// ActiveMQ's clients find a property of this common name under its own.
		if p.Name == "type" && c.Type == "" {
			w.Header(p.Name, text)
		}
	}
	w.Optional("property-types", string(types))
}
