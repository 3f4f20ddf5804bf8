package trust

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
)

func sendOf(propertyBytes, bodyBytes int) func(peer) error {
	return func(p peer) error { return p.send("q", strings.Repeat("p", propertyBytes), make([]byte, bodyBytes)) }
}

func selectorOf(bytes, depth int) func(peer) error {
	text := strings.Repeat("(", depth) + "p = '" + strings.Repeat("x", bytes) + "'" + strings.Repeat(")", depth)
	return func(p peer) error { return p.subscribe("q", text) }
}

func TestEachLimitRefusesInTheClientsProtocolAndNamesItsKey(t *testing.T) {
	const memory = 64 * mib
	for key, limit := range map[string]struct {
		value        string
		within, past func(peer) error
	}{
		"message-size":   {"64KiB", sendOf(0, 63<<10), sendOf(0, 80*mib)},
		"header-size":    {"4KiB", sendOf(3<<10, 0), sendOf(5<<10, 0)},
		"selector-size":  {"50KiB", selectorOf(49<<10, 0), selectorOf(51<<10, 0)},
		"selector-depth": {"200", selectorOf(0, 150), selectorOf(0, 250)},
		"consumers":      {"1", selectorOf(0, 0), selectorOf(0, 0)},
		"destinations":   {"1", sendOf(0, 0), func(p peer) error { return p.send("another", "", nil) }},
		"transaction-messages": {
			"10", func(p peer) error { return p.transact("q", 10) }, func(p peer) error { return p.transact("q", 11) },
		},
	} {
		for protocol, dial := range protocols {
			t.Run(key+"/"+protocol, func(t *testing.T) {
				r := start(t, "limits: {memory: %d, %s: %s}", memory, key, limit.value)
				p := dial(r)
				require.NoError(t, limit.within(p))
				depth := r.metric("depth")
				require.ErrorContains(t, limit.past(p), "limits."+key)
				require.Equal(t, depth, r.metric("depth"))
				if protocol != "stomp" { // where every refusal ends the connection
					require.NoError(t, p.send("q", "", nil))
					require.NotContains(t, r.Output(), "connection closed", "a failover client would send it again")
				}
				r.requirePeakWithin(memory)
			})
		}
	}
}

func TestACompressedBodyIsRefusedByItsInflatedSize(t *testing.T) {
	r := start(t, "limits: {memory: 64MiB, inflated-size: 4MiB}")
	p := r.dialOpenWire()
	send := func(size int) error {
		content := bytes.NewBuffer(make([]byte, 4)) // the size that the sender states
		deflater, _ := zlib.NewWriterLevel(content, zlib.BestSpeed)
		_, err := deflater.Write(make([]byte, size))
		require.NoError(t, errors.Join(err, deflater.Close()))
		m := p.message("q", content.Bytes())
		m.Compressed = true
		return p.call(m)
	}
	require.ErrorContains(t, send(100*mib), "limits.inflated-size")
	require.NoError(t, send(4*mib))
	other := r.dialSTOMP()
	require.NoError(t, other.subscribe("q", ""))
	require.NoError(t, receiveExactly(other, make([]byte, 4*mib)))
	r.requirePeakWithin(64 * mib)
}

func TestXPathReadsBodiesUpToTheConfiguredLimits(t *testing.T) {
	r := start(t, "limits: {xml-size: 2KiB, xml-depth: 150}\nroutes: [{from: 'topic:t', selector: /a, to: q}]")
	nested := func(depth, text int) string {
		return strings.Repeat("<a>", depth) + strings.Repeat("x", text) + strings.Repeat("</a>", depth)
	}
	c := clienttest.Dial(t, "amqp://"+r.AMQP)
	c.Put(tidings.Topic("t"), nested(150, 0), nested(151, 0), nested(1, 2000), nested(1, 2048))
	require.Equal(t, []string{nested(150, 0), nested(1, 2000)}, c.Waiting(tidings.Queue("q")))
}

func TestALoweredSelectorLimitKeepsStoredSubscriptions(t *testing.T) {
	r := start(t, "limits: {selector-size: 1MiB}")
	topic, value := tidings.Topic("t"), strings.Repeat("x", 400<<10)
	conn := r.dial()
	r.subscribe(conn, tidings.Subscription{From: topic, Name: "s", Durable: true, Shared: true, Selector: fmt.Sprintf("p = '%s'", value)})
	_, err := conn.Subscribe(r.ctx, tidings.Subscription{From: topic, Selector: strings.Repeat(value, 3)})
	require.ErrorIs(t, err, tidings.ErrLimit, "no frame holds this one")
	require.NoError(t, conn.Close())
	r.reconfigure("limits: {selector-size: 1KiB}")
	require.NoError(t, r.dial().Send(r.ctx, topic, tidings.Text("").With("p", value)))
	require.Equal(t, 1, r.metric("depth"))
}
