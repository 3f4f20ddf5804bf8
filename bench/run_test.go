//go:build linux

package main

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// runBriefly benchmarks Tidings for a moment, and lists the cells that verified some deliveries.
func runBriefly(t *testing.T, arguments ...string) (cells []string, out string) {
	t.Helper()
	out = t.TempDir()
	require.NoError(t, run(t.Context(), append([]string{
		"-brokers", "tidings", "-binary", testrig.Binary(t), "-out", out,
		"-seconds", "0.01", "-repeats", "1", "-jvm-warm-up", "0", "-backlog", "1000",
	}, arguments...), io.Discard, t.Output()))
	var r report
	require.NoError(t, json.Unmarshal(readResult(t, out, jsonName), &r))
	for _, s := range r.Sections {
		var clients []string
		for _, row := range s.Rows {
			require.Positive(t, row.Samples[0].Deliveries)
			clients = append(clients, row.Client)
		}
		cells = append(cells, s.Title()+": "+strings.Join(clients, " "))
	}
	return cells, out
}

func TestGoClientsRunAgainstTidings(t *testing.T) {
	cells, _ := runBriefly(t, "-clients", "go,stomp,container", "-workloads", "sync1,fanout,selectors,route-16,backlog,tls")
	require.Equal(t, []string{
		"sync1: go stomp", "fanout: go stomp container", "selectors: go", "route-16: go",
		"backlog fill: go", "backlog drain: go", "tls: go",
	}, cells)
}

func TestProcessesConsoleAndSendCommandAreMeasured(t *testing.T) {
	cells, _ := runBriefly(t, "-clients", "go,process,watched,send", "-workloads", "pipeline,process-1k")
	require.Equal(t, []string{"pipeline: go watched send", "process-1k: process"}, cells)
}

func TestJMSClientsRunAgainstTidings(t *testing.T) {
	testrig.Need(t, "mvn", "Maven and a JDK 17")
	cells, _ := runBriefly(t, "-clients", "openwire,qpid,openwire-to-qpid", "-workloads", "pipeline,fanout")
	require.Equal(t, []string{"pipeline: openwire qpid openwire-to-qpid", "fanout: openwire qpid"}, cells)
}

func TestProfilesAreWritten(t *testing.T) {
	_, out := runBriefly(t, "-clients", "go", "-workloads", "sync1", "-profile")
	require.FileExists(t, filepath.Join(out, "sync1.tidings.go.broker.pprof"))
	require.FileExists(t, filepath.Join(out, "sync1.tidings.go.client.pprof"))
}
