package tidings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestUnsubscribeDeletesOnlyTheSubscriptionOfItsScope(t *testing.T) {
	c := clienttest.DialWith(t, tidingstest.Start(t).URL, tidings.Dialer{ClientID: "shop", Instance: "a"})
	ctx, scopes := clienttest.Context(t), []tidings.Scope{tidings.ScopeCluster, tidings.ScopeInstance}
	for _, scope := range scopes {
		require.NoError(t, c.Open(tidings.Subscription{From: topic, Name: "s", Durable: true, Shared: true, Scope: scope}).Close())
	}
	for _, scope := range scopes {
		require.NoError(t, c.Unsubscribe(ctx, "s", scope))
		require.ErrorIs(t, c.Unsubscribe(ctx, "s", scope), tidings.ErrNotFound)
	}
}
