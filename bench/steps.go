//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/workload"
	"github.com/tidings-mq/tidings/listener"
	correlated "github.com/tidings-mq/tidings/process"
)

// A stepClient sends as the Go client does, and receives as the workers of a correlated process.
// It consumes one Job.
type stepClient struct {
	workload.AMQP

	allocate sync.Once
	// handled counts the messages of each key, to check the state that the broker keeps.
	handled []atomic.Int32
}

// A tally is the state of an instance.
type tally struct {
	Steps int32 `json:"steps"`
}

func (c *stepClient) Consumer(ctx context.Context, job *workload.Job, _ int, inbox *workload.Inbox) (func() error, error) {
	c.allocate.Do(func() { c.handled = make([]atomic.Int32, job.Instances) })
	step := func(_ context.Context, in *correlated.Instance[tally], m *tidings.Message) error {
		key, _ := tidings.Property[int32](m, workload.KeyProperty)
		if in.State.Steps++; c.handled[key].Add(1) != in.State.Steps {
			inbox.Fail(fmt.Errorf("instance %s counts %d steps, but key %d has had %d", in.ID, in.State.Steps, key, c.handled[key].Load()))
		}
		inbox.Receive(0, m.Body)
		return nil
	}
	start := func(ctx context.Context, in *correlated.Instance[tally], m *tidings.Message) error {
		key, _ := tidings.Property[int32](m, workload.KeyProperty)
		in.Subscribe(correlated.Equals(workload.KeyProperty, key))
		return step(ctx, in, m)
	}
	container := &listener.Container{Application: "bench", URL: c.URL}
	container.Add(correlated.Definition[tally]{Name: job.Sources[0].Subscription, Start: start, Step: step}.Listener())
	return func() error { return container.Drain(ctx) }, container.Start(ctx)
}
