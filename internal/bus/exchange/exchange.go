// Package exchange carries letters between the engines of a bus.
//
// It promises nothing: a letter or its answer may be lost, repeated or late. The
// engines number what they send and log what they take, and this package only
// keeps trying, with one letter at a time on its way to each engine.
package exchange

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
)

// A Handler answers a letter.
type Handler func(ctx context.Context, letter []byte) (answer []byte, err error)

// A Transport reaches an engine by name, on whichever node it is active.
type Transport interface {
	// Serve passes an engine's letters to handle, from now until stop, which waits
	// for the calls under way.
	Serve(ctx context.Context, engine string, handle Handler) (stop func(), err error)
	// Call sends a letter to an engine, and returns what its handler did.
	Call(ctx context.Context, engine string, letter []byte) (answer []byte, err error)
}

const (
	// heartbeat is the longest pause between two letters to an engine.
	heartbeat  = time.Second
	retryPause = 200 * time.Millisecond
	// quietFailure is how long letters may fail before that is logged. A planned
	// handover of an engine is shorter.
	quietFailure = 2 * time.Second
)

// timeout is how long a letter may take to be logged and answered.
func timeout(letter []byte) time.Duration {
	const slowestBytesPerSecond = 4 << 20
	return time.Duration(2+len(letter)/slowestBytesPerSecond) * time.Second
}

// Run exchanges an active engine's letters with the others until ctx ends.
func Run(ctx context.Context, e *engine.Engine, t Transport, log *slog.Logger) error {
	stop, err := t.Serve(ctx, e.Name(), e.Receive)
	if err != nil {
		return fmt.Errorf("receive the letters of engine %s: %w", e.Name(), err)
	}
	defer stop()

	var running sync.WaitGroup
	defer running.Wait()
	hired := map[string]bool{}
	for ctx.Err() == nil {
		for _, peer := range e.Peers() {
			if !hired[peer.Name] {
				hired[peer.Name] = true
				c := &courier{engine: e, to: peer.Name, transport: t, log: log}
				running.Go(func() { c.run(ctx) })
			}
		}
		wait(ctx, heartbeat, nil)
	}
	return nil
}

// A courier takes one engine's letters to one other.
type courier struct {
	engine    *engine.Engine
	to        string
	transport Transport
	log       *slog.Logger

	// failingSince is zero while letters get through.
	failingSince time.Time
	warned       bool
}

func (c *courier) run(ctx context.Context) {
	mail := c.engine.Mail(c.to)
	for ctx.Err() == nil {
		err := c.engine.Forward(ctx, c.to, func(letter []byte) ([]byte, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout(letter))
			defer cancel()
			return c.transport.Call(ctx, c.to, letter)
		})
		if c.report(err); err != nil {
			wait(ctx, retryPause, nil)
		} else {
			wait(ctx, heartbeat, mail)
		}
	}
}

func wait(ctx context.Context, longest time.Duration, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

func (c *courier) report(err error) {
	switch {
	case err == nil:
		if c.warned {
			c.log.Info("forwarding has resumed", "from", c.engine.Name(), "to", c.to)
		}
		c.failingSince, c.warned = time.Time{}, false
	case c.failingSince.IsZero():
		c.failingSince = time.Now()
	case !c.warned && time.Since(c.failingSince) > quietFailure:
		c.warned = true
		c.log.Warn("messages for another engine are kept until it takes them", "from", c.engine.Name(), "to", c.to, "cause", err)
	}
}
