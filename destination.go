package tidings

import (
	"fmt"
	"slices"
	"strings"
)

// A Kind says how a destination treats its messages. The values are those of the
// JMS mapping's x-opt-jms-dest annotation.
type Kind int8

// The kinds of destination. A temporary one ends with the connection that made it.
const (
	KindQueue Kind = iota
	KindTopic
	KindTemporaryQueue
	KindTemporaryTopic
)

var kindPrefixes = [...]string{"queue", "topic", "temp-queue", "temp-topic"}

func (k Kind) valid() bool     { return k >= KindQueue && k <= KindTemporaryTopic }
func (k Kind) temporary() bool { return k == KindTemporaryQueue || k == KindTemporaryTopic }

// String returns the prefix that the kind has in [Destination.String].
func (k Kind) String() string {
	if !k.valid() {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return kindPrefixes[k]
}

// A Destination names a queue or a topic. The zero value names nothing.
type Destination struct {
	Kind Kind
	Name string
}

// Queue names a destination that gives each message to one consumer.
func Queue(name string) Destination { return Destination{KindQueue, name} }

// Topic names a destination that gives each message to every subscription.
func Topic(name string) Destination { return Destination{KindTopic, name} }

// TemporaryQueue asks [Conn.Subscribe] for a new queue that lasts as long as its
// consumer. [Consumer.Destination] gives its name.
func TemporaryQueue() Destination { return Destination{Kind: KindTemporaryQueue} }

// ParseDestination reads `queue:NAME` or `topic:NAME`. A bare name is a queue. As
// in Camel, a `jms:` prefix and slashes before the name are ignored.
func ParseDestination(text string) (Destination, error) {
	d := Queue(strings.TrimPrefix(strings.TrimSpace(text), "jms:"))
	if prefix, name, ok := strings.Cut(d.Name, ":"); ok {
		if i := slices.Index(kindPrefixes[:], strings.ToLower(prefix)); i >= 0 {
			d = Destination{Kind(i), name}
		}
	}
	d.Name = strings.TrimLeft(d.Name, "/")
	if d.IsZero() {
		return Destination{}, invalid("destination %q has no name; write queue:NAME or topic:NAME", text)
	}
	return d, nil
}

// IsZero reports whether d names nothing.
func (d Destination) IsZero() bool { return d.Name == "" }

// String returns the form that [ParseDestination] reads.
func (d Destination) String() string { return d.Kind.String() + ":" + d.Name }

// MarshalText writes d for JSON and YAML.
func (d Destination) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what [ParseDestination] does.
func (d *Destination) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDestination(string(text))
	return err
}
