package trust

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tidings-mq/tidings"
)

// limitFiles makes the system refuse the broker's writes past an offset in any file.
func (r *rig) limitFiles(bytes uint64) {
	require.NoError(r.t, unix.Prlimit(r.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestWritesThatTheSystemRefusesConfirmNothingAndServiceResumes(t *testing.T) {
	const before, body = 100, 1 << 10
	r := start(t, "")
	conn := r.dial()
	r.fill(conn, before, to(work, noise(body)))

	r.limitFiles(before * body / 2)
	during := make(chan error, 1)
	go func() { during <- conn.Send(r.ctx, work, numbered(before, nil)) }()
	r.AwaitOutput("file too large")
	require.Contains(t, r.Get("/healthz"), "file too large")
	require.Empty(t, during, "the send has an answer")

	r.limitFiles(unix.RLIM_INFINITY)
	require.NoError(t, <-during)
	r.CrashAndRestart()
	require.Equal(t, before+1, r.metric("depth"))
	r.drain(r.subscribe(r.dial(), tidings.Subscription{From: work}), before+1)
}
