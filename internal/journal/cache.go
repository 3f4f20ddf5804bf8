package journal

import (
	"slices"
	"sync"

	"github.com/tidings-mq/tidings/internal/message"
)

// weigh estimates the memory that a message takes. It exceeds the stored size.
func weigh(m *message.Message) int {
	const overheadBytes = 192
	return len(m.Data) + len(m.Destination.Name) + len(m.Group) + overheadBytes
}

// A body is a message and its ID.
type body struct {
	id      ID
	message *message.Message
}

// A cache keeps the bodies that are not written yet, and within a limit the ones
// written or read most recently. The very latest stays whatever its size, so that
// a huge message reaches a waiting consumer without a second copy.
type cache struct {
	limit int64

	mu     sync.Mutex
	bodies map[ID]cached
	order  []ID  // the evictable ones, oldest first, among some that have been dropped
	bytes  int64 // of the evictable ones
}

type cached struct {
	message *message.Message
	weight  int64 // zero while it cannot be evicted
}

func newCache(limit int64) *cache { return &cache{limit: limit, bodies: map[ID]cached{}} }

func (c *cache) get(id ID) *message.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bodies[id].message
}

func (c *cache) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// pin keeps a body until it is admitted or dropped.
func (c *cache) pin(b body) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bodies[b.id] = cached{message: b.message}
}

// admit keeps bodies that can be read again, and evicts to make room for them.
func (c *cache) admit(bodies []body) {
	for chunk := range slices.Chunk(bodies, cacheChunk) {
		c.mu.Lock()
		for _, b := range chunk {
			if c.bodies[b.id].weight == 0 {
				weight := int64(weigh(b.message))
				c.bodies[b.id] = cached{b.message, weight}
				c.order = append(c.order, b.id)
				c.bytes += weight
			}
		}
		c.evict()
		c.mu.Unlock()
	}
}

// cacheChunk bounds the work done under the lock, for which the engine may be waiting.
const cacheChunk = 128

func (c *cache) evict() {
	for c.bytes > c.limit && len(c.order) > 1 {
		c.remove(c.order[0])
		c.order = c.order[1:]
	}
	if len(c.order) > 2*len(c.bodies)+cacheChunk {
		c.order = slices.DeleteFunc(c.order, func(id ID) bool { return c.bodies[id].message == nil })
	}
}

func (c *cache) drop(ids []ID) {
	for chunk := range slices.Chunk(ids, cacheChunk) {
		c.mu.Lock()
		for _, id := range chunk {
			c.remove(id)
		}
		c.mu.Unlock()
	}
}

func (c *cache) remove(id ID) {
	if entry, found := c.bodies[id]; found {
		c.bytes -= entry.weight
		delete(c.bodies, id)
	}
}
