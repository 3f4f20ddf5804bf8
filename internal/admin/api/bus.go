package api

import "time"

// A Bus is the nodes and engines as the node that was asked knows them.
type Bus struct {
	Node    string    `json:"node"              doc:"The node that answered."`
	Problem string    `json:"problem,omitempty" doc:"Why that node is not ready, as /readyz gives it."`
	Nodes   []BusNode `json:"nodes"             nullable:"false"`
	Engines []Engine  `json:"engines"           nullable:"false"`
}

// A BusNode is one process of a bus.
type BusNode struct {
	Name     string    `json:"name"`
	Online   bool      `json:"online"`
	Version  string    `json:"version,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Problem  string    `json:"problem,omitempty" doc:"Why it serves nobody."`
	Diverged bool      `json:"diverged"          doc:"Whether its queues, routes, factories or engines are configured otherwise than on the node that answered."`
}

// An Engine is one of a bus's messaging engines.
type Engine struct {
	Name    string   `json:"name"`
	Node    string   `json:"node,omitempty"    doc:"Where it is active, if anywhere."`
	Prefer  []string `json:"prefer,omitempty"`
	Epoch   uint64   `json:"epoch"             doc:"Grows with each takeover."`
	Problem string   `json:"problem,omitempty" doc:"Why it accepts no messages."`

	Connections   int `json:"connections"`
	Queues        int `json:"queues"`
	Subscriptions int `json:"subscriptions"`
	Depth         int `json:"depth" doc:"Messages held."`

	Forwarding []Forwarding `json:"forwarding,omitempty"`
	Replicas   []Replica    `json:"replicas,omitempty"`
}

// Forwarding is what one engine holds for another.
type Forwarding struct {
	To      string `json:"to"`
	Waiting int    `json:"waiting"`
	Failure string `json:"failure,omitempty" doc:"Why the last attempt failed."`
}

// A Replica is one NATS server's copy of an engine's log.
type Replica struct {
	Node    string `json:"node"`
	Leader  bool   `json:"leader"`
	Online  bool   `json:"online"`
	Current bool   `json:"current"`
	Lag     uint64 `json:"lag"              doc:"Writes that the leader has and this replica has not."`
	Bytes   uint64 `json:"bytes"`
	Damage  string `json:"damage,omitempty" doc:"What it is known to have lost."`
}
