package broker

import (
	"cmp"
	"context"
	"net"
	"sync"

	"github.com/tidings-mq/tidings/internal/engine"
)

// MainEngine names the engine that every broker has.
const MainEngine = "main"

// A Target is the engine that a connection attaches to.
type Target struct {
	Engine string
	// Preferred lets another engine stand in while that one is down.
	Preferred bool
}

// A Bus knows the engines of all nodes, this one's among them.
type Bus interface {
	// Place waits a while for a target, and returns the engine that a connection gets.
	// The Relay is nil if that engine is on this node.
	Place(ctx context.Context, t Target, connectionID string, p Passport) (engine string, r Relay, err error)
	// EngineID waits a while for the id of an engine's store.
	EngineID(ctx context.Context, engine string) (string, error)
	// Addresses returns the listeners of all nodes that would serve the client alike.
	Addresses(Passport) []string
}

// A Relay carries a client to the node that serves its engine, beginning with what
// it has said so far, and returns when either side has gone.
type Relay func(ctx context.Context, client net.Conn, said []byte)

// A Passport is what only the dialled node can know about a client.
type Passport struct {
	Listener

	Address string
	TLS     bool
	// Certificate is the common name of the verified client certificate.
	Certificate string
	// Engine is set once the client has been placed.
	Engine string
}

// A seat is an engine that this process serves.
type seat struct {
	engine  *engine.Engine
	clients sync.WaitGroup
}

// JoinBus makes the broker one node of several. It must precede the first client.
func (b *Broker) JoinBus(bus Bus) { b.bus = bus }

// OnBus reports whether a client's engine may be on another node.
func (b *Broker) OnBus() bool { return b.bus != nil }

// Seat lets clients attach to an engine. Dismiss sends them away, and waits until
// they have gone.
func (b *Broker) Seat(name string, e *engine.Engine) (dismiss func()) {
	s := &seat{engine: e}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seats[name], b.outage = s, nil
	return func() {
		defer s.clients.Wait()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.seats, name)
		for v := range b.visitors {
			if v.seat == s {
				v.evict(ErrStopping)
			}
		}
	}
}

// ExplainOutage sets what a client is told when it finds no engine. The cause must
// match [engine.ErrUnavailable], so that a failover client tries again.
func (b *Broker) ExplainOutage(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outage = cause
}

// ErrStopping is why clients are sent away from an engine that has stopped here.
var ErrStopping = engine.Refuse(engine.ErrUnavailable, "the broker is stopping")

// place finds the visitor's engine. A socket stays with the first that it gets.
func (v *Visitor) place(ctx context.Context, t Target, connectionID string) (r Relay, err error) {
	wanted := cmp.Or(t.Engine, MainEngine)
	switch {
	case v.broker.bus == nil:
		v.Engine = MainEngine
	case v.Engine == "":
		v.Engine, r, err = v.broker.bus.Place(ctx, Target{wanted, t.Preferred}, connectionID, v.Passport)
	case v.Engine != wanted && !t.Preferred:
		err = engine.Refuse(engine.ErrUnavailable,
			"this socket leads to the engine %s, and the connection's factory targets %s; connect again", v.Engine, wanted)
	}
	return r, err
}

func (v *Visitor) sitDown() error {
	v.broker.mu.Lock()
	defer v.broker.mu.Unlock()
	if v.seat == nil {
		if v.seat = v.broker.seats[v.Engine]; v.seat == nil {
			return cmp.Or(v.broker.outage, engine.Refuse(engine.ErrUnavailable, "the engine %s has just stopped; connect again", v.Engine))
		}
		v.seat.clients.Add(1)
	}
	return nil
}

// expectedEngine is the target of the listener's factory, or else of the default one.
func (v *Visitor) expectedEngine() string {
	if f := v.broker.rules.Load().factory(cmp.Or(v.Factory, DefaultFactory)); f != nil && v.broker.OnBus() {
		return cmp.Or(f.Target.Engine, MainEngine)
	}
	return MainEngine
}

// StoreID names the store of the visitor's engine, and survives restarts. Until the
// login, that is the engine which the listener's clients usually get.
func (v *Visitor) StoreID(ctx context.Context) (string, error) {
	if v.seat != nil {
		return v.seat.engine.ID(), nil
	}
	if v.broker.bus != nil {
		return v.broker.bus.EngineID(ctx, v.expectedEngine())
	}
	v.broker.mu.Lock()
	defer v.broker.mu.Unlock()
	if s := v.broker.seats[MainEngine]; s != nil {
		return s.engine.ID(), nil
	}
	return "", ErrStopping
}

// CheckAnnounced fails if the store named before the login is not the visitor's. A
// transaction manager would then finish the visitor's XA branches on the wrong engine.
func (v *Visitor) CheckAnnounced() error {
	if expected := v.expectedEngine(); expected != v.Engine {
		return engine.Refuse(engine.ErrForbidden, "the connection is on the engine %s, and its listener announces %s to transaction managers; "+
			"for XA, give the connection's factory a listener of its own and a required target", v.Engine, expected)
	}
	return nil
}

// Nodes returns the host and port at which the visitor would find each node of the
// bus. It is empty for a lone broker, and if a node cannot tell.
func (v *Visitor) Nodes() []string {
	if v.broker.bus == nil {
		return nil
	}
	return v.broker.bus.Addresses(v.Passport)
}
