package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
)

// QueueInfo describes a queue or a subscription. Counts run from start-up.
type QueueInfo struct {
	// Address is `queue:NAME`, `temp-queue:NAME` or `subscription:NAME`, where a
	// subscription's name has the form [~][CLIENT-ID/]NAME[@INSTANCE].
	Address string
	// Destination is zero for a subscription.
	Destination     message.Destination
	Durable, Paused bool
	Policy          QueuePolicy
	// Topics are those that it copies, as a subscription or a virtual topic's queue.
	Topics []message.Destination
	// Subscription and Process are nil unless it is one.
	Subscription *SubscriptionInfo
	Process      *ProcessInfo
	Consumers    []ConsumerInfo

	// Depth counts every message it holds, InFlight and Delayed among them.
	Depth, InFlight, Delayed int
	// Groups counts the groups that have a message waiting or in flight.
	Groups int
	// Oldest numbers the oldest waiting message, or is zero; see [Engine.SentAt].
	Oldest uint64

	Enqueued, Dispatched, Acknowledged, Failed, DeadLettered, Expired, Removed uint64
}

// SubscriptionInfo is what a subscription has beyond a queue.
type SubscriptionInfo struct {
	Name, ClientID, Instance, Selector, User string
	Shared, NoLocal, Configured              bool
	// IdleSince is zero while it has a consumer. It starts anew with the broker.
	IdleSince time.Time
}

// ProcessInfo is what a process has beyond a subscription.
type ProcessInfo struct {
	Suppressible bool
	Correlate    string
	Instances    int
	// Unclaimed counts messages whose instance had gone by their turn.
	Started, Unclaimed uint64
}

// ConsumerInfo describes a consumer of one queue.
type ConsumerInfo struct {
	ConnectionID, ClientID, Address, Selector string
	Exclusive                                 bool
	InFlight                                  int
	Credit                                    uint64
}

// Queues describes every queue and subscription, in order of address.
func (e *Engine) Queues() []QueueInfo {
	e.mu.Lock()
	queues := slices.Collect(maps.Values(e.queues))
	e.mu.Unlock()
	infos := make([]QueueInfo, 0, len(queues))
	for batch := range slices.Chunk(queues, batchSize) {
		e.mu.Lock()
		for _, q := range batch {
			if !q.deleted {
				infos = append(infos, q.info())
			}
		}
		e.mu.Unlock()
	}
	slices.SortFunc(infos, func(a, b QueueInfo) int { return cmp.Compare(a.Address, b.Address) })
	return infos
}

// Queue describes one queue or subscription.
func (e *Engine) Queue(address string) (info QueueInfo, err error) {
	err = e.withQueue(address, func(q *queue) error {
		info = q.info()
		return nil
	})
	return info, err
}

// withQueue calls use under the lock.
func (e *Engine) withQueue(address string, use func(*queue) error) error {
	e.lock()
	defer e.unlock()
	q := cmp.Or(e.queues[address], e.named[message.ParseDestination(address, message.Queue)])
	if q == nil {
		return Refuse(ErrNotFound, "%s does not exist", address)
	}
	return use(q)
}

