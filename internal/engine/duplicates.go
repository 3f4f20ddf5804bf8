package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tidings-mq/tidings/internal/message"
)

const (
	// maxProducers bounds how many producers' histories are kept.
	maxProducers = 100_000
	// maxSpans bounds one history. Only rollbacks and refusals break it into spans.
	maxSpans = 32
)

// An Origin identifies one send of one producer, so that a resend can be dropped.
// The zero Origin identifies nothing.
type Origin struct {
	Producer string
	Sequence uint64
}

// duplicates remembers what has been sent. Forgetting can let a copy through, but
// it can never lose a message.
type duplicates struct {
	producers *simplelru.LRU[producerKey, *producer]
	// keys maps duplicate keys to when they lapse, oldest first.
	keys *simplelru.LRU[string, int64]
	// unrecorded are the producers that the current call has changed.
	unrecorded []*producer
	dropped    uint64
}

// A producerKey includes the user, so that nobody can suppress another's messages.
type producerKey struct{ user, name string }

type producer struct {
	key producerKey
	// spans are the sequence numbers that took effect, ascending.
	spans []span
	// conn is the open connection that used it last.
	conn *Conn
	// storedKey is set once the journal has the history.
	storedKey string
}

type span struct{ first, last uint64 }

func (e *Engine) initDuplicates() {
	// NewLRU fails only for a size below one.
	e.producers, _ = simplelru.NewLRU(maxProducers, func(key producerKey, p *producer) {
		if p.conn != nil {
			delete(p.conn.producers, key.name)
		}
		if p.storedKey != "" {
			e.record.Delete(producersTable, p.storedKey)
		}
	})
	e.keys, _ = simplelru.NewLRU(e.settings.Limits.DuplicateKeys, func(key string, _ int64) {
		e.record.Delete(keysTable, key)
	})
}

func (p *producer) find(sequence uint64) (int, bool) {
	i, _ := slices.BinarySearchFunc(p.spans, sequence, func(s span, n uint64) int { return cmp.Compare(s.last, n) })
	return i, i < len(p.spans) && p.spans[i].first <= sequence
}

func (p *producer) add(sequence uint64) {
	i, found := p.find(sequence)
	switch {
	case found:
	case i > 0 && p.spans[i-1].last == sequence-1:
		p.spans[i-1].last = sequence
	default:
		p.spans = slices.Insert(p.spans, i, span{sequence, sequence})
		p.spans = p.spans[max(0, len(p.spans)-maxSpans):]
	}
}

// duplicateKey returns the key that a sender gave, qualified by the destination.
func duplicateKey(m *message.Message) string {
	value := m.Field(message.DuplicateKey)
	if value == nil {
		return ""
	}
	if b, ok := value.([]byte); ok {
		value = string(b)
	}
	return fmt.Sprintf("%s\x00%v", m.Destination, value)
}

func (c *Conn) hasSent(o Origin) bool {
	if o.Producer == "" {
		return false
	}
	p, ok := c.engine.producers.Peek(producerKey{c.client.User, o.Producer})
	if ok {
		_, ok = p.find(o.Sequence)
	}
	return ok
}

func (e *Engine) hasKey(key string) bool {
	lapses, ok := e.keys.Peek(key)
	return ok && lapses > e.steady()
}

// isDuplicate reports whether a send repeats an earlier one, and counts it if so.
func (e *Engine) isDuplicate(s send) bool {
	if s.sender.hasSent(s.origin) || s.key != "" && e.hasKey(s.key) {
		e.dropped++
		return true
	}
	return false
}

// remember notes a send, in the record that makes it take effect.
func (e *Engine) remember(s send) {
	if s.key != "" {
		e.rememberKey(s.key, e.now+e.settings.DuplicateWindow.Milliseconds())
	}
	if s.origin.Producer == "" {
		return
	}
	c := s.sender
	key := producerKey{c.client.User, s.origin.Producer}
	p, ok := e.producers.Get(key)
	if !ok {
		p = &producer{key: key}
		e.producers.Add(key, p)
	}
	if p.conn != c && !c.closed {
		if c.producers == nil {
			c.producers = map[string]*producer{}
		}
		p.conn, c.producers[key.name] = c, p
	}
	p.add(s.origin.Sequence)
	if n := len(e.unrecorded); n == 0 || e.unrecorded[n-1] != p {
		e.unrecorded = append(e.unrecorded, p)
	}
}

func (e *Engine) forgetLapsedKeys() {
	for range 100 * batchSize {
		if _, lapses, ok := e.keys.GetOldest(); !ok || lapses > e.steady() {
			return
		}
		e.keys.RemoveOldest()
	}
}

// forgetProducers drops the histories of a client that has said goodbye.
func (c *Conn) forgetProducers() {
	for _, p := range c.producers {
		c.engine.producers.Remove(p.key)
	}
}

// Committed reports whether a transaction that was given this mark has committed.
// See [Tx.Mark]. The answer holds once the connection is next confirmed.
func (c *Conn) Committed(mark Origin) bool {
	c.engine.lock()
	defer c.engine.unlock()
	c.awaitOthers()
	return c.hasSent(mark)
}
