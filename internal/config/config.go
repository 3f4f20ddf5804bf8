// Package config reads the broker's YAML file, strictly: whatever it does not
// understand is an error that gives the file, line, key and remedy.
package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
)

// A Config is all that can be set in the file. Every zero field has its default.
// docs/configuration.md describes each key.
type Config struct {
	Data               string                  `yaml:"data,omitempty"`
	Listen             Listen                  `yaml:"listen,omitempty"`
	TLS                TLS                     `yaml:"tls,omitempty"`
	WebSocketOrigins   []string                `yaml:"websocket-origins,omitempty,flow"`
	AllowAnonymous     bool                    `yaml:"allow-anonymous,omitempty"`
	Users              map[string]User         `yaml:"users,omitempty"`
	Factories          map[string]Factory      `yaml:"factories,omitempty"`
	Queues             map[string]Queue        `yaml:"queues,omitempty"`
	Subscriptions      map[string]Subscription `yaml:"subscriptions,omitempty"`
	Routes             []Route                 `yaml:"routes,omitempty"`
	VirtualTopics      []VirtualTopic          `yaml:"virtual-topics,omitempty"`
	Bus                Bus                     `yaml:"bus,omitempty"`
	Engines            map[string]Engine       `yaml:"engines,omitempty"`
	DuplicateWindow    Duration                `yaml:"duplicate-window,omitempty"`
	SubscriptionExpiry Duration                `yaml:"subscription-expiry,omitempty"`
	History            Size                    `yaml:"history,omitempty"`
	Limits             Limits                  `yaml:"limits,omitempty"`
	Log                Log                     `yaml:"log,omitempty"`

	source source
}

// Listen has the addresses of the broker's own listeners.
type Listen struct {
	Messaging `yaml:",inline"`

	HTTP []string `yaml:"http,omitempty,flow"`
}

// Messaging has listener addresses for each messaging protocol.
type Messaging struct {
	OpenWire []string `yaml:"openwire,omitempty,flow"`
	AMQP     []string `yaml:"amqp,omitempty,flow"`
	STOMP    []string `yaml:"stomp,omitempty,flow"`
}

// TLS names the PEM files that secure the listeners.
type TLS struct {
	Certificate              string `yaml:"certificate,omitempty"`
	Key                      string `yaml:"key,omitempty"`
	ClientCA                 string `yaml:"client-ca,omitempty"`
	RequireClientCertificate bool   `yaml:"require-client-certificate,omitempty"`
}

// A User has credentials and permissions, each a list of destinations or patterns.
type User struct {
	PasswordHash string   `yaml:"password-hash,omitempty"`
	Certificate  string   `yaml:"certificate,omitempty"`
	Admin        bool     `yaml:"admin,omitempty"`
	Send         []string `yaml:"send,omitempty,flow"`
	Consume      []string `yaml:"consume,omitempty,flow"`
	Create       []string `yaml:"create,omitempty,flow"`
	Manage       []string `yaml:"manage,omitempty,flow"`
}

// Everywhere is the list that gives a permission on all queues and topics.
var Everywhere = []string{"queue:>", "topic:>"}

// A Factory is a connection factory that is kept in the broker.
type Factory struct {
	Users   []string  `yaml:"users,omitempty,flow"`
	Listen  Messaging `yaml:"listen,omitempty"`
	Share   Share     `yaml:"share,omitempty"`
	Cluster string    `yaml:"cluster,omitempty"`
	Scope   string    `yaml:"scope,omitempty"      oneof:"cluster instance"`
	Linger  Duration  `yaml:"linger,omitempty"`

	SubscriptionHome string `yaml:"subscription-home,omitempty"`
	Target           Target `yaml:"target,omitempty"`
}

// Share says which connections may consume from one named subscription.
type Share struct {
	Durable    string `yaml:"durable,omitempty"     oneof:"never in-cluster always"`
	NonDurable string `yaml:"non-durable,omitempty" oneof:"never in-cluster always"`
}

