package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/tidings-mq/tidings/internal/engine"
)

// ErrLogin is the reason for refusing a client's credentials. It also matches
// [engine.ErrForbidden].
var ErrLogin = engine.Refuse(engine.ErrForbidden, "login refused")

// HashPassword returns the bcrypt hash that stands for a password in the configuration.
func HashPassword(password string) (string, error) {
	if password == "" {
		return "", errors.New("the password is empty")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fmt.Errorf("hash the password: %w", err)
	}
	return string(hash), nil
}

// IsPasswordHash reports whether text has the form that [HashPassword] returns.
func IsPasswordHash(text string) bool {
	const hashLength = 60
	_, err := bcrypt.Cost([]byte(text))
	return err == nil && len(text) == hashLength
}

type credentials struct {
	user, password string
	certificate    string
	address        string
}

// An account is a user and the memory of its password.
type account struct {
	User

	// proven is a salted digest of the password, once bcrypt has accepted it. It
	// spares a client that connects for every message the cost of bcrypt.
	proven atomic.Pointer[[sha256.Size]byte]
}

func (a *account) identity() *Identity { return &Identity{Name: a.Name, user: &a.User} }

func (b *Broker) authenticate(cancel <-chan struct{}, c credentials) (*Identity, error) {
	r := b.rules.Load()
	if len(r.Users) == 0 {
		return &Identity{Name: c.user}, nil
	}
	if a := r.certified(c.certificate); a != nil && c.password == "" && (c.user == "" || c.user == a.Name) {
		return a.identity(), nil
	}
	if c.user == "" && c.password == "" {
		if identity := r.anonymous(); identity != nil {
			return identity, nil
		}
		return nil, engine.Refuse(ErrLogin, "this broker needs a user name and password")
	}
	a := r.accounts[c.user]
	if err := b.logins.check(cancel, c, a); err != nil {
		b.reportFailedLogin(c, a, err)
		return nil, err
	}
	return a.identity(), nil
}

// reportFailedLogin leaves out an unknown name, which may be a misplaced password.
func (b *Broker) reportFailedLogin(c credentials, a *account, cause error) {
	name := "(unknown)"
	if a != nil {
		name = a.Name
	}
	if b.warnings.Allow() {
		b.log.Warn("login refused", "user", name, "client", c.address, "cause", cause)
	}
}

// anonymous returns who a client without credentials is, or nil if it is refused.
func (r *rules) anonymous() *Identity {
	if len(r.Users) == 0 {
		return &Identity{}
	}
	if a := r.accounts[AnonymousUser]; a != nil && r.AllowAnonymous {
		return a.identity()
	}
	return nil
}

func (r *rules) certified(commonName string) *account {
	if commonName == "" {
		return nil
	}
	for i := range r.Users {
		if r.Users[i].Certificate == commonName {
			return r.accounts[r.Users[i].Name]
		}
	}
	return nil
}

// commonName returns the subject of a verified client certificate, or "".
func commonName(state *tls.ConnectionState) string {
	if state == nil || len(state.VerifiedChains) == 0 {
		return ""
	}
	return state.VerifiedChains[0][0].Subject.CommonName
}

// A loginGate checks passwords, slowly for those who get them wrong.
type loginGate struct {
	salt     string
	hashing  chan struct{} // a place for each bcrypt run, so that logins leave cores for messages
	failures *failureLog
}

func newLoginGate() *loginGate {
	return &loginGate{
		salt:     rand.Text(),
		hashing:  make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		failures: newFailureLog(),
	}
}

// check refuses unknown users, for whom a is nil, in the same words and time as
// wrong passwords. After a failure even the right password waits its turn: a
// guesser could otherwise take any slow answer for a no, and hang up.
func (g *loginGate) check(cancel <-chan struct{}, c credentials, a *account) error {
	source := g.failures.source(c.address, c.user)
	wait, ok := g.failures.reserve(source, time.Now())
	if !ok || !pause(cancel, wait) {
		return engine.Refuse(ErrLogin, "too many failed logins for this user from this address; try again later")
	}
	started := time.Now()
	if a != nil && g.matches(cancel, a, c.password) {
		g.failures.forgive(source)
		return nil
	}
	g.failures.record(source, time.Now())
	pause(cancel, firstPenalty-time.Since(started))
	return engine.Refuse(ErrLogin, "wrong user name or password")
}

func (g *loginGate) matches(cancel <-chan struct{}, a *account, password string) bool {
	digest := sha256.Sum256([]byte(g.salt + password))
	if a.proven.Load() == nil {
		select {
		case g.hashing <- struct{}{}:
			defer func() { <-g.hashing }()
		case <-cancel:
			return false
		}
	}
	if proven := a.proven.Load(); proven != nil {
		return subtle.ConstantTimeCompare(proven[:], digest[:]) == 1
	}
	// bcrypt ignores what follows, so a longer password would be remembered as the right one.
	const bcryptBytes = 72
	if len(password) > bcryptBytes || bcrypt.CompareHashAndPassword([]byte(a.PasswordHash), []byte(password)) != nil {
		return false
	}
	a.proven.Store(&digest)
	return true
}

// pause reports whether d passed before cancel was closed.
func pause(cancel <-chan struct{}, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-cancel:
		return false
	}
}
