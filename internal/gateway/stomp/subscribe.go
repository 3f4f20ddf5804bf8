package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// A subscription's prefetch is how many messages it may hold unacknowledged.
const (
	defaultPrefetch = 1000
	maxPrefetch     = 65535
)

// The values of the ack header.
const (
	ackAuto       = "auto"
	ackCumulative = "client"
	ackIndividual = "client-individual"
)

// A subscription is one SUBSCRIBE.
type subscription struct {
	consumer *engine.Consumer
	// id is the client's name for it. STOMP 1.0 may give none.
	id string
	// number is the session's name for it, which is never used again.
	number uint64
	// address is the destination as the client wrote it.
	address     string
	destination message.Destination
	// name is that of a durable or shared subscription.
	name      string
	scope     engine.Scope
	instance  string
	ackMode   string
	browsing  bool
	asXStream bool
	// stopped is set once it takes no more deliveries.
	stopped bool
	window
}

// key is how an UNSUBSCRIBE names it.
func (sub *subscription) key() string { return cmp.Or(sub.id, sub.address) }

// A subscriptionTable holds a session's subscriptions.
type subscriptionTable struct {
	// byKey has those that are not stopped, and byNumber those that are not closed.
	byKey      map[string]*subscription
	byNumber   map[uint64]*subscription
	lastNumber uint64
	// stopping are those in byNumber alone.
	stopping []*subscription
	// unsettled are those with acknowledgements that the engine has yet to hear of.
	unsettled []*subscription
	// warned is set once an acknowledgement of an unknown message has been logged.
	warned bool
}

func (t *subscriptionTable) add(sub *subscription) {
	if t.byKey == nil {
		t.byKey, t.byNumber = map[string]*subscription{}, map[uint64]*subscription{}
	}
	t.lastNumber++
	sub.number, sub.ackPrefix = t.lastNumber, strconv.FormatUint(t.lastNumber, 10)+ackSeparator
	t.byKey[sub.key()], t.byNumber[sub.number] = sub, sub
}

func (s *session) subscribe(o *options, receipt string) error {
	sub, request, err := s.readSubscribe(o)
	if err != nil {
		return err
	}
	if s.subscriptions.byKey[sub.key()] != nil {
		return fmt.Errorf("subscription %.40q exists already; give each its own id", sub.key())
	}
	s.releaseName(sub.name)
	if sub.consumer, err = s.conn.Subscribe(request); err != nil {
		return err
	}
	s.subscriptions.add(sub)
	if receipt == "" {
		sub.grantCredit()
	} else {
		// Clients expect the RECEIPT ahead of the first MESSAGE.
		s.reply(reply{receipt: receipt, then: sub.grantCredit})
	}
	return nil
}

func (s *session) readSubscribe(o *options) (*subscription, engine.Subscribe, error) {
	o.require("destination")
	sub := &subscription{
		id:        o.name("id"),
		address:   strings.Clone(o.text("destination")),
		ackMode:   o.choice("ack", ackAuto, ackAuto, ackCumulative, ackIndividual),
		browsing:  o.flag("browser", false),
		asXStream: o.text("transformation") == mapTransformation,
		window:    window{prefetch: o.prefetch()},
	}
	sub.scope, sub.instance = o.scope()
	request := engine.Subscribe{
		Selector: strings.Clone(o.Get("selector")), CoerceStrings: true,
		Scope:     sub.scope,
		Instance:  sub.instance,
		NoLocal:   o.flag("activemq.noLocal", o.flag("no-local", false)),
		Exclusive: o.flag("activemq.exclusive", false),
		Priority:  int(o.number("activemq.priority", 0, math.MinInt8, math.MaxInt8)),
		Browse:    sub.browsing,
		Context:   sub,
	}
	address, routingType := s.readIdentity(o, sub.address, &request)
	if o.err != nil {
		return nil, request, o.err
	}
	if sub.browsing {
		sub.ackMode = ackAuto
	}
	var err error
	request.Destination, err = s.parseDestination(address, routingType)
	sub.destination, sub.name = request.Destination, request.Name
	return sub, request, err
}

func (o *options) prefetch() uint64 {
	fallback := int64(defaultPrefetch)
	// Artemis's window is in bytes. Its one common use is 0, to turn buffering off.
	if o.text("consumer-window-size") == "0" {
		fallback = 1
	}
	return uint64(min(max(o.number("activemq.prefetchSize", fallback, 0, math.MaxInt32), 1), maxPrefetch))
}

