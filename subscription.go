package tidings

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// DefaultPrefetch is the default of [Subscription.Prefetch].
const DefaultPrefetch = 1000

// A Scope says whether the instances of an application share a named
// subscription. The empty one leaves that to the broker's factory.
type Scope string

// The scopes.
const (
	// ScopeCluster gives each event to one of the instances.
	ScopeCluster Scope = "cluster"
	// ScopeInstance gives each event to every instance. See [Dialer.Instance].
	ScopeInstance Scope = "instance"
)

// UnmarshalText reads a scope in any letter case.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(strings.ToLower(string(text)))
	return s.check()
}

func (s Scope) check() error {
	if s != "" && s != ScopeCluster && s != ScopeInstance {
		return invalid("scope %q is neither cluster nor instance", string(s))
	}
	return nil
}

// properties asks for the scope in an attach.
func (s Scope) properties() amqp.Map {
	if s == "" {
		return nil
	}
	return amqp.Map{{Key: amqp.ScopeProperty, Value: string(s)}}
}

// A Subscription says what a consumer receives.
type Subscription struct {
	From Destination
	// Selector is a JMS message selector, such as `type = 'CREATED'`.
	Selector string
	// Prefetch is how many messages the broker may send ahead of Receive.
	Prefetch int

	// Name identifies a durable or shared subscription to a topic, within the
	// connection's client id if it has one.
	Name string
	// Durable collects messages while there is no consumer. Unless the subscription
	// is also shared, the connection needs a client id.
	Durable bool
	// Shared lets many consumers compete for the subscription's messages.
	Shared bool
	Scope  Scope
	// NoLocal leaves out what this connection sends to the topic.
	NoLocal bool

	// Exclusive gives all of a queue's messages to one consumer at a time.
	Exclusive bool
	// Priority ranks a queue's consumers. The higher ones are served first.
	Priority int

	browse bool
}

func (s *Subscription) check(d *Dialer) error {
	named := s.Durable || s.Shared
	switch {
	case !s.From.Kind.valid() || s.From.IsZero() && !s.From.Kind.temporary():
		return invalid("From needs a name and a kind; use Queue or Topic")
	case len(s.From.Name)+len(s.Name)+len(s.Selector) > maxFrameBytes/2:
		return fail(ErrLimit, "a subscription's names and selector may have %d bytes together", maxFrameBytes/2)
	case s.Prefetch < 0:
		return invalid("prefetch %d is negative", s.Prefetch)
	case (named || s.Name != "") && s.From.Kind != KindTopic:
		return invalid("only a subscription to a topic can be named, durable or shared")
	case named != (s.Name != ""), s.Scope != "" && !named:
		return invalid("a subscription has a Name if and only if it is Durable or Shared, and only then a Scope")
	case s.Durable && !s.Shared && d.ClientID == "":
		return invalid("an unshared durable subscription needs a client id (JMS 8.3.3); set Shared, or Dialer.ClientID")
	case s.Shared && s.NoLocal:
		return invalid("a shared subscription cannot be NoLocal (JMS 8.3.2)")
	}
	return cmp.Or(checkName(s.Name), s.Scope.check())
}

// checkName refuses the character at which a subscription's name ends in a link's.
func checkName(name string) error {
	if strings.Contains(name, "|") {
		return invalid("subscription name %q contains |, which is not allowed", name)
	}
	return nil
}

func (s *Subscription) supportedBy(socket *socket) error {
	switch {
	case s.Shared && !socket.offers(amqp.SharedSubscriptions):
		return fail(ErrUnsupported, "this broker has no shared subscriptions")
	case (s.Scope == ScopeInstance || s.Exclusive) && !socket.offers(amqp.Tidings):
		return fail(ErrUnsupported, "instance scope and exclusive consumers need a Tidings broker")
	}
	return nil
}

// attachFrame returns what Qpid JMS would send for the subscription.
func (s *Subscription) attachFrame(c *Conn) *amqp.Attach {
	request := &amqp.Attach{Name: s.linkName(c), Role: amqp.Receiver, Source: s.source(c), Target: &amqp.Terminus{}}
	if s.browse {
		request.SenderSettleMode = amqp.SendSettled
	}
	request.Properties = s.Scope.properties()
	if s.Exclusive {
		request.Properties = append(request.Properties, amqp.Pair{Key: amqp.ExclusiveProperty, Value: true})
	}
	if s.Priority != 0 {
		request.Properties = append(request.Properties, amqp.Pair{Key: amqp.PriorityProperty, Value: int32(s.Priority)})
	}
	return request
}

func (s *Subscription) linkName(c *Conn) string {
	switch {
	case s.Shared:
		return fmt.Sprintf("%s|%s-%d", s.Name, c.id, c.nextSerial())
	case s.Durable:
		return s.Name
	}
	return fmt.Sprintf("tidings:receiver:%s:%d", c.id, c.nextSerial())
}

func (s *Subscription) source(c *Conn) *amqp.Terminus {
	source := s.From.terminus()
	source.Dynamic, source.ExpiryPolicy = s.From.IsZero(), amqp.ExpireWithLink
	source.DefaultOutcome = amqp.State{Outcome: amqp.Modified, DeliveryFailed: true}
	source.Outcomes = []amqp.Symbol{"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"}
	if s.Durable {
		source.Durable, source.ExpiryPolicy = amqp.DurableUnsettledState, amqp.ExpireNever
	}
	if s.Durable || s.browse {
		source.DistributionMode = amqp.DistributeCopy
	}
	if s.Shared {
		source.Capabilities = append(source.Capabilities, amqp.Shared)
		if c.dialer.ClientID == "" {
			source.Capabilities = append(source.Capabilities, amqp.Global)
		}
	}
	if strings.TrimSpace(s.Selector) != "" {
		source.Filter = append(source.Filter, amqp.Filter(amqp.SelectorKey, amqp.SelectorFilter, s.Selector))
	}
	if s.NoLocal {
		source.Filter = append(source.Filter, amqp.Filter(amqp.NoLocalKey, amqp.NoLocalFilter, "NoLocalFilter{}"))
	}
	return source
}

// Unsubscribe deletes a durable subscription and its backlog. It must have no consumer.
// The name and scope are those that it was made with.
func (c *Conn) Unsubscribe(ctx context.Context, name string, scope Scope) error {
	if err := cmp.Or(checkName(name), scope.check()); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	err := c.connected(ctx, func(s *socket) error {
		// A link without a source finds the subscription, and closing the link deletes it.
		request := &amqp.Attach{Name: name, Role: amqp.Receiver, Target: &amqp.Terminus{}, Properties: scope.properties()}
		if c.dialer.ClientID == "" {
			request.Name, request.DesiredCapabilities = name+"|global", []amqp.Symbol{amqp.Shared, amqp.Global}
		}
		l, err := s.attachSubscription(request)
		if err != nil {
			return err
		}
		err = l.awaitOpen(ctx)
		if l.detach(err == nil); err != nil {
			return err
		}
		return l.awaitEnd(ctx)
	})
	if err != nil {
		return fmt.Errorf("unsubscribe %q: %w", name, err)
	}
	return nil
}
