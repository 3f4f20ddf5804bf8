package main

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/tidingstest"
)

func TestBenchCountsEveryGroupsDeliveries(t *testing.T) {
	var out bytes.Buffer
	command := newBenchCommand()
	command.SetOut(&out)
	command.SetArgs([]string{"fanout", "--json", "--duration", "10ms", "--url", tidingstest.Start(t).URL})
	require.NoError(t, command.ExecuteContext(t.Context()))

	var result struct{ Messages, Deliveries int }
	require.NoError(t, json.Unmarshal(out.Bytes(), &result))
	require.Positive(t, result.Messages)
	require.Equal(t, 4*result.Messages, result.Deliveries)
}

func TestBenchRefusesAWorkloadItCannotRun(t *testing.T) {
	for _, name := range []string{"fan-out", "request-reply"} {
		_, err := chooseWorkloads([]string{name})
		require.ErrorContains(t, err, "tidings bench --help")
	}
}
