package engine

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
)

// clientIDGrace is how long a login waits for the holder of its client id to go.
// A client that has just lost its socket may be back before the broker has noticed.
const clientIDGrace = time.Second

// An Ending says how a connection or a consumer came to close.
type Ending uint8

// The endings.
const (
	// Clean: the client asked, so what it left unsettled was never seen.
	Clean Ending = iota
	// Lost: the socket broke, so anything in flight may have been seen.
	Lost
)

// clients is the engine's register of connections.
type clients struct {
	conns     map[string]*Conn
	clientIDs map[string][]*Conn
	// watchers are told of temporary destinations.
	watchers         map[*Conn]bool
	patternConsumers map[*Consumer]bool
	consumers        int
}

func newClients() clients {
	return clients{
		conns: map[string]*Conn{}, clientIDs: map[string][]*Conn{},
		watchers: map[*Conn]bool{}, patternConsumers: map[*Consumer]bool{},
	}
}

// A Conn is one client's connection. Any goroutine may call it and its consumers
// and transactions.
type Conn struct {
	engine *Engine
	client Client
	// label names the connection to operators.
	label string
	since int64
	gone  chan struct{}

	events []Event
	// congested is set while deliveries wait for the events to be taken.
	congested       bool
	closed, evicted bool
	consumers       map[*Consumer]bool
	transactions    map[*Tx]bool
	temporaries     map[*temporary]bool
	producers       map[string]*producer
	// awaited is the ticket that the next confirmation waits for, and settled that
	// of the last acknowledgement.
	awaited, settled journal.Ticket
}

// Connect admits a client.
func (e *Engine) Connect(client Client) (*Conn, error) {
	if client.ID == "" {
		client.ID = "ID:" + rand.Text()
	}
	connect := e.connect
	if e.bus != nil {
		connect = e.bus.connect
	}
	c, holder, err := connect(client)
	if holder != nil {
		select {
		case <-holder.gone:
			c, _, err = connect(client)
		case <-time.After(clientIDGrace):
		}
	}
	return c, err
}

func (e *Engine) connect(client Client) (c, holder *Conn, err error) {
	e.lock()
	defer e.unlock()
	if e.stopped != nil {
		return nil, nil, e.stopped
	}
	if stale := e.conns[client.ID]; stale != nil {
		if stale.client.User != client.User {
			return nil, nil, Refuse(ErrForbidden, "connection id %q belongs to another user", client.ID)
		}
		stale.evict(Lost, Refuse(ErrUnavailable, "the client reconnected from %s", client.Address))
	}
	if client.holdsClientID() {
		if err := e.mayHoldClientID(&client); err != nil {
			return nil, nil, err
		}
		for _, other := range slices.Clone(e.clientIDs[client.ClientID]) {
			if theirs := &other.client; theirs.User == client.User && theirs.Silent != nil && theirs.Silent() {
				other.evict(Lost, Refuse(ErrUnavailable, "the client fell silent, and its client id was claimed from %s", client.Address))
			}
		}
		for _, other := range e.clientIDs[client.ClientID] {
			if err := client.mayJoin(&other.client, other.label); err != nil {
				return nil, other, err
			}
		}
	}
	if e.bus != nil {
		if err := e.bus.register(&client); err != nil {
			return nil, nil, err
		}
	}
	c = &Conn{
		engine: e, client: client, since: e.now, gone: make(chan struct{}),
		label:     client.label(),
		consumers: map[*Consumer]bool{}, transactions: map[*Tx]bool{},
	}
	e.conns[client.ID] = c
	if client.holdsClientID() {
		e.clientIDs[client.ClientID] = append(e.clientIDs[client.ClientID], c)
	}
	return c, nil, nil
}

func (c *Client) holdsClientID() bool { return c.ClientID != "" && !c.RepeatableID }

// Close rolls back the connection's open transactions, closes its consumers and
// deletes its temporary destinations. Confirmations still arrive afterwards.
func (c *Conn) Close(how Ending) {
	c.engine.lock()
	defer c.engine.unlock()
	if how == Clean && !c.closed {
		c.forgetProducers()
	}
	c.close(how)
}

func (c *Conn) evict(how Ending, cause error) {
	c.close(how)
	c.emit(Event{Kind: Closed, Err: cause})
	c.evicted = true
}

func (c *Conn) close(how Ending) {
	if c.closed {
		return
	}
	e := c.engine
	c.closed = true
	delete(e.watchers, c)
	for tx := range c.transactions {
		tx.abort(how)
	}
	for k := range c.consumers {
		k.close(how, 0)
	}
	for t := range c.temporaries {
		e.deleteTemporary(t)
	}
	for _, p := range c.producers {
		p.conn = nil
	}
	c.producers = nil
	c.commitSettled()

	delete(e.conns, c.client.ID)
	if id := c.client.ClientID; c.client.holdsClientID() {
		e.clientIDs[id] = slices.DeleteFunc(e.clientIDs[id], func(other *Conn) bool { return other == c })
		if len(e.clientIDs[id]) == 0 {
			delete(e.clientIDs, id)
		}
	}
	if e.bus != nil {
		e.bus.withdraw(c.client.notices()...)
	}
	close(c.gone)
}

var errClosed = Refuse(ErrUnavailable, "the connection is closed")

// enter takes the engine's lock for a call that needs an open connection.
func (c *Conn) enter() error {
	c.engine.lock()
	if c.closed {
		return cmp.Or(c.engine.stopped, errClosed)
	}
	return nil
}

// change makes a call that needs an open connection, and that the connection's
// next confirmation waits for. On a bus the call is repeated while it is pending.
func (c *Conn) change(call func() error) error {
	if b := c.engine.bus; b != nil {
		return b.patiently(func() error { return c.changeOnce(call) })
	}
	return c.changeOnce(call)
}

func (c *Conn) changeOnce(call func() error) error {
	err := c.enter()
	defer c.engine.unlock()
	if err == nil {
		err = call()
		c.engine.commit(c)
	}
	return err
}
