package journal

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidings-mq/tidings/internal/message"
)

// transients holds the non-durable bodies. They are resident in memory until that
// is three quarters full, and then the oldest move to the scratch store.
//
// Invariant: a body's holds are counted in resident or in the shelf's index, never both.
type transients struct {
	limit   int64
	shelf   shelf
	crowded signal

	mu       sync.Mutex
	resident map[ID]resident
	order    []ID // oldest first, among some that are no longer resident

	bytes, scratchBytes atomic.Int64
	// stuck is why nothing can be spilled at present.
	stuck atomic.Pointer[error]

	// spilling is held to append to the scratch store and to reclaim it.
	spilling  sync.Mutex
	reclaimer reclaimer
}

type resident struct {
	message *message.Message
	holds   int
}

func newTransients(scratch Store, bodies *cache, o Options) *transients {
	t := &transients{
		limit: o.TransientBytes, crowded: newSignal(), resident: map[ID]resident{},
		shelf: shelf{store: scratch, cache: bodies, index: newBodyIndex(0)},
	}
	t.reclaimer = newReclaimer(&t.shelf, o.Log)
	return t
}

func (t *transients) put(b body) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.order) > 2*len(t.resident)+cacheChunk {
		t.order = slices.DeleteFunc(t.order, func(id ID) bool { return t.resident[id].message == nil })
	}
	t.resident[b.id] = resident{b.message, 1}
	t.order = append(t.order, b.id)
	if t.bytes.Add(int64(weigh(b.message))) > t.limit/4*3 && t.stuck.Load() == nil {
		t.crowded.raise()
	}
}

func (t *transients) get(id ID) *message.Message {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.resident[id].message
}

func (t *transients) use(id ID, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, found := t.resident[id]
	switch r.holds += change; {
	case !found:
		t.useSpilled(id, change)
	case r.holds > 0:
		t.resident[id] = r
	default:
		t.evict(id, r)
	}
}

func (t *transients) evict(id ID, r resident) {
	delete(t.resident, id)
	t.bytes.Add(-int64(weigh(r.message)))
}

func (t *transients) useSpilled(id ID, change int) {
	t.shelf.mu.Lock()
	defer t.shelf.mu.Unlock()
	t.shelf.index.use(id, change)
	t.shelf.cache.drop(t.shelf.index.collect())
}

// behind reports that memory is full, and that spilling will help.
func (t *transients) behind() bool { return t.bytes.Load() > t.limit && t.stuck.Load() == nil }

// room returns an error when memory is full, and spilling cannot help.
func (t *transients) room() error {
	if stuck := t.stuck.Load(); stuck != nil && t.bytes.Load() > t.limit {
		return *stuck
	}
	return nil
}

// maintain does a bounded amount of work, and reports whether there may be more.
// A failure loses nothing, since bodies stay resident until they are written.
func (t *transients) maintain() bool {
	t.spilling.Lock()
	defer t.spilling.Unlock()
	progress, space, err := t.reclaim()
	if err == nil && space.FreeBytes > 0 && t.bytes.Load() > t.limit/2 {
		progress, err = true, t.spill(min(space.FreeBytes, appendBytes))
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%w: non-persistent messages cannot be moved to disk: %w", ErrFull, err)
		t.stuck.Store(&err)
		return false
	case space.FreeBytes <= 0:
		t.stuck.Store(&space.Full)
	default:
		t.stuck.Store(nil)
	}
	return progress
}

func (t *transients) reclaim() (freed bool, space Space, err error) {
	all := needs{horizon: math.MaxUint32}
	dropped, err := t.reclaimer.dropEmpty(all)
	if err == nil {
		space, err = t.shelf.store.Space()
	}
	if err != nil {
		return false, space, err
	}
	t.scratchBytes.Store(space.UsedBytes)
	copied, err := t.reclaimer.copyForward(t.reclaimer.choose(all, space), t.batcher())
	return dropped > 0 || copied > 0, space, err
}

// spill moves about so many bytes of the oldest bodies to the scratch store.
func (t *transients) spill(bytes int64) error {
	bodies := t.oldest(bytes)
	out := t.batcher()
	for _, b := range bodies {
		out.body(b.id, b.message)
	}
	err := out.flush()

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range bodies {
		holds := 0 // frees what was written of a body that failed, or was released meanwhile
		if r, found := t.resident[b.id]; found && err == nil {
			holds = r.holds
			t.evict(b.id, r)
		}
		t.useSpilled(b.id, holds)
	}
	return err
}

func (t *transients) oldest(bytes int64) []body {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.order) > 0 && t.resident[t.order[0]].message == nil {
		t.order = t.order[1:]
	}
	var bodies []body
	for i := 0; i < len(t.order) && bytes > 0; i++ {
		if m := t.resident[t.order[i]].message; m != nil {
			bodies = append(bodies, body{t.order[i], m})
			bytes -= int64(weigh(m))
		}
	}
	return bodies
}

func (t *transients) batcher() *batcher {
	return &batcher{batchBytes: t.shelf.store.Traits().BatchBytes, flushBytes: backgroundBytes, sink: t.append}
}

func (t *transients) append(batches [][]byte) error {
	positions, err := t.shelf.store.Append(batches)
	t.shelf.mu.Lock()
	defer t.shelf.mu.Unlock()
	for i := 0; err == nil && i < len(batches); i++ {
		err = eachFrame(Batch{positions[i], batches[i]}, func(f frame) error {
			t.shelf.index.apply(f, positions[i])
			return nil
		})
	}
	return err
}
