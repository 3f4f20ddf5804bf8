package channel_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/channel"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/tidingstest"
)

type order struct{ ID int }

func TestUnboundChannelCallsEveryConsumer(t *testing.T) {
	var domain channel.Domain
	var seen []order
	full := errors.New("mailbox full")
	channel.New[order](&domain, "C", nil).Subscribe("mail", func(context.Context, order) error { return full })
	channel.New[order](&domain, "C", nil).Subscribe("audit", func(_ context.Context, o order) error {
		seen = append(seen, o)
		return nil
	})
	assert.ErrorIs(t, channel.New[order](&domain, "C", nil).Publish(t.Context(), order{7}), full)
	require.NoError(t, channel.New[order](&domain, "other", nil).Publish(t.Context(), order{8}))
	assert.Equal(t, []order{{7}}, seen)
}

func TestBoundChannelMeetsOutsideApplications(t *testing.T) {
	broker, ctx := tidingstest.Start(t), clienttest.Context(t)
	bindings, err := channel.ReadComposite(strings.NewReader(composite))
	require.NoError(t, err)
	start := func() *listener.Container {
		domain := &channel.Domain{Bindings: bindings, Container: &listener.Container{Application: "shop", URL: broker.URL, Log: slog.New(slog.DiscardHandler)}}
		jobs := channel.New[order](domain, "Jobs", nil)
		channel.New[order](domain, "C", nil).Subscribe("plan", func(ctx context.Context, o order) error {
			if err := jobs.Publish(ctx, o); err != nil || listener.Received(ctx).Deliveries > 1 {
				return err
			}
			return errors.New("the job just published must be rolled back")
		})
		require.NoError(t, domain.Container.Start(ctx))
		return domain.Container
	}
	outside := clienttest.Dial(t, broker.URL)
	require.NoError(t, start().Drain(ctx))
	outside.Put(tidings.Topic("T"), `{"ID": 7}`)

	container := start()
	job := outside.TakeFrom(tidings.Queue("work"), 1)[0]
	assert.Equal(t, []any{tidings.BodyText, `{"ID":7}`}, []any{job.Kind, string(job.Body)})
	require.NoError(t, container.Drain(ctx))
	assert.Empty(t, outside.Rest(tidings.Queue("work")))
}
