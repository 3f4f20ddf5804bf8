package journal

import "sync/atomic"

// Stats describe a journal. The totals count from Open.
type Stats struct {
	// DiskBytes is the size of the log, and FreeBytes what new messages may still add.
	DiskBytes, FreeBytes int64
	// ScratchBytes is the size of the scratch files.
	ScratchBytes int64
	// CacheBytes, TransientBytes and UnwrittenBytes are bodies in memory: stored
	// ones, non-durable ones, and those on their way to the log.
	CacheBytes, TransientBytes, UnwrittenBytes int64
	// WrittenBytes is the total appended to the log, and CopiedBytes the part of
	// that which was bodies copied forward.
	WrittenBytes, CopiedBytes int64
	Syncs, Checkpoints        int64
}

type counters struct {
	writtenBytes, copiedBytes, syncs, checkpoints atomic.Int64
}

// Stats returns the current figures. Those of the disk may be a moment old.
func (j *Journal) Stats() Stats {
	limit, written := j.room.limit.Load(), j.room.written.Load()
	accepted := j.room.accepted.Load()
	return Stats{
		DiskBytes:      limit.space.UsedBytes,
		FreeBytes:      max(limit.accepted-accepted, 0),
		ScratchBytes:   j.transients.scratchBytes.Load(),
		CacheBytes:     j.cache.size(),
		TransientBytes: j.transients.bytes.Load(),
		UnwrittenBytes: accepted - written,
		WrittenBytes:   j.counters.writtenBytes.Load(),
		CopiedBytes:    j.counters.copiedBytes.Load(),
		Syncs:          j.counters.syncs.Load(),
		Checkpoints:    j.counters.checkpoints.Load(),
	}
}
