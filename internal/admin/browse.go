package admin

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// maxPageBytes ends a page of large messages before its limit.
const maxPageBytes = 32 << 20

type browseQuery struct {
	Addressing
	Paging

	Selector  string `query:"selector"  doc:"A JMS selector."`
	BodyBytes int    `query:"bodyBytes" default:"4096" minimum:"0" doc:"Cut each body short at this size."`
}

func (c call) browse(in *browseQuery) (page api.Page[api.Message], err error) {
	q, err := c.queue(in.Address, toRead)
	if err != nil {
		return page, err
	}
	last, err := in.position()
	if err != nil {
		return page, err
	}
	page.Items = []api.Message{}
	bytes := 0
	err = c.Engine.Browse(c.ctx, engine.Selection{Address: q.Address, Selector: in.Selector}, last, func(w engine.Waiting) bool {
		if len(page.Items) == in.Limit || bytes > maxPageBytes {
			page.Next = cursorAt(last)
			return false
		}
		page.Items = append(page.Items, describeMessage(w, in.BodyBytes))
		last, bytes = w.Cursor, bytes+len(w.Message.Data)
		return true
	})
	return page, err
}

var bodyKinds = [...]string{
	message.NoBody: "none", message.TextBody: "text", message.BytesBody: "bytes",
	message.MapBody: "map", message.StreamBody: "stream", message.ObjectBody: "object",
}

func describeMessage(w engine.Waiting, bodyBytes int) api.Message {
	m := w.Message
	shown := api.Message{
		Destination: m.Destination.String(), Bytes: len(m.Data), Group: m.Group, Priority: m.Priority,
		NonPersistent: !m.Persistent, Expires: timeOf(m.Expires), DeliverAt: timeOf(w.Due), Failures: w.Failures,
	}
	content, err := m.Content()
	if err != nil {
		shown.Kind, shown.Body = "unreadable", err.Error()
		return shown
	}
	shown.ID, shown.CorrelationID, shown.Type = content.ID, content.CorrelationID, content.Type
	shown.ReplyTo, shown.OriginalDestination = addressOf(content.ReplyTo), addressOf(content.OriginalDestination)
	shown.ContentType, shown.Timestamp = content.ContentType, timeOf(content.Timestamp)
	shown.Properties = mapped(content.Properties, describeProperty)
	showBody(&shown, content.Body, bodyBytes)
	return shown
}

func showBody(shown *api.Message, b message.Body, room int) {
	shown.Kind, shown.Truncated = bodyKinds[b.Kind], len(b.Data) > room
	if data := b.Data[:min(len(b.Data), room)]; b.Kind == message.TextBody {
		shown.Body = string(data)
	} else {
		shown.Base64 = data
	}
	entries := b.Map
	for i, value := range b.Stream[:min(len(b.Stream), room+1)] {
		entries = append(entries, message.Property{Name: strconv.Itoa(i), Value: value})
	}
	for _, entry := range entries {
		described := describeProperty(entry)
		if room -= len(described.Name) + len(described.Value); room < 0 {
			shown.Truncated = true
			return
		}
		shown.Entries = append(shown.Entries, described)
	}
}

// javaTypes has the JMS names of the Go types that differ from them.
var javaTypes = map[string]string{
	"bool": "boolean", "int8": "byte", "int16": "short", "int32": "int", "int64": "long", "float32": "float", "float64": "double",
	"<nil>": "null", "message.Char": "char", "[]uint8": "bytes", "[]interface {}": "list", "[]message.Property": "map",
}

func describeProperty(p message.Property) api.Property {
	kind := fmt.Sprintf("%T", p.Value)
	if name, ok := javaTypes[kind]; ok {
		kind = name
	}
	return api.Property{Name: p.Name, Type: kind, Value: textOf(p.Value)}
}

func textOf(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case message.Char:
		return string(rune(v))
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case []any:
		return "[" + strings.Join(mapped(v, textOf), ", ") + "]"
	case []message.Property:
		return "{" + strings.Join(mapped(v, func(p message.Property) string { return p.Name + ": " + textOf(p.Value) }), ", ") + "}"
	}
	return fmt.Sprint(value)
}

func addressOf(d message.Destination) string {
	if d.IsZero() {
		return ""
	}
	return d.String()
}

// timeOf keeps a sender's time within the years that JSON's dates can hold.
func timeOf(unixMilli int64) time.Time {
	const endOf9999 = 253_402_300_799_999
	if unixMilli <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(unixMilli, endOf9999)).UTC()
}
