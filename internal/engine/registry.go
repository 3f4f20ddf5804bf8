package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

const (
	// patience is how long a call waits for another engine, which covers the 12 s that
	// its takeover may last.
	patience = 15 * time.Second
	// claimLease is how long an engine may be silent before the registry supposes that
	// its connections have gone, with their client ids and non-durable subscriptions.
	// It outlasts any stall that the engine can survive. A takeover ends the claims sooner.
	claimLease = patience
	// hearsay is how old the news of a running engine can be.
	hearsay = 2 * time.Second
)

// pending is the error of a call that can go on once another engine has logged some
// notices. It holds them meanwhile.
type pending struct {
	notices []notice
	// retry is closed when there is news from that engine.
	retry <-chan struct{}
	// error is what the client is told if the wait runs out.
	error
}

// patiently repeats a call for as long as it is pending, without the lock.
func (b *bus) patiently(call func() error) error {
	err := call()
	wait, ok := errors.AsType[*pending](err)
	if !ok {
		return err
	}
	var held []notice
	defer func() {
		b.engine.lock()
		defer b.engine.unlock()
		b.withdraw(held...)
	}()
	for deadline := time.After(patience); ok; wait, ok = errors.AsType[*pending](err) {
		held = append(held, wait.notices...)
		select {
		case <-wait.retry:
			err = call()
		case <-deadline:
			return wait.error
		}
	}
	return err
}

// require returns nil if each notice is logged wherever it must be before it is acted
// on. Otherwise it returns a refusal, or a *pending for patiently.
func (b *bus) require(action string, notices ...notice) error {
	if b.engine.stopped != nil {
		return b.engine.stopped
	}
	b.post(notices...)
	late, err := b.firstLate(notices)
	if late != nil {
		cause := "it has not answered"
		if late.failure != nil {
			cause = late.failure.Error()
		}
		err = Refuse(ErrEngineAbsent, "cannot %s on the engine %s while the engine %s is absent (%s); "+
			"start a node for it, or remove it from engines", action, b.name, late.name, cause)
		if !late.lost || b.engine.steady()-late.lostAt < patience.Milliseconds() {
			return &pending{notices, late.progress, err}
		}
	}
	b.withdraw(notices...)
	return err
}

// firstLate returns a peer that has yet to log one of the notices, or else the
// registry's refusal of one.
func (b *bus) firstLate(notices []notice) (*peer, error) {
	for _, n := range notices {
		own := b.notices[n]
		if own.refusal != nil {
			return nil, own.refusal
		}
		if b.name == MainEngine {
			if err := b.objection(n, nil); err != nil {
				return nil, err
			}
		}
		for _, p := range b.peers {
			if p.told < own.number && p.mustLog(n) {
				return p, nil
			}
		}
	}
	return nil, nil
}

func (p *peer) mustLog(n notice) bool {
	switch n.kind {
	case hasDurable, hasNonDurable, hasClientID:
		return p.name == MainEngine
	case wantsTopic:
		return p.configured || p.acquainted && !p.lost
	}
	// An engine that is absent hears the rest ahead of any message.
	return (p.configured || p.acquainted) && !p.lost
}

// heldBy is the registry's refusal of a subscription's name: the engine that has it.
type heldBy string

func (h heldBy) Error() string { return string(h) }

// objection is the registry's verdict on a notice of a peer, or with nil of its own engine.
func (b *bus) objection(n notice, from *peer) error {
	e := b.engine
	switch n.kind {
	case hasDurable, hasNonDurable:
		if e.settings.configures(n.name) {
			return nil
		}
		if from != nil && e.queues[n.name] != nil {
			return heldBy(b.name)
		}
		if p := b.claimant(n.subject, from); p != nil {
			return heldBy(p.name)
		}
	case hasClientID:
		return b.objectToClient(readHolder(n.name, n.detail), from)
	}
	return nil
}

// claims reports whether a peer's notice on a subject keeps others from it.
func (p *peer) claims(s subject) bool {
	return p.says(s) && (s.kind == hasDurable || !p.silentFor(claimLease))
}

// claimant returns a peer, other than the given one, that claims a subject; or nil.
func (b *bus) claimant(s subject, except *peer) *peer {
	if b == nil {
		return nil
	}
	for _, p := range b.peers {
		if p != except && p.claims(s) {
			return p
		}
	}
	return nil
}

