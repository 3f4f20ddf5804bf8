package tidings_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/tidingstest"
)

// An instance is one copy of an application, which keeps what it has handled across restarts.
type instance struct {
	url          string
	dialer       tidings.Dialer
	subscription tidings.Subscription
	stop         func()

	mutex   sync.Mutex
	handled []string
}

func (in *instance) start(t *testing.T) error {
	c := clienttest.DialWith(t, in.url, in.dialer)
	ctx, cancel := context.WithCancel(clienttest.Context(t))
	t.Cleanup(cancel)
	consumer, err := c.Subscribe(ctx, in.subscription)
	if err != nil {
		return err
	}
	var receiver sync.WaitGroup
	receiver.Go(func() {
		for d, err := consumer.Receive(ctx); err == nil; d, err = consumer.Receive(ctx) {
			d.Ack()
			in.mutex.Lock()
			in.handled = append(in.handled, string(d.Body))
			in.mutex.Unlock()
		}
	})
	in.stop = func() {
		cancel()
		receiver.Wait()
		require.NoError(t, c.Close())
	}
	return nil
}

func handledBy(instances ...*instance) (all []string) {
	for _, in := range instances {
		in.mutex.Lock()
		all = append(all, in.handled...)
		in.mutex.Unlock()
	}
	return all
}

// TestSharingMatrix starts three instances with one client id and a shared subscription,
// and restarts each while events flow. A fourth comes from another application cluster.
func TestSharingMatrix(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		scope, policy    string
		admitted, copies int
		admitsStranger   bool
	}{
		{"", "", 3, 1, true}, {"", "never", 1, 1, false}, {"", "in-cluster", 3, 1, false}, {"", "always", 3, 1, true},
		// With a scope, the stranger has a subscription of its own.
		{"cluster", "", 3, 1, true}, {"cluster", "never", 1, 1, true}, {"cluster", "in-cluster", 3, 1, true}, {"cluster", "always", 3, 1, true},
		{"instance", "", 3, 3, true}, {"instance", "never", 3, 3, true}, {"instance", "in-cluster", 3, 3, true}, {"instance", "always", 3, 3, true},
	} {
		t.Run(fmt.Sprintf("scope=%s,share=%s", row.scope, row.policy), func(t *testing.T) {
			settings := "linger: 30s"
			if row.scope != "" {
				settings += ", scope: " + row.scope
			}
			if row.policy != "" {
				settings += fmt.Sprintf(", share: {durable: %s, non-durable: %[1]s}", row.policy)
			}
			url := tidingstest.Start(t, tidingstest.Config(
				fmt.Sprintf("factories: {default: {cluster: shops, %s}, other: {cluster: others, %[1]s}}", settings))).URL
			for _, durable := range []bool{true, false} {
				s := tidings.Subscription{From: tidings.Topic(fmt.Sprint(durable)), Name: "emails", Durable: durable, Shared: true, Prefetch: 10}
				newInstance := func(name, factory string) *instance {
					return &instance{url: url, subscription: s, dialer: tidings.Dialer{ClientID: "shop", SharedClientID: true, Instance: name, Factory: factory}}
				}
				var instances []*instance
				for n := range 3 {
					in := newInstance(strconv.Itoa(n), "")
					if err := in.start(t); n < row.admitted {
						require.NoError(t, err)
						instances = append(instances, in)
					} else {
						require.ErrorContains(t, err, "the sharing policy is never")
					}
				}
				restartUnderLoad(t, instances, row.copies)
				if err := newInstance("stranger", "other").start(t); row.admitsStranger {
					require.NoError(t, err)
				} else {
					require.ErrorIs(t, err, tidings.ErrInUse)
					require.ErrorContains(t, err, "the sharing policy is "+row.policy)
				}
			}
		})
	}
}

func restartUnderLoad(t *testing.T, instances []*instance, copies int) {
	publisher, sent := clienttest.Dial(t, instances[0].url), 0
	publish := func() {
		for range 20 {
			publisher.SendAsync(t.Context(), instances[0].subscription.From, tidings.Text(strconv.Itoa(sent)))
			sent++
		}
	}
	for _, in := range instances {
		clienttest.Eventually(t, "the instance has work", func() bool {
			publish()
			return len(handledBy(in)) > 0
		})
		in.stop()
		publish()
		require.NoError(t, in.start(t))
	}
	publish()
	clienttest.Eventually(t, "every event is handled", func() bool { return len(handledBy(instances...)) >= copies*sent })
	want := slices.Repeat(clienttest.Numbers(sent), copies)
	assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(handledBy(instances...))))
}
