//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	startPatience = 3 * time.Minute
	probeEvery    = 2 * time.Millisecond
)

// A process is a child in a process group of its own, so that signals reach its helpers too.
type process struct {
	pid    int
	log    string
	exited chan struct{}
	// handled counts the deliveries that have warmed it up, by client.
	handled map[string]int64
}

// startProcess starts a command with its output appended to a log.
func startProcess(command *exec.Cmd, log string) (*process, error) {
	output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: command.Process.Pid, log: log, exited: make(chan struct{}), handled: map[string]int64{}}
	go func() {
		_ = command.Wait() // Its log says why it ended.
		close(p.exited)
	}()
	return p, nil
}

// await waits until ready succeeds.
func (p *process) await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(probeEvery):
		case <-p.exited:
			return fmt.Errorf("it ended before it was ready; see %s", p.log)
		case <-ctx.Done():
			return fmt.Errorf("it did not get ready: %w; see %s", err, p.log)
		}
	}
	return nil
}

func (p *process) signal(signal syscall.Signal) {
	_ = syscall.Kill(-p.pid, signal) // If it has ended, its clients will say so.
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// usage is what a process has used since it started.
type usage struct {
	cpuSeconds float64
	rssBytes   uint64
	peakBytes  uint64 // since resetPeak
}

func readUsage(pid int) (usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	return usage{stat.CPUTime(), status.VmRSS, status.VmHWM}, errors.Join(statErr, statusErr)
}

// resetPeak makes the kernel forget the highest RSS so far; see proc_pid_clear_refs(5).
func (p *process) resetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.pid), []byte("5"), 0)
}

func listenOnLoopback() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// freeAddresses finds, for each of some nodes, a different unused loopback address for each name.
func freeAddresses(nodes int, names []string) ([]map[string]string, error) {
	addresses := make([]map[string]string, nodes)
	for i := range addresses {
		addresses[i] = map[string]string{}
		for _, name := range names {
			listener, err := listenOnLoopback()
			if err != nil {
				return nil, err
			}
			defer listener.Close()
			addresses[i][name] = listener.Addr().String()
		}
	}
	return addresses, nil
}

func accepts(network, address string) error {
	connection, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return connection.Close()
}
