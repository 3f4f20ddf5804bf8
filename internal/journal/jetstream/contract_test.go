package jetstream_test

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/journal/journaltest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

var engines atomic.Int64

func newEngine() string { return fmt.Sprint("e", engines.Add(1)) }

// stream gives node number i a log with small segments.
func stream(t testing.TB, nodes []*cluster.Cluster, i int, o jetstream.Options) *jetstream.Stream {
	o.Node, o.ScratchDirectory = fmt.Sprint("n", i+1), t.TempDir()
	o.Server, o.Timeout = o.Node, cmp.Or(o.Timeout, testrig.Patience/4)
	o.Limits = disk.Options{SegmentBytes: cmp.Or(o.Limits.SegmentBytes, 256<<10), StoreBytes: o.Limits.StoreBytes}
	return jetstream.New(nodes[i].Conn(), o)
}

// Each opening is on another node.
func TestContract(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Start(t, 3)
	journaltest.Run(t, func(t *testing.T) journaltest.Opener {
		engine, turn := newEngine(), 0
		return func() (journal.Log, error) {
			turn++
			return stream(t, nodes, turn%3, jetstream.Options{Engine: engine}).Acquire(t.Context(), jetstream.Claim{})
		}
	})
}
