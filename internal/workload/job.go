package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Job is a Workload with every destination and consumer named.
type Job struct {
	Workload
	// Targets are where producers send: message n goes to Targets[n % len(Targets)].
	Targets []Destination `json:"targets"`
	// Sources are the queues or subscriptions that must receive the messages.
	Sources []Source `json:"sources"`
	// Connections lists, for each consumer connection, the indexes of its Sources.
	Connections [][]int `json:"connections"`
}

// A Destination is a queue or a topic.
type Destination struct {
	Name  string `json:"name"`
	Topic bool   `json:"topic"`
}

// A Source is something to consume from.
type Source struct {
	Destination
	Subscription string `json:"subscription"` // the name of a durable subscription, which its consumers delete on closing
	Shared       bool   `json:"shared"`
	Selector     string `json:"selector"`
}

// Naming adapts a Job to a broker and a client.
type Naming struct {
	// Prefix starts every name. One that was not used before keeps old messages out of a Trial.
	Prefix string
	// VirtualTopics makes Groups from ActiveMQ's virtual topics instead of shared subscriptions.
	VirtualTopics bool
}

// Plan names the destinations and consumers of w.
func Plan(w Workload, naming Naming) *Job {
	job := &Job{Workload: w, Connections: make([][]int, w.Consumers)}
	switch {
	case w.Layout == Queues:
		for i := range w.Width {
			job.Targets = append(job.Targets, Destination{Name: naming.numbered(i)})
		}
	case w.Layout == Groups && naming.VirtualTopics:
		job.Targets = []Destination{{Name: "VirtualTopic." + naming.Prefix, Topic: true}}
	default:
		job.Targets = []Destination{{Name: naming.Prefix, Topic: w.Layout != Route}}
	}
	for i := range w.Width {
		job.Sources = append(job.Sources, job.source(i, naming))
	}
	for i := range max(w.Width, w.Consumers) {
		job.Connections[i%w.Consumers] = append(job.Connections[i%w.Consumers], i%w.Width)
	}
	return job
}

func (j *Job) source(i int, naming Naming) Source {
	if j.Layout == Queues || j.Layout == Route {
		return Source{Destination: Destination{Name: naming.numbered(i)}}
	}
	topic := j.Targets[0]
	if j.Layout == Groups && naming.VirtualTopics {
		return Source{Destination: Destination{Name: fmt.Sprintf("Consumer.g%d.%s", i, topic.Name)}}
	}
	source := Source{
		Destination: topic,
		Shared:      j.Layout == Groups || j.Layout == Process,
		Selector:    strings.ReplaceAll(j.Selector, "{n}", strconv.Itoa(i)),
	}
	if source.Shared || j.Durable {
		// Brokers differ in what they make of a dot in a subscription's name.
		source.Subscription = strings.ReplaceAll(naming.numbered(i), ".", "-")
	}
	return source
}

func (n Naming) numbered(i int) string { return n.Prefix + "." + strconv.Itoa(i) }

// Target is the index in Targets to which a message goes.
func (j *Job) Target(number int64) int { return int(number % int64(len(j.Targets))) }

// LastToLeave reports whether a connection is the last of those that consume a source,
// and so the one that can delete its subscription. Connections close in order.
func (j *Job) LastToLeave(connection, source int) bool {
	return !slices.ContainsFunc(j.Connections[connection+1:], func(sources []int) bool {
		return j.Sources[source].Shared && slices.Contains(sources, source)
	})
}
