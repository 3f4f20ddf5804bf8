package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// redelivered consumes all of a queue, and counts the messages that are marked.
func (r *rig) redelivered(address string) (marked int) {
	for _, d := range r.take(r.consume(r.connect(Client{}), from(address), 1<<20)) {
		marked += d.Failures
	}
	return marked
}

func TestWhatMayHaveBeenOutAtACrashIsMarkedButNeverUsesUpAttempts(t *testing.T) {
	r := newRig(t, Settings{Queues: []QueueRule{{">", QueuePolicy{MaxDeliveries: 2}}}})
	r.send(r.connect(Client{}), note("q", 1), note("unread", 2))
	k, err := r.connect(Client{}).Subscribe(from("q"))
	require.NoError(t, err)
	k.Allow(1)
	r.collect()
	require.Empty(t, r.inboxes[k], "delivered before a crash could tell")
	r.expect(k, 1)
	for range 3 {
		r.crash()
		r.crash()
		require.Equal(t, 1, r.redelivered("q"))
	}
	r.crash()
	r.send(r.connect(Client{}), note("q", 3))
	k = r.consume(r.connect(Client{}), from("q"), plenty)
	got := r.expect(k, 1, 3)
	require.Equal(t, []int{1, 0}, []int{got[0].Failures, got[1].Failures})
	got[0].settle(Fail)
	require.Equal(t, 2, r.expect(k, 1)[0].Failures)
	require.Zero(t, r.redelivered("unread"))
}

func TestNothingIsMarkedOnceTheConsumersHaveGone(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.send(c, note("q", 1))
	r.consume(c, from("q"), plenty).Close(Clean, 0)
	r.pass(horizonRest)
	r.crash()
	require.Zero(t, r.redelivered("q"))
}

func TestAStopMarksOnlyWhatWasOut(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	r.send(c, note("q", 1), note("q", 2))
	r.consume(c, from("q"), 1)
	r.stop(ErrUnavailable)
	r.rest()
	r.crash()
	require.Equal(t, 1, r.redelivered("q"))
}

func TestMostOfABacklogStaysUnmarked(t *testing.T) {
	const backlog = 4 * horizonMessages
	for _, out := range []int{1, horizonMessages + 100} {
		r := newRig(t, Settings{})
		c := r.connect(Client{})
		k := r.consume(c, from("q"), 1)
		r.send(c, note("q", 0))
		for n := range backlog {
			require.NoError(t, c.Send(note("q", n), Origin{}, nil))
		}
		r.rest()
		k.Allow(uint64(out))
		require.Len(t, r.take(k), out)
		r.crash()
		require.InDelta(t, out+horizonMessages/2, r.redelivered("q"), horizonMessages/2)
	}
}
