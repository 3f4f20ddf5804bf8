package journal_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
)

func TestStateSurvivesARestart(t *testing.T) {
	for name, restart := range map[string]func(*rig){"from the tail": (*rig).crash, "from a checkpoint": (*rig).restart} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			small, empty, large, gone := r.send(100, 1, 2), r.send(0, 1), r.send(700<<10, 1), r.send(100, 1, 3)
			detailed := journal.Entry{ID: small, Group: 1 << 63, Expires: -1, Due: 1 << 50, Deliveries: 65535, Priority: 255, Flags: 3}
			r.commit(func(record *journal.Record) {
				record.Enqueue(2, detailed)
				record.Remove(1, gone)
				record.Remove(9, gone)
				record.DropQueue(3)
				record.Set(1, "kept", []byte("old"))
				record.Set(1, "kept", []byte("new"))
				record.Set(1, "", noise[:200<<10])
				record.Set(2, "kept", nil)
				record.Delete(2, "kept")
			})
			r.flush()
			restart(r)

			r.requireQueue(1, small, empty, large)
			require.Equal(t, []journal.Entry{detailed}, slices.Collect(r.Entries(2)))
			r.requireQueue(3)
			r.requireGone(gone)
			require.Equal(t, map[string][]byte{"kept": []byte("new"), "": noise[:200<<10]}, maps.Collect(r.Facts(1)))
			require.Empty(t, maps.Collect(r.Facts(2)))
			require.Greater(t, r.send(1, 1), gone)
		})
	}
}
