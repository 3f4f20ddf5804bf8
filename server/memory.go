package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The heap may grow by garbageBytes between collections, but by no less than
	// scannedPercent of what a collection has to scan. A small heap is thus collected
	// rarely, and a backlog, which holds no pointers, needs little more than its size.
	garbageBytes   = 32 << 20
	scannedPercent = 50
	minGCPercent   = 5
	// smallestHeapGoal is the runtime's own floor, which it scales by the percentage.
	smallestHeapGoal = 4 << 20
)

func memoryLimit(c *Config) int64 { return c.MemoryLimit() }

// cacheBytes sizes each of the journal's two stores of message bodies. More than
// the ceiling gains little, since the system caches the files too.
func cacheBytes(memoryLimit int64) int64 {
	const share, ceiling = 16, 32 << 20
	return min(memoryLimit/share, ceiling)
}

// TuneRuntime sets Go's collector up for a process that does nothing but run the
// broker. It leaves alone what GOGC and GOMEMLIMIT set.
func TuneRuntime(c *Config) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit(c) / 5 * 4) // large messages overshoot it before a collection ends
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

// paceCollector fits the collector's pace to the live heap, now and after every collection.
func paceCollector(percent int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	// Setting it stops the world, so small changes are not worth it.
	if wanted := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()); wanted > percent*9/8 || wanted < percent*7/8 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func gcPercent(liveBytes, scannedBytes uint64) int {
	return max(int(max(100*garbageBytes, scannedPercent*scannedBytes)/max(liveBytes, smallestHeapGoal)), minGCPercent)
}