// A Queue is the policy of the queues that a name or pattern matches.
type Queue struct {
	MaxDeliveries int        `yaml:"max-deliveries,omitempty"`
	RetryDelays   []Duration `yaml:"retry-delays,omitempty,flow"`
	DeadLetter    string     `yaml:"dead-letter,omitempty"`
	AckDeadline   Duration   `yaml:"ack-deadline,omitempty"`
	GroupBy       string     `yaml:"group-by,omitempty"`
	MaxMessages   int        `yaml:"max-messages,omitempty"`
}

// A Subscription is durable and shared, and collects from start-up.
type Subscription struct {
	Topic        string `yaml:"topic,omitempty"`
	Selector     string `yaml:"selector,omitempty"`
	Process      bool   `yaml:"process,omitempty"`
	Suppressible bool   `yaml:"suppressible,omitempty"`
	Correlate    string `yaml:"correlate,omitempty"`
}

// A Route passes the messages sent to one destination on to others.
type Route struct {
	From     string   `yaml:"from,omitempty"`
	Selector string   `yaml:"selector,omitempty"`
	To       []string `yaml:"to,omitempty,flow"`
	Keep     bool     `yaml:"keep,omitempty"`
}

// A VirtualTopic copies the messages of some topics to queues named after them.
type VirtualTopic struct {
	Topics        string `yaml:"topics,omitempty"`
	Prefix        string `yaml:"prefix,omitempty"`
	SelectorAware bool   `yaml:"selector-aware,omitempty"`
}

// Limits bound what clients can grow.
type Limits struct {
	MessageSize         Size     `yaml:"message-size,omitempty"`
	HeaderSize          Size     `yaml:"header-size,omitempty"`
	InflatedSize        Size     `yaml:"inflated-size,omitempty"`
	SelectorSize        Size     `yaml:"selector-size,omitempty"`
	SelectorDepth       int      `yaml:"selector-depth,omitempty"`
	XMLSize             Size     `yaml:"xml-size,omitempty"`
	XMLDepth            int      `yaml:"xml-depth,omitempty"`
	Connections         int      `yaml:"connections,omitempty"`
	LoginTimeout        Duration `yaml:"login-timeout,omitempty"`
	LoginSize           Size     `yaml:"login-size,omitempty"`
	StallTimeout        Duration `yaml:"stall-timeout,omitempty"`
	Destinations        int      `yaml:"destinations,omitempty"`
	Consumers           int      `yaml:"consumers,omitempty"`
	TransactionMessages int      `yaml:"transaction-messages,omitempty"`
	DuplicateKeys       int      `yaml:"duplicate-keys,omitempty"`
	Memory              Size     `yaml:"memory,omitempty"`
	Store               Size     `yaml:"store,omitempty"`
	Scratch             Size     `yaml:"scratch,omitempty"`
	FreeDisk            Size     `yaml:"free-disk,omitempty"`
}

// Log says what is logged, and how.
type Log struct {
	Level  string `yaml:"level,omitempty"  oneof:"debug info warn error"`
	Format string `yaml:"format,omitempty" oneof:"text json"`
}

// LevelOr returns the level, or the given one if none is set.
func (l Log) LevelOr(level slog.Level) slog.Level {
	var set slog.Level
	if set.UnmarshalText([]byte(l.Level)) != nil {
		return level
	}
	return set
}

// DefaultData is the data directory of a broker that is given none.
const DefaultData = "tidings-data"

// DataDirectory returns where the broker keeps its messages.
func (c *Config) DataDirectory() string { return cmp.Or(c.Data, DefaultData) }

// Load reads a file. Paths in it are relative to its directory. The result needs
// a [Config.Check] once flags have had their say.
func Load(file string) (*Config, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	c, err := Parse(file, text)
	if err != nil {
		return nil, err
	}
	for _, path := range []*string{&c.Data, &c.TLS.Certificate, &c.TLS.Key, &c.TLS.ClientCA, &c.Bus.Credentials} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(file), *path)
		}
	}
	return c, nil
}
