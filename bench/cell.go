//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tidings-mq/tidings/internal/workload"
)

// turnPatience bounds one run, however its broker or client hangs.
const turnPatience = 10 * time.Minute

// A cell is one workload on one broker through one client.
type cell struct {
	lab      *lab
	server   *server
	client   client
	workload workload.Workload
	failed   bool
}

func (c *cell) String() string {
	return fmt.Sprintf("%s.%s.%s", c.workload.Name, c.server.name, c.client.name)
}

func (c *cell) virtualTopics() bool { return slices.Contains(c.server.virtualTopics, c.client.name) }

func (c *cell) possible() bool {
	if c.workload.Layout == workload.Groups && c.client.onlyVirtualTopics && !c.virtualTopics() {
		return false
	}
	if (c.workload.Layout == workload.Process) != (c.client.name == processName) {
		return false
	}
	if c.workload.Replicated && !c.server.replicates {
		return false
	}
	return c.server.supports(&c.workload) && c.client.supports(&c.workload)
}

// measure adds one repeat to the report.
func (c *cell) measure(ctx context.Context) error {
	if c.workload.Backlog > 0 {
		return c.measureBacklog(ctx)
	}
	return c.whileWarm(ctx, c.workload, func(ctx context.Context, trial *workload.Trial) error {
		sample, _, err := c.meter(func() (workload.Result, error) {
			return trial.Flow(ctx, c.client.producer(c.server), c.lab.length)
		})
		return c.record("", sample, err)
	})
}

// measureBacklog fills a queue, kills the broker, and drains the queue after the restart.
func (c *cell) measureBacklog(ctx context.Context) error {
	flowing := c.workload
	flowing.Backlog = 0
	if err := c.whileWarm(ctx, flowing, func(context.Context, *workload.Trial) error { return nil }); err != nil {
		return err
	}
	return c.withTrial(ctx, c.workload, func(ctx context.Context, trial *workload.Trial) error {
		sample, _, err := c.meter(func() (workload.Result, error) { return trial.Fill(ctx, c.client.producer(c.server)) })
		if err := c.record("fill", sample, err); err != nil {
			return err
		}
		c.server.kill()
		killed := time.Now()
		if err := c.server.start(ctx); err != nil {
			return err
		}
		sample, result, err := c.meter(func() (workload.Result, error) {
			if err := trial.Attach(ctx, c.client.consumer(c.server)); err != nil {
				return workload.Result{}, err
			}
			return trial.Drain(ctx, c.client.producer(c.server))
		})
		sample.FirstMessageSeconds = result.FirstDelivery.Sub(killed).Seconds()
		return c.record("drain", sample, err)
	})
}

// withTrial gives work a trial on destinations of its own, to which work must attach the consumers.
func (c *cell) withTrial(ctx context.Context, w workload.Workload, work func(context.Context, *workload.Trial) error) error {
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	c.lab.runs++
	job := workload.Plan(w, workload.Naming{Prefix: prefix(w, c.lab.runs), VirtualTopics: c.virtualTopics()})
	undo := func() error { return nil }
	if c.server.declare != nil {
		var err error
		if undo, err = c.server.declare(ctx, c.server, job); err != nil {
			return fmt.Errorf("declare the destinations: %w", err)
		}
	}
	trial := workload.NewTrial(job)
	if err := work(ctx, trial); err != nil {
		return err
	}
	return errors.Join(trial.Close(), undo())
}

// whileWarm gives work a trial whose consumers are attached and have seen a warm-up.
func (c *cell) whileWarm(ctx context.Context, w workload.Workload, work func(context.Context, *workload.Trial) error) error {
	return c.withTrial(ctx, w, func(ctx context.Context, trial *workload.Trial) error {
		if err := trial.Attach(ctx, c.client.consumer(c.server)); err != nil {
			return err
		}
		if err := c.warmUp(ctx, trial); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
		syscall.Sync() // Earlier writes must not be charged to the work.
		return work(ctx, trial)
	})
}

// meter runs a phase, and charges its deliveries with what the broker and the clients used meanwhile.
func (c *cell) meter(phase func() (workload.Result, error)) (sample, workload.Result, error) {
	resetErr := c.server.resetPeak()
	before, beforeErr := c.read()
	result, err := phase()
	if err != nil {
		return sample{}, result, err
	}
	syscall.Sync() // What the broker left for the kernel to write is its cost too.
	after, afterErr := c.read()
	count := float64(max(result.Messages, result.Deliveries))
	return sample{
		Deliveries:         int64(count),
		Rate:               result.Rate(),
		P50Milliseconds:    result.P50.Seconds() * 1e3,
		P99Milliseconds:    result.P99.Seconds() * 1e3,
		BrokerMicroseconds: (after.broker.cpuSeconds - before.broker.cpuSeconds) * 1e6 / count,
		ClientMicroseconds: (after.clientSeconds - before.clientSeconds) * 1e6 / count,
		PeakMiB:            float64(after.broker.peakBytes) / (1 << 20),
		DiskBytes:          float64(after.diskBytes-before.diskBytes) / float64(result.Messages),
	}, result, errors.Join(resetErr, beforeErr, afterErr)
}

// A reading is the counters at one moment.
type reading struct {
	broker        usage
	clientSeconds float64 // of CPU, which includes the verifying
	diskBytes     uint64
}

func (c *cell) read() (_ reading, err error) {
	diskBytes, diskErr := diskWritten(c.lab.directory)
	broker, brokerErr := c.server.usage()
	own, ownErr := readUsage(os.Getpid())
	var jvm usage
	if c.client.jvm {
		jvm, err = readUsage(c.lab.jvm.pid)
	}
	return reading{broker, own.cpuSeconds + jvm.cpuSeconds, diskBytes}, errors.Join(diskErr, brokerErr, ownErr, err)
}

func (c *cell) record(phase string, s sample, err error) error {
	if err != nil {
		return err
	}
	row := c.lab.report.row(c, phase)
	row.Samples = append(row.Samples, s)
	c.lab.log.Printf("%-40s %9s/s  p99 %s ms  broker %s µs  client %s µs", c.String()+" "+phase,
		figure(s.Rate), figure(s.P99Milliseconds), figure(s.BrokerMicroseconds), figure(s.ClientMicroseconds))
	return nil
}
