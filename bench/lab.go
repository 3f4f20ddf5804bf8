//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tidings-mq/tidings/internal/workload"
)

// A lab owns the processes, the scratch directory and the report of one invocation.
type lab struct {
	options
	log       *log.Logger
	root      string // of the Go module
	directory string
	identity  *identity
	report    *report

	servers  []*server
	jvm      *process // the JMS driver; nil until a client needs it
	runs     int
	failures int
}

// openLab installs the brokers before anything is measured.
func openLab(ctx context.Context, o options, logger *log.Logger) (l *lab, err error) {
	l = &lab{options: o, log: logger}
	if l.root, err = moduleRoot(ctx); err != nil {
		return nil, err
	}
	for _, b := range o.brokers {
		s := &server{broker: b, lab: l}
		if s.program, err = b.install(l, ctx); err != nil {
			return nil, fmt.Errorf("install %s: %w", b.name, err)
		}
		l.servers = append(l.servers, s)
	}
	if l.report, err = openReport(o); err != nil {
		return nil, err
	}
	scratch, err := filepath.Abs(o.scratch)
	if err != nil {
		return nil, err
	}
	if l.directory, err = os.MkdirTemp(scratch, "tidings-bench-"); err != nil {
		return nil, err
	}
	l.identity, err = newIdentity(l.directory)
	return l, err
}

func (l *lab) close() {
	for _, s := range l.servers {
		s.kill()
	}
	l.killJVM()
	if err := os.RemoveAll(l.directory); err != nil {
		l.log.Print(err)
	}
}

func (l *lab) jvmSocket() string { return filepath.Join(l.directory, "jvm") }

func (l *lab) startJVM(ctx context.Context) error {
	target, err := l.buildJava(ctx, "driver")
	if err != nil {
		return err
	}
	command, err := l.javaCommand(target, "Driver", l.jvmSocket())
	if err = errors.Join(err, os.RemoveAll(l.jvmSocket())); err != nil {
		return err
	}
	if l.jvm, err = startProcess(command, l.logOf("driver")); err != nil {
		return err
	}
	return l.jvm.await(ctx, func() error { return accepts("unix", l.jvmSocket()) })
}

func (l *lab) killJVM() {
	if l.jvm != nil {
		l.jvm.kill()
		l.jvm = nil
	}
}

// compare measures one workload on every broker and client that can run it. The cells take
// turns within each repeat, so that a slow spell of the machine does not fall on one of them.
func (l *lab) compare(ctx context.Context, w workload.Workload) error {
	cells := l.cellsOf(l.adjust(w))
	if len(cells) == 0 {
		l.log.Printf("%s: none of the chosen brokers and clients runs it", w.Name)
	}
	for range l.repeats {
		for _, c := range cells {
			if err := l.takeTurn(ctx, c, c.measure); err != nil {
				return err
			}
		}
	}
	for _, c := range cells {
		if l.profile && c.server.name == tidingsName && w.Backlog == 0 {
			if err := l.takeTurn(ctx, c, c.profile); err != nil {
				return err
			}
		}
	}
	return nil
}

// adjust applies the options and earlier results to a workload.
func (l *lab) adjust(w workload.Workload) workload.Workload {
	if w.Backlog > 0 && l.backlog > 0 {
		w.Backlog = l.backlog
		w.About += fmt.Sprintf(" This run has a backlog of %d instead.", w.Backlog)
	}
	if w.Rate > 0 {
		if l.rate > 0 {
			w.Rate = l.rate
		} else if best := l.report.section("sync16").bestPeer(""); best != nil {
			w.Rate = int(best.Median().Rate / 2)
		}
		w.About += fmt.Sprintf(" The rate is %d messages a second.", w.Rate)
	}
	return w
}

// cellsOf lists who runs a workload. A backlog takes long, so each broker gets only its best client.
func (l *lab) cellsOf(w workload.Workload) (cells []*cell) {
	for _, s := range l.servers {
		for _, name := range s.clients {
			i := slices.IndexFunc(l.clients, func(c client) bool { return c.name == name })
			if i < 0 {
				continue
			}
			c := &cell{lab: l, server: s, client: l.clients[i], workload: w}
			if !c.possible() {
				continue
			}
			l.report.forget(c)
			if cells = append(cells, c); w.Backlog > 0 {
				break
			}
		}
	}
	return cells
}

// takeTurn lets a cell's broker run for one piece of work. If that fails, the cell is
// reported and dropped, and its processes start afresh for the next. Only what would
// fail every later cell as well is returned.
func (l *lab) takeTurn(ctx context.Context, c *cell, work func(context.Context) error) error {
	if c.failed {
		return nil
	}
	if c.client.jvm && l.jvm == nil {
		if err := l.startJVM(ctx); err != nil {
			return fmt.Errorf("start the JMS driver: %w", err)
		}
	}
	if wanted := (setup{c.workload.TLS, c.workload.Replicated}); !c.server.running() || c.server.setup != wanted {
		c.server.kill()
		c.server.setup = wanted
		if err := c.server.startEmpty(ctx); err != nil {
			return err
		}
	}
	c.server.signal(syscall.SIGCONT)
	err := work(ctx)
	switch {
	case err == nil && c.workload.Instances > 0:
		c.server.kill() // The instances must not live on into the next turn.
	case err == nil && c.server.replicated && !c.server.slowToCluster:
		c.server.kill() // After a pause, the next turn would begin with elections.
	case err == nil:
		c.server.signal(syscall.SIGSTOP)
	case ctx.Err() == nil:
		l.log.Printf("%s FAILED: %v", c, err)
		l.failures++
		c.failed = true
		l.report.fail(c, err)
		c.server.kill()
		if c.client.jvm {
			l.killJVM()
		}
	}
	return context.Cause(ctx)
}
