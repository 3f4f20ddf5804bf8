// Package channel connects producers and consumers that do not know the transport.
//
// A [Channel] delivers in process until a deployment binds it. A bound channel
// uses a JMS destination, so its events reach the other instances of the
// application, and outside applications can send and observe them.
package channel

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/listener"
)

// A Binding attaches a channel to the broker.
type Binding struct {
	// Destination is the topic of the channel's name unless set.
	Destination tidings.Destination `json:"destination,omitzero" yaml:"destination"`
	// Durable is the durable intent: events wait for a consumer that is down.
	Durable bool `json:"durable" yaml:"durable"`
	// Scope says whether a consumer gets each event once per cluster, which is
	// the default, or once per instance.
	Scope    tidings.Scope `json:"scope" yaml:"scope"`
	Selector string        `json:"selector" yaml:"selector"`
}

// Bindings holds the bound channels by name.
type Bindings map[string]Binding

// A Domain is where channels live. The zero value delivers all of them in process.
type Domain struct {
	// Container carries the bound channels. Start it after their consumers subscribe.
	Container *listener.Container
	Bindings  Bindings

	consumers sync.Map // *localConsumers by channel name
}

// A Channel carries events of type T from any producers to every consumer.
// Channels of one name in one domain are the same channel.
type Channel[T any] struct {
	name      string
	codec     listener.Codec[T]
	container *listener.Container
	binding   *Binding // nil if unbound
	local     *localConsumers
}

// New returns the channel of the given name. A nil codec means [listener.JSON].
// It panics if the channel is bound and the domain has no container.
func New[T any](d *Domain, name string, codec listener.Codec[T]) *Channel[T] {
	if codec == nil {
		codec = listener.JSON[T]{}
	}
	c := &Channel[T]{name: name, codec: codec, container: d.Container}
	binding, bound := d.Bindings[name]
	switch {
	case !bound:
		local, _ := d.consumers.LoadOrStore(name, &localConsumers{})
		c.local, _ = local.(*localConsumers)
		return c
	case d.Container == nil:
		panic(fmt.Sprintf("channel: %q is bound, so its domain needs a Container", name))
	case binding.Destination.IsZero():
		binding.Destination = tidings.Topic(name)
	}
	c.binding = &binding
	return c
}

// Publish sends an event. On a bound channel it returns when the broker has the
// event, or joins the transaction of the handler that ctx belongs to. In process
// it calls every consumer, and returns their errors, since nothing would retry.
func (c *Channel[T]) Publish(ctx context.Context, event T) error {
	m, err := c.codec.Encode(event)
	switch {
	case err != nil:
	case c.binding != nil:
		err = c.container.Send(ctx, c.binding.Destination, m)
	default:
		err = c.local.deliver(ctx, m)
	}
	if err != nil {
		return fmt.Errorf("publish to channel %q: %w", c.name, err)
	}
	return nil
}

// Subscribe adds a consumer. On a bound channel it becomes the container's
// listener CHANNEL/NAME, whose endpoint the container's settings may replace.
func (c *Channel[T]) Subscribe(name string, handle func(context.Context, T) error) {
	l := listener.Listener{Name: c.name + "/" + name, Channel: c.name, Handler: listener.Typed(c.codec, handle)}
	if c.binding == nil {
		c.local.add(l)
		return
	}
	l.Destination, l.Selector = c.binding.Destination, c.binding.Selector
	l.NonDurable, l.Scope = !c.binding.Durable, c.binding.Scope
	c.container.Add(l)
}

// localConsumers are those of an unbound channel. Events pass through the codec
// for them too, so each gets its own copy, the same as if the channel were bound.
type localConsumers struct {
	mutex     sync.Mutex
	listeners []listener.Listener
}

func (c *localConsumers) add(l listener.Listener) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.listeners = append(c.listeners, l)
}

func (c *localConsumers) deliver(ctx context.Context, m *tidings.Message) error {
	c.mutex.Lock()
	listeners := c.listeners
	c.mutex.Unlock()
	var failures []error
	for _, l := range listeners {
		if err := l.Handler(ctx, m.Clone()); err != nil {
			failures = append(failures, fmt.Errorf("consumer %q: %w", l.Name, err))
		}
	}
	return errors.Join(failures...)
}
