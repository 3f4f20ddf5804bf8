package message

import "strings"

// Content is a message as JMS describes it, in no particular encoding.
//
// A value, whether of a property or in a body, is nil, bool, int8, int16, int32,
// int64, float32, float64, [Char], string, []byte, []any or []Property.
type Content struct {
	Envelope
	// ID and CorrelationID are in their JMS string forms.
	ID            string
	CorrelationID string
	Type          string
	User          string
	Timestamp     int64
	GroupSequence int32
	ReplyTo       Destination
	// OriginalDestination is where a dead letter came from.
	OriginalDestination Destination
	ContentType         string
	Properties          []Property
	Body                Body
}

// A Property is a named value: a message property, or an entry of a map.
type Property struct {
	Name  string
	Value any
}

// A Char is a Java char.
type Char uint16

// A BodyKind is one of the JMS message types (JMS 3.11).
type BodyKind uint8

// The kinds of body.
const (
	NoBody BodyKind = iota
	TextBody
	BytesBody
	MapBody
	StreamBody
	ObjectBody
)

// A Body is a message's payload. Its kind says which field is in use.
type Body struct {
	Kind BodyKind
	// Data is UTF-8 text (nil for a null text), bytes, or a serialised Java
	// object, which the broker never decodes.
	Data   []byte
	Map    []Property
	Stream []any
}

// Properties by which a sender directs the broker.
const (
	DuplicateKey    = "_AMQ_DUPL_ID"
	ScheduledDelay  = "AMQ_SCHEDULED_DELAY"
	ScheduledPeriod = "AMQ_SCHEDULED_PERIOD"
	ScheduledRepeat = "AMQ_SCHEDULED_REPEAT"
	ScheduledCron   = "AMQ_SCHEDULED_CRON"
)

// IsDirective reports whether a property of this name directs the broker.
func IsDirective(name string) bool {
	return name == DuplicateKey || strings.HasPrefix(name, "AMQ_SCHEDULED_")
}
