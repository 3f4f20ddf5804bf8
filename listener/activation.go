package listener

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/tidings-mq/tidings"
)

// maxConcurrency bounds [Activation.Concurrency].
const maxConcurrency = 10_000

// An Activation says what a listener consumes, as the activation properties of a
// message-driven bean do (JMS 13.1).
//
// On a topic the zero values mean a durable subscription that all instances of the
// application share, so that no event is lost and none is handled twice.
type Activation struct {
	Destination tidings.Destination
	Selector    string
	// Concurrency is how many messages are handled at once: 1 by default, and at most 10,000.
	Concurrency int
	// ClientID is optional. Every instance may use the same one.
	ClientID string

	// The other fields apply to topics alone.

	// Subscription is the subscription's name. If it is empty, one is made from
	// the names of the application, the listener and, for instance scope, the instance.
	Subscription string
	// NonDurable ends the subscription when its last listener stops.
	NonDurable bool
	// Scope says whether each event is handled once per cluster, which is the
	// default, or once per instance.
	Scope tidings.Scope
	// Unshared asks for a JMS 1.1 subscription, which has one consumer. It serves
	// to take over a durable subscription from such an application.
	Unshared bool
}

func (a Activation) check() error {
	switch {
	case a.Destination.IsZero():
		return errors.New("it has no destination; give it one in code, or an endpoint in the settings")
	case a.Concurrency < 0 || a.Concurrency > maxConcurrency:
		return fmt.Errorf("concurrency %d is not between 1 and %d", a.Concurrency, maxConcurrency)
	case a.Unshared && a.Concurrency > 1 && a.Destination.Kind == tidings.KindTopic:
		return fmt.Errorf("an unshared subscription has one consumer, not %d; share it or lower the concurrency", a.Concurrency)
	}
	return nil
}

// subscription returns what each of the listener's workers asks of the broker.
func (a Activation) subscription(application, listener, instance string) (tidings.Subscription, error) {
	s := tidings.Subscription{From: a.Destination, Selector: a.Selector, Prefetch: 1}
	if a.Destination.Kind != tidings.KindTopic || a.Unshared && a.NonDurable {
		return s, nil
	}
	s.Durable, s.Shared, s.Name = !a.NonDurable, !a.Unshared, a.Subscription
	if s.Shared {
		s.Scope = cmp.Or(a.Scope, tidings.ScopeCluster)
	}
	parts := []string{application, listener}
	if s.Scope == tidings.ScopeInstance {
		if instance == "" {
			if s.Durable {
				return s, errors.New("a durable subscription with instance scope needs a name for this instance that outlasts restarts; set Dialer.Instance")
			}
			// Nothing has to find this subscription again, so any unique name serves.
			instance, s.Name, s.Scope = rand.Text(), "", tidings.ScopeCluster
		}
		parts = append(parts, instance)
	}
	if s.Name == "" {
		if application == "" {
			return s, errors.New("its subscription needs a name; set Container.Application, or name the subscription")
		}
		s.Name = generateName(parts...)
	}
	return s, nil
}

// maxNameLength is the length that every JMS provider accepts (JMS 4.2.4).
const maxNameLength = 128

// generateName joins non-empty parts so that different parts never give the same
// name. It must never change: a new name would strand a durable backlog.
func generateName(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = escapeName(part)
	}
	name := strings.Join(escaped, ".")
	if len(name) <= maxNameLength {
		return name
	}
	// No short name has two dots in a row.
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("..%x", sum[:16])
	return name[:maxNameLength-len(suffix)] + suffix
}

// escapeName keeps letters, digits and hyphens, and writes any other byte as _XX.
func escapeName(part string) string {
	var name strings.Builder
	for _, b := range []byte(part) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' {
			name.WriteByte(b)
		} else {
			fmt.Fprintf(&name, "_%02X", b)
		}
	}
	return name.String()
}
