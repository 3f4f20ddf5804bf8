// Package workload puts a described load on a message broker and checks that
// every message arrives exactly as often as it should.
//
// A Workload is data. Plan turns it into a Job, which names every destination
// and consumer, so that a Driver only has to send numbered messages and report
// what it receives. A Trial paces the drivers, keeps the books and does the timing.
package workload

import (
	"strings"
	"time"
)

// A Layout is the arrangement of destinations between producers and consumers.
type Layout string

// The layouts. Width is the Workload's field of that name.
const (
	Queues      Layout = "queues"      // Width queues; each message goes to one of them
	Groups      Layout = "groups"      // a topic with Width durable groups of competing consumers
	Subscribers Layout = "subscribers" // a topic with Width unshared subscriptions
	Route       Layout = "route"       // a queue that the broker is configured to copy to Width queues
	Process     Layout = "process"     // a topic with a suppressible process that the broker is configured to correlate
)

// KeyProperty is the property that selectors test and a Process correlates by.
const KeyProperty = "GROUPID"

// Sending says what a producer waits for.
type Sending string

// The ways of sending.
const (
	Confirmed      Sending = "confirmed"   // each message's confirmation, before it sends the next
	Pipelined      Sending = "pipelined"   // the confirmation of a batch or window, whose size suits the client
	Transacted     Sending = "transacted"  // the commit of one transaction per message
	TwoPhase       Sending = "xa"          // the prepare and the commit of one XA transaction per message
	ConnectionEach Sending = "connections" // as Confirmed, on a new connection for each message
	Request        Sending = "request"     // the consumer's reply, on a temporary queue
)

// A Workload describes a load without naming a broker or a client.
type Workload struct {
	Name  string `json:"name"`
	About string `json:"about"`

	Layout Layout `json:"layout"`
	Width  int    `json:"width"`
	// Selector is the selector of each of the Subscribers, with {n} for its index.
	// Messages carry GROUPID = n and REGION = 'rn.north', and must match exactly one.
	Selector string `json:"selector"`
	Durable  bool   `json:"durable"` // whether the Subscribers are
	// Instances is how many keys the messages of a Process cycle through, each with a live instance.
	Instances int64 `json:"instances"`

	Producers int     `json:"producers"` // connections
	Sending   Sending `json:"sending"`
	Rate      int     `json:"rate"`      // messages a second over all producers; 0 is as fast as possible
	Backlog   int64   `json:"backlog"`   // messages to send before any consumer attaches
	Busy      bool    `json:"busy"`      // whether as many again are sent while the Backlog drains
	Consumers int     `json:"consumers"` // connections, over which the queues or subscriptions are dealt
	AckEvery  int     `json:"ackEvery"`  // deliveries per acknowledgement, where the client has the choice

	// Whoever starts the broker arranges these.
	TLS        bool `json:"tls"`        // for every connection
	Replicated bool `json:"replicated"` // on three nodes

	BodyBytes         int  `json:"bodyBytes"`
	NonPersistent     bool `json:"nonPersistent"`
	Properties        int  `json:"properties"`        // string properties on each message
	MessageGroups     int  `json:"messageGroups"`     // distinct values of JMSXGroupID
	Priorities        bool `json:"priorities"`        // cycle through priorities 0 to 9
	DelayMilliseconds int  `json:"delayMilliseconds"` // from each send to the earliest delivery
}

// Find returns the workload of that name from the Catalog.
func Find(name string) (Workload, bool) {
	for _, w := range Catalog() {
		if strings.EqualFold(w.Name, name) {
			return w, true
		}
	}
	return Workload{}, false
}

// Copies is the number of deliveries that each message must cause.
func (w *Workload) Copies() int {
	if w.Layout == Queues || w.Selector != "" {
		return 1
	}
	return w.Width
}

// Configured reports whether the destinations must be in the broker's configuration.
func (w *Workload) Configured() bool { return w.Layout == Route || w.Layout == Process }

// Plain reports whether messages are persistent, carry nothing but a body and travel unencrypted.
func (w *Workload) Plain() bool {
	return !w.TLS && !w.NonPersistent && w.Selector == "" && w.Properties == 0 && w.MessageGroups == 0 &&
		!w.Priorities && w.DelayMilliseconds == 0
}

// Streams reports whether producers do nothing but send, over lasting connections.
func (w *Workload) Streams() bool {
	return w.Sending == Confirmed || w.Sending == Pipelined
}

func (w *Workload) delay() time.Duration {
	return time.Duration(w.DelayMilliseconds) * time.Millisecond
}

// lead is how many messages the producers may be ahead of the consumers. Without
// a bound, a broker that accepts faster than it delivers would be measured paging.
func (w *Workload) lead() int64 {
	const (
		mostDeliveries = 128 << 10
		mostMessages   = 32 << 10
		mostBytes      = 64 << 20
	)
	return int64(max(w.Producers, min(mostMessages, mostDeliveries/w.Copies(), mostBytes/w.BodyBytes)))
}
