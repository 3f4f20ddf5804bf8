package amqp

import (
	"iter"
	"math"
	"strings"
)

// Sections locates the parts of an encoded message (AMQP 3.2). Each Raw is a section's
// value without its descriptor, and is empty if the section is absent.
type Sections struct {
	Header                Raw
	DeliveryAnnotations   Raw
	Annotations           Raw
	Properties            Raw
	ApplicationProperties Raw
	Footer                Raw
	// Body is all the body's sections, with their descriptors: see [Sections.Parts].
	// They are of one kind, which BodyKind gives.
	Body     []byte
	BodyKind Descriptor
	// Bare is what no intermediary may change: all that follows the annotations.
	Bare []byte
	// Preamble is the size of the header and the delivery annotations, which hold for
	// one hop only.
	Preamble int
}

// Split finds the sections of a message and checks their order. It points into payload.
func Split(payload []byte) (s Sections, err error) {
	var previous Descriptor
	bodyStart := 0
	for rest := payload; len(rest) > 0; {
		start := len(payload) - len(rest)
		var section Raw
		if section, rest, err = Cut(rest); err != nil {
			return s, err
		}
		kind, value := section.Described()
		if err := checkSection(previous, kind, value); err != nil {
			return s, err
		}
		if kind < AnnotationsSection {
			s.Preamble = start + len(section)
		} else if kind >= PropertiesSection && s.Bare == nil {
			s.Bare = payload[start:]
		}
		if place := s.place(kind); place != nil {
			*place = value
		} else {
			if kind != previous {
				bodyStart = start
			}
			s.Body, s.BodyKind = payload[bodyStart:start+len(section)], kind
		}
		previous = kind
	}
	return s, nil
}

// place returns the field for a kind of section, or nil for the kinds of a body.
func (s *Sections) place(kind Descriptor) *Raw {
	switch kind {
	case headerSection:
		return &s.Header
	case DeliveryAnnotationsSection:
		return &s.DeliveryAnnotations
	case AnnotationsSection:
		return &s.Annotations
	case PropertiesSection:
		return &s.Properties
	case ApplicationPropertiesSection:
		return &s.ApplicationProperties
	case FooterSection:
		return &s.Footer
	default:
		return nil
	}
}

func checkSection(previous, kind Descriptor, value Raw) error {
	repeats := kind == previous && (kind == DataSection || kind == SequenceSection)
	secondBody := previous >= DataSection && kind < FooterSection
	switch {
	case kind < headerSection || kind > FooterSection:
		return malformed("the message holds something that is not a section")
	case !repeats && (kind <= previous || secondBody):
		return malformed("message section 0x%x may not follow section 0x%x", uint64(kind), uint64(previous))
	case value.IsNull():
		return nil
	case kind == DataSection && !value.IsBinary(), kind == SequenceSection && !value.IsList():
		return malformed("message section 0x%x holds a value of format 0x%02x", uint64(kind), value[0])
	}
	return nil
}

// Parts yields the value of each of the body's sections.
func (s *Sections) Parts() iter.Seq[Raw] {
	return func(yield func(Raw) bool) {
		for rest := s.Body; len(rest) > 0; {
			var section Raw
			section, rest, _ = Cut(rest)
			if _, value := section.Described(); !yield(value) {
				return
			}
		}
	}
}

// Data returns the bytes of a body of data sections. It copies only to join several.
func (s *Sections) Data() []byte {
	data := []byte{}
	for part := range s.Parts() {
		if len(data) == 0 && part.IsBinary() {
			data = part.Bytes() // It has no spare capacity, so appending copies it.
		} else {
			data = append(data, part.Bytes()...)
		}
	}
	return data
}

// DefaultPriority is the priority of a message whose header gives none.
const DefaultPriority = 4

// A Header says how a message is to be delivered (AMQP 3.2.1).
type Header struct {
	Durable  bool
	Priority uint8
	// TTL is in milliseconds. Zero means none.
	TTL           uint32
	FirstAcquirer bool
	// DeliveryCount counts earlier deliveries that failed.
	DeliveryCount uint32
}

