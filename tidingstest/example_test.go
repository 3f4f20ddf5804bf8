package tidingstest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestAnOrderOutlastsARestart(t *testing.T) {
	broker := tidingstest.Start(t, tidingstest.Config("subscriptions: {audit: {topic: orders}}"))
	conn, err := tidings.Dial(t.Context(), broker.URL)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Send(t.Context(), tidings.Topic("orders"), tidings.Text("order 1")))

	broker.Restart()

	audit, err := conn.Subscribe(t.Context(), tidings.Subscription{From: tidings.Queue("Subscription.audit")})
	require.NoError(t, err)
	d, err := audit.Receive(t.Context())
	require.NoError(t, err)
	require.Equal(t, "order 1", string(d.Body))
}
