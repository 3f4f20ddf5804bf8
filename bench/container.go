//go:build linux

package main

import (
	"context"
	"errors"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/workload"
	"github.com/tidings-mq/tidings/listener"
)

// A containerClient sends as the Go client does, and receives in a listener container with one source.
type containerClient struct{ workload.AMQP }

func (c containerClient) Consumer(ctx context.Context, job *workload.Job, connection int, inbox *workload.Inbox) (func() error, error) {
	index := job.Connections[connection][0]
	source := job.Sources[index]
	container := &listener.Container{Application: "bench", URL: c.URL}
	container.Add(listener.Listener{
		Name:       "bench",
		Activation: listener.Activation{Destination: source.ForClient(), Subscription: source.Subscription},
		Handler: func(_ context.Context, m *tidings.Message) error {
			inbox.Receive(index, m.Body)
			return nil
		},
	})
	return func() error {
		if err := container.Drain(ctx); err != nil || source.Subscription == "" || !job.LastToLeave(connection, index) {
			return err
		}
		conn, err := tidings.Dial(ctx, c.URL)
		if err != nil {
			return err
		}
		return errors.Join(conn.Unsubscribe(ctx, source.Subscription, tidings.ScopeCluster), conn.Close())
	}, container.Start(ctx)
}
