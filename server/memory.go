package server

import (
	"cmp"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// The heap may grow by garbageBytes between collections, but by no less than
	// minGCPercent of what is live. A small heap is thus collected rarely, and a
	// large one is not doubled.
	garbageBytes = 32 << 20
	minGCPercent = 40
	// smallestHeapGoal is the runtime's own floor, which it scales by the percentage.
	smallestHeapGoal = 4 << 20
)

// memoryLimit returns the bytes that the broker should stay within: limits.memory,
// else GOMEMLIMIT, else what its container allows, else all that the machine has.
func memoryLimit(c *Config) int64 {
	if c.Limits.Memory > 0 {
		return int64(c.Limits.Memory)
	}
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") != "" {
		return limit
	}
	limit, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 if neither is known
	return int64(min(cmp.Or(limit, math.MaxInt64), math.MaxInt64))
}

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
		debug.SetMemoryLimit(memoryLimit(c) / 10 * 9) // the rest is for what the runtime does not count
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

// paceCollector fits the collector's pace to the live heap, now and after every collection.
func paceCollector(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Setting it stops the world, so small changes are not worth it.
	if wanted := gcPercent(live[0].Value.Uint64()); wanted > percent*9/8 || wanted < percent*7/8 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func gcPercent(liveBytes uint64) int {
	return max(int(100*garbageBytes/max(liveBytes, smallestHeapGoal)), minGCPercent)
}
