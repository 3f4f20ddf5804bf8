package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A letter ends with the message that reaches either bound.
const (
	maxLetterMessages = 2048
	maxLetterBytes    = 512 << 10
)

// outgoing is what an engine has for one peer.
type outgoing struct {
	// outboxes are by itinerary, and parcels has their messages by sequence number.
	outboxes map[string]*queue
	parcels  lane[parcel]
	// stops are those of the current walk.
	stops itinerary

	// news are the notices that have changed since the last letter, unless retell asks
	// for all of them. The peer has logged those numbered up to told.
	news   map[notice]bool
	retell bool
	told   uint64

	letters, forwarded uint64
	// failure is that of the last letter. If that had no answer the peer is lost, since
	// the steady time lostAt, and gets only empty letters until one is answered.
	failure error
	lost    bool
	lostAt  int64
	// mail is signalled when there is something to send. progress is closed, and
	// replaced, after each letter.
	mail, progress chan struct{}
}

// A draft is a letter before its messages are read.
type draft struct {
	letter
	parcels []item[parcel]
	// told is what outgoing.told becomes with the answer.
	told uint64
}

// Mail returns a channel that signals when there is something to forward to another engine.
func (e *Engine) Mail(to string) <-chan struct{} {
	e.lock()
	defer e.unlock()
	return e.bus.peer(to).mail
}

// Forward writes the next letter to another engine, even an empty one. It has call pass
// that to the other's [Engine.Receive], and acts on the answer. Calls for one engine
// must not overlap. After an error, call it again: nothing is lost or taken twice.
func (e *Engine) Forward(ctx context.Context, to string, call func(letter []byte) (answer []byte, err error)) error {
	e.lock()
	p := e.bus.peer(to)
	d := p.draft()
	e.unlock()

	a, err := e.sendLetter(ctx, p, d, call)

	e.lock()
	defer e.unlock()
	if err == nil {
		p.settle(d, a)
	} else {
		p.lose(err)
	}
	p.wakeWaiters()
	if first := p.parcels.first(); p.retell || first != nil && first.value.queue != nil {
		signal(p.mail)
	}
	return p.failure
}

func (p *peer) wakeWaiters() {
	close(p.progress)
	p.progress = make(chan struct{})
}

func (p *peer) draft() *draft {
	b := p.bus
	b.relieveFull()
	select {
	case <-p.mail:
	default:
	}
	p.letters++
	d := &draft{letter: letter{from: b.name, epoch: b.epoch, number: p.letters}, told: p.told}
	if p.lost {
		return d
	}
	if d.whole = p.retell; d.whole {
		d.holding = slices.Collect(maps.Keys(b.notices))
	}
	for n := range p.news {
		if b.notices[n] != nil {
			d.holding = append(d.holding, n)
		} else {
			d.withdrawn = append(d.withdrawn, n)
		}
	}
	p.retell, p.news, d.told = false, map[notice]bool{}, b.lastPosted
	for sequence, next := range p.parcels.all() {
		if next.queue == nil || len(d.parcels) == maxLetterMessages {
			break
		}
		d.parcels = append(d.parcels, item[parcel]{next, sequence})
	}
	return d
}

// sendLetter runs without the lock.
func (e *Engine) sendLetter(ctx context.Context, p *peer, d *draft, call func([]byte) ([]byte, error)) (*answer, error) {
	if d.whole || len(d.withdrawn) > 0 || len(d.parcels) == 0 {
		// A crash must not take back the epoch, or bring back what a notice was for.
		if err := e.awaitSync(ctx); err != nil {
			return nil, err
		}
	}
	w := d.writeHead()
	for _, it := range d.parcels {
		m, err := e.journal.Read(it.value.id())
		if isPassing(err) {
			return nil, fmt.Errorf("read a message for it: %w", err)
		}
		if err != nil {
			e.abandonParcel(p, it, err)
			continue
		}
		if w = writeEnclosure(w, it.key, it.value.queue.outbox, m); len(w) >= maxLetterBytes {
			break
		}
	}
	data, err := call(w)
	if err != nil {
		return nil, err
	}
	return readAnswer(data)
}

func (e *Engine) abandonParcel(p *peer, it item[parcel], cause error) {
	e.lock()
	defer e.unlock()
	p.parcels.remove(it.key)
	it.value.queue.fly(placement{entry: it.value.entry}).abandon(cause)
}

// lose notes a letter without an answer, which the peer may or may not have logged.
func (p *peer) lose(cause error) {
	if !p.lost {
		p.lost, p.lostAt = true, p.bus.engine.steady()
	}
	p.failure, p.retell, p.news = cause, true, nil
}

func (p *peer) settle(d *draft, a *answer) {
	p.lost, p.failure, p.told = false, nil, d.told
	if a.obstacle != "" {
		p.failure = errors.New(a.obstacle)
	}
	for n, text := range a.objections {
		switch own := p.bus.notices[n]; {
		case own == nil || own.number > d.told:
		case n.kind == hasClientID:
			own.refusal = Refuse(ErrClientID, "%s", text)
		default:
			own.refusal = heldBy(text)
		}
	}
	for _, it := range d.parcels {
		if it.key > a.taken {
			break
		}
		if sent, ok := p.parcels.remove(it.key); ok {
			sent.queue.note(Acknowledged, sent.entry, nil)
			sent.queue.discard(sent.entry)
			p.forwarded++
		}
	}
}
