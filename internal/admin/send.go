package admin

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// send goes through a connection of its own, so every rule for clients applies.
func (c call) send(in *body[api.Draft]) (receipt api.Receipt, err error) {
	receipt.ID = "ID:" + rand.Text()
	m, err := c.compose(&in.Body, receipt.ID)
	if err != nil {
		return receipt, err
	}
	woken := make(chan struct{}, 1)
	conn, err := c.Engine.Connect(engine.Client{User: c.who.Name, Protocol: "http", May: c.who.May, Wake: func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}})
	if err != nil {
		return receipt, err
	}
	defer conn.Close(engine.Clean)
	if err := conn.Send(m, engine.Origin{}, nil); err != nil {
		return receipt, err
	}
	conn.Confirm(1)
	select {
	case <-woken:
		return receipt, conn.Events(nil)[0].Err // It is Confirmed, or else Closed with the cause.
	case <-c.ctx.Done():
		return receipt, c.ctx.Err()
	}
}

func (c call) compose(d *api.Draft, id string) (*message.Message, error) {
	content := message.Content{
		ID: id, Type: d.Type, CorrelationID: d.CorrelationID, Timestamp: time.Now().UnixMilli(),
		Envelope: message.Envelope{
			Destination: message.ParseDestination(d.Destination, message.Queue),
			Persistent:  !d.NonPersistent, Priority: message.DefaultPriority, Group: d.Group,
		},
		Body: message.Body{Kind: message.TextBody, Data: []byte(d.Body)},
	}
	switch {
	case content.Destination.IsZero():
		return nil, engine.Refuse(engine.ErrBadDestination, "the message has no destination; write queue:NAME or topic:NAME")
	case d.Base64 != nil && d.Body != "":
		return nil, engine.Refuse(engine.ErrBadMessage, "the message has both body and base64; give one")
	case d.Base64 != nil:
		content.Body = message.Body{Kind: message.BytesBody, Data: d.Base64}
	}
	if d.Priority != nil {
		content.Priority = *d.Priority
	}
	for _, p := range d.Properties {
		value, err := p.Parse()
		if err != nil {
			return nil, engine.Refuse(engine.ErrBadMessage, "property %s: %v", p.Name, err)
		}
		content.Properties = append(content.Properties, message.Property{Name: p.Name, Value: value})
	}
	m, err := message.New(&content, message.AMQP)
	if err != nil {
		return nil, engine.Refuse(engine.ErrBadMessage, "%v", err)
	}
	if len(m.Data) > c.limits.MessageBytes || len(m.Data)-len(content.Body.Data) > c.limits.HeaderBytes {
		return nil, engine.Refuse(engine.ErrBadMessage, "a message may have %d bytes, and its properties %d; raise limits.message-size or limits.header-size",
			c.limits.MessageBytes, c.limits.HeaderBytes)
	}
	return m, nil
}

// explain leaves out the places that the user may not know of.
func (c call) explain(in *body[api.Draft]) (api.Explanation, error) {
	m, err := c.compose(&in.Body, "")
	if err != nil {
		return api.Explanation{}, err
	}
	for _, d := range m.Destination.Members(nil) {
		if !c.knows(d) {
			return api.Explanation{}, c.forbid("see", d.String())
		}
		if message.IsPattern(d.Name) {
			return api.Explanation{}, engine.Refuse(engine.ErrBadDestination, "nothing can be sent to %s, which has a wildcard", d)
		}
	}
	verdicts := slices.DeleteFunc(c.Engine.Explain(m), func(v engine.Verdict) bool {
		return !c.seesAddress(v.To) || v.From != "" && !c.seesAddress(v.From)
	})
	return api.Explanation{Steps: mapped(verdicts, func(v engine.Verdict) api.Step { return api.Step(v) })}, nil
}
