package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

func TestAForwardURIMayNameItsBroker(t *testing.T) {
	for uri, broker := range map[string]string{
		"topic:a/b":                             "default",
		"amqp:topic:a/b?selector=RAW(u='x://')": "default",
		"amqp://old/topic:a/b":                  "amqp://old",
		"amqps://u:p@a:1,amqps://b/topic:a/b":   "amqps://u:p@a:1,amqps://b",
		"amqp://a,b/jms:topic:a/b?clientId=x":   "amqp://a,b",
	} {
		endpoint, got, err := parseURI("--from", uri, "default")
		require.NoError(t, err, uri)
		assert.Equal(t, []any{broker, tidings.Topic("a/b")}, []any{got, endpoint.Destination}, uri)
	}
}
