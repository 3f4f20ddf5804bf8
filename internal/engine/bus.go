package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

// MainEngine names the engine that every broker has. On a bus it is home to the
// queues that no rule lists, and the registry of client ids and subscription names.
const MainEngine = "main"

// A bus is what an engine knows of the others, and owes them. A lone broker has none.
// The engine's lock guards it.
//
// Engines talk in letters, one at a time from each to each. A letter has two parts:
// changes to the sender's notices, which say what it has and wants, and messages from
// its outboxes. The receiver logs both in one record before it answers.
type bus struct {
	engine *Engine
	name   string
	// peers are in order of name.
	peers []*peer

	notices map[notice]*posted
	// lastPosted numbers the notices.
	lastPosted uint64
	numbering
	// away are the queues whose home has moved, and full those that a forwarded
	// message has found at their limit.
	away map[*queue]bool
	full map[notice]*queue
}

// A peer is another engine of the bus.
type peer struct {
	bus  *bus
	name string
	// configured is unset for an engine that the settings do not list, or not yet.
	configured bool
	outgoing
	incoming
}

// retirement is how long an engine that is not configured must be silent before its
// notices lapse. Nodes take up a new configuration one by one.
const retirement = 10 * time.Minute

func newBus(e *Engine, name string) *bus {
	if name == "" {
		return nil
	}
	return &bus{engine: e, name: name, notices: map[notice]*posted{}, away: map[*queue]bool{}, full: map[notice]*queue{}}
}

// peer returns another engine, which it may not have known before.
func (b *bus) peer(name string) *peer {
	at, found := slices.BinarySearchFunc(b.peers, name, func(p *peer, name string) int { return cmp.Compare(p.name, name) })
	if !found {
		b.peers = slices.Insert(b.peers, at, &peer{
			bus: b, name: name,
			outgoing: outgoing{
				outboxes: map[string]*queue{}, retell: true,
				mail: make(chan struct{}, 1), progress: make(chan struct{}),
			},
			incoming: incoming{heard: map[subject]map[string]bool{}, patterns: map[string]bool{}, heardAt: b.engine.steady()},
		})
	}
	return b.peers[at]
}

// configure takes up the engines of the settings.
func (b *bus) configure() {
	for _, p := range b.peers {
		p.configured = false
		for _, q := range p.outboxes {
			q.limitOutbox()
		}
	}
	for _, rule := range append([]HomeRule{{Name: MainEngine}}, b.engine.settings.Engines...) {
		if rule.Name != b.name {
			b.peer(rule.Name).configured = true
		}
	}
}

// restoreBus reads the facts of a bus, and adds the outboxes to queues.
func (e *Engine) restoreBus(queues map[journal.QueueID]*queue) error {
	b := e.bus
	if b == nil {
		return e.eachFact(outboxesTable, false, e.warnOfOutbox)
	}
	b.startNumbering()
	err := cmp.Or(
		e.eachFact(outboxesTable, false, func(_ string, r *pack.Reader) error { return b.restoreOutbox(r, queues) }),
		e.eachFact(peersTable, false, func(name string, r *pack.Reader) error {
			b.peer(name).restoreIncoming(r)
			return nil
		}),
		e.eachFact(noticesTable, false, func(key string, _ *pack.Reader) error {
			r := pack.NewReader([]byte(key))
			b.peer(r.String()).remember(readNotice(r))
			return r.Err()
		}),
	)
	for _, p := range b.peers {
		p.restoreParcels()
	}
	return err
}

func (e *Engine) warnOfOutbox(_ string, r *pack.Reader) error {
	id, to := journal.QueueID(r.Uint()), r.String()
	for range e.journal.Entries(id) {
		e.log.Warn("the store has messages for another engine, which wait until it is part of a bus again", "engine", to)
		break
	}
	return nil
}

func (b *bus) tidy() {
	b.dropIdleInterests()
	b.evictDispossessed()
	for _, p := range b.peers {
		if p.acquainted && !p.configured && p.silentFor(retirement) {
			b.engine.log.Warn("an engine that is not configured has been silent; nothing more is kept for it", "engine", p.name)
			p.retire()
		}
	}
	staged := b.engine.stagedTargets()
	b.dropIdleOutboxes(staged)
	b.vacateQueues(staged)
	b.yieldSubscriptions()
}

// Name returns the engine's name on its bus.
func (e *Engine) Name() string {
	if e.bus == nil {
		return MainEngine
	}
	return e.bus.name
}

// PeerInfo describes another engine, as this one sees it. Counts run from start-up.
type PeerInfo struct {
	Name string
	// Waiting counts the messages that it has yet to take. Oldest numbers the first of
	// them, or is zero; see [Engine.SentAt].
	Waiting int
	Oldest  uint64
	// Outboxes divide the waiting messages by where they are going, fullest first.
	Outboxes            []OutboxInfo
	Forwarded, Received uint64
	// Failure says why it did not take the last letter, and is empty if it did.
	Failure string
}

// OutboxInfo describes the messages that wait for the same destinations on another engine.
type OutboxInfo struct {
	To      string
	Waiting int
}

// Peers describes the other engines of the bus, in order of name.
func (e *Engine) Peers() []PeerInfo {
	if e.bus == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var infos []PeerInfo
	for _, p := range e.bus.peers {
		if p.configured || p.acquainted || p.parcels.size > 0 {
			infos = append(infos, p.info())
		}
	}
	return infos
}

func (p *peer) info() PeerInfo {
	info := PeerInfo{Name: p.name, Waiting: p.parcels.size, Forwarded: p.forwarded, Received: p.received}
	if first := p.parcels.first(); first != nil {
		info.Oldest = uint64(first.value.id())
	}
	if p.failure != nil {
		info.Failure = p.failure.Error()
	}
	for _, q := range p.outboxes {
		if q.depth > 0 {
			info.Outboxes = append(info.Outboxes, OutboxInfo{q.outbox.stops.String(), q.depth})
		}
	}
	slices.SortFunc(info.Outboxes, func(a, b OutboxInfo) int { return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.To, b.To)) })
	return info
}
