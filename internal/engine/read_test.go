package engine

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

// failReads restarts the engine with nothing cached, and makes its next reads fail.
func (r *rig) failReads(count int) {
	r.cacheBytes = 1
	r.crash()
	r.fs.Inject(func(op simfs.Op, _ string) error {
		if op != simfs.Read || count == 0 {
			return nil
		}
		count--
		return syscall.EMFILE
	})
}

func TestAFailedReadKeepsMessagesInTheirPlaces(t *testing.T) {
	for _, selector := range []string{"", "n > 0"} {
		r := newRig(t, Settings{})
		r.send(r.connect(Client{}), note("q", 1), note("q", 2), note("q", 3))
		r.failReads(2)
		k := r.consume(r.connect(Client{}), Subscribe{Destination: to("q"), Selector: selector}, plenty)
		for range 2 {
			r.expect(k)
			require.ErrorIs(t, r.Health(), syscall.EMFILE)
			r.pass(rereadDelay)
		}
		require.Zero(t, r.expect(k, 1, 2, 3)[0].Failures)
		r.pass(2 * rereadDelay)
		require.NoError(t, r.Health())
		require.Contains(t, r.logged.String(), syscall.EMFILE.Error())
	}
}

func TestAFailedReadOnlyDelaysADeadLetter(t *testing.T) {
	r := newRig(t, Settings{})
	brief := note("q", 1)
	brief.Expires = r.time.Add(time.Minute).UnixMilli()
	r.send(r.connect(Client{}), brief)
	r.failReads(1)
	r.pass(time.Hour)
	r.pass(rereadDelay)
	r.expectHeld(deadLetters, 1)
}

func TestAFailedReadOnlyDelaysAReroute(t *testing.T) {
	r := newRig(t, Settings{})
	r.send(r.connect(Client{}), note("in", 1), note("in", 2))
	r.failReads(1)
	require.NoError(t, r.Configure(Settings{Routes: []Route{{From: to("in"), To: to("out").Members(nil)}}}))
	r.rest()
	r.pass(rereadDelay)
	r.expectHeld("out", 1, 2)
}

func TestAFailedReadFailsABrowse(t *testing.T) {
	r := newRig(t, Settings{})
	r.send(r.connect(Client{}), note("q", 1))
	r.failReads(2)
	require.ErrorIs(t, r.Browse(t.Context(), Selection{Address: "q"}, 0, nil), syscall.EMFILE)
	k := r.consume(r.connect(Client{}), Subscribe{Destination: to("q"), Browse: true}, plenty)
	require.ErrorIs(t, r.closed[k], syscall.EMFILE)
}
