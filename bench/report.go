//go:build linux

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const jsonName = "results.json"

// A report is everything measured, as results.json holds it.
type report struct {
	Commands []string           `json:"commands"`
	Machine  machine            `json:"machine"`
	Brokers  map[string]startUp `json:"brokers"`
	Clients  map[string]string  `json:"clients"`
	Sections []*section         `json:"workloads"`
}

type startUp struct {
	About     string        `json:"about"`
	Ready     time.Duration `json:"readyNanoseconds"`
	IdleBytes uint64        `json:"idleBytes"`
}

// A section is a workload, or one phase of a backlog.
type section struct {
	Workload  string `json:"workload"`
	Phase     string `json:"phase,omitempty"`
	About     string `json:"about"`
	FixedRate bool   `json:"fixedRate,omitempty"`
	Rows      []*row `json:"rows"`
}

type row struct {
	Broker  string   `json:"broker"`
	Client  string   `json:"client"`
	Samples []sample `json:"samples"`
	Failure string   `json:"failure,omitempty"`
}

// A sample is one repeat. CPU time is per delivery, and disk bytes are per message sent.
type sample struct {
	Deliveries          int64   `json:"deliveries"`
	Rate                float64 `json:"deliveriesPerSecond"`
	P50Milliseconds     float64 `json:"p50Milliseconds"`
	P99Milliseconds     float64 `json:"p99Milliseconds"`
	BrokerMicroseconds  float64 `json:"brokerMicroseconds"`
	ClientMicroseconds  float64 `json:"clientMicroseconds"`
	PeakMiB             float64 `json:"peakMiB"`
	DiskBytes           float64 `json:"diskBytes"`
	FirstMessageSeconds float64 `json:"firstMessageSeconds,omitempty"`
}

func openReport(o options) (*report, error) {
	r := &report{Brokers: map[string]startUp{}, Clients: map[string]string{}}
	if o.keep {
		path := filepath.Join(o.out, jsonName)
		earlier, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(earlier, r)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("-keep: %s: %w", path, err)
		}
	}
	r.Commands = append(r.Commands, strings.TrimSpace("go run ./bench "+strings.Join(o.arguments, " ")))
	var err error
	r.Machine, err = probeMachine(o.scratch)
	return r, errors.Join(err, os.MkdirAll(o.out, 0o755))
}

// section returns the first section of a workload, or an empty one.
func (r *report) section(name string) *section {
	if i := slices.IndexFunc(r.Sections, func(s *section) bool { return s.Workload == name }); i >= 0 {
		return r.Sections[i]
	}
	return &section{}
}

func (c *cell) owns(r *row) bool { return r.Broker == c.server.name && r.Client == c.client.name }

// row finds or adds the row for a phase of a cell.
func (r *report) row(c *cell, phase string) *row {
	s := findOrAdd(&r.Sections, &section{Workload: c.workload.Name, Phase: phase},
		func(s *section) bool { return s.Workload == c.workload.Name && s.Phase == phase })
	s.About, s.FixedRate = c.workload.About, c.workload.Rate > 0
	r.Clients[c.client.name] = c.client.about
	return findOrAdd(&s.Rows, &row{Broker: c.server.name, Client: c.client.name}, c.owns)
}

func findOrAdd[T any](list *[]T, fresh T, matches func(T) bool) T {
	if i := slices.IndexFunc(*list, matches); i >= 0 {
		return (*list)[i]
	}
	*list = append(*list, fresh)
	return fresh
}

// forget drops what an earlier invocation measured for a cell.
func (r *report) forget(c *cell) {
	for _, s := range r.Sections {
		if s.Workload == c.workload.Name {
			s.Rows = slices.DeleteFunc(s.Rows, c.owns)
		}
	}
	r.Sections = slices.DeleteFunc(r.Sections, func(s *section) bool { return len(s.Rows) == 0 })
}

// fail voids all of a cell's figures.
func (r *report) fail(c *cell, cause error) {
	r.forget(c)
	r.row(c, "").Failure = cause.Error()
}

// Title names the section.
func (s *section) Title() string { return strings.TrimSpace(s.Workload + " " + s.Phase) }

// Ranked lists the rows that have figures, fastest first. At a fixed rate, that means by p99.
func (s *section) Ranked() []*row {
	rows := slices.DeleteFunc(slices.Clone(s.Rows), func(r *row) bool { return len(r.Samples) == 0 })
	slices.SortStableFunc(rows, func(a, b *row) int {
		if s.FixedRate {
			return cmp.Compare(a.Median().P99Milliseconds, b.Median().P99Milliseconds)
		}
		return cmp.Compare(b.Median().Rate, a.Median().Rate)
	})
	return rows
}

// bestPeer returns the fastest peer through a client, or through any if client is empty; nil if there is none.
func (s *section) bestPeer(client string) *row {
	for _, r := range s.Ranked() {
		if r.Broker != tidingsName && (client == "" || r.Client == client) {
			return r
		}
	}
	return nil
}

// Median holds the median of each figure over the repeats.
func (r *row) Median() sample {
	median := func(of func(sample) float64) float64 {
		values := r.sorted(of)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return sample{
		Rate:                median(func(s sample) float64 { return s.Rate }),
		P50Milliseconds:     median(func(s sample) float64 { return s.P50Milliseconds }),
		P99Milliseconds:     median(func(s sample) float64 { return s.P99Milliseconds }),
		BrokerMicroseconds:  median(func(s sample) float64 { return s.BrokerMicroseconds }),
		ClientMicroseconds:  median(func(s sample) float64 { return s.ClientMicroseconds }),
		PeakMiB:             median(func(s sample) float64 { return s.PeakMiB }),
		DiskBytes:           median(func(s sample) float64 { return s.DiskBytes }),
		FirstMessageSeconds: median(func(s sample) float64 { return s.FirstMessageSeconds }),
	}
}

// Spread is the distance from the slowest repeat to the fastest, as a percentage of the median.
func (r *row) Spread() float64 {
	rates := r.sorted(func(s sample) float64 { return s.Rate })
	return 100 * (rates[len(rates)-1] - rates[0]) / r.Median().Rate
}

func (r *row) sorted(of func(sample) float64) (values []float64) {
	for _, s := range r.Samples {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return values
}

func (r *report) save(directory string) error {
	var markdown, chart bytes.Buffer
	data, err := json.MarshalIndent(r, "", "\t")
	if err = errors.Join(err, r.writeMarkdown(&markdown), r.writeChart(&chart)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(directory, jsonName), data, 0o644),
		os.WriteFile(filepath.Join(directory, "results.md"), markdown.Bytes(), 0o644),
		os.WriteFile(filepath.Join(directory, "results.svg"), chart.Bytes(), 0o644))
}
