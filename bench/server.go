//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// A server is one broker's process and data. It is stopped by a signal between its
// turns, so that it stays warm and takes nothing from the others.
type server struct {
	broker
	lab       *lab
	program   string
	directory string
	addresses map[string]string // by listener

	tls     bool     // whether the messaging listeners use it
	process *process // nil when not running
}

// startEmpty starts the broker on new addresses with no data, and without TLS records what that took.
func (s *server) startEmpty(ctx context.Context) (err error) {
	if s.addresses, err = freeAddresses(s.listeners); err != nil {
		return err
	}
	s.directory = filepath.Join(s.lab.directory, s.name)
	if err := os.RemoveAll(s.directory); err != nil {
		return err
	}
	if err := os.Mkdir(s.directory, 0o700); err != nil {
		return err
	}
	began := time.Now()
	if err := s.start(ctx); err != nil || s.tls {
		return err
	}
	ready := time.Since(began)
	idle, err := readUsage(s.process.pid)
	s.lab.report.Brokers[s.name] = startUp{About: s.about, Ready: ready, IdleBytes: idle.rssBytes}
	return err
}

func (s *server) start(ctx context.Context) error {
	command, err := s.command(s)
	if err != nil {
		return err
	}
	if s.process, err = startProcess(ctx, command, s.lab.logOf(s.name), s.ready); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	return nil
}

func (s *server) ready() error {
	address, ok := s.addresses["http"]
	if !ok {
		for _, listener := range s.listeners {
			if err := accepts("tcp", s.addresses[listener]); err != nil {
				return err
			}
		}
		return nil
	}
	response, err := (&http.Client{Timeout: startPatience}).Get("http://" + address + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

func (s *server) kill() {
	if s.process != nil {
		s.process.kill()
		s.process = nil
	}
}

func (l *lab) logOf(name string) string { return filepath.Join(l.out, name+".log") }