func (b *bus) objectToClient(c *Client, from *peer) error {
	s, holders := subject{hasClientID, c.ClientID}, map[*Client]string{}
	for _, own := range b.engine.clientIDs[c.ClientID] {
		holders[&own.client] = b.name
	}
	for _, p := range b.peers {
		for detail := range p.heard[s] {
			if !p.claims(s) {
				p.forget(notice{s, detail}) // Should it come back, it must ask again.
			} else if p != from {
				holders[readHolder(c.ClientID, detail)] = p.name
			}
		}
	}
	for holder, engine := range holders {
		if holder.ID == c.ID && holder.User == c.User {
			continue // It has reconnected to another engine.
		}
		if err := c.mayJoin(holder, holder.label()+" on the engine "+engine); err != nil {
			return err
		}
	}
	return nil
}

// notices returns what a connection holds. An id that a JMS client generated is unique
// already, so such a client can connect while the registry is absent.
func (c *Client) notices() []notice {
	if !c.holdsClientID() || strings.HasPrefix(c.ClientID, "ID:") {
		return nil
	}
	f := &c.Factory
	detail := pack.Writer(nil).String(c.ID).String(c.User).String(c.Address).String(f.Name).
		String(string(f.ShareDurable)).String(string(f.ShareNonDurable)).String(f.Cluster).String(string(f.Scope))
	return []notice{{subject{hasClientID, c.ClientID}, string(detail)}}
}

func readHolder(clientID, detail string) *Client {
	r := pack.NewReader([]byte(detail))
	return &Client{ClientID: clientID, ID: r.String(), User: r.String(), Address: r.String(), Factory: Factory{
		Name: r.String(), ShareDurable: Sharing(r.String()), ShareNonDurable: Sharing(r.String()),
		Cluster: r.String(), Scope: Scope(r.String()),
	}}
}

// register has the registry grant a client its id, and posts it.
func (b *bus) register(c *Client) error {
	notices := c.notices()
	err := b.require(fmt.Sprintf("take the client id %q", c.ClientID), notices...)
	if err == nil {
		b.post(notices...)
	}
	return err
}

// connect is Engine.connect on a bus. The holder of the client id on another engine
// may have just gone, so a refusal stands only once that would be known. If its engine
// is silent, that takes until it is taken over or its lease ends.
func (b *bus) connect(client Client) (c, holder *Conn, err error) {
	for waited := time.Duration(0); ; waited += clientIDGrace {
		err = b.patiently(func() error {
			c, holder, err = b.engine.connect(client)
			return err
		})
		if client.Failover && errors.Is(err, ErrEngineAbsent) {
			return nil, nil, Refuse(ErrUnavailable, "%v", err)
		}
		if holder != nil || !errors.Is(err, ErrClientID) || waited > claimLease || waited > hearsay && b.hearsHolder(client.ClientID) {
			return c, holder, err
		}
		time.Sleep(clientIDGrace)
	}
}

// hearsHolder reports whether an engine that is heard from claims a client id.
func (b *bus) hearsHolder(clientID string) bool {
	b.engine.lock()
	defer b.engine.unlock()
	p := b.claimant(subject{hasClientID, clientID}, nil)
	return p != nil && !p.silentFor(hearsay)
}

// evictDispossessed closes the connections whose client id the registry gave to another
// while this engine was out of its reach.
func (b *bus) evictDispossessed() {
	for _, c := range b.engine.conns {
		for _, n := range c.client.notices() {
			if refusal := b.notices[n].refusal; refusal != nil {
				c.evict(Lost, refusal)
			}
		}
	}
}

// clearSubscription returns nil once a new subscription may be made on this engine:
// it is the home, the name is its own, and every engine forwards the topic.
func (c *Conn) clearSubscription(s *subscription) error {
	b := c.engine.bus
	if b == nil {
		return nil
	}
	if s.name != "" && c.engine.queues[s.address()] == nil {
		if err := c.checkSubscriptionHome(s); err != nil {
			return err
		}
	}
	err := b.require("subscribe to "+s.topic.String(), append(s.notices(), interests(s.topic)...)...)
	if home, ok := errors.AsType[heldBy](err); ok {
		return c.errStoredOn(string(home), s.describe())
	}
	return err
}

// clearVirtualTopic is clearSubscription for a queue that a consumer is about to create.
func (c *Conn) clearVirtualTopic(d message.Destination) error {
	e := c.engine
	if _, source, ok := e.virtualTopicOf(d); ok && e.bus != nil && e.named[d] == nil {
		return e.bus.require("subscribe to "+source.String(), noticeOf(source))
	}
	return nil
}

// awaitChannels returns once every engine forwards the channels that a transaction's
// process steps subscribe to, or else dooms it. The interest lingers until the commit.
func (t *Tx) awaitChannels() {
	e := t.engine
	err := e.bus.patiently(func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, c := range t.controls {
			if c.subscribe == nil {
				continue
			}
			if err := e.bus.require("subscribe to "+c.subscribe.channel.String(), noticeOf(c.subscribe.channel)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Doom(err)
	}
}
