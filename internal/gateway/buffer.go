package gateway

import "sync"

const (
	// maxPooledBytes is the largest buffer that a connection keeps after the frame that needed it.
	maxPooledBytes = 2 << 20
	// maxRecycledBytes is the largest that is passed on to another large frame.
	maxRecycledBytes = 32 << 20
)

// A buffer is storage that connections borrow while they are busy.
type buffer struct{ bytes []byte }

// keep adopts storage that has grown, unless it is too large to keep around.
func (b *buffer) keep(grown []byte) {
	if cap(grown) <= maxPooledBytes {
		b.bytes = grown[:0]
	}
}

// fill returns the storage with a copy of data in it.
func (b *buffer) fill(data []byte) []byte { return append(b.bytes[:0], data...) }

// largeBuffers spare a run of large messages the page faults of fresh memory.
var largeBuffers sync.Pool

// regrow returns a copy of data with room for at least size bytes in all.
func regrow(data []byte, size int) []byte {
	if size > maxPooledBytes {
		if b, _ := largeBuffers.Get().(*buffer); b != nil && cap(b.bytes) >= size {
			return b.fill(data)
		}
	}
	return append(make([]byte, 0, size), data...)
}

// recycle takes storage that nothing refers to any more.
func recycle(storage []byte) {
	if cap(storage) > maxPooledBytes && cap(storage) <= maxRecycledBytes {
		largeBuffers.Put(&buffer{storage})
	}
}
