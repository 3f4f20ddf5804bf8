package tidings

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzDecode checks that no message makes the client panic, and that one it can
// send on arrives with the same body.
func FuzzDecode(f *testing.F) {
	to := Queue("q")
	for _, m := range []*Message{
		Text("hello").With("n", 1), {Body: []byte{1}, ReplyTo: Topic("t"), Priority: new(9), CorrelationID: "ID:AMQP_ULONG:7"},
		{Kind: BodyMap, Value: map[string]any{"a": []any{1.5}}}, {Kind: BodyStream, Value: []any{"x"}}, {Kind: BodyNone},
	} {
		payload, err := m.encode(nil, to, "ID:1", mark{})
		require.NoError(f, err)
		f.Add([]byte(payload))
	}
	f.Add([]byte("\x00Sw\xa3\x010"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var first, second Message
		if first.decode(payload, to) != nil || first.check(to) != nil {
			return
		}
		again, err := first.encode(nil, to, first.ID, mark{})
		require.NoError(t, err)
		require.NoError(t, second.decode(again, to))
		if text, isText := first.Value.(string); isText { // a symbol, which Go has no type for
			first.Body = []byte(text)
		}
		require.Equal(t, string(first.Body), string(second.Body))
		require.Len(t, maps.Collect(second.Properties()), len(maps.Collect(first.Properties())))
	})
}
