package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/broker"
)

func parsed(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("bus.yaml", []byte(text))
	require.NoError(t, err)
	return c
}

func TestBusMistakesNameTheirRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"bus: {node: N.1}":                               `bus.node: "N.1" cannot name a node`,
		"bus: {listen: '127.0.0.1:0'}":                   "fixed port",
		"bus: {peers: [n2]}":                             `bus.peers[1]: "n2" is not a node's address`,
		"bus: {nats: 'nats://a', peers: ['b:1']}":        "remove --nats",
		"bus: {client-host: 'a:1'}":                      "without a port",
		"engines: {East: {}}":                            "small letters",
		"engines: {a: {queues: [q]}, b: {queues: [/q]}}": "a queue has one home",
		"engines: {a: {queues: ['topic:t']}}":            "name a queue",
		"factories: {f: {subscription-home: east}}":      `there is no engine "east"`,
		"factories: {f: {target: {engine: east}}}":       "factories.f.target.engine",
	} {
		assert.ErrorContains(t, parsed(t, text).Check(), want)
	}
}

func TestNodesMayShareAFileThatOnlyTheirFlagsComplete(t *testing.T) {
	for text, want := range map[string]string{
		"engines: {east: {}}":                  "a lone broker has only the engine main",
		"bus: {node: n1}":                      "add --bus",
		"bus: {node: n1, listen: 'a:1'}":       "--peers",
		"bus: {listen: 'a:1', peers: ['b:1']}": "--node",
	} {
		c := parsed(t, text)
		assert.NoError(t, c.Check())
		assert.ErrorContains(t, c.CheckNode(), want)
	}
}

func TestTargetDefaultsToTheHomeAndAnotherIsWarnedOf(t *testing.T) {
	c := parsed(t, strings.Join([]string{
		"engines: {east: {}, west: {}}",
		"factories:",
		"  a: {}",
		"  b: {subscription-home: east}",
		"  c: {subscription-home: east, target: {significance: preferred}}",
		"  d: {subscription-home: east, target: {engine: west}}",
	}, "\n"))
	require.NoError(t, c.Check())
	var targets []broker.Target
	for _, f := range c.Broker().Factories {
		targets = append(targets, f.Target)
	}
	assert.Equal(t, []broker.Target{{Engine: "main"}, {Engine: "east"}, {Engine: "east", Preferred: true}, {Engine: "west"}}, targets)
	require.Len(t, c.Warnings(), 2)
	assert.ErrorContains(t, c.Warnings()[0], "bus.yaml:5: factories.c.target: while the engine east is down")
	assert.ErrorContains(t, c.Warnings()[1], "bus.yaml:6: factories.d.target: connections attach to the engine west")
}
