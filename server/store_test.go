package server_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
	"github.com/tidings-mq/tidings/server"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestServiceResumesByItselfAfterTheDiskFails(t *testing.T) {
	files := simfs.New()
	s, err := server.Start(server.LocalConfig("data"), server.OnFiles(files))
	require.NoError(t, err)
	defer s.Close()
	conn := dial(t, tidings.Dialer{}, "amqp://"+s.Address(server.AMQP))
	require.NoError(t, send(t, conn, "orders", "before"))

	files.Inject(func(simfs.Op, string) error { return errors.New("the cable is out") })
	during := make(chan error)
	go func() { during <- send(t, conn, "orders", "during") }()
	require.Eventually(t, func() bool { return s.Ready() != nil }, patience, time.Millisecond)
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
		status, reason := get(t, "http://"+s.Address(server.HTTP)+path)
		assert.Equal(t, want, status)
		assert.Contains(t, reason, "the cable is out")
	}
	assert.Contains(t, dialSTOMPAt(t, s.Address(server.STOMP)).ask(stompLogin), "the cable is out")
	_, err = tidings.Dialer{ReconnectFor: -1}.Dial(patient(t), "amqp://"+s.Address(server.AMQP))
	require.ErrorContains(t, err, "the cable is out")

	files.Inject(nil)
	require.NoError(t, <-during, "the client resends once the broker is back")
	require.NoError(t, send(t, conn, "orders", "after"))
	receive(t, conn, "orders", "before", "during", "after")
	assert.NoError(t, s.Ready())
}

func TestFullStoreIsNotReadyUntilDrained(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("limits: {store: 4MiB}"))
	conn, text := dial(t, tidings.Dialer{}, b.URL), strings.Repeat("x", 64<<10)
	var stored []string
	for send(t, conn, "orders", text) == nil {
		stored = append(stored, text)
		require.Less(t, len(stored), 64)
	}
	status, reason := get(t, "http://"+b.HTTP+"/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, reason, "limit")

	receive(t, conn, "orders", stored...)
	require.Eventually(t, func() bool { return b.Server().Ready() == nil }, patience, time.Millisecond)
	assert.NoError(t, send(t, conn, "orders", text))
}

const stompLogin = "CONNECT\naccept-version:1.2\n\n"

func TestSocketsLeaveDescriptorsForTheStore(t *testing.T) {
	s, err := server.Start(server.LocalConfig(t.TempDir()), server.WithOpenFiles(72))
	require.NoError(t, err)
	defer s.Close()
	for range 5 {
		require.Contains(t, dialSTOMPAt(t, s.Address(server.STOMP)).ask(stompLogin), "CONNECTED")
	}
	assert.Contains(t, dialSTOMPAt(t, s.Address(server.STOMP)).ask(stompLogin), "limit on open files")
}

func TestAConsumerOutlastsAFailedRead(t *testing.T) {
	t.Parallel()
	files := simfs.New()
	s, err := server.Start(server.LocalConfig("data"), server.OnFiles(files))
	require.NoError(t, err)
	conn := dial(t, tidings.Dialer{}, "amqp://"+s.Address(server.AMQP))
	require.NoError(t, errors.Join(send(t, conn, "orders", "one"), send(t, conn, "orders", "two"), conn.Close(), s.Close()))

	s, err = server.Start(server.LocalConfig("data"), server.OnFiles(files))
	require.NoError(t, err)
	defer s.Close()
	var failed atomic.Bool
	files.Inject(func(op simfs.Op, _ string) error {
		if op == simfs.Read && !failed.Swap(true) {
			return syscall.EMFILE
		}
		return nil
	})
	receive(t, dial(t, tidings.Dialer{}, "amqp://"+s.Address(server.AMQP)), "orders", "one", "two")
	assert.True(t, failed.Load())
}
