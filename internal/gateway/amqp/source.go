package amqp

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// attachConsumer serves the three things a receiver's attach can mean: a question about
// a commit, a look-up of a durable subscription, or a wish to consume.
func (l *link) attachConsumer(p, reply *wire.Attach) (err error) {
	k := &consumer{link: l, settled: p.SenderSettleMode == wire.SendSettled, maxMessageBytes: p.MaxMessageSize}
	if !k.settled {
		reply.SenderSettleMode = wire.SendUnsettled
	}
	switch question := p.Properties.Get(wire.CommittedProperty); {
	case question != nil:
		err = l.session.connection.answerCommitted(question, reply)
	case p.Source == nil:
		err = k.lookUp(p, reply)
	default:
		if k.request, err = l.subscription(p); err == nil {
			err = k.subscribe()
		}
		k.defaultOutcome = p.Source.DefaultOutcome
	}
	if err == nil {
		l.endpoint, l.consumer = k, k
	}
	return err
}

func (c *connection) answerCommitted(question any, reply *wire.Attach) error {
	var mark engine.Origin
	if pair, ok := question.([]any); ok && len(pair) == 2 {
		producer, _ := pair[0].(string)
		if sequence, ok := pair[1].(uint64); ok {
			mark = c.ownOrigin(producer, sequence)
		}
	}
	if mark.Producer == "" {
		return wire.Errorf(wire.InvalidField, "%s must list one of this connection's producers and a ulong", wire.CommittedProperty)
	}
	reply.Source = &wire.Terminus{}
	reply.Properties = wire.Map{{Key: wire.CommittedProperty, Value: c.engine.Committed(mark)}}
	return nil
}

// subscriptionName drops what Qpid JMS appends to keep the names of links apart.
func subscriptionName(linkName string) string {
	name, _, _ := strings.Cut(linkName, "|")
	return name
}

// lookUp answers an attach without a source with the durable subscription of that name.
// The client goes on either to close the link, which unsubscribes, or to grant credit.
func (k *consumer) lookUp(p, reply *wire.Attach) (err error) {
	wanted := engine.Subscribe{Name: subscriptionName(p.Name), Global: slices.Contains(p.DesiredCapabilities, wire.Global)}
	if err := readLinkProperties(p.Properties, &wanted); err != nil {
		return err
	}
	if k.request, err = k.session.connection.engine.FindSubscription(wanted); err != nil {
		return err
	}
	reply.Source = describe(&k.request)
	return nil
}

func describe(s *engine.Subscribe) *wire.Terminus {
	t := &wire.Terminus{
		Address: s.Destination.Name, Durable: wire.DurableUnsettledState, ExpiryPolicy: wire.ExpireNever,
		DistributionMode: wire.DistributeCopy, Capabilities: []wire.Symbol{wire.NodeCapabilities[s.Destination.Kind]},
	}
	if s.Shared {
		t.Capabilities = append(t.Capabilities, wire.Shared)
	}
	if s.Global {
		t.Capabilities = append(t.Capabilities, wire.Global)
	}
	if s.Selector != "" {
		t.Filter = append(t.Filter, wire.Filter(wire.SelectorKey, wire.SelectorFilter, s.Selector))
	}
	if s.NoLocal {
		t.Filter = append(t.Filter, wire.Filter(wire.NoLocalKey, wire.NoLocalFilter, []any{}))
	}
	return t
}

// subscription reads what an attach asks for, and leaves its source as the answer to it.
func (l *link) subscription(p *wire.Attach) (s engine.Subscribe, err error) {
	source := p.Source
	if err := readFilters(source, &s); err != nil {
		return s, err
	}
	if s.Destination, err = l.node(source); err != nil {
		return s, err
	}
	if s.Destination.Kind.IsTopic() {
		s.Durable, s.Shared = source.Durable != 0, source.Has(wire.Shared)
		if s.Durable || s.Shared {
			s.Name, s.Global = subscriptionName(p.Name), source.Has(wire.Global)
		}
	} else {
		s.Browse = source.DistributionMode == wire.DistributeCopy
	}
	return s, readLinkProperties(p.Properties, &s)
}

// readFilters keeps in the source only the filters that are in force (AMQP 3.5.3).
func readFilters(source *wire.Terminus, s *engine.Subscribe) error {
	var known wire.Map
	for _, entry := range source.Filter {
		switch filter, _ := entry.Value.(wire.Described); {
		case filter.Is(wire.SelectorFilter):
			text, ok := filter.Value.(string)
			if !ok || s.Selector != "" {
				return wire.Errorf(wire.InvalidField, "a source takes one selector filter, whose value is a string")
			}
			s.Selector = text
		case filter.Is(wire.NoLocalFilter):
			s.NoLocal = true
		default:
			continue
		}
		known = append(known, entry)
	}
	source.Filter = known
	return nil
}

func readLinkProperties(properties wire.Map, s *engine.Subscribe) error {
	s.Exclusive = properties.Get(wire.ExclusiveProperty) == true
	s.Priority = int(properties.Int(wire.PriorityProperty))
	s.Scope = engine.Scope(properties.Text(wire.ScopeProperty))
	if !slices.Contains([]engine.Scope{"", engine.ScopeCluster, engine.ScopeInstance}, s.Scope) {
		return wire.Errorf(wire.InvalidField, "%s is %q; use cluster or instance", wire.ScopeProperty, s.Scope)
	}
	return nil
}

func (k *consumer) subscribe() (err error) {
	k.request.Context = k
	k.engine, err = k.session.connection.engine.Subscribe(k.request)
	return err
}

// unsubscribe deletes the durable subscription of a link that was closed and not merely
// detached. One that others still consume from stays, which is an error only to a client
// that attached for no other purpose.
func (k *consumer) unsubscribe() error {
	if !k.request.Durable {
		return nil
	}
	err := k.session.connection.engine.Unsubscribe(k.request)
	if k.engine != nil && !errors.Is(err, engine.ErrForbidden) {
		return nil
	}
	return err
}
