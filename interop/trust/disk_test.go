package trust

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

func TestAFullStoreRefusesProducersAndServesThemAgainOnceDrained(t *testing.T) {
	for protocol, dial := range protocols {
		t.Run(protocol, func(t *testing.T) {
			r := start(t, "limits: {store: 4MiB}")
			producer, body := dial(r), noise(64<<10)
			stored, refusal := 0, producer.send("q", "", body)
			for ; refusal == nil; stored++ {
				refusal = producer.send("q", "", body)
			}
			require.ErrorContains(t, refusal, "disk")
			require.Zero(t, r.metric("ready"))

			r.Kill()
			r.Process.Start()
			r.Await("it is full again", func() bool { return strings.Contains(r.WhyUnready(), "disk") })
			require.Equal(t, stored, r.metric("depth"))
			producer, consumer := dial(r), dial(r)
			require.NoError(t, consumer.subscribe("q", ""))
			for range stored {
				require.NoError(t, receiveExactly(consumer, body))
			}
			r.awaitMetric("depth", 0)
			r.awaitMetric("ready", 1)
			require.NoError(t, producer.send("q", "", body))
		})
	}
}

// storeAndStop leaves count messages over many segments, and returns the file and
// offset of the body of the one in the middle.
func (r *rig) storeAndStop(count int) (segment string, content []byte, offset int) {
	padding := noise(8 << 10)
	body := func(n int) []byte { return fmt.Appendf(nil, "<body %d>%s", n, padding) }
	r.fill(r.dial(), count, func(n int) (tidings.Destination, *tidings.Message) { return work, numbered(n, body(n)) })
	r.Stop()
	segments, err := filepath.Glob(filepath.Join(r.Data, "*.segment"))
	require.NoError(r.t, err)
	for _, segment := range segments {
		content, err := os.ReadFile(segment)
		require.NoError(r.t, err)
		if offset := bytes.Index(content, fmt.Appendf(nil, "<body %d>", count/2)); offset >= 0 {
			return segment, content, offset
		}
	}
	r.t.Fatal("no segment holds the body")
	return "", nil, 0
}

func TestAFlippedBitIsReportedAndCostsOnlyItsBatch(t *testing.T) {
	const count, mostInABatch = 400, 10
	for name, selector := range map[string]string{"plain": "", "selective": "n >= 0"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "limits: {store: 16MiB}")
			segment, content, offset := r.storeAndStop(count)
			content[offset+1] ^= 1
			require.NoError(t, os.WriteFile(segment, content, 0o600))
			r.Start()

			consumer, got := r.subscribe(r.dial(), tidings.Subscription{From: work, Selector: selector}), 0
			for n := -1; n < count-1; got++ {
				d := r.receive(consumer)
				n, _ = tidings.Property[int](&d.Message, "n")
				require.True(t, bytes.HasPrefix(d.Body, fmt.Appendf(nil, "<body %d>", n)))
				d.Ack()
			}
			r.awaitMetric("depth", 0)
			require.InDelta(t, count, got, mostInABatch)
			require.Equal(t, 1, r.metric("damaged"))
			require.Regexp(t, "ERROR.*"+filepath.Base(segment)+".*offset", r.Output())

			r.Stop()
			content[offset+1] ^= 1
			require.NoError(t, os.WriteFile(segment, content, 0o600))
			r.Start()
			require.Equal(t, count-got, r.metric("depth"), "what was withheld is back once the file is mended")
		})
	}
}

func TestAMissingSegmentStopsTheStartAndIsNamed(t *testing.T) {
	r := start(t, "limits: {store: 16MiB}")
	segment, _, _ := r.storeAndStop(400)
	require.NoError(t, os.Remove(segment))
	r.Process.Start()
	require.NotZero(t, r.Wait())
	require.Contains(t, r.Output(), filepath.Base(segment))
}
