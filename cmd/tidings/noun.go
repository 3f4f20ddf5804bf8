package main

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/message"
)

// A noun is a kind of thing that operators work on. All have the same verbs.
type noun struct {
	kind, short, example string
}

var (
	queueNoun        = noun{api.KindQueue, "Inspect and mend queues", "orders"}
	subscriptionNoun = noun{api.KindSubscription, "Inspect and mend subscriptions, named [CLIENT-ID/]NAME as list shows them", "billing"}
	processNoun      = noun{api.KindProcess, "Inspect and mend processes and their instances", "fulfilment"}
	topicNoun        = noun{api.KindTopic, "Inspect topics, and act on all the subscriptions of one", "ep.orders"}
)

func (n noun) newCommand() *cobra.Command {
	command := &cobra.Command{
		Use: n.kind, Short: n.short, Args: cobra.NoArgs,
		Example: fmt.Sprintf("  tidings %[1]s list\n  tidings %[1]s show %[2]s", n.kind, n.example),
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(n.newListCommand(), n.newShowCommand(), n.newBrowseCommand(), n.newPurgeCommand(), n.newMoveCommand(),
		n.newPauseCommand("pause", "Stop deliveries; messages still arrive"), n.newPauseCommand("resume", "Resume deliveries"), n.newDeleteCommand())
	if n == processNoun {
		command.AddCommand(newEndCommand())
	}
	return command
}

// verb starts a command that takes a name. Each example is what follows that name.
func (n noun) verb(name, short string, examples ...string) *cobra.Command {
	lines := make([]string, len(examples))
	for i, rest := range examples {
		lines[i] = strings.TrimRight(fmt.Sprintf("  tidings %s %s %s %s", n.kind, name, n.example, rest), " ")
	}
	return &cobra.Command{Use: name + " NAME", Short: short, Example: strings.Join(lines, "\n"), Args: cobra.ExactArgs(1)}
}

func (n noun) address(name string) string {
	switch n {
	case queueNoun:
		return message.ParseDestination(name, message.Queue).String()
	case topicNoun:
		return message.ParseDestination(name, message.Topic).String()
	}
	return "subscription:" + strings.TrimPrefix(name, "subscription:")
}

// holders returns what holds the messages of the thing named. A topic holds none,
// so for one they are the subscriptions to that very name.
func (n noun) holders(o *operator, name string) ([]api.Queue, error) {
	address := n.address(name)
	if n != topicNoun {
		q, err := o.queue(address)
		return []api.Queue{q}, err
	}
	queues, err := listAll[api.Queue](o, "/queues", url.Values{"topic": {address}})
	queues = slices.DeleteFunc(queues, func(q api.Queue) bool { return !slices.Equal(q.Topics, []string{address}) })
	if err == nil && len(queues) == 0 {
		err = exitError{fmt.Errorf("%s has no subscription of its own", address), exitNotFound}
	}
	return queues, err
}

func (n noun) newListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list [TEXT]", Short: "List them, or those whose name contains a text", Args: cobra.MaximumNArgs(1),
		Example: fmt.Sprintf("  tidings %[1]s list\n  tidings %[1]s list %[2]s --json", n.kind, n.example),
	}
	return operate(command, func(o *operator, texts []string) error {
		if n == topicNoun {
			topics, err := listAll[api.Topic](o, "/topics", url.Values{"search": texts})
			if err != nil {
				return err
			}
			return o.print(topics, func(s *sheet) { s.topics(topics...) })
		}
		queues, err := listAll[api.Queue](o, "/queues", url.Values{"search": texts, "kind": {n.kind}})
		if err != nil {
			return err
		}
		return o.print(queues, func(s *sheet) { s.queues(queues...) })
	})
}

func (s *sheet) topics(topics ...api.Topic) {
	s.row("ADDRESS", "SUBSCRIPTIONS", "PUBLISHED", "REACHED NOBODY", "DISCARDED", "GAPS")
	for _, t := range topics {
		s.row(t.Address+onEngine(t.Engine), t.Subscriptions, t.Published, t.Unmatched, t.Discarded, t.Gaps)
	}
}

func (s *sheet) queues(queues ...api.Queue) {
	s.row("ADDRESS", "DEPTH", "IN FLIGHT", "OLDEST", "CONSUMERS", "IN", "OUT", "DEAD", "TOPICS")
	for _, q := range queues {
		s.row(q.Address+onEngine(q.Engine)+when(q.Paused, " (paused)"), q.Depth, q.InFlight, ageOf(q.Oldest), q.ConsumerCount,
			q.Enqueued, q.Acknowledged, q.DeadLettered, strings.Join(q.Topics, ","))
	}
}

func onEngine(name string) string { return when(name != "", " on "+name) }
