// Package process runs correlated processes: long conversations, such as all the
// messages of one order, whose state the broker keeps.
//
// A process is a configured subscription. A message on its topic starts an
// instance, which may subscribe to more messages; each of those is a step. A step's
// acknowledgement, state, subscriptions and sends commit together, so any worker
// can continue any instance, and none handles a message twice.
package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/listener"
)

// The properties of a step and of the control messages that answer it.
const (
	eventProperty       = "tidingsEvent"
	instanceProperty    = "tidingsInstance"
	keyProperty         = "tidingsKey"
	stateProperty       = "tidingsState"
	subscribeProperty   = "tidingsSubscribe"
	unsubscribeProperty = "tidingsUnsubscribe"
	channelProperty     = "tidingsChannel"
	timeoutProperty     = "tidingsTimeout"
	endProperty         = "tidingsEnd"
)

// A Definition is the code of a process whose state has type S, which is kept as
// JSON. Its functions send with [listener.Send]. If one returns an error, nothing
// it did takes effect and the message is tried again.
type Definition[S any] struct {
	// Name is that of the subscription in the broker's configuration.
	Name string
	// Concurrency is how many steps this worker runs at once. The default is 1.
	Concurrency int
	// Start is called for the message that starts an instance, and Step for each
	// message that the instance has subscribed to.
	Start, Step func(context.Context, *Instance[S], *tidings.Message) error
	// Timeout is called when the time given to [Instance.SetTimeout] has passed.
	// If it is nil, the instance ends.
	Timeout func(context.Context, *Instance[S]) error
}

// Listener returns the worker, for adding to a [listener.Container].
func (d Definition[S]) Listener() listener.Listener {
	return listener.Listener{
		Name:       d.Name,
		Activation: listener.Activation{Destination: tidings.Queue("Subscription." + d.Name), Concurrency: d.Concurrency},
		Handler:    d.handle,
	}
}

func (d Definition[S]) handle(ctx context.Context, m *tidings.Message) error {
	in := &Instance[S]{}
	in.ID, _ = tidings.Property[string](m, instanceProperty)
	in.Key, _ = tidings.Property[string](m, keyProperty)
	before, _ := tidings.Property[string](m, stateProperty)
	if before != "" {
		if err := json.Unmarshal([]byte(before), &in.State); err != nil {
			return fmt.Errorf("process %s: the state of instance %s: %w", d.Name, in.ID, err)
		}
	}
	if err := d.call(ctx, in, m); err != nil {
		return err
	}

	after, err := json.Marshal(in.State)
	if err != nil {
		return fmt.Errorf("process %s: the state of instance %s: %w", d.Name, in.ID, err)
	}
	if string(after) != before {
		in.last().With(stateProperty, string(after))
	}
	for _, control := range in.controls {
		if err := listener.Send(ctx, tidings.Queue("Process."+d.Name), control); err != nil {
			return err
		}
	}
	return nil
}

func (d Definition[S]) call(ctx context.Context, in *Instance[S], m *tidings.Message) error {
	switch event, _ := tidings.Property[string](m, eventProperty); {
	case event == "start" && d.Start != nil:
		return d.Start(ctx, in, m)
	case event == "message" && d.Step != nil:
		return d.Step(ctx, in, m)
	case event == "timeout" && d.Timeout != nil:
		return d.Timeout(ctx, in)
	case event == "timeout":
		in.End()
		return nil
	case event == "":
		return fmt.Errorf("%s is not a process; give subscriptions.%s `process: true` or `correlate` in the broker's configuration", d.Name, d.Name)
	default:
		return errors.New("process " + d.Name + " has no function for a " + event + " event")
	}
}

// An Instance is one run of a process, as one step sees it. It lives on while it
// has a subscription or a time-out. Its methods take effect when the step commits.
type Instance[S any] struct {
	ID string
	// Key is the correlation key of the message that started it, if there is one.
	Key   string
	State S

	controls []*tidings.Message
}

func (in *Instance[S]) control() *tidings.Message {
	m := (&tidings.Message{Kind: tidings.BodyNone}).With(instanceProperty, in.ID)
	in.controls = append(in.controls, m)
	return m
}

func (in *Instance[S]) last() *tidings.Message {
	if len(in.controls) == 0 {
		return in.control()
	}
	return in.controls[len(in.controls)-1]
}

// Subscribe has the instance get the later messages of the process's own topic that
// match a filter: a selector or an XPath. See [Equals].
func (in *Instance[S]) Subscribe(filter string) { in.control().With(subscribeProperty, filter) }

// SubscribeTo is Subscribe for another topic.
func (in *Instance[S]) SubscribeTo(topic, filter string) {
	in.control().With(subscribeProperty, filter).With(channelProperty, topic)
}

// Unsubscribe undoes a Subscribe with the same filter.
func (in *Instance[S]) Unsubscribe(filter string) { in.control().With(unsubscribeProperty, filter) }

// UnsubscribeFrom undoes a SubscribeTo with the same topic and filter.
func (in *Instance[S]) UnsubscribeFrom(topic, filter string) {
	in.control().With(unsubscribeProperty, filter).With(channelProperty, topic)
}

// SetTimeout replaces the instance's time-out. Zero or less cancels it.
func (in *Instance[S]) SetTimeout(d time.Duration) {
	in.last().With(timeoutProperty, (max(d, 0) + time.Millisecond - 1).Milliseconds())
}

// End ends the instance. A message of its key that is still pending starts a new one.
func (in *Instance[S]) End() { in.last().With(endProperty, true) }

// Equals returns the filter `property = value`. A string value is quoted, so that
// text from a message cannot change the filter's meaning.
func Equals(property string, value any) string {
	switch value.(type) {
	case bool, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64:
		return fmt.Sprintf("%s = %v", property, value)
	}
	return fmt.Sprintf("%s = '%s'", property, strings.ReplaceAll(fmt.Sprint(value), "'", "''"))
}
