// Package api defines the JSON that the HTTP API takes and gives, and a client for
// it. The doc tags become the descriptions of the OpenAPI document.
package api

import "time"

// Root is the path that every operation lies under.
const Root = "/api/v1"

// A Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"           nullable:"false"`
	Total int    `json:"total,omitempty" doc:"The length of the whole list, where that is known."`
	Next  string `json:"next,omitempty"  doc:"The cursor of the next page. The last page has none."`
}

// An Overview is the state of the whole broker.
type Overview struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Time    time.Time `json:"time"              doc:"When the figures were taken, for working out rates."`
	Problem string    `json:"problem,omitempty" doc:"Why the broker is not ready, as /readyz gives it."`
	Damage  string    `json:"damage,omitempty"  doc:"The latest message that could not be read from the disk."`
	User    string    `json:"user,omitempty"`
	Admin   bool      `json:"admin"             doc:"Whether the user has every permission."`
	History bool      `json:"history"           doc:"Whether messages can be traced."`

	Engines []string `json:"engines,omitempty" doc:"All engines of the bus. A lone broker has none of these three."`
	Engine  string   `json:"engine,omitempty" doc:"The engine that the figures are of."`
	Node    string   `json:"node,omitempty" doc:"The engine's node, while it is active."`

	Connections      int `json:"connections"`
	Consumers        int `json:"consumers"`
	Queues           int `json:"queues"`
	Subscriptions    int `json:"subscriptions" doc:"Processes are among them."`
	Topics           int `json:"topics"`
	PreparedBranches int `json:"preparedBranches"`

	Backlog
	Counters

	Unmatched  uint64 `json:"unmatched"  doc:"Events that reached nobody."`
	Duplicates uint64 `json:"duplicates" doc:"Resent messages that were dropped."`
	DiskBytes  int64  `json:"diskBytes"`
	FreeBytes  int64  `json:"freeBytes"  doc:"What new messages may still add."`
	Syncs      int64  `json:"syncs"`
}

// A Backlog counts the messages that are held now.
type Backlog struct {
	Depth    int `json:"depth"    doc:"All messages held, those in flight and delayed among them."`
	InFlight int `json:"inFlight" doc:"Delivered and not yet acknowledged."`
	Delayed  int `json:"delayed"`
}

// Counters count from the broker's start.
type Counters struct {
	Enqueued     uint64 `json:"enqueued"`
	Delivered    uint64 `json:"delivered"`
	Acknowledged uint64 `json:"acknowledged"`
	Failed       uint64 `json:"failed"  doc:"Failed deliveries. Each leads to a redelivery or a dead letter."`
	DeadLettered uint64 `json:"deadLettered"`
	Expired      uint64 `json:"expired"`
	Removed      uint64 `json:"removed" doc:"Purged, moved or retried."`
}

// The kinds of [Queue] and of [Node].
const (
	KindQueue        = "queue"
	KindSubscription = "subscription"
	KindProcess      = "process"
	KindTopic        = "topic"
)

// A Queue is anything that holds messages: a queue, a subscription or a process.
type Queue struct {
	Address string   `json:"address"          doc:"queue:NAME, temp-queue:NAME or subscription:[~][CLIENT-ID/]NAME[@INSTANCE]."`
	Engine  string   `json:"engine,omitempty" doc:"Its home, on a bus."`
	Kind    string   `json:"kind"             enum:"queue,subscription,process"`
	Durable bool     `json:"durable"`
	Paused  bool     `json:"paused"`
	Topics  []string `json:"topics,omitempty" doc:"The topics that it copies."`

	Backlog
	Counters

	Oldest        time.Time     `json:"oldest,omitzero"     doc:"The JMSTimestamp of the oldest waiting message."`
	Groups        int           `json:"groups"              doc:"Groups with a message waiting or in flight."`
	ConsumerCount int           `json:"consumerCount"`
	Consumers     []Consumer    `json:"consumers,omitempty" doc:"Left out of lists."`
	Policy        *Policy       `json:"policy,omitempty"    doc:"Left out of lists."`
	Subscription  *Subscription `json:"subscription,omitempty"`
	Process       *Process      `json:"process,omitempty"`
}

