package api

import "time"

// A Flow is the graph along which messages travel.
type Flow struct {
	Nodes   []Node `json:"nodes"   nullable:"false"`
	Edges   []Edge `json:"edges"   nullable:"false"`
	Omitted int    `json:"omitted" doc:"The nodes left out to keep within the limit, calmest first."`
}

// A Node is a topic or a queue in a [Flow].
type Node struct {
	Address string `json:"address"`
	Kind    string `json:"kind"     enum:"topic,queue,subscription,process"`
	Paused  bool   `json:"paused,omitempty"`

	Backlog

	Consumers    int    `json:"consumers"`
	In           uint64 `json:"in"   doc:"Messages published or enqueued."`
	Out          uint64 `json:"out"  doc:"Messages acknowledged."`
	Lost         uint64 `json:"lost" doc:"A topic's events that reached nobody or were discarded; a queue's that expired."`
	DeadLettered uint64 `json:"deadLettered"`
}

// An Edge leads from the address of one [Node] to that of another.
type Edge struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Kind     string `json:"kind" enum:"subscription,route,dead-letter"`
	Selector string `json:"selector,omitempty"`
}

// An Explanation says where a message would go.
type Explanation struct {
	Steps []Step `json:"steps" nullable:"false" doc:"Depth first, from the destination."`
}

// A Step says whether a message would pass from one place to another, and why.
type Step struct {
	From   string `json:"from,omitempty"`
	To     string `json:"to"`
	Passes bool   `json:"passes"`
	Stays  bool   `json:"stays" doc:"Whether a queue or subscription would keep it here."`
	Reason string `json:"reason"`
}

// A Trace is what the history knows of the messages with one id.
type Trace struct {
	Copies    []Copy    `json:"copies"              nullable:"false"`
	Since     time.Time `json:"since,omitzero"      doc:"How far back the history reaches."`
	Truncated bool      `json:"truncated,omitempty" doc:"Whether older matches or events were left out."`
	Dropped   uint64    `json:"dropped,omitempty"   doc:"Events of any message that could not be recorded since the broker's start."`
}

// A Copy is a message as it was sent, or as it was dead-lettered, moved or retried.
type Copy struct {
	ID            string    `json:"id,omitempty"`
	CorrelationID string    `json:"correlationId,omitempty"`
	Destination   string    `json:"destination"`
	Sent          time.Time `json:"sent"`
	Fates         []Fate    `json:"fates" nullable:"false" doc:"None if it reached nobody."`
}

// A Fate is what became of a message in one queue or subscription.
type Fate struct {
	Address  string  `json:"address"`
	Outcome  string  `json:"outcome" enum:"waiting,delivered,acknowledged,dead-lettered,expired,removed"`
	Attempts int     `json:"attempts"`
	Events   []Event `json:"events"  nullable:"false"`
}

// An Event is one thing that happened to a message.
type Event struct {
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind" enum:"enqueued,delivered,acknowledged,failed,dead-lettered,expired,removed"`
	Consumer string    `json:"consumer,omitempty"`
}

// The severities of a [Finding].
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// A Finding is something that an operator should look at.
type Finding struct {
	Code     string `json:"code"              enum:"not-ready,damage,lost-events,resubscribe-gaps,unshared-instances,abandoned-subscription,dead-letters,paused,queue-or-topic,node-down,nodes-differ,replica-damaged"`
	Severity string `json:"severity"          enum:"error,warning"`
	Address  string `json:"address,omitempty"`
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`
}
