// Package history remembers what became of recent messages, in files of a bounded
// size. It keeps ids, addresses and times, and no bodies or properties.
//
// It never holds up the broker. Events reach a file a moment after they happen and
// are not synced, so a crash loses the last of them; and when the disk cannot keep
// up they are dropped and counted.
package history

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
)

const (
	// gatherTime is how long events collect before they are written as one block.
	gatherTime = 20 * time.Millisecond
	// The events that wait to be written are bounded, and so are the messages that
	// they keep in memory.
	maxPendingEvents = 1 << 17
	maxPendingBytes  = 256 << 20
)

// A History records the fates that an engine reports. Its methods are goroutine-safe.
type History struct {
	log           *slog.Logger
	dropped       atomic.Uint64
	wake, closing chan struct{}
	writer        sync.WaitGroup

	mu           sync.Mutex // guards pending and pendingBytes
	pending      []engine.Fate
	pendingBytes int

	writing sync.Mutex // guards the rest
	spare   []engine.Fate
	encoder encoder
	files   *files
	failing bool
}

// Open continues the history in a directory, which it keeps to about maxBytes.
func Open(directory string, maxBytes int64, log *slog.Logger) (*History, error) {
	files, err := openFiles(directory, maxBytes)
	if err != nil {
		return nil, err
	}
	h := &History{log: log, files: files, wake: make(chan struct{}, 1), closing: make(chan struct{})}
	h.writer.Go(h.run)
	return h, nil
}

// Record is an observer for [engine.Engine.Observe]. It only appends to a buffer.
func (h *History) Record(f engine.Fate) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.pending) >= maxPendingEvents || h.pendingBytes > maxPendingBytes {
		h.dropped.Add(1)
		return
	}
	if f.Message != nil {
		h.pendingBytes += len(f.Message.Data)
	}
	if h.pending = append(h.pending, f); len(h.pending) == 1 {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
}

// Dropped counts the events that were not recorded.
func (h *History) Dropped() uint64 { return h.dropped.Load() }

// Close writes what is pending. The engine must have stopped.
func (h *History) Close() error {
	close(h.closing)
	h.writer.Wait()
	h.flush()
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.files.close()
}

func (h *History) run() {
	for {
		select {
		case <-h.wake:
			time.Sleep(gatherTime)
			h.flush()
		case <-h.closing:
			return
		}
	}
}

func (h *History) flush() {
	h.writing.Lock()
	defer h.writing.Unlock()
	h.mu.Lock()
	fates := h.pending
	h.pending, h.pendingBytes = h.spare[:0], 0
	h.mu.Unlock()

	for rest := fates; len(rest) > 0; {
		block, taken := h.encoder.encode(rest)
		h.write(block, taken)
		rest = rest[taken:]
	}
	clear(fates)
	h.spare = fates
}

func (h *History) write(block []byte, events int) {
	err := h.files.append(block)
	if err != nil {
		h.dropped.Add(uint64(events))
		err = errors.Join(err, h.files.close()) // Nothing may follow a torn block.
		if !h.failing {
			h.log.Warn("the message history cannot be written, and will have a gap", "cause", err)
		}
	}
	h.failing = err != nil
}
