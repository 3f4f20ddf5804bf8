package amqp

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// JMS ids are strings that start with `ID:`, and AMQP ids have four types. These
// prefixes let each stand for the other, as in the AMQP JMS mapping.
const (
	jmsPrefix      = "ID:"
	uuidPrefix     = "ID:AMQP_UUID:"
	ulongPrefix    = "ID:AMQP_ULONG:"
	binaryPrefix   = "ID:AMQP_BINARY:"
	stringPrefix   = "ID:AMQP_STRING:"
	noPrefixPrefix = "ID:AMQP_NO_PREFIX:"
)

// FormatMessageID returns a message-id as a JMSMessageID, or "" if there is none.
func FormatMessageID(id any) string {
	if text, ok := id.(string); ok && !strings.HasPrefix(text, jmsPrefix) {
		return noPrefixPrefix + text
	}
	return FormatCorrelationID(id)
}

// FormatCorrelationID returns a correlation-id as a JMSCorrelationID, or "" if there
// is none.
func FormatCorrelationID(id any) string {
	switch id := id.(type) {
	case string:
		if prefix, _ := cutTypePrefix(id); prefix != "" {
			return stringPrefix + id
		}
		return id
	case UUID:
		return uuidPrefix + id.String()
	case uint64:
		return ulongPrefix + strconv.FormatUint(id, 10)
	case []byte:
		return fmt.Sprintf("%s%X", binaryPrefix, id)
	case nil:
		return ""
	}
	return fmt.Sprint(id)
}

// ParseID reverses [FormatMessageID] and [FormatCorrelationID]. Text that neither could
// have made stays as it is.
func ParseID(text string) any {
	if text == "" {
		return nil
	}
	switch prefix, rest := cutTypePrefix(text); prefix {
	case stringPrefix, noPrefixPrefix:
		return rest
	case ulongPrefix:
		if n, err := strconv.ParseUint(rest, 10, 64); err == nil {
			return n
		}
	case binaryPrefix:
		if b, err := hex.DecodeString(rest); err == nil {
			return b
		}
	case uuidPrefix:
		if b, err := hex.DecodeString(strings.ReplaceAll(rest, "-", "")); err == nil && len(b) == len(UUID{}) {
			return UUID(b)
		}
	}
	return text
}

func cutTypePrefix(text string) (prefix, rest string) {
	for _, prefix := range [...]string{uuidPrefix, ulongPrefix, binaryPrefix, stringPrefix, noPrefixPrefix} {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return prefix, rest
		}
	}
	return "", text
}

// String returns the UUID in its usual form.
func (u UUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}