// A Policy says how a queue treats its messages.
type Policy struct {
	MaxDeliveries int      `json:"maxDeliveries"`
	DeadLetter    string   `json:"deadLetter"`
	RetryDelays   []string `json:"retryDelays,omitempty"`
	AckDeadline   string   `json:"ackDeadline,omitempty"`
	GroupBy       string   `json:"groupBy,omitempty"`
	MaxMessages   int      `json:"maxMessages,omitempty"`
}

// A Subscription is what a subscription has beyond a queue.
type Subscription struct {
	Name       string    `json:"name,omitempty"`
	ClientID   string    `json:"clientId,omitempty"`
	Instance   string    `json:"instance,omitempty"`
	Selector   string    `json:"selector,omitempty"`
	User       string    `json:"user,omitempty"`
	Shared     bool      `json:"shared"`
	NoLocal    bool      `json:"noLocal"`
	Configured bool      `json:"configured"`
	IdleSince  time.Time `json:"idleSince,omitzero" doc:"Since when it has had no consumer, or since the broker's start."`
}

// A Process is what a process has beyond a subscription.
type Process struct {
	Suppressible bool   `json:"suppressible"`
	Correlate    string `json:"correlate,omitempty"`
	Instances    int    `json:"instances"`
	Started      uint64 `json:"started"`
	Unclaimed    uint64 `json:"unclaimed" doc:"Messages whose instance had gone by their turn."`
}

// A Consumer takes the messages of one queue.
type Consumer struct {
	ConnectionID string `json:"connectionId"`
	ClientID     string `json:"clientId,omitempty"`
	Address      string `json:"address"`
	Selector     string `json:"selector,omitempty"`
	Exclusive    bool   `json:"exclusive"`
	InFlight     int    `json:"inFlight"`
	Credit       uint64 `json:"credit"`
}

// A Group is a message group that has work.
type Group struct {
	Name     string    `json:"name"`
	Waiting  int       `json:"waiting"`
	InFlight int       `json:"inFlight"`
	Oldest   time.Time `json:"oldest,omitzero"`
	Owner    string    `json:"owner,omitempty"`
}

// An Instance is a running instance of a process.
type Instance struct {
	ID      uint64    `json:"id"`
	Key     string    `json:"key,omitempty"`
	State   string    `json:"state,omitempty"`
	Claims  []Claim   `json:"claims,omitempty"`
	Timeout time.Time `json:"timeout,omitzero"`
}

// A Claim is an instance's dynamic subscription.
type Claim struct {
	Channel string `json:"channel"`
	Filter  string `json:"filter,omitempty"`
}

// A Topic is a topic, or a pattern that is subscribed to.
type Topic struct {
	Address       string `json:"address"`
	Engine        string `json:"engine,omitempty" doc:"The engine of a bus that the figures are of."`
	Subscriptions int    `json:"subscriptions" doc:"The subscriptions and queues bound to this very name."`
	Published     uint64 `json:"published"`
	Unmatched     uint64 `json:"unmatched"     doc:"Events that reached nobody."`
	Discarded     uint64 `json:"discarded"     doc:"Events dropped with a subscription."`
	Gaps          uint64 `json:"gaps"          doc:"Times that a consumer resubscribed too late for an event."`
}

// A Connection is a client that is logged in.
type Connection struct {
	ID           string    `json:"id"`
	ClientID     string    `json:"clientId,omitempty"`
	Instance     string    `json:"instance,omitempty"`
	User         string    `json:"user,omitempty"`
	Protocol     string    `json:"protocol"`
	Address      string    `json:"address"`
	Factory      string    `json:"factory"`
	Since        time.Time `json:"since"`
	Consumers    int       `json:"consumers"`
	Transactions int       `json:"transactions"`
}

// A Selection picks waiting messages. It never includes those that consumers hold.
type Selection struct {
	Address  string `json:"address"`
	Selector string `json:"selector,omitempty" doc:"A JMS selector. The default is all messages."`
	Limit    int    `json:"limit,omitempty"    doc:"The most messages to take. The default is no limit." minimum:"0"`
}

// A Move is a selection and where it is to go.
type Move struct {
	Selection

	To string `json:"to" doc:"A queue, or a subscription that exists."`
}

// An Outcome says what a purge, move or retry did.
type Outcome struct {
	Messages  int `json:"messages"`
	Remaining int `json:"remaining" doc:"The depth afterwards."`
}

// A Target names a queue or a subscription.
type Target struct {
	Address string `json:"address"`
}
