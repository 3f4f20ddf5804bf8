package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

const (
	headerBytes   = 16
	batchBytes    = journal.MinBatchBytes
	maxBlockBytes = headerBytes + batchBytes
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

// A tag begins every block of one segment. It comes from the store's secret salt
// and the segment's number, so that neither the blocks of a recycled file's former
// life nor bytes inside a message can pass for blocks.
type tag uint32

func tagOf(salt uint64, segment uint32) tag {
	// The low bit is set so that zeros never match.
	return tag(crc32.Checksum(order.AppendUint32(order.AppendUint64(nil, salt), segment), castagnoli) | 1)
}

func (t tag) checksum(offset uint32, covered []byte) uint32 {
	return crc32.Update(uint32(t)+offset, castagnoli, covered)
}

// A block is a batch as a segment holds it. One with no data seals the segment.
type block struct {
	offset uint32
	// synced vouches that the segment was durable up to this offset when the block was written.
	synced uint32
	data   []byte
}

func (b block) end() uint32 { return b.offset + headerBytes + uint32(len(b.data)) }
func (b block) seals() bool { return len(b.data) == 0 }

func (t tag) appendBlock(buffer []byte, b block) []byte {
	start := len(buffer)
	buffer = order.AppendUint64(buffer, uint64(t))
	buffer = order.AppendUint32(buffer, uint32(len(b.data)))
	buffer = append(order.AppendUint32(buffer, b.synced), b.data...)
	order.PutUint32(buffer[start+4:], t.checksum(b.offset, buffer[start+8:]))
	return buffer
}

var windows = sync.Pool{New: func() any { return new([maxBlockBytes]byte) }}

// A cursor reads the blocks of one segment through a window. After a failed read
// it finds nothing, so the caller checks err when it misses a block.
type cursor struct {
	file   vfs.File
	tag    tag
	buffer *[maxBlockBytes]byte
	window []byte
	base   uint32 // the offset of window
	err    error
}

// freeze closes the file. The cursor goes on showing what is in its window.
func (c *cursor) freeze() {
	if c.file != nil {
		_ = c.file.Close() // Nothing was written.
		c.file = nil
	}
}

func (c *cursor) close() {
	c.freeze()
	windows.Put(c.buffer)
}

// view returns what the window shows from an offset on: at least size bytes, if the file has them.
func (c *cursor) view(offset uint32, size int) []byte {
	if offset >= c.base && int(offset-c.base)+size <= len(c.window) {
		return c.window[offset-c.base:]
	}
	if c.file == nil || c.err != nil {
		return nil
	}
	n, err := c.file.ReadAt(c.buffer[:], int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		n, c.err = 0, err
	}
	c.base, c.window = offset, c.buffer[:n]
	return c.window
}

// tagged reports whether a block, sound or not, seems to begin at an offset, given
// that so many bits of its tag may have flipped.
func (c *cursor) tagged(offset uint32, flipped int) bool {
	header := c.view(offset, headerBytes)
	return len(header) >= headerBytes && bits.OnesCount32(order.Uint32(header)^uint32(c.tag)) <= flipped
}

// at returns the block at an offset, if a sound one is there.
func (c *cursor) at(offset uint32) (block, bool) {
	if !c.tagged(offset, 0) {
		return block{}, false
	}
	length := order.Uint32(c.view(offset, headerBytes)[8:])
	if length > batchBytes {
		return block{}, false
	}
	size := headerBytes + int(length)
	raw := c.view(offset, size)
	if len(raw) < size || order.Uint32(raw[4:]) != c.tag.checksum(offset, raw[8:size]) {
		return block{}, false
	}
	return block{offset, order.Uint32(raw[12:]), raw[headerBytes:size]}, true
}

// search returns the first sound block at or after an offset.
func (c *cursor) search(offset uint32) (block, bool) {
	pattern := order.AppendUint32(nil, uint32(c.tag))
	for {
		window := c.view(offset, headerBytes)
		if len(window) < headerBytes {
			return block{}, false
		}
		skip := bytes.Index(window, pattern)
		if skip < 0 {
			offset += uint32(len(window) - len(pattern) + 1)
			continue
		}
		if b, sound := c.at(offset + uint32(skip)); sound {
			return b, true
		}
		offset += uint32(skip) + 1
	}
}
