package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
)

type findingsQuery struct {
	Paging

	IdleSeconds int `query:"idleSeconds" default:"3600" minimum:"0" maximum:"1000000000" doc:"How long a subscription may go without a consumer."`
}

// listFindings puts errors, where messages are being lost or refused, before warnings.
// On a bus it answers also for an engine that is down.
func (a *Admin) listFindings(ctx context.Context, in *findingsQuery) (*body[api.Page[api.Finding]], error) {
	c, down := a.begin(ctx)
	node := a.node.Load()
	if down != nil && (node == nil || errors.Is(down, engine.ErrNotFound)) {
		return nil, withStatus(down)
	}
	findings := c.unreadiness(down)
	if c.engineName() == broker.MainEngine {
		findings = append(findings, busFindings(describeBus(ctx, node, true))...)
	}
	if down == nil {
		queues, topics := c.queues(), c.topics()
		findings = slices.Concat(findings, c.damage(), losses(topics), namesakes(queues, topics), unsharedInstances(queues),
			deadLetters(queues), c.standstills(queues, time.Duration(in.IdleSeconds)*time.Second))
	}
	slices.SortStableFunc(findings, func(a, b api.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	page, err := pageOf(findings, in.Paging, func(f api.Finding) api.Finding { return f })
	if err != nil {
		return nil, withStatus(err)
	}
	return &body[api.Page[api.Finding]]{page}, nil
}

// unreadiness leaves the problems of other engines to them.
func (c call) unreadiness(down error) []api.Finding {
	problem, fix := c.admin.ready(), "If it is full, make room: `tidings status` lists the deepest queues. Sends work again without a restart."
	if node := c.admin.node.Load(); node != nil {
		problem = cmp.Or(node.Problem(), node.Health(c.engineName()), down)
		fix = "Start the nodes that `tidings bus status` shows as down. " + fix
	}
	if problem == nil {
		return nil
	}
	return []api.Finding{{Code: "not-ready", Severity: api.SeverityError, Problem: problem.Error(), Fix: fix}}
}

func (c call) damage() []api.Finding {
	err, fix := c.Engine.Damage(), "Stop the broker and run `tidings verify`; then salvage, or restore a backup."
	if err == nil {
		return nil
	} else if c.engineName() != "" {
		fix = "No replica that answered had it whole. Check the replicas in `tidings bus status`, and their disks; only a backup may still have it."
	}
	return []api.Finding{{Code: "damage", Severity: api.SeverityError, Problem: err.Error(), Fix: fix}}
}

func count[N int | uint64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func losses(topics []engine.TopicInfo) (findings []api.Finding) {
	for _, t := range topics {
		if t.Destination.Kind.IsTemporary() {
			continue
		}
		if t.Gaps > 0 {
			findings = append(findings, api.Finding{
				Code: "resubscribe-gaps", Severity: api.SeverityError, Address: t.Destination.String(),
				Problem: fmt.Sprintf("A consumer closed and subscribed again, and missed events in between, %s.", count(t.Gaps, "time")),
				Fix:     "Set `linger: 30s` on its factory, so that the subscription waits for it, or keep the consumer open between receives.",
			})
		}
		if t.Unmatched+t.Discarded > 0 {
			findings = append(findings, lostEvents(t))
		}
	}
	return findings
}

// lostEvents only warns of a topic that has subscriptions, whose selectors may be
// meant to leave events out.
func lostEvents(t engine.TopicInfo) api.Finding {
	f := api.Finding{
		Code: "lost-events", Severity: api.SeverityError, Address: t.Destination.String(),
		Problem: fmt.Sprintf("%d of %s reached nobody.", t.Unmatched, count(t.Published, "event")),
		Fix:     "Subscribe durably, or add a subscription under `subscriptions`, which collects from start-up. `tidings explain` shows what selectors leave out.",
	}
	if t.Discarded > 0 {
		f.Problem += fmt.Sprintf(" Subscriptions that ended took %s with them.", count(t.Discarded, "unread event"))
	} else if t.Bindings > 0 {
		f.Severity = api.SeverityWarning
	}
	return f
}

// namesakes finds senders and consumers that agree on a name, and not on whether it
// is a queue's or a topic's.
func namesakes(queues []*engine.QueueInfo, topics []engine.TopicInfo) (findings []api.Finding) {
	byName := map[string]engine.TopicInfo{}
	for _, t := range topics {
		byName[t.Destination.Name] = t
	}
	for _, q := range queues {
		name, isQueue := strings.CutPrefix(q.Address, "queue:")
		t, shared := byName[name]
		f := api.Finding{
			Code: "queue-or-topic", Severity: api.SeverityWarning, Address: q.Address,
			Fix: "Have both sides name the same kind. A bare name is a queue, and so is one in Spring without `pub-sub-domain`.",
		}
		switch {
		case !isQueue || !shared || len(q.Topics) > 0:
			continue
		case q.Depth > 0 && q.Dispatched == 0 && t.Bindings > 0:
			f.Problem = fmt.Sprintf("It holds %s that nobody consumes, while %s has subscriptions.", count(q.Depth, "message"), t.Destination)
		case q.Enqueued == 0 && len(q.Consumers) > 0 && t.Unmatched > 0:
			f.Problem = fmt.Sprintf("Its consumers have had nothing, while events on %s reach nobody.", t.Destination)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// instanceNumbers matches what tells copies of an application apart: any word with a digit.
var instanceNumbers = regexp.MustCompile(`(?i)[0-9a-f]*[0-9][0-9a-f]*`)

// applicationOf guesses which application a subscription belongs to, or returns "".
func applicationOf(q *engine.QueueInfo) string {
	s := q.Subscription
	if s == nil || s.Configured || s.Instance != "" || len(q.Consumers) == 0 || len(q.Topics) == 0 {
		return ""
	}
	clientID := q.Consumers[0].ClientID
	if strings.HasPrefix(clientID, "ID:") { // made up by the client library
		clientID = ""
	}
	name := cmp.Or(s.Name, clientID, s.User)
	if name == "" {
		return ""
	}
	return fmt.Sprintf("%q", []any{instanceNumbers.ReplaceAllString(name, "#"), q.Topics, s.Selector, s.User})
}

func unsharedInstances(queues []*engine.QueueInfo) (findings []api.Finding) {
	// Each application has one subscription for each connection.
	applications := map[string]map[string]*engine.QueueInfo{}
	for _, q := range queues {
		if name := applicationOf(q); name != "" {
			if applications[name] == nil {
				applications[name] = map[string]*engine.QueueInfo{}
			}
			applications[name][q.Consumers[0].ConnectionID] = q
		}
	}
	for _, name := range slices.Sorted(maps.Keys(applications)) {
		if copies := slices.Collect(maps.Values(applications[name])); len(copies) > 1 {
			findings = append(findings, api.Finding{
				Code: "unshared-instances", Severity: api.SeverityWarning, Address: copies[0].Topics[0].String(),
				Problem: fmt.Sprintf("%d subscribers look like instances of one application, yet each gets every event: %s.", len(copies), someOf(copies)),
				Fix: "If each event should be handled once, give them one client id and subscription name and set `share: {durable: always}` " +
					"on their factory, or use a shared subscription. If each needs a copy, say so with `scope: instance`.",
			})
		}
	}
	return findings
}

func someOf(queues []*engine.QueueInfo) string {
	const most = 3
	addresses := mapped(queues, func(q *engine.QueueInfo) string { return q.Address })
	slices.Sort(addresses)
	if len(addresses) > most {
		addresses = append(addresses[:most], fmt.Sprint(len(queues)-most, " more"))
	}
	return english.WordSeries(addresses, "and")
}

func deadLetters(queues []*engine.QueueInfo) (findings []api.Finding) {
	isDeadLetter, sources, added := map[string]bool{}, map[string][]*engine.QueueInfo{}, map[string]uint64{}
	for _, q := range queues {
		address := deadLetterOf(q)
		if isDeadLetter[address] = true; q.DeadLettered > 0 {
			sources[address] = append(sources[address], q)
			added[address] += q.DeadLettered
		}
	}
	for _, q := range queues {
		if !isDeadLetter[q.Address] || q.Depth == 0 {
			continue
		}
		problem := fmt.Sprintf("It holds %s.", count(q.Depth, "dead letter"))
		if added[q.Address] > 0 {
			problem += fmt.Sprintf(" Since start-up it has grown by %d, from %s.", added[q.Address], someOf(sources[q.Address]))
		}
		findings = append(findings, api.Finding{
			Code: "dead-letters", Severity: api.SeverityWarning, Address: q.Address, Problem: problem,
			Fix: "`tidings queue browse` shows each one's cause. Mend the consumer, and send them back with `tidings retry`.",
		})
	}
	return findings
}

// standstills finds the backlogs that nobody is working on.
func (c call) standstills(queues []*engine.QueueInfo, patience time.Duration) (findings []api.Finding) {
	for _, q := range queues {
		switch {
		case q.Depth == 0:
		case q.Paused:
			findings = append(findings, api.Finding{
				Code: "paused", Severity: api.SeverityWarning, Address: q.Address,
				Problem: fmt.Sprintf("It is paused, and holds %s.", count(q.Depth, "message")),
				Fix:     fmt.Sprintf("Run `tidings %s resume` once its consumers are ready.", kindOf(q)),
			})
		case q.Durable && len(q.Topics) > 0 && len(q.Consumers) == 0:
			if idle := time.Since(c.idleSince(q)); idle >= patience {
				findings = append(findings, api.Finding{
					Code: "abandoned-subscription", Severity: api.SeverityWarning, Address: q.Address,
					Problem: fmt.Sprintf("It keeps %s on disk, and has had no consumer for %s.", count(q.Depth, "message"), idle.Round(time.Second)),
					Fix:     fmt.Sprintf("Start its consumer, or remove it with `tidings %s delete`. `subscription-expiry` removes clients' idle subscriptions.", kindOf(q)),
				})
			}
		}
	}
	return findings
}

// idleSince goes by the oldest message where the engine does not know, as for a
// subscription that has been idle since before a restart.
func (c call) idleSince(q *engine.QueueInfo) time.Time {
	since := time.Now()
	if q.Subscription != nil {
		if since = q.Subscription.IdleSince; q.Dispatched > 0 {
			return since
		}
	}
	if oldest := c.sentAt(q.Oldest); !oldest.IsZero() && oldest.Before(since) {
		return oldest
	}
	return since
}
