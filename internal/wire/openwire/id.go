package openwire

import (
	"hash/maphash"
	"strconv"
	"strings"
)

// An ID names a destination, a transaction, or a connection or one of its parts:
// all that the protocol caches. The zero ID is null.
type ID struct {
	Type Type
	// Name is a destination's or broker's name, an XA transaction's global id, or
	// else the id of the connection.
	Name string
	// Session is the number of a session, or of a producer's or consumer's session.
	Session int64
	// Value is the number of a producer, consumer or local transaction, or an XA
	// transaction's format.
	Value int64
	// Branch is an XA transaction's branch qualifier.
	Branch string
}

// IsNull reports whether id names nothing.
func (id ID) IsNull() bool { return id.Type == TypeNull }

// String returns a producer's or consumer's id as clients print it.
func (id ID) String() string {
	return id.Name + ":" + strconv.FormatInt(id.Session, 10) + ":" + strconv.FormatInt(id.Value, 10)
}

// A family is the range of types that a field may hold.
type family struct{ first, last Type }

var (
	destinations = family{TypeQueue, TypeTempTopic}
	transactions = family{TypeLocalTransaction, TypeXATransaction}
	removables   = family{TypeConnectionID, TypeProducerID}
	connections  = family{TypeConnectionID, TypeConnectionID}
	sessions     = family{TypeSessionID, TypeSessionID}
	consumers    = family{TypeConsumerID, TypeConsumerID}
	producers    = family{TypeProducerID, TypeProducerID}
	brokers      = family{TypeBrokerID, TypeBrokerID}
)

func (c *coder) admit(t Type, of family) bool {
	if t >= of.first && t <= of.last {
		return true
	}
	if t != TypeNull {
		c.fail(malformed("an object of type %d stands where type %d belongs", t, of.first))
	}
	return false
}

// id moves an ID in full.
func (c *coder) id(id *ID, of family) {
	if id.Type = c.object(id.Type); !c.admit(id.Type, of) {
		return
	}
	switch id.Type {
	case TypeLocalTransaction:
		connection := ID{Type: TypeConnectionID, Name: id.Name}
		c.int64(&id.Value)
		c.cached(&connection, connections)
		id.Name = connection.Name
	case TypeXATransaction:
		format, global, branch := int32(id.Value), []byte(id.Name), []byte(id.Branch)
		c.int32(&format)
		c.bytes(&global)
		c.bytes(&branch)
		if max(len(global), len(branch)) > MaxTextBytes {
			c.fail(malformed("an XA transaction id is longer than %d bytes", MaxTextBytes))
			return
		}
		id.Value, id.Name, id.Branch = int64(format), string(global), string(branch)
	case TypeSessionID:
		c.name(&id.Name)
		c.int64(&id.Session)
	case TypeConsumerID:
		c.name(&id.Name)
		c.int64(&id.Session)
		c.int64(&id.Value)
	case TypeProducerID:
		c.name(&id.Name)
		c.int64(&id.Value)
		c.int64(&id.Session)
	default:
		c.name(&id.Name)
	}
}

// noSlot marks an ID that is sent in full and not remembered.
const noSlot = -1

// cached moves an ID through the cache, if there is one: the first time in full
// with a slot to keep it in, and from then on as that slot.
func (c *coder) cached(id *ID, of family) {
	if len(c.cache) == 0 {
		c.id(id, of)
		return
	}
	slot, fresh := int16(noSlot), true
	if !c.reading && !id.IsNull() {
		slot = c.slotFor(id)
		fresh = c.cache[slot] != *id
	}
	fresh = c.flag(fresh)
	c.int16(&slot)
	switch {
	case fresh && slot == noSlot:
		c.id(id, of)
	case slot < 0 || int(slot) >= len(c.cache):
		c.fail(malformed("slot %d is outside the cache of %d", slot, len(c.cache)))
	case fresh:
		c.id(id, of)
		c.cache[slot] = *id
	case c.reading && c.admit(c.cache[slot].Type, of):
		*id = c.cache[slot]
	}
}

var slotSeed = maphash.MakeSeed()

// slotFor picks a slot by hash. The sender is free to choose, and this way needs
// no eviction: two ids that collide are merely sent in full more often.
func (c *coder) slotFor(id *ID) int16 {
	const odd = 0x9E3779B97F4A7C15
	hash := maphash.String(slotSeed, id.Name) + uint64(id.Type)
	hash = ((hash*odd+uint64(id.Session))*odd + uint64(id.Value)) * odd
	return int16((hash >> 32) * uint64(len(c.cache)) >> 32)
}

// A MessageID identifies a message by its producer and sequence number. One with
// no producer is null.
type MessageID struct {
	// View, if set, is the JMSMessageID that applications see.
	View     Text
	Producer ID
	Sequence int64
	// BrokerSequence is the broker's own mark, which clients echo.
	BrokerSequence int64
}

// IsNull reports whether id names nothing.
func (id *MessageID) IsNull() bool { return id.Producer.IsNull() }

// String returns the JMSMessageID.
func (id *MessageID) String() string {
	if id.View != nil {
		return "ID:" + strings.TrimPrefix(id.View.String(), "ID:")
	}
	return id.Producer.String() + ":" + strconv.FormatInt(id.Sequence, 10)
}

func (c *coder) messageID(id *MessageID) {
	if !c.nested(TypeMessageID, !id.IsNull()) {
		return
	}
	if c.Version >= 10 {
		c.text(&id.View)
	}
	c.cached(&id.Producer, producers)
	c.int64(&id.Sequence)
	c.int64(&id.BrokerSequence)
}
