package broker

import (
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/tidings-mq/tidings/internal/engine"
)

// surplusSockets is how many sockets beyond the limit on connections are kept
// long enough to be refused in their own protocol. Further ones are just closed.
const surplusSockets = 256

// A Listener is the door through which a client came.
type Listener struct {
	Protocol string
	// Factory names the factory that the listener belongs to, if any.
	Factory string
}

// A Login is what a client says about itself.
type Login struct {
	User, Password string
	// VirtualHost may name a factory.
	VirtualHost string
	// Client has what the protocol tells. The broker fills in User, Address,
	// Factory and May.
	Client engine.Client
}

// A Visitor is one socket's standing with the broker, from accept to close. Its
// owner calls it from one goroutine at a time.
type Visitor struct {
	Passport

	broker  *Broker
	evict   func(error)
	surplus bool
	// Both are written under Broker.mu.
	identity *Identity // nil until authenticated
	seat     *seat     // nil until connected
}

// Admit registers a new socket, which must [Visitor.Leave] in the end. The broker
// calls evict, which must not block, if the client loses its right to stay.
func (b *Broker) Admit(p Passport, evict func(error)) (*Visitor, error) {
	v := &Visitor{Passport: p, broker: b, evict: evict}
	b.mu.Lock()
	excess := len(b.visitors) - b.Limits().Connections
	if v.surplus = excess >= 0; excess < surplusSockets {
		b.visitors[v] = struct{}{}
	}
	b.mu.Unlock()
	if excess >= surplusSockets {
		return nil, v.refuseSurplus()
	}
	return v, nil
}

// Leave gives up the visitor's place.
func (v *Visitor) Leave() {
	v.broker.mu.Lock()
	defer v.broker.mu.Unlock()
	delete(v.broker.visitors, v)
	if v.seat != nil {
		v.seat.clients.Done()
	}
}

// Present notes the certificate, if any, that the client proved to be its own.
func (v *Visitor) Present(state *tls.ConnectionState) { v.TLS, v.Certificate = true, commonName(state) }

// CertificateUser returns the user that the client's certificate stands for, or "".
func (v *Visitor) CertificateUser() string {
	if a := v.broker.rules.Load().certified(v.Certificate); a != nil {
		return a.Name
	}
	return ""
}

// Authenticate establishes who the client is. A refusal matches [ErrLogin], and
// is held back for a while unless cancel is closed.
func (v *Visitor) Authenticate(cancel <-chan struct{}, user, password string) error {
	identity, err := v.broker.authenticate(cancel, credentials{user, password, v.Certificate, v.Address})
	if err != nil {
		return err
	}
	v.broker.mu.Lock()
	defer v.broker.mu.Unlock()
	if !v.broker.rules.Load().honours(identity) {
		return engine.Refuse(ErrLogin, "the users changed during this login; connect again")
	}
	v.identity = identity
	return nil
}

// Connect opens an engine connection for an authenticated visitor. If its engine
// is on another node, it returns the way there instead, which the caller must take.
func (v *Visitor) Connect(ctx context.Context, login Login) (*engine.Conn, Relay, error) {
	if v.surplus {
		return nil, nil, v.refuseSurplus()
	}
	factory, err := v.broker.rules.Load().factoryFor(v.Listener, login.VirtualHost, v.identity)
	if err != nil {
		return nil, nil, err
	}
	if relay, err := v.place(ctx, factory.Target, login.Client.ID); relay != nil || err != nil {
		return nil, relay, err
	}
	if err := v.sitDown(); err != nil {
		return nil, nil, err
	}
	client := login.Client
	client.Address, client.Factory = v.Address, factory.Factory
	client.User, client.May = "", nil
	if user := v.identity.user; user != nil {
		client.User, client.May = user.Name, user.May
	}
	conn, err := v.seat.engine.Connect(client)
	return conn, nil, err
}

func (v *Visitor) refuseSurplus() error {
	err := engine.Refuse(engine.ErrLimit, "the broker has its limit of %d connections; "+
		"close some, or raise limits.connections and, to twice that, the limit on open files",
		v.broker.Limits().Connections)
	v.Report(slog.LevelWarn, "connection refused", err)
	return err
}

// Log returns a logger that names the client.
func (v *Visitor) Log() *slog.Logger {
	return v.broker.log.With("protocol", v.Protocol, "client", v.Address)
}

// Report logs what happened to the client, unless clients are causing too many warnings.
func (v *Visitor) Report(level slog.Level, what string, cause error) {
	ctx := context.Background()
	if v.broker.log.Enabled(ctx, level) && (level < slog.LevelWarn || v.broker.warnings.Allow()) {
		v.Log().Log(ctx, level, what, "cause", cause)
	}
}
