//go:build linux

package main

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tidings-mq/tidings/internal/workload"
)

const (
	// A JVM optimises a method after some thousands of calls, so its compilers may be idle before it is warm.
	warmMessages = 30_000
	warmUpRound  = 400 * time.Millisecond
	// quietCompilers is the share of a round that the compilers of warm JVMs may still use.
	quietCompilers = 0.1
)

// warmUp runs a trial unmeasured. With a JVM on either side, it goes on until each has
// handled enough messages of this client and has stopped compiling, or the time is up.
func (c *cell) warmUp(ctx context.Context, trial *workload.Trial) error {
	var jvms []*process
	if c.server.jvm {
		jvms = append(jvms, c.server.nodes[0].process)
	}
	if c.client.jvm {
		jvms = append(jvms, c.lab.jvm)
	}
	round := min(warmUpRound, c.lab.length/4)
	for start := time.Now(); ; {
		began, compiled := time.Now(), compilerSeconds(jvms)
		result, err := trial.Flow(ctx, c.client.producer(c.server), round)
		if err != nil {
			return err
		}
		warm := compilerSeconds(jvms)-compiled <= quietCompilers*time.Since(began).Seconds()
		for _, jvm := range jvms {
			jvm.handled[c.client.name] += result.Deliveries
			warm = warm && jvm.handled[c.client.name] >= warmMessages
		}
		if warm {
			return nil
		}
		if time.Since(start) >= c.lab.jvmWarmUp {
			c.lab.log.Printf("%s: a JVM is not yet warm after -jvm-warm-up %s", c, c.lab.jvmWarmUp)
			return nil
		}
	}
}

// compilerSeconds is the CPU time that the JVMs' compiler threads have used.
func compilerSeconds(jvms []*process) (seconds float64) {
	for _, jvm := range jvms {
		threads, _ := procfs.AllThreads(jvm.pid) // A JVM that has gone fails the trial.
		for _, thread := range threads {
			if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") {
				seconds += stat.CPUTime()
			}
		}
	}
	return seconds
}
