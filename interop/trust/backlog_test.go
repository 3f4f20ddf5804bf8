package trust

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/admin/api"
)

// change asks for a purge, move or retry, and returns when it has ended.
func (r *rig) change(path string, s api.Selection) error {
	client := api.Client{URL: "http://" + r.HTTP}
	answer, err := client.Open(r.ctx, http.MethodPost, path, nil, s)
	if err != nil {
		return err
	}
	return answer.Close()
}

func TestASelectorReachesBehindABacklogWithinMemory(t *testing.T) {
	const limit = 96 * mib
	r := start(t, "limits: {memory: %d}", limit)
	conn, body := r.dial(), noise(200)
	for _, part := range []struct {
		kind  string
		count int
	}{{"video", scaled(20_000, 1_000_000)}, {"image", 10}} {
		r.fill(conn, part.count, func(n int) (tidings.Destination, *tidings.Message) {
			return work, numbered(n, body).With("kind", part.kind)
		})
	}
	r.measure("find the last ten", func() {
		r.drain(r.subscribe(conn, tidings.Subscription{From: work, Selector: "kind = 'image'"}), 10)
	})
	r.awaitMetric("acknowledged_total", 10)
	r.requirePeakWithin(limit)
}

func TestOtherGroupsPassALongStalledOne(t *testing.T) {
	const others = 1000
	long := scaled(10_000, 100_000)
	r := start(t, "")
	conn := r.dial()
	r.fill(conn, long, func(n int) (tidings.Destination, *tidings.Message) { return work, inGroup("long", numbered(n, nil)) })
	r.fill(conn, others, func(n int) (tidings.Destination, *tidings.Message) {
		return work, inGroup(strconv.Itoa(n), numbered(n, nil))
	})
	stalled := r.dialOpenWire()
	require.NoError(t, stalled.subscribe(work.Name, ""))
	r.awaitMetric("in_flight", 1)

	r.measure("the other groups", func() {
		consumer := r.subscribe(conn, tidings.Subscription{From: work})
		for range others {
			d := r.receive(consumer)
			require.NotEqual(t, "long", d.Group)
			d.Ack()
		}
	})
	r.awaitMetric("depth", long)
	require.Equal(t, 1, r.metric("in_flight"))
}

func TestAPurgeFreesTheDiskAroundAnOfflineSubscribersMessages(t *testing.T) {
	kept, body := scaled(20, 200), noise(scaled(4, 100)<<10)
	topic := tidings.Topic("t")
	offline := tidings.Subscription{From: topic, Name: "s", Durable: true, Shared: true}
	r := start(t, "limits: {store: %s}", []string{"16MiB", "4GiB"}[scaled(0, 1)])
	conn := r.dial()
	require.NoError(t, r.subscribe(conn, offline).Close())
	for n := range kept {
		r.fill(conn, 100, to(work, body))
		require.NoError(t, conn.Send(r.ctx, topic, numbered(n, nil)))
	}
	before, most := r.metric("disk_bytes"), 0
	r.measure("purge and reclaim", func() {
		purged := make(chan error, 1)
		go func() { purged <- r.change("/queue/purge", api.Selection{Address: work.String()}) }()
		r.Await("the store has shrunk", func() bool {
			size := r.metric("disk_bytes")
			most = max(most, size)
			return size < min(before/2, 200e6)
		})
		require.NoError(t, <-purged)
	})
	t.Logf("%d MiB before, at most %d on the way, %d after", before/mib, most/mib, r.metric("disk_bytes")/mib)
	require.LessOrEqual(t, most, before+max(before/20, mib))

	r.CrashAndRestart()
	require.Equal(t, kept, r.metric("depth"))
	r.drain(r.subscribe(r.dial(), offline), kept)
}