func (o *options) scope() (scope engine.Scope, instance string) {
	return engine.Scope(o.choice("scope", "", string(engine.ScopeCluster), string(engine.ScopeInstance))), o.name("instance")
}

func (o *options) durableName() string {
	return o.name("durable-subscription-name", "durable-subscriber-name", "activemq.subscriptionName")
}

// readIdentity fills in which named subscription a SUBSCRIBE asks for, if any, and
// returns what is left to say of its destination.
func (s *session) readIdentity(o *options, address string, request *engine.Subscribe) (rest, routingType string) {
	routingType = o.routingType("subscription-type")
	durableName, volatileName := o.durableName(), o.name("subscription-name")
	request.Name, request.Durable = cmp.Or(durableName, volatileName), durableName != ""
	request.Shared = o.flag("shared", request.Name != "" && !request.Durable)
	request.Global = request.Name != "" && s.clientID == ""
	if request.Shared && request.Name == "" && o.err == nil {
		o.err = errors.New("a shared subscription needs a subscription-name or a durable-subscription-name")
	}
	// Artemis's address::queue names a queue, or a shared subscription to a topic.
	topic, queue, qualified := strings.Cut(address, "::")
	switch {
	case qualified && (routingType == "ANYCAST" || routingType == "" && topic == queue):
		return queue, "ANYCAST"
	case qualified && !strings.HasPrefix(address, prefixes[message.Queue]):
		request.Name, request.Durable, request.Shared, request.Global = queue, true, true, true
		return topic, "MULTICAST"
	case request.Name != "":
		return address, cmp.Or(routingType, "MULTICAST")
	}
	return address, routingType
}

// unsubscribe closes a subscription, deletes a durable one that the frame names, or both.
func (s *session) unsubscribe(o *options, receipt string) error {
	durableName, key := o.durableName(), o.text("id", "destination")
	sub := s.subscriptions.find(o.text("id"), key)
	scope, instance := o.scope()
	switch {
	case o.err != nil:
		return o.err
	case sub == nil && durableName == "":
		return fmt.Errorf("there is no subscription %.40q; give the id of a SUBSCRIBE", key)
	case durableName == "":
		s.stop(sub)
		s.afterAutomaticAcks(func() {
			s.closeSubscription(sub)
			s.reply(reply{receipt: receipt, coversAcks: true})
			s.replies.Request(s.conn)
		})
		return nil
	case sub != nil:
		scope, instance = cmp.Or(scope, sub.scope), cmp.Or(instance, sub.instance)
		s.closeSubscription(sub)
	}
	s.releaseName(durableName)
	wanted := engine.Subscribe{Name: durableName, Global: s.clientID == "", Scope: scope, Instance: instance}
	if err := s.conn.Unsubscribe(wanted); err != nil {
		return err
	}
	s.reply(reply{receipt: receipt})
	return nil
}

// find looks a subscription up by its key. STOMP 1.0 may name even one that has an
// id by its destination.
func (t *subscriptionTable) find(id, key string) (found *subscription) {
	if id != "" {
		return t.byKey[id]
	}
	for _, sub := range t.byKey {
		if sub.address == key && (found == nil || sub.number < found.number) {
			found = sub
		}
	}
	return found
}

func (s *session) stop(sub *subscription) {
	if !sub.stopped {
		sub.stopped = true
		sub.consumer.Allow(0)
		delete(s.subscriptions.byKey, sub.key())
		s.subscriptions.stopping = append(s.subscriptions.stopping, sub)
	}
}

// releaseName closes a stopped subscription without waiting for its last write,
// because the client wants its name again. What is unwritten may then come twice.
func (s *session) releaseName(name string) {
	for _, sub := range slices.Clone(s.subscriptions.stopping) {
		if name != "" && sub.name == name {
			s.closeSubscription(sub)
		}
	}
}

// closeSubscription returns what it holds. Closing it again does nothing.
func (s *session) closeSubscription(sub *subscription) {
	t := &s.subscriptions
	if t.byNumber[sub.number] == nil {
		return
	}
	s.stop(sub)
	delete(t.byNumber, sub.number)
	t.stopping = slices.DeleteFunc(t.stopping, func(other *subscription) bool { return other == sub })
	sub.close()
}