func (q *queue) info() QueueInfo {
	info := QueueInfo{
		Address: q.address, Destination: q.destination, Durable: q.durable, Paused: q.paused, Policy: q.policy,
		Groups: len(q.groups) - q.idleGroups,
	}
	info.addBacklog(q)
	info.setCounts(&q.counts)
	for n, ok := q.waitingFrom(0); ok; n, ok = q.waitingFrom((n.key>>idBits + 1) << idBits) {
		info.Oldest = min(cmp.Or(info.Oldest, uint64(n.id())), uint64(n.id()))
	}
	for _, b := range q.bindings {
		if !slices.Contains(info.Topics, b.topic.destination) {
			info.Topics = append(info.Topics, b.topic.destination)
		}
	}
	for _, s := range q.seats {
		k := s.consumer
		info.Consumers = append(info.Consumers, ConsumerInfo{
			ConnectionID: k.conn.client.ID, ClientID: k.conn.client.ClientID, Address: k.conn.client.Address,
			Selector: k.spec.Selector, Exclusive: q.exclusive == s, InFlight: k.flights.size, Credit: max(k.limit, k.tag) - k.tag,
		})
	}
	if s := q.subscription; s != nil {
		info.Subscription = &SubscriptionInfo{
			Name: s.name, ClientID: s.clientID, Instance: s.instance, Selector: s.selector.text, User: s.user,
			Shared: s.shared, NoLocal: s.noLocal, Configured: s.configured,
		}
		if len(q.seats) == 0 {
			info.Subscription.IdleSince = time.UnixMilli(s.idleSince + q.engine.stepped)
		}
	}
	if p := q.process; p != nil {
		info.Process = &ProcessInfo{p.suppressible, p.correlate, p.instances.size, p.started, p.unclaimed}
	}
	return info
}

func (info *QueueInfo) addBacklog(q *queue) {
	info.Depth += q.depth
	info.InFlight += q.inFlight
	if q.delayed != nil {
		info.Delayed += q.delayed.Len()
	}
}

func (info *QueueInfo) setCounts(counts *[Removed + 1]uint64) {
	info.Enqueued, info.Dispatched, info.Acknowledged = counts[Enqueued], counts[Dispatched], counts[Acknowledged]
	info.Failed, info.DeadLettered, info.Expired, info.Removed = counts[Failed], counts[DeadLettered], counts[Expired], counts[Removed]
}

// SentAt returns a message's JMSTimestamp, or the zero time if it has none or has
// gone. It may read the disk.
func (e *Engine) SentAt(id uint64) time.Time {
	if m, err := e.journal.Read(journal.ID(id)); err == nil {
		if at, _ := m.Field("JMSTimestamp").(int64); at > 0 {
			return time.UnixMilli(at)
		}
	}
	return time.Time{}
}

// TopicInfo describes a topic, or a pattern that is subscribed to.
type TopicInfo struct {
	Destination message.Destination
	// Bindings counts the subscriptions and queues bound to this very name.
	Bindings int
	// Unmatched counts events that reached nobody, Discarded those dropped with a
	// subscription, and Gaps the times a consumer resubscribed too late for one.
	Published, Unmatched, Discarded, Gaps uint64
}

// Topics describes every topic, in order of name.
func (e *Engine) Topics() []TopicInfo {
	e.mu.Lock()
	infos := make([]TopicInfo, 0, len(e.topics))
	for d, t := range e.topics {
		infos = append(infos, TopicInfo{d, len(t.bindings), t.published, t.unmatched, t.discarded, t.missed})
	}
	e.mu.Unlock()
	slices.SortFunc(infos, func(a, b TopicInfo) int { return cmp.Compare(a.Destination.Name, b.Destination.Name) })
	return infos
}

// ConnectionInfo describes a connection.
type ConnectionInfo struct {
	ID, ClientID, Instance, User, Protocol, Address, Factory string
	Since                                                    time.Time
	Consumers, Transactions                                  int
}

