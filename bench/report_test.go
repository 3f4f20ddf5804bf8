//go:build linux

package main

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/workload"
)

func fanoutCell(brokerName, clientName string) *cell {
	return &cell{
		server: &server{broker: broker{name: brokerName}}, client: client{name: clientName},
		workload: workload.Workload{Name: "fanout"},
	}
}

func (r *report) addRates(c *cell, rates ...float64) {
	row := r.row(c, "")
	for _, rate := range rates {
		row.Samples = append(row.Samples, sample{Rate: rate, P99Milliseconds: 1000 / rate, BrokerMicroseconds: 10})
	}
}

func readResult(t *testing.T, directory, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(directory, name))
	require.NoError(t, err)
	return content
}

func TestRatiosUseMediansAndTheBestPeer(t *testing.T) {
	o := options{out: t.TempDir(), scratch: t.TempDir()}
	r, err := openReport(o)
	require.NoError(t, err)
	r.addRates(fanoutCell("tidings", "go"), 9000, 1000, 8000)
	r.addRates(fanoutCell("tidings", "qpid"), 3000)
	r.addRates(fanoutCell("classic", "qpid"), 500)
	r.addRates(fanoutCell("artemis", "qpid"), 900, 1100)
	r.addRates(fanoutCell("<nats>", "nats"), 2000)
	r.addRates(fanoutCell("rabbitmq", "go"), 99000)
	r.fail(fanoutCell("rabbitmq", "go"), errors.New("messages were lost"))
	require.NoError(t, r.save(o.out))

	table := string(readResult(t, o.out, "results.md"))
	require.Contains(t, table, "| fanout | go | 8,000 | <nats>, nats | 2,000 | 4.00x | 0.25x | 1.00x |")
	require.Contains(t, table, "| fanout | qpid | 3,000 | artemis, qpid | 1,000 | 3.00x |")
	require.Contains(t, table, "| tidings | go | 8,000 | 100% | 4.00x |")
	require.Contains(t, table, "**rabbitmq through go failed:** `messages were lost`")
	require.NotContains(t, table, "99,000")

	var chart struct {
		Texts []string `xml:"g>g>text"`
	}
	require.NoError(t, xml.Unmarshal(readResult(t, o.out, "results.svg"), &chart))
	require.Equal(t, []string{
		"tidings, go", "8,000", "<nats>, nats", "2,000", "artemis, qpid", "1,000", "classic, qpid", "500",
	}, chart.Texts)
}

func TestKeepReplacesOnlyTheCellsMeasuredAgain(t *testing.T) {
	o := options{out: t.TempDir(), scratch: t.TempDir(), keep: true}
	first, err := openReport(o)
	require.NoError(t, err)
	first.addRates(fanoutCell("tidings", "go"), 1000)
	first.addRates(fanoutCell("artemis", "go"), 1000)
	require.NoError(t, first.save(o.out))

	second, err := openReport(o)
	require.NoError(t, err)
	second.forget(fanoutCell("tidings", "go"))
	second.addRates(fanoutCell("tidings", "go"), 5000)
	require.NoError(t, second.save(o.out))
	require.Contains(t, string(readResult(t, o.out, "results.md")), "| fanout | go | 5,000 | artemis, go | 1,000 | 5.00x |")
}

func TestBadOptionsNameTheRemedy(t *testing.T) {
	for want, arguments := range map[string][]string{
		`"kafka" is not one of tidings,`: {"-brokers", "tidings,kafka"},
		"must be above zero":             {"-repeats", "0"},
		"separate names with commas":     {"-workloads", "sync1", "fanout"},
	} {
		_, err := parseOptions(arguments, io.Discard)
		require.ErrorContains(t, err, want)
	}
}
