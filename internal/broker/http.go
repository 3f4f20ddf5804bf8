package broker

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

type (
	identityKey struct{}
	passportKey struct{}
)

// WithPassport is for the context of the requests that another node has passed on.
func WithPassport(ctx context.Context, p Passport) context.Context {
	return context.WithValue(ctx, passportKey{}, p)
}

// PassportOf returns what [WithPassport] was given.
func PassportOf(ctx context.Context) (p Passport, relayed bool) {
	p, relayed = ctx.Value(passportKey{}).(Passport)
	return p, relayed
}

// PassportFor returns the passport with which a request would go to an engine's node.
func PassportFor(r *http.Request, engine string) Passport {
	if p, relayed := PassportOf(r.Context()); relayed {
		return p
	}
	return Passport{Listener: Listener{Protocol: "http"}, Address: r.RemoteAddr, TLS: r.TLS != nil, Certificate: commonName(r.TLS), Engine: engine}
}

// Guard lets through the requests of those who may use the broker, by HTTP basic
// authentication or client certificate. The handler learns who they are from
// [IdentityOf], and must check their permissions.
//
// A page from another site can make a browser send requests here with the
// operator's credentials, so writes from other origins are refused.
func (b *Broker) Guard(next http.Handler) http.Handler {
	return b.GuardHost(http.NewCrossOriginProtection().Handler(b.requireLogin(next)))
}

// GuardHost makes a broker that relies on being local answer only to local host
// names. That stops a page whose own name has been rebound to 127.0.0.1.
func (b *Broker) GuardHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rules := b.rules.Load(); len(rules.Users) == 0 && !rules.AllowAnonymous && !IsLoopback(r.Host) {
			http.Error(w, "a broker without users answers only to localhost; add a user, or set allow-anonymous", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (b *Broker) requireLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		p := PassportFor(r, "")
		identity, err := b.authenticate(r.Context().Done(), credentials{user, password, p.Certificate, p.Address})
		if err != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="Tidings", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), identityKey{}, identity)))
	})
}

// IdentityOf returns who made a request. For one that has not passed
// [Broker.Guard], it is somebody who may do nothing.
func IdentityOf(ctx context.Context) *Identity {
	if identity, ok := ctx.Value(identityKey{}).(*Identity); ok {
		return identity
	}
	return &Identity{user: new(User)}
}

// IsLoopback reports whether a host, with or without a port, can only mean this
// machine. It asks no name server, whose answer could change.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
