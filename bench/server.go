//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A server is one broker's processes and data. It is stopped by a signal between its
// turns, so that it stays warm and takes nothing from the others.
type server struct {
	broker
	setup
	lab       *lab
	program   string
	nodes     []*node
	addresses map[string]string // those of the node that clients dial
}

// A setup is what a workload asks of the way that a server is started.
type setup struct {
	tls        bool // on the messaging listeners
	replicated bool
}

// replicas is the number of nodes in a replicated server.
const replicas = 3

func (s *server) size() int {
	if s.replicated {
		return replicas
	}
	return 1
}

// startEmpty starts the broker on new addresses with no data, and in the plain setup records what that took.
func (s *server) startEmpty(ctx context.Context) error {
	if err := s.layOut(); err != nil {
		return err
	}
	began := time.Now()
	if err := s.start(ctx); err != nil || s.setup != (setup{}) {
		return err
	}
	ready := time.Since(began)
	idle, err := s.usage()
	s.lab.report.Brokers[s.name] = startUp{About: s.about, Ready: ready, IdleBytes: idle.rssBytes}
	return err
}

// layOut gives each node an empty directory and its addresses.
func (s *server) layOut() error {
	directory := filepath.Join(s.lab.directory, s.name)
	if err := os.RemoveAll(directory); err != nil {
		return err
	}
	addresses, err := freeAddresses(s.size(), append([]string{clusterListener}, s.listeners...))
	if err != nil {
		return err
	}
	s.nodes, s.addresses = nil, addresses[0]
	for i := range addresses {
		n := &node{server: s, id: fmt.Sprintf("n%d", i+1), addresses: addresses[i]}
		n.directory = filepath.Join(directory, n.id)
		if err := os.MkdirAll(n.directory, 0o700); err != nil {
			return err
		}
		s.nodes = append(s.nodes, n)
	}
	return nil
}

// start starts all nodes before it waits for any, since none is ready alone.
func (s *server) start(ctx context.Context) error {
	err := s.eachNode((*node).start)
	if err == nil {
		err = s.eachNode(func(n *node) error { return n.process.await(ctx, n.ready) })
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	return nil
}

func (s *server) eachNode(do func(*node) error) (err error) {
	for _, n := range s.nodes {
		err = errors.Join(err, do(n))
	}
	return err
}

func (s *server) running() bool { return len(s.nodes) > 0 && s.nodes[0].process != nil }

func (s *server) signal(signal syscall.Signal) {
	for _, n := range s.nodes {
		n.process.signal(signal)
	}
}

func (s *server) kill() {
	for _, n := range s.nodes {
		if n.process != nil {
			n.process.kill()
			n.process = nil
		}
	}
}

// usage is the sum over the nodes.
func (s *server) usage() (sum usage, err error) {
	err = s.eachNode(func(n *node) error {
		used, err := readUsage(n.process.pid)
		sum = usage{sum.cpuSeconds + used.cpuSeconds, sum.rssBytes + used.rssBytes, sum.peakBytes + used.peakBytes}
		return err
	})
	return sum, err
}

func (s *server) resetPeak() error {
	return s.eachNode(func(n *node) error { return n.process.resetPeak() })
}

func (l *lab) logOf(name string) string { return filepath.Join(l.out, name+".log") }