// Connections describes every connection, oldest first.
func (e *Engine) Connections() []ConnectionInfo {
	e.mu.Lock()
	infos := make([]ConnectionInfo, 0, len(e.conns))
	for _, c := range e.conns {
		who := &c.client
		infos = append(infos, ConnectionInfo{
			who.ID, who.ClientID, who.Instance, who.User, who.Protocol, who.Address, who.Factory.label(),
			time.UnixMilli(c.since), len(c.consumers), len(c.transactions),
		})
	}
	e.mu.Unlock()
	slices.SortFunc(infos, func(a, b ConnectionInfo) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return infos
}

// Totals are figures for the whole engine.
type Totals struct {
	// Queues counts the subscriptions too.
	Connections, Consumers, Queues, Subscriptions, Topics, PreparedBranches int
	// Duplicates counts resent messages that were dropped, and Unmatched the events
	// that reached nobody.
	Duplicates, Unmatched uint64
	// All has the depths of all queues together, and the counts of all there have been.
	All QueueInfo
}

// Totals returns the current figures.
func (e *Engine) Totals() Totals {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := Totals{
		Connections: len(e.conns), Consumers: e.consumers, Queues: len(e.queues), Topics: len(e.topics),
		Duplicates: e.dropped, Unmatched: e.unmatched,
	}
	t.All.setCounts(&e.counts)
	for _, q := range e.queues {
		t.All.addBacklog(q)
		if q.subscription != nil {
			t.Subscriptions++
		}
	}
	for _, tx := range e.branches {
		if tx.phase == prepared {
			t.PreparedBranches++
		}
	}
	return t
}

// Routes returns the configured routes.
func (e *Engine) Routes() []Route {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.settings.Routes
}

// GroupInfo describes a group that has messages waiting or in flight.
type GroupInfo struct {
	Name              string
	Waiting, InFlight int
	// Oldest numbers its first waiting message, or else one in flight.
	Oldest uint64
	// Owner names the connection of its consumer, if it has one.
	Owner string
}

// Groups describes up to limit of a queue's groups, deepest first. It may read the disk.
func (e *Engine) Groups(address string, limit int) ([]GroupInfo, error) {
	var infos []GroupInfo
	var nameOf func(*message.Message) string
	err := e.withQueue(address, func(q *queue) error {
		infos, nameOf = q.groupInfos(), q.groupNamer()
		return nil
	})
	slices.SortFunc(infos, func(a, b GroupInfo) int { return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.Oldest, b.Oldest)) })
	infos = infos[:min(len(infos), limit)]
	for i := range infos {
		if m, err := e.journal.Read(journal.ID(infos[i].Oldest)); err == nil {
			infos[i].Name = nameOf(m)
		}
	}
	return infos, err
}

func (q *queue) groupInfos() []GroupInfo {
	flying := map[*group]uint64{}
	for _, s := range q.seats {
		for _, f := range s.consumer.flights.all() {
			flying[f.group] = cmp.Or(flying[f.group], uint64(f.id()))
		}
	}
	var infos []GroupInfo
	for _, g := range q.groups {
		if g.idle {
			continue
		}
		info := GroupInfo{Waiting: g.waiting.size, InFlight: g.inFlight, Oldest: flying[g]}
		if first := g.waiting.first(); first != nil {
			info.Oldest = first.key
		}
		if g.owner != nil {
			info.Owner = g.owner.consumer.conn.label
		}
		infos = append(infos, info)
	}
	return infos
}

// InstanceInfo describes a running instance of a process.
type InstanceInfo struct {
	ID         uint64
	Key, State string
	Claims     []ClaimInfo
	// Timeout is zero if none is set.
	Timeout time.Time
}

// ClaimInfo describes a dynamic subscription.
type ClaimInfo struct{ Channel, Filter string }

// Instances describes up to limit of a process's instances with IDs above after.
func (e *Engine) Instances(address string, after uint64, limit int) (infos []InstanceInfo, err error) {
	err = e.withProcess(address, func(p *process) error {
		for it := p.instances.from(after + 1); it != nil && len(infos) < limit; it = p.instances.from(it.key + 1) {
			in := it.value
			info := InstanceInfo{ID: in.id, Key: in.key, State: in.state}
			for _, c := range in.claims {
				info.Claims = append(info.Claims, ClaimInfo{c.channel.Name, c.filter.text})
			}
			if in.timeout != nil {
				info.Timeout = time.UnixMilli(in.timeout.at)
			}
			infos = append(infos, info)
		}
		return nil
	})
	return infos, err
}

func (e *Engine) withProcess(address string, use func(*process) error) error {
	return e.withQueue(address, func(q *queue) error {
		if q.process == nil {
			return Refuse(ErrNotFound, "%s is not a process", q)
		}
		return use(q.process)
	})
}
