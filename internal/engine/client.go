package engine

import (
	"cmp"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
)

// A Client says who is connecting, and what its factory and permissions allow.
type Client struct {
	// ID names the connection. A client that reconnects under the same ID and
	// user evicts its stale socket. If it is empty the engine makes one up.
	ID string
	// ClientID is the JMS client id, if any. It must be unique (JMS 6.1.2) unless
	// the factory shares subscriptions, or RepeatableID is set.
	ClientID     string
	RepeatableID bool
	// Silent reports whether the client has missed its heart-beats, and must not block.
	// Without an ID, a reconnect looks like a second client, and only the holder of the
	// client id can tell them apart, by showing that it lives. So a silent one is evicted
	// when its user asks for that id again, even where the id may repeat.
	Silent func() bool
	// Failover is set for a client that reconnects by itself.
	Failover bool
	// Instance is a name for this copy of the application that outlasts restarts.
	Instance string
	User     string
	Protocol string
	Address  string
	Factory  Factory
	// May reports whether the user has a permission. Nil allows everything.
	May func(Action, message.Destination) bool
	// Wake is called, outside the engine's lock, when [Conn.Events] has something
	// new. It must not block.
	Wake func()
}

// label names the client to operators.
func (c *Client) label() string { return cmp.Or(c.ClientID, c.ID) + " at " + c.Address }

// A Factory holds the settings that JMS keeps in a connection factory.
type Factory struct {
	Name            string
	ShareDurable    Sharing
	ShareNonDurable Sharing
	// Cluster names the application cluster that [ShareInCluster] compares.
	Cluster string
	Scope   Scope
	// Linger is how long a closed non-durable subscription waits for its consumer.
	Linger time.Duration
	// SubscriptionHome names the engine where its named subscriptions are made. Unset,
	// that is the connection's engine.
	SubscriptionHome string
}

// Sharing says which connections may consume from one named subscription.
type Sharing string

// The sharing policies. The empty one follows JMS.
const (
	ShareNever     Sharing = "never"
	ShareInCluster Sharing = "in-cluster"
	ShareAlways    Sharing = "always"
)

// A Scope says whether the instances of an application share a named subscription.
type Scope string

// The scopes. The empty one follows JMS.
const (
	ScopeCluster  Scope = "cluster"
	ScopeInstance Scope = "instance"
)

// An Action is something that a user needs permission for.
type Action string

// The actions.
const (
	ActionSend    Action = "send"
	ActionConsume Action = "consume"
	ActionCreate  Action = "create"
	ActionManage  Action = "manage"
)
