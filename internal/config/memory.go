package config

import (
	"cmp"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MemoryLimit returns the bytes that the broker should stay within: limits.memory,
// else GOMEMLIMIT, else what its container allows, else all that the machine has.
func (c *Config) MemoryLimit() int64 {
	if c.Limits.Memory > 0 {
		return int64(c.Limits.Memory)
	}
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") != "" {
		return limit
	}
	limit, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 if neither is known
	return int64(min(cmp.Or(limit, math.MaxInt64), math.MaxInt64))
}
