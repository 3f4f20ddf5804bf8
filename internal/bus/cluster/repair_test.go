package cluster_test

import (
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/bus/cluster/clustertest"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/jetstream"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// threeBlocks of batches are more than JetStream keeps in its Raft log.
const threeBlocks = 70

func block(o cluster.Options, name string) string {
	return filepath.Join(o.Data, "bus/jetstream/tidings/streams/tidings-main/msgs", name)
}

func flip(t *testing.T, path string, offset int) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[offset%len(data)] ^= 0x10
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

// A repairCounter counts the repairs that a log tells of.
type repairCounter struct {
	atomic.Int32

	t *testing.T
}

func (c *repairCounter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "emptying the damaged replica") {
		c.Add(1)
	}
	return c.t.Output().Write(line)
}

func countRepairs(t *testing.T, plan []cluster.Options) *repairCounter {
	repairs := &repairCounter{t: t}
	for i := range plan {
		plan[i].Log = slog.New(slog.NewTextHandler(repairs, nil)).With("node", plan[i].Node)
	}
	return repairs
}

func (c *repairCounter) await(repairs int32) {
	c.t.Helper()
	require.Eventually(c.t, func() bool { return c.Load() >= repairs }, testrig.Patience, 10*time.Millisecond)
}

// startFilled returns a bus whose three replicas have been filled and checked.
func startFilled(t *testing.T) ([]cluster.Options, []*cluster.Cluster, *repairCounter) {
	t.Helper()
	plan := clustertest.Plan(t, 3)
	repairs := countRepairs(t, plan)
	nodes := clustertest.RunAll(t, plan)
	fill(t, nodes[0], threeBlocks)
	awaitWhole(t, nodes[0], "n1", "n2", "n3")
	return plan, nodes, repairs
}

// With one node down and one damaged, a single sound copy is left to read.
func TestFlippedBitIsNotBelievedAndIsRepaired(t *testing.T) {
	slow(t)
	plan, nodes, repairs := startFilled(t)
	require.NoError(t, nodes[2].Close())
	flip(t, block(plan[2], "2.blk"), 3<<20)
	require.NoError(t, nodes[1].Close())
	nodes[2] = clustertest.Run(t, plan[2])

	clustertest.Await(t, nodes[0], func(s cluster.Status) bool {
		return len(s.Replicas) == 3 && strings.Contains(s.Replicas[2].Damage, "2.blk, offset")
	})
	requireFilled(t, nodes[2], threeBlocks)
	require.Zero(t, repairs.Load(), "a replica was emptied while another was down")

	clustertest.Run(t, plan[1])
	repairs.await(1)
	awaitWhole(t, nodes[0], "n1", "n2", "n3")
	require.EqualValues(t, 1, repairs.Load(), "a sound replica was emptied")
}

// The reader runs on a damaged node, which gives that every chance to lead.
func TestLostBlocksAreRepaired(t *testing.T) {
	full(t)
	truncate := func(name string) func(cluster.Options) error {
		return func(o cluster.Options) error { return os.Truncate(block(o, name), 1<<20) }
	}
	remove := func(name string) func(cluster.Options) error {
		return func(o cluster.Options) error { return os.Remove(block(o, name)) }
	}
	for name, damages := range map[string][]func(cluster.Options) error{
		"truncated":        {truncate("2.blk")},
		"newest truncated": {truncate("3.blk")},
		"oldest":           {remove("1.blk")},
		"newest":           {remove("3.blk")},
		"on two nodes":     {truncate("1.blk"), truncate("2.blk")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan, nodes, _ := startFilled(t)
			for _, node := range nodes {
				require.NoError(t, node.Close())
			}
			for i, damage := range damages {
				require.NoError(t, damage(plan[i]))
			}
			nodes = clustertest.RunAll(t, plan[:2])
			if len(damages) == 1 {
				requireFilled(t, nodes[0], threeBlocks) // No repair begins without the third node.
			}
			clustertest.Run(t, plan[2])
			awaitWhole(t, nodes[0], "n1", "n2", "n3")
			requireFilled(t, nodes[0], threeBlocks)
		})
	}
}

// A record counts as lost only when every replica has been asked.
func TestLossOnEveryReplicaIsReported(t *testing.T) {
	full(t)
	plan, nodes, repairs := startFilled(t)
	for i, node := range nodes {
		require.NoError(t, node.Close())
		flip(t, block(plan[i], "2.blk"), 3<<20)
	}
	first, _ := clustertest.Run(t, plan[0]), clustertest.Run(t, plan[1])
	_, err := first.Stream("main").Acquire(t.Context(), jetstream.Claim{})
	require.ErrorContains(t, err, "which may have it")

	clustertest.Run(t, plan[2])
	clustertest.Await(t, first, func(s cluster.Status) bool {
		return len(s.Replicas) == 3 && !slices.ContainsFunc(s.Replicas, func(r cluster.Replica) bool { return r.Damage == "" || !r.Current })
	})
	_, err = first.Stream("main").Acquire(t.Context(), jetstream.Claim{})
	var damage *journal.DamageError
	require.ErrorAs(t, err, &damage)
	require.Zero(t, repairs.Load())
}

// A node either recovers from a flipped bit, or refuses to run and recovers once emptied.
func TestFlipEverywhere(t *testing.T) {
	full(t)
	for _, pattern := range []string{
		"tidings/streams/*/meta.inf", "tidings/streams/*/meta.sum", "tidings/streams/*/msgs/index.db",
		"tidings/streams/*/msgs/1.blk", "tidings/streams/*/msgs/3.blk",
		"system/_js_/S-*/*.idx", "system/_js_/S-*/meta.*", "system/_js_/S-*/msgs/*", "system/_js_/S-*/snapshots/*",
		"system/_js_/_meta_/*.idx", "system/_js_/_meta_/meta.*", "system/_js_/_meta_/msgs/*", "system/_js_/_meta_/snapshots/*",
	} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			plan, nodes, _ := startFilled(t)
			require.NoError(t, nodes[2].Close())
			paths, _ := filepath.Glob(filepath.Join(plan[2].Data, "bus/jetstream", pattern))
			paths = slices.DeleteFunc(paths, func(path string) bool { info, _ := os.Stat(path); return info.Size() == 0 })
			require.NotEmpty(t, paths)
			path, offset := paths[rand.IntN(len(paths))], rand.Int()
			t.Log("flipping", path, offset)
			flip(t, path, offset)

			node, err := cluster.Start(t.Context(), plan[2])
			if err != nil {
				require.ErrorContains(t, err, "to have it refilled")
				require.NoError(t, os.RemoveAll(plan[2].Data))
				node = clustertest.Run(t, plan[2])
			}
			defer node.Close()
			awaitWhole(t, node, "n1", "n2", "n3")
			requireFilled(t, node, threeBlocks)
		})
	}
}
