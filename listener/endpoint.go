package listener

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings"
)

// maxEndpointBytes bounds an endpoint URI.
const maxEndpointBytes = 64 << 10

// Settings let a deployment choose the listeners' endpoints. An endpoint replaces
// the destination that the code gave, and the options that it names.
//
// In an endpoint, {application} and {listener} stand for those names, as in
// `queue:Consumer.{listener}.VirtualTopic.orders`.
type Settings struct {
	// Channels holds the default endpoint for the listeners of each channel.
	Channels map[string]string `json:"channels" yaml:"channels"`
	// Listeners holds endpoints by listener name. They beat the channel's.
	Listeners map[string]string `json:"listeners" yaml:"listeners"`
}

// activation applies the most specific endpoint there is to l's activation.
func (s Settings) activation(application string, l Listener) (Activation, error) {
	endpoint, ok := s.Listeners[l.Name]
	if !ok {
		endpoint, ok = s.Channels[l.Channel]
	}
	if !ok {
		return l.Activation, nil
	}
	names := strings.NewReplacer("{application}", escapeName(application), "{listener}", escapeName(l.Name))
	return l.withEndpoint(names.Replace(endpoint))
}

// ParseEndpoint reads a Camel-style URI such as
// `jms:topic:ep.orders?durableSubscriptionName=audit&clientId=shop`.
// An unknown option is an error. What is left out has the default of
// [Activation]; unlike in Camel, that makes a subscription durable and shared.
func ParseEndpoint(uri string) (Activation, error) { return Activation{}.withEndpoint(uri) }

func (a Activation) withEndpoint(uri string) (Activation, error) {
	if len(uri) > maxEndpointBytes {
		return Activation{}, fmt.Errorf("endpoint of %d bytes is over the limit of %d", len(uri), maxEndpointBytes)
	}
	address, query, _ := strings.Cut(strings.TrimSpace(uri), "?")
	if err := errors.Join(a.setAddress(address), a.setOptions(query)); err != nil {
		return Activation{}, fmt.Errorf("endpoint %q: %w", address, err)
	}
	return a, nil
}

func (a *Activation) setAddress(address string) (err error) {
	if scheme, rest, ok := strings.Cut(address, ":"); ok && slices.Contains([]string{"jms", "activemq", "amqp"}, strings.ToLower(scheme)) {
		address = rest
	}
	if address, err = url.PathUnescape(address); err != nil {
		return err
	}
	if a.Destination, err = tidings.ParseDestination(address); err != nil {
		return err
	}
	if strings.HasPrefix(address, "temp:") || a.Destination.Kind > tidings.KindTopic {
		return errors.New("a listener cannot consume from a temporary destination; name a queue or a topic")
	}
	return nil
}

// An option is one parameter of an endpoint.
type option struct {
	name      string
	topicOnly bool
	set       func(a *Activation, value string) error
}

// The options are applied in this order, so that a later one wins as it does in Camel.
var options = []option{
	{"selector", false, func(a *Activation, value string) error { a.Selector = value; return nil }},
	{"clientId", false, func(a *Activation, value string) error { a.ClientID = value; return nil }},
	{"concurrentConsumers", false, setConcurrency},
	{"maxConcurrentConsumers", false, setConcurrency},
	{"transacted", false, func(_ *Activation, value string) error {
		if !strings.EqualFold(value, "true") {
			return errors.New("listeners are always transacted; remove the option")
		}
		return nil
	}},
	{"durableSubscriptionName", true, func(a *Activation, value string) error {
		a.Subscription, a.NonDurable = value, false
		return nil
	}},
	{"subscriptionName", true, func(a *Activation, value string) error { a.Subscription = value; return nil }},
	{"subscriptionDurable", true, func(a *Activation, value string) error { return setOpposite(&a.NonDurable, value) }},
	{"subscriptionShared", true, func(a *Activation, value string) error { return setOpposite(&a.Unshared, value) }},
	{"subscriptionScope", true, func(a *Activation, value string) error { return a.Scope.UnmarshalText([]byte(value)) }},
}

func setConcurrency(a *Activation, value string) (err error) {
	if a.Concurrency, err = strconv.Atoi(value); err != nil || a.Concurrency < 1 || a.Concurrency > maxConcurrency {
		return fmt.Errorf("write a number from 1 to %d", maxConcurrency)
	}
	return nil
}

func setOpposite(field *bool, value string) error {
	on, err := strconv.ParseBool(strings.ToLower(value))
	if err != nil {
		return errors.New("write true or false")
	}
	*field = !on
	return nil
}

func (a *Activation) setOptions(query string) error {
	values, err := parseQuery(query)
	if err != nil {
		return err
	}
	var known []string
	for _, o := range options {
		known = append(known, o.name)
		key := strings.ToLower(o.name)
		value, ok := values[key]
		if !ok {
			continue
		}
		delete(values, key)
		if o.topicOnly && a.Destination.Kind != tidings.KindTopic {
			return fmt.Errorf("option %s is for topics; write topic:NAME, or remove it", o.name)
		}
		if err := o.set(a, value); err != nil {
			return fmt.Errorf("option %s=%s: %w", o.name, value, err)
		}
	}
	if len(values) > 0 {
		return fmt.Errorf("unknown option %q; the options are %s", slices.Min(slices.Collect(maps.Keys(values))), strings.Join(known, ", "))
	}
	return nil
}

// parseQuery returns the options by their names in lower case. As in Camel, a
// value written RAW(...) is not unescaped, which suits a selector with % or +.
func parseQuery(query string) (map[string]string, error) {
	values := map[string]string{}
	for query != "" {
		pair, rest, _ := strings.Cut(query, "&")
		name, value, _ := strings.Cut(pair, "=")
		var err error
		if strings.HasPrefix(value, "RAW(") {
			var closed bool
			if value, rest, closed = strings.Cut(query[len(name+"=RAW("):]+"&", ")&"); !closed {
				return nil, fmt.Errorf("option %s: RAW( is not closed", name)
			}
			rest = strings.TrimSuffix(rest, "&")
		} else if value, err = url.QueryUnescape(value); err != nil {
			return nil, fmt.Errorf("option %s: %w; write %% as %%25, or the value as RAW(...)", name, err)
		}
		key := strings.ToLower(name)
		if _, repeated := values[key]; repeated {
			return nil, fmt.Errorf("option %s is given twice", name)
		}
		if pair != "" {
			values[key] = value
		}
		query = rest
	}
	return values, nil
}
