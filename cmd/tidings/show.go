package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
)

func (n noun) newShowCommand() *cobra.Command {
	command := n.verb("show", "Describe one, with its consumers, groups and instances", "", "--json")
	limit := command.Flags().UintP("limit", "n", 20, "the most groups, instances or subscriptions to list; 0 is all")
	return operate(command, func(o *operator, names []string) error {
		if n == topicNoun {
			return showTopic(o, n.address(names[0]), int(*limit))
		}
		return showQueue(o, n.address(names[0]), int(*limit))
	})
}

func showTopic(o *operator, address string, limit int) (err error) {
	var shown struct {
		api.Topic

		Queues []api.Queue `json:"queues"`
	}
	if shown.Topic, err = api.Get[api.Topic](o.ctx, o.client, "/topic", url.Values{"address": {address}}); err != nil {
		return err
	}
	if shown.Queues, err = listAll[api.Queue](o, "/queues", url.Values{"topic": {address}}); err != nil {
		return err
	}
	if limit > 0 && len(shown.Queues) > limit {
		shown.Queues = shown.Queues[:limit]
	}
	return o.print(shown, func(s *sheet) {
		s.topics(shown.Topic)
		s.row()
		s.queues(shown.Queues...)
	})
}

func showQueue(o *operator, address string, limit int) (err error) {
	var shown struct {
		api.Queue

		GroupList    []api.Group    `json:"groupList,omitempty"`
		InstanceList []api.Instance `json:"instanceList,omitempty"`
	}
	query := url.Values{"address": {address}}
	if shown.Queue, err = o.queue(address); err != nil {
		return err
	}
	if shown.Groups > 0 {
		shown.GroupList, err = api.List[api.Group](o.ctx, o.clientFor(shown.Queue), "/queue/groups", query, limit)
	}
	if shown.Process != nil && err == nil {
		shown.InstanceList, err = api.List[api.Instance](o.ctx, o.clientFor(shown.Queue), "/queue/instances", query, limit)
	}
	// A user who may not read the messages still gets the figures.
	if refusal, ok := errors.AsType[*api.Error](err); err != nil && (!ok || refusal.Status != http.StatusForbidden) {
		return err
	}
	return o.print(shown, func(s *sheet) {
		s.queue(&shown.Queue)
		s.consumers(shown.Consumers)
		s.groups(shown.GroupList)
		s.instances(shown.InstanceList)
	})
}

func (s *sheet) queue(q *api.Queue) {
	s.row("Address", q.Address+when(q.Paused, " (paused)"))
	s.field("Topics", strings.Join(q.Topics, ", "))
	if sub := q.Subscription; sub != nil {
		s.row("Kind", when(!q.Durable, "non-")+"durable"+when(sub.Shared, ", shared")+when(sub.Configured, ", configured"))
		s.field("Selector", sub.Selector)
		s.field("No consumer for", when(!sub.IdleSince.IsZero(), ageOf(sub.IdleSince)))
	}
	if p := q.Process; p != nil {
		s.field("Correlated by", p.Correlate)
		s.row("Instances", fmt.Sprintf("%d running, %d started", p.Instances, p.Started))
	}
	s.row("Depth", fmt.Sprintf("%d (%d in flight, %d delayed)", q.Depth, q.InFlight, q.Delayed))
	s.row("Oldest", ageOf(q.Oldest))
	s.field("Groups with work", when(q.Groups > 0, strconv.Itoa(q.Groups)))
	s.counters(q.Counters)
	s.row("Dead letters", fmt.Sprintf("to %s after %d deliveries", q.Policy.DeadLetter, q.Policy.MaxDeliveries))
	s.field("Retry delays", strings.Join(q.Policy.RetryDelays, ", "))
}

func (s *sheet) counters(c api.Counters) {
	s.row("Since start", fmt.Sprintf("%d in, %d acknowledged, %d failed, %d dead-lettered, %d expired, %d removed",
		c.Enqueued, c.Acknowledged, c.Failed, c.DeadLettered, c.Expired, c.Removed))
}

func (s *sheet) consumers(consumers []api.Consumer) {
	if len(consumers) > 0 {
		s.heading("CONSUMER", "FROM", "IN FLIGHT", "CREDIT", "SELECTOR")
	}
	for _, k := range consumers {
		s.row(k.ConnectionID+when(k.ClientID != "", " ("+k.ClientID+")"), k.Address, k.InFlight, k.Credit, k.Selector)
	}
}

func (s *sheet) groups(groups []api.Group) {
	if len(groups) > 0 {
		s.heading("GROUP", "WAITING", "IN FLIGHT", "OLDEST", "OWNER")
	}
	for _, g := range groups {
		s.row(g.Name, g.Waiting, g.InFlight, ageOf(g.Oldest), g.Owner)
	}
}

func (s *sheet) instances(instances []api.Instance) {
	if len(instances) > 0 {
		s.heading("INSTANCE", "KEY", "TIMEOUT", "WAITS FOR")
	}
	for _, i := range instances {
		var claims []string
		for _, c := range i.Claims {
			claims = append(claims, c.Channel+when(c.Filter != "", " where "+c.Filter))
		}
		s.row(i.ID, i.Key, clockOf(i.Timeout), strings.Join(claims, "; "))
	}
}

// A browsed message comes with the place where it waits.
type browsed struct {
	Address string `json:"address"`

	api.Message
}

func (n noun) newBrowseCommand() *cobra.Command {
	command := n.verb("browse", "Show waiting messages, and consume nothing", "", `--selector "type = 'CREATED'" --limit 0 --json`)
	selector := command.Flags().String("selector", "", "show only what this JMS selector matches")
	limit := command.Flags().UintP("limit", "n", 20, "the most messages to show; 0 is all")
	bodyBytes := command.Flags().Uint("body-bytes", 4096, "cut each body short at this size")
	return operate(command, func(o *operator, names []string) error {
		queues, err := n.holders(o, names[0])
		if err != nil {
			return err
		}
		all := []browsed{}
		for _, q := range queues {
			query := url.Values{"address": {q.Address}, "selector": {*selector}, "bodyBytes": {fmt.Sprint(*bodyBytes)}}
			messages, err := api.List[api.Message](o.ctx, o.clientFor(q), "/queue/messages", query, int(*limit))
			if err != nil {
				return err
			}
			for _, m := range messages {
				all = append(all, browsed{q.Address, m})
			}
		}
		return o.print(all, func(s *sheet) {
			for i := range all {
				s.message(&all[i])
			}
			s.line("%s shown", counted(len(all), "message"))
		})
	})
}

func (s *sheet) message(m *browsed) {
	s.line("%s in %s, priority %d, %d bytes", m.ID, m.Address, m.Priority, m.Bytes)
	s.field("  sent", clockOf(m.Timestamp))
	s.field("  due", clockOf(m.DeliverAt))
	s.field("  expires", clockOf(m.Expires))
	s.field("  type", m.Type)
	s.field("  correlation id", m.CorrelationID)
	s.field("  group", m.Group)
	s.field("  failures", when(m.Failures > 0, strconv.Itoa(m.Failures)))
	for _, p := range m.Properties {
		s.row("  "+p.Name, p.Value)
	}
	for _, entry := range m.Entries {
		s.row("  "+m.Kind+" "+entry.Name, entry.Value)
	}
	s.field("  "+m.Kind, m.Body+base64.StdEncoding.EncodeToString(m.Base64)+when(m.Truncated, "…"))
	s.row()
}
