// Package amqp reads and writes AMQP 1.0 for both ends of a connection. It does no
// I/O: decoders take bytes, and encoders append to them.
//
// From the bottom up it has values ([Raw], [Encoder]), frames ([ReadFrame],
// [Parser], [AppendFrame]), session flow control and multi-frame deliveries
// ([Session], [Assembler]), and message sections ([Split]).
//
// Transfers, flows and dispositions cost no allocation in either direction. No
// allocation is sized by a length that the input does not back with bytes, and
// values nest no deeper than [MaxDepth].
package amqp

// MaxDepth is how deeply lists, maps, arrays and described values may nest.
const MaxDepth = 32

// A Symbol is an ASCII name.
type Symbol string

// A Char is a Unicode code point.
type Char rune

// A Timestamp counts Unix milliseconds.
type Timestamp int64

// A UUID is sixteen bytes in RFC 4122 order.
type UUID [16]byte

// A Described is a value with a descriptor, which is a uint64 or a [Symbol].
type Described struct{ Descriptor, Value any }

// A Pair is an entry of a [Map].
type Pair struct{ Key, Value any }

// A Map keeps its entries in order, as AMQP does.
type Map []Pair

// Get returns the value under a key that is a symbol or a string, or nil.
func (m Map) Get(key Symbol) any {
	for _, p := range m {
		if p.Key == key || p.Key == string(key) {
			return p.Value
		}
	}
	return nil
}

// Text returns the string or symbol under a key, or "".
func (m Map) Text(key Symbol) string {
	switch v := m.Get(key).(type) {
	case string:
		return v
	case Symbol:
		return string(v)
	}
	return ""
}

// Int returns the integer of any width under a key, or zero.
func (m Map) Int(key Symbol) int64 {
	encoded, _ := Encoder(nil).number(m.Get(key))
	n, _ := Raw(encoded).Int()
	return n
}

// An Optional is a field whose absence differs from its zero value.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that is set.
func Some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// Or returns the value if it is set, and otherwise the fallback.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// Format codes (AMQP 1.6). The upper four bits give the width.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeArray8     = 0xe0

	// wide turns the code of a type with one-byte sizes into that of the same type
	// with four-byte sizes.
	wide = 0x10
)

// A Descriptor identifies a composite type.
type Descriptor uint64

// The descriptors that users of this package tell apart or write themselves.
const (
	DeliveryAnnotationsSection   Descriptor = 0x71
	AnnotationsSection           Descriptor = 0x72
	PropertiesSection            Descriptor = 0x73
	ApplicationPropertiesSection Descriptor = 0x74
	DataSection                  Descriptor = 0x75
	SequenceSection              Descriptor = 0x76
	ValueSection                 Descriptor = 0x77
	FooterSection                Descriptor = 0x78

	NoLocalFilter  Descriptor = 0x0000468C00000003
	SelectorFilter Descriptor = 0x0000468C00000004
)

const (
	openType           Descriptor = 0x10
	beginType          Descriptor = 0x11
	attachType         Descriptor = 0x12
	flowType           Descriptor = 0x13
	transferType       Descriptor = 0x14
	dispositionType    Descriptor = 0x15
	detachType         Descriptor = 0x16
	endType            Descriptor = 0x17
	closeType          Descriptor = 0x18
	errorType          Descriptor = 0x1d
	sourceType         Descriptor = 0x28
	targetType         Descriptor = 0x29
	coordinatorType    Descriptor = 0x30
	declareType        Descriptor = 0x31
	dischargeType      Descriptor = 0x32
	transactionalType  Descriptor = 0x34
	saslMechanismsType Descriptor = 0x40
	saslInitType       Descriptor = 0x41
	saslChallengeType  Descriptor = 0x42
	saslResponseType   Descriptor = 0x43
	saslOutcomeType    Descriptor = 0x44
	headerSection      Descriptor = 0x70
	unknownType        Descriptor = 1<<64 - 1
)

// descriptorNames holds the symbolic forms, which a peer may send instead.
var descriptorNames = map[string]Descriptor{
	"amqp:open:list":                    openType,
	"amqp:begin:list":                   beginType,
	"amqp:attach:list":                  attachType,
	"amqp:flow:list":                    flowType,
	"amqp:transfer:list":                transferType,
	"amqp:disposition:list":             dispositionType,
	"amqp:detach:list":                  detachType,
	"amqp:end:list":                     endType,
	"amqp:close:list":                   closeType,
	"amqp:error:list":                   errorType,
	"amqp:received:list":                Descriptor(Received),
	"amqp:accepted:list":                Descriptor(Accepted),
	"amqp:rejected:list":                Descriptor(Rejected),
	"amqp:released:list":                Descriptor(Released),
	"amqp:modified:list":                Descriptor(Modified),
	"amqp:declared:list":                Descriptor(Declared),
	"amqp:source:list":                  sourceType,
	"amqp:target:list":                  targetType,
	"amqp:coordinator:list":             coordinatorType,
	"amqp:declare:list":                 declareType,
	"amqp:discharge:list":               dischargeType,
	"amqp:transactional-state:list":     transactionalType,
	"amqp:sasl-mechanisms:list":         saslMechanismsType,
	"amqp:sasl-init:list":               saslInitType,
	"amqp:sasl-challenge:list":          saslChallengeType,
	"amqp:sasl-response:list":           saslResponseType,
	"amqp:sasl-outcome:list":            saslOutcomeType,
	"amqp:header:list":                  headerSection,
	"amqp:delivery-annotations:map":     DeliveryAnnotationsSection,
	"amqp:message-annotations:map":      AnnotationsSection,
	"amqp:properties:list":              PropertiesSection,
	"amqp:application-properties:map":   ApplicationPropertiesSection,
	"amqp:data:binary":                  DataSection,
	"amqp:amqp-sequence:list":           SequenceSection,
	"amqp:amqp-value:*":                 ValueSection,
	"amqp:footer:map":                   FooterSection,
	"apache.org:no-local-filter:list":   NoLocalFilter,
	"apache.org:selector-filter:string": SelectorFilter,
}

// Is reports whether d has the given descriptor, in either form.
func (d Described) Is(want Descriptor) bool {
	if name, ok := d.Descriptor.(Symbol); ok {
		return descriptorNames[string(name)] == want
	}
	return d.Descriptor == uint64(want)
}
