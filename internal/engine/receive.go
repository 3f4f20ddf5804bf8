package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// incoming is what an engine has had from one peer.
type incoming struct {
	// heard has the details of its notices. patterns are the topics with wildcards
	// among them, and fullQueues counts those of the kind isFull.
	heard      map[subject]map[string]bool
	patterns   map[string]bool
	fullQueues int
	// acquainted is set once it has told all its notices.
	acquainted bool
	// lastEpoch and lastLetter name its latest letter, which came at the steady time heardAt.
	lastEpoch, lastLetter uint64
	heardAt               int64
	// taken is the sequence number of its latest message.
	taken    uint64
	received uint64
}

func (p *peer) saveIncoming() {
	p.bus.engine.record.Set(peersTable, p.name, pack.Writer(nil).Uint(p.lastEpoch).Uint(p.lastLetter).Uint(p.taken).Bool(p.acquainted))
}

func (p *peer) restoreIncoming(r *pack.Reader) {
	p.lastEpoch, p.lastLetter, p.taken, p.acquainted = r.Uint(), r.Uint(), r.Uint(), r.Bool()
}

func (p *peer) silentFor(d time.Duration) bool {
	return p.bus.engine.steady()-p.heardAt >= d.Milliseconds()
}

// Receive takes a letter from another engine's [Engine.Forward], and returns the answer
// once all that it vouches for is durable. Letters may come late, or more than once.
func (e *Engine) Receive(ctx context.Context, data []byte) ([]byte, error) {
	l, err := readLetter(data)
	if err != nil {
		return nil, fmt.Errorf("read a letter: %w", err)
	}
	a, err := e.bus.receive(l)
	if err == nil {
		err = e.awaitSync(ctx)
	}
	if err != nil {
		return nil, err
	}
	e.journal.Throttle()
	return a.write(), nil
}

func (b *bus) receive(l *letter) (*answer, error) {
	e := b.engine
	e.lock()
	defer e.unlock()
	if e.stopped != nil {
		return nil, e.stopped
	}
	p := b.peer(l.from)
	if cmp.Or(cmp.Compare(l.epoch, p.lastEpoch), cmp.Compare(l.number, p.lastLetter)) <= 0 {
		return nil, fmt.Errorf("it has had a later letter from the engine %s; "+
			"if that was restored from a backup, check its node's clock and restart it", l.from)
	}
	p.lastEpoch, p.lastLetter, p.heardAt = l.epoch, l.number, e.steady()
	a := &answer{objections: p.takeNotices(l)}
	if err := p.takeMessages(l.enclosures); err != nil {
		a.obstacle = err.Error()
	}
	if l.whole || len(l.holding)+len(l.withdrawn)+len(l.enclosures) > 0 {
		p.saveIncoming()
	}
	a.taken = p.taken
	return a, nil
}

func (p *peer) takeNotices(l *letter) (objections map[notice]string) {
	b := p.bus
	if l.whole {
		p.forgetAllBut(l.holding)
		p.acquainted = true
		b.engine.layout++
	}
	for _, n := range l.withdrawn {
		p.forget(n)
	}
	objections = map[notice]string{}
	for _, n := range l.holding {
		if p.heard[n.subject][n.detail] {
			continue
		}
		if b.name == MainEngine {
			if err := b.objection(n, p); err != nil {
				objections[n] = err.Error()
				continue
			}
		}
		p.learn(n)
	}
	return objections
}

func (p *peer) noticeKey(n notice) string { return string(n.write(pack.Writer(nil).String(p.name))) }

// learn logs a notice and acts on it.
func (p *peer) learn(n notice) {
	e := p.bus.engine
	e.record.Set(noticesTable, p.noticeKey(n), nil)
	p.remember(n)
	if d, ok := n.temporary(); ok {
		e.announce(TemporaryAdded, d)
	} else if n.kind == hasQueue {
		p.bus.hearOfQueue(queueNamed(n.name))
	}
}

func (p *peer) remember(n notice) {
	if p.heard[n.subject] == nil {
		p.heard[n.subject] = map[string]bool{}
	}
	p.heard[n.subject][n.detail] = true
	switch n.kind {
	case isFull:
		p.fullQueues++
	case wantsTopic:
		p.bus.engine.layout++
		if message.IsPattern(n.name) {
			p.patterns[n.name] = true
		}
	}
}

func (p *peer) forget(n notice) {
	e := p.bus.engine
	if !p.heard[n.subject][n.detail] {
		return
	}
	e.record.Delete(noticesTable, p.noticeKey(n))
	if delete(p.heard[n.subject], n.detail); len(p.heard[n.subject]) == 0 {
		delete(p.heard, n.subject)
	}
	switch d, isTemporary := n.temporary(); {
	case n.kind == isFull:
		p.fullQueues--
	case n.kind == wantsTopic:
		e.layout++
		delete(p.patterns, n.name)
	case isTemporary && e.temporaries[d] == nil && p.bus.holder(d) == nil:
		e.announce(TemporaryRemoved, d)
	}
}

func (p *peer) forgetAllBut(kept []notice) {
	keep := make(map[notice]bool, len(kept))
	for _, n := range kept {
		keep[n] = true
	}
	for s, details := range p.heard {
		for detail := range details {
			if n := (notice{s, detail}); !keep[n] {
				p.forget(n)
			}
		}
	}
}

// retire forgets an engine's notices. Should it come back, no message is taken twice.
func (p *peer) retire() {
	p.forgetAllBut(nil)
	p.acquainted = false
	p.saveIncoming()
}

// takeMessages enqueues those that are new. Their senders have been confirmed, so
// a queue's limit refuses none; it has the other engines refuse further sends.
func (p *peer) takeMessages(enclosures []enclosure) error {
	e := p.bus.engine
	for _, next := range enclosures {
		if next.sequence <= p.taken {
			continue
		}
		if err := cmp.Or(e.roomFor(next.message), e.checkNotRerouting(next.stops)); err != nil {
			return err
		}
		w := e.arrive(next.message, next.stops)
		e.post(w)
		for _, q := range w.queues {
			if q.isFull() {
				p.bus.markFull(next.message.Destination, q)
			}
		}
		p.taken = next.sequence
		p.received++
	}
	return nil
}

// checkNotRerouting keeps a message out of a reroute, as it has been through the routes.
func (e *Engine) checkNotRerouting(it itinerary) error {
	at := slices.IndexFunc(it, func(s stop) bool {
		q := e.named[s.destination()]
		return s.kind == atQueue && q != nil && q.reroute != nil
	})
	if at >= 0 {
		return fmt.Errorf("it is applying new routes to the backlog of %s", it[at].destination())
	}
	return nil
}

func (b *bus) markFull(d message.Destination, q *queue) {
	if n := (notice{subject{isFull, d.String()}, q.address}); b.full[n] == nil {
		b.full[n] = q
		b.post(n)
	}
}

// relieveFull withdraws the notices of queues that have room again.
func (b *bus) relieveFull() {
	for n, q := range b.full {
		if q.deleted || !q.isFull() {
			delete(b.full, n)
			b.withdraw(n)
		}
	}
}
