// Package broker stands between the gateways and the engine. For every protocol,
// and for HTTP, it decides who a client is, which factory it gets, what it may do
// and how much it may ask for.
package broker

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings-mq/tidings/internal/engine"
)

// Settings are what the operator configures. The zero value lets everybody in.
type Settings struct {
	Users []User
	// AllowAnonymous lets a client without credentials in as [AnonymousUser] although
	// there are users. With no users, it lets HTTP answer to any host name.
	AllowAnonymous bool
	// Factories are in the order in which they claim a user.
	Factories []Factory
	Limits    Limits
	// SpoolDirectory is where large messages wait for slow consumers.
	SpoolDirectory string
}

// Limits bound what one connection can ask of the broker. A zero field has its default.
type Limits struct {
	// MessageBytes is the size of the largest message.
	MessageBytes int
	// HeaderBytes is the size of a message's headers and properties together.
	HeaderBytes int
	// Connections is how many clients may be connected, over all protocols.
	Connections int
	// LoginTimeout and LoginBytes are what a client may spend before it logs in.
	LoginTimeout time.Duration
	LoginBytes   int
	// InflatedBytes bounds a compressed body. The default is MessageBytes.
	InflatedBytes int
	// StallTimeout is how long a sender may pause in a large message while others wait.
	StallTimeout time.Duration
	// MemoryBytes is what the process may use. The budgets and the default of
	// MessageBytes follow from it.
	MemoryBytes int64
}

// DefaultLimits are set above what applications bring.
var DefaultLimits = Limits{
	MessageBytes: 100 << 20,
	HeaderBytes:  1 << 20,
	Connections:  50_000,
	LoginTimeout: 30 * time.Second,
	LoginBytes:   128 << 10,
	StallTimeout: 10 * time.Second,
	MemoryBytes:  1 << 30,
}

func (l Limits) withDefaults() Limits {
	memory := cmp.Or(l.MemoryBytes, DefaultLimits.MemoryBytes)
	message := cmp.Or(l.MessageBytes, int(min(int64(DefaultLimits.MessageBytes), memory/messageShare)))
	return Limits{
		MessageBytes:  message,
		InflatedBytes: cmp.Or(l.InflatedBytes, message),
		MemoryBytes:   memory,
		StallTimeout:  cmp.Or(l.StallTimeout, DefaultLimits.StallTimeout),
		HeaderBytes:   cmp.Or(l.HeaderBytes, DefaultLimits.HeaderBytes),
		Connections:   cmp.Or(l.Connections, DefaultLimits.Connections),
		LoginTimeout:  cmp.Or(l.LoginTimeout, DefaultLimits.LoginTimeout),
		LoginBytes:    cmp.Or(l.LoginBytes, DefaultLimits.LoginBytes),
	}
}

// Warnings about single clients are dropped beyond this rate, so that a client
// in a loop cannot fill the disk with log.
const (
	warningsPerSecond = 5
	warningBurst      = 100
)

// A Broker admits clients to engines. It outlasts both reloads and the engines,
// which come and go with journal failures and takeovers. Its methods are goroutine-safe.
type Broker struct {
	// Arriving and Leaving bound the memory of large messages on their way.
	Arriving, Leaving Budget

	log      *slog.Logger
	warnings *rate.Limiter
	logins   *loginGate
	bus      Bus // nil for a lone broker
	rules    atomic.Pointer[rules]

	mu       sync.Mutex // guards all below, and the identity and seat of each visitor
	seats    map[string]*seat
	visitors map[*Visitor]struct{}
	outage   error
}

// rules are settings prepared for look-up. A reload replaces them whole.
type rules struct {
	Settings

	accounts map[string]*account
}

// New returns a broker for the engine main, which may be nil until [Broker.Seat].
func New(e *engine.Engine, s Settings, log *slog.Logger) *Broker {
	b := &Broker{
		log:      log,
		warnings: rate.NewLimiter(warningsPerSecond, warningBurst),
		logins:   newLoginGate(),
		seats:    map[string]*seat{},
		visitors: map[*Visitor]struct{}{},
	}
	if e != nil {
		b.Seat(MainEngine, e)
	}
	b.Configure(s)
	return b
}

// Configure applies new settings. Clients whose user is gone, or has other
// permissions now, are disconnected; the others keep the factory they have.
func (b *Broker) Configure(s Settings) {
	s.Limits = s.Limits.withDefaults()
	b.sizeBudgets(s.Limits.MemoryBytes)
	next := &rules{Settings: s, accounts: map[string]*account{}}
	for _, user := range s.Users {
		next.accounts[user.Name] = &account{User: user}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules.Store(next)
	for v := range b.visitors {
		if v.identity != nil && !next.honours(v.identity) {
			v.evict(engine.Refuse(engine.ErrForbidden, "the permissions of this connection's user have changed; connect again"))
		}
	}
}

// Limits returns the limits in force, with no field zero.
func (b *Broker) Limits() Limits { return b.rules.Load().Limits }

// HasUsers reports whether credentials are checked.
func (b *Broker) HasUsers() bool { return len(b.rules.Load().Users) > 0 }

// AdmitsAnonymous reports whether a client without credentials gets in.
func (b *Broker) AdmitsAnonymous() bool { return b.rules.Load().anonymous() != nil }

// Connections returns the number of open client sockets.
func (b *Broker) Connections() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.visitors)
}