// DecodeHeader reads [Sections.Header].
func DecodeHeader(r Raw) (Header, error) {
	f := readList(r)
	h := Header{f.bool(), f.ubyte(DefaultPriority), f.uint(), f.bool(), f.uint()}
	return h, f.err
}

// Header appends a header section.
func (e Encoder) Header(h Header) Encoder {
	return e.begin(headerSection).Bool(h.Durable).Ubyte(h.Priority).nonzeroUint(h.TTL).
		flag(h.FirstAcquirer).nonzeroUint(h.DeliveryCount).end(len(e))
}

// Properties are a message's standard properties (AMQP 3.2.4).
type Properties struct {
	// MessageID and CorrelationID are nil, string, uint64, [UUID] or []byte.
	MessageID       any
	UserID          []byte
	To              string
	Subject         string
	ReplyTo         string
	CorrelationID   any
	ContentType     Symbol
	ContentEncoding Symbol
	ExpiryTime      Timestamp
	CreationTime    Timestamp
	GroupID         string
	GroupSequence   Optional[uint32]
	ReplyToGroupID  string
}

// The positions of the properties, for reading some of them by [Raw.Fields].
const (
	FieldMessageID = iota
	FieldUserID
	FieldTo
	FieldSubject
	FieldReplyTo
	FieldCorrelationID
	FieldContentType
	FieldContentEncoding
	FieldExpiryTime
	FieldCreationTime
	FieldGroupID
	FieldGroupSequence
	FieldReplyToGroupID
	FieldCount
)

// DecodeProperties reads [Sections.Properties].
func DecodeProperties(r Raw) (Properties, error) {
	f := readList(r)
	p := Properties{
		f.value(), f.bytes(), f.string(), f.string(), f.string(), f.value(), f.symbol(), f.symbol(),
		f.timestamp(), f.timestamp(), f.string(), f.optionalUint(), f.string(),
	}
	return p, f.err
}

// CheckProperties returns an error unless [DecodeProperties] would take these fields,
// without allocating.
func CheckProperties(properties *[FieldCount]Raw) error {
	var f fields
	for position, r := range properties {
		if r.IsNull() {
			continue
		}
		_, isInt := r.Int()
		n, isUint := r.Uint()
		switch position {
		case FieldMessageID, FieldCorrelationID:
			f.expect(r, r.Bytes() != nil || isInt || isUint || r.code() == codeUUID, "an id")
		case FieldExpiryTime, FieldCreationTime:
			f.expect(r, isInt, "a timestamp")
		case FieldGroupSequence:
			f.expect(r, isUint && n <= math.MaxUint32, "a group-sequence")
		default:
			f.expect(r, r.Bytes() != nil, "text or binary")
		}
	}
	return f.err
}

// IsTextual reports whether JMS clients read data of a content type as text.
func IsTextual(contentType string) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	family, subtype, _ := strings.Cut(strings.TrimSpace(mediaType), "/")
	switch subtype[strings.LastIndexByte(subtype, '+')+1:] {
	case "json", "xml", "xml-dtd", "javascript", "ecmascript":
		return family == "application" || family == "text"
	}
	return family == "text"
}

// Properties appends a properties section.
func (e Encoder) Properties(p *Properties) Encoder {
	return e.begin(PropertiesSection).mustValue(p.MessageID).optionalBinary(p.UserID).optionalString(p.To).
		optionalString(p.Subject).optionalString(p.ReplyTo).mustValue(p.CorrelationID).
		optionalSymbol(p.ContentType).optionalSymbol(p.ContentEncoding).
		optionalTimestamp(p.ExpiryTime).optionalTimestamp(p.CreationTime).
		optionalString(p.GroupID).optionalUint(p.GroupSequence).optionalString(p.ReplyToGroupID).end(len(e))
}
