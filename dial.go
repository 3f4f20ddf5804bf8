package tidings

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The defaults of a [Dialer].
const (
	DefaultURL             = "amqp://127.0.0.1:5672"
	DefaultTimeout         = 30 * time.Second
	DefaultMaxMessageBytes = 256 << 20
)

// A Dialer holds the options for a connection. The zero value is ready for use.
type Dialer struct {
	// User and Password serve for the addresses that have none of their own.
	User, Password string
	// TLS configures amqps addresses, and forbids the others. With a client
	// certificate and no user, the certificate logs in.
	TLS *tls.Config
	// Factory names one of the broker's connection factories.
	Factory string
	// ClientID is the JMS client id, which scopes subscription names. The broker
	// refuses a second connection with the same one, unless SharedClientID is set.
	ClientID       string
	SharedClientID bool
	// Instance names this copy of the application across restarts, for [ScopeInstance].
	Instance string

	// WaitForBroker makes Dial keep trying, as a reconnect does.
	WaitForBroker bool
	// ReconnectFor is how long to keep trying after the socket breaks. Zero means
	// for ever, and less than zero not at all.
	ReconnectFor time.Duration
	// Timeout is how long the broker may be silent before it counts as gone.
	Timeout time.Duration
	// MaxMessageBytes bounds a received message. A larger one is rejected.
	MaxMessageBytes int
	// Log is told of reconnects and of unreadable messages. Nil keeps quiet.
	Log *slog.Logger
}

// Dial connects with the default options. See [Dialer.Dial].
func Dial(ctx context.Context, url string) (*Conn, error) { return Dialer{}.Dial(ctx, url) }

// Dial connects to the first address that answers. The url is a comma-separated
// list of `amqp[s]://[user:password@]host[:port]`, or empty for [DefaultURL].
// An address without a login uses the Dialer's, or else that of the address before
// it, if their schemes agree. A node of a bus adds the addresses of the others.
// The context bounds the dialling and not the connection.
func (d Dialer) Dial(ctx context.Context, url string) (*Conn, error) {
	addresses, err := d.parseURL(cmp.Or(url, DefaultURL))
	if err != nil {
		return nil, err
	}
	d.Timeout, d.MaxMessageBytes = cmp.Or(d.Timeout, DefaultTimeout), cmp.Or(d.MaxMessageBytes, DefaultMaxMessageBytes)
	d.Log = cmp.Or(d.Log, slog.New(slog.DiscardHandler))
	c := &Conn{
		dialer: d, addresses: addresses, id: rand.Text(), done: make(chan struct{}),
		senders: map[Destination]*sender{}, consumers: map[*Consumer]struct{}{},
	}
	s, err := c.dialAny(ctx)
	if err != nil && d.WaitForBroker && !errors.Is(err, ErrForbidden) {
		d.Log.Warn("waiting for the broker", "error", err)
		s, err = c.redial(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.start(s)
	return c, nil
}

type address struct {
	host, port     string
	secure         bool
	user, password string
}

func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

// parseURL quotes nothing in its errors, since the text may hold a password.
func (d Dialer) parseURL(list string) ([]address, error) {
	var addresses []address
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "amqp://" + text
		}
		if scheme, _, _ := strings.Cut(text, ":"); scheme == "tcp" || scheme == "ssl" || scheme == "failover" {
			return nil, invalid("a %s: URL is for Java clients; list the broker's AMQP addresses, as in amqp://mq1:5672,amqp://mq2:5672", scheme)
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "amqp" && u.Scheme != "amqps" || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" {
			return nil, invalid("address %d of the URL is not amqp[s]://[user:password@]host[:port]; percent-encode any punctuation in a password", len(addresses)+1)
		}
		a := address{u.Hostname(), cmp.Or(u.Port(), "5672"), u.Scheme == "amqps", d.User, d.Password}
		if a.secure {
			a.port = cmp.Or(u.Port(), "5671")
		} else if d.TLS != nil {
			return nil, invalid("TLS is configured, but address %d of the URL is not amqps://", len(addresses)+1)
		}
		if u.User != nil {
			password, _ := u.User.Password()
			a.user, a.password = u.User.Username(), cmp.Or(password, d.Password)
		} else if n := len(addresses); n > 0 && d.User == "" && addresses[n-1].secure == a.secure {
			// Otherwise a list with one login would work until the first failover.
			a.user, a.password = addresses[n-1].user, addresses[n-1].password
		}
		addresses = append(addresses, a)
	}
	return addresses, nil
}

// dialAny tries each address once, from the one that last worked.
func (c *Conn) dialAny(ctx context.Context) (*socket, error) {
	var failures []error
	for range c.addresses {
		s, err := c.dial(ctx, c.addresses[0])
		if err == nil {
			c.learn(s.broker.Properties.FailoverServers())
			return s, nil
		}
		if failures = append(failures, err); ctx.Err() != nil {
			break
		}
		c.addresses = append(c.addresses[1:], c.addresses[0])
	}
	return nil, errors.Join(failures...)
}

// learn adds the other nodes of a bus, to be tried last and with the present login.
func (c *Conn) learn(nodes []string) {
	for _, node := range nodes {
		a := c.addresses[0]
		a.host, a.port, _ = net.SplitHostPort(node)
		if len(c.addresses) < maxAddresses && !slices.Contains(c.addresses, a) {
			c.addresses = append(c.addresses, a)
		}
	}
}

// maxAddresses bounds what a broker can make a connection remember.
const maxAddresses = 64

// The pauses between attempts to reconnect double from the first to the last.
const firstRedialPause, lastRedialPause = 10 * time.Millisecond, 2 * time.Second

// redial keeps trying until ctx ends or the login is refused.
func (c *Conn) redial(ctx context.Context) (*socket, error) {
	for pause := firstRedialPause; ; pause = min(2*pause, lastRedialPause) {
		s, err := c.dialAny(ctx)
		if err == nil || errors.Is(err, ErrForbidden) {
			return s, err
		}
		select {
		case <-time.After(pause/2 + mathrand.N(pause/2)):
		case <-ctx.Done():
			return nil, errors.Join(err, ctx.Err())
		}
	}
}
