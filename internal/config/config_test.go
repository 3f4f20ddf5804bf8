package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

const hash = "$2a$04$abcdefghijklmnopqrstuuabcdefghijklmnopqrstuvwxyz01234"

const example = `queues:
  ep.orders.Reçu:
  "ep.>": {max-deliveries: 7, retry-delays: [1s, 5m], dead-letter: "queue:Dead", ack-deadline: 1h, group-by: order, max-messages: 1_000}
subscriptions:
  fulfilment: {topic: /my/orders, selector: "type = 'CREATED'", suppressible: true, correlate: GROUPID}
routes:
  - from: incoming
    selector: GROUPID BETWEEN 100 AND 199
    to: topic:/my/orders
    keep: true
virtual-topics: [{prefix: Worker.*.}]
factories:
  integration:
    users: [integration]
    listen: {openwire: 127.0.0.1:61626}
    share: {durable: always, non-durable: in-cluster}
    cluster: servers
    scope: instance
    linger: 30s
subscription-expiry: 7d
limits: {message-size: 1.5 MiB, consumers: 9}
`

func check(text string) (*config.Config, error) {
	c, err := config.Parse("t.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return c, c.Check()
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := check(text)
	require.NoError(t, err)
	return c
}

func TestEveryKeyReachesItsSetting(t *testing.T) {
	c := parse(t, example)
	assert.Equal(t, engine.Settings{
		Queues: []engine.QueueRule{
			{Pattern: "ep.>", Policy: engine.QueuePolicy{
				MaxDeliveries: 7, RetryDelays: []time.Duration{time.Second, 5 * time.Minute},
				DeadLetter: "Dead", AckDeadline: time.Hour, GroupBy: "order", MaxMessages: 1000,
			}},
			{Pattern: "ep.orders.Reçu"},
		},
		Subscriptions: []engine.SubscriptionRule{
			{Name: "fulfilment", Topic: "my/orders", Selector: "type = 'CREATED'", Suppressible: true, Correlate: "GROUPID"},
		},
		Routes: []engine.Route{{
			From: message.Destination{Name: "incoming"}, Selector: "GROUPID BETWEEN 100 AND 199",
			To: []message.Destination{{Kind: message.Topic, Name: "my/orders"}}, Keep: true,
		}},
		VirtualTopics:      []engine.VirtualTopic{{Topics: "VirtualTopic.>", Prefix: "Worker.*."}},
		SubscriptionExpiry: 7 * 24 * time.Hour,
		Limits:             engine.Limits{Consumers: 9},
	}, c.Engine())
	assert.Equal(t, broker.Settings{
		SpoolDirectory: c.DataDirectory(),
		Limits:         broker.Limits{MessageBytes: 3 << 19, MemoryBytes: c.MemoryLimit()},
		Factories: []broker.Factory{{Users: []string{"integration"}, Target: broker.Target{Engine: broker.MainEngine}, Factory: engine.Factory{
			Name: "integration", ShareDurable: engine.ShareAlways, ShareNonDurable: engine.ShareInCluster,
			Cluster: "servers", Scope: engine.ScopeInstance, Linger: 30 * time.Second,
		}}},
	}, c.Broker())
	assert.Contains(t, c.Listeners(),
		config.Listener{Listener: broker.Listener{Protocol: config.OpenWire, Factory: "integration"}, Address: "127.0.0.1:61626"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := parse(t, example)
	var written strings.Builder
	require.NoError(t, want.Write(&written))
	for name, text := range map[string]string{
		"byte order mark": "\uFEFF" + example,
		"CRLF":            strings.ReplaceAll(example, "\n", "\r\n"),
		"blank lines":     strings.ReplaceAll(example, "\n", "\n\n"),
		"separators":      "---\n" + example + "---\n",
		"letter case":     strings.NewReplacer("queues", "Queues", "always", "ALWAYS", "30s", "30S", "true", "True").Replace(example),
		"as written back": written.String(),
	} {
		got := parse(t, text)
		assert.Equal(t, want.Engine(), got.Engine(), name)
		assert.Equal(t, want.Broker(), got.Broker(), name)
	}
}

func TestAnchorsShareSettings(t *testing.T) {
	c := parse(t, "queues:\n  a: &a {max-deliveries: 2, dead-letter: d}\n  b: *a\n  c: {<<: *a, max-deliveries: 3}")
	assert.Equal(t, c.Queues["a"], c.Queues["b"])
	assert.Equal(t, config.Queue{MaxDeliveries: 3, DeadLetter: "d"}, c.Queues["c"])
}

func TestErrorsGiveLineKeyAndRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"queues:\n  ep.>:\n    max-delivery: 3":                            `t.yaml:3: queues."ep.>".max-delivery: unknown key; the keys here are max-deliveries,`,
		"queues:\n  a: {}\n  a: {}":                                        `t.yaml:3: queues.a: already set on line 2`,
		"queues:\n  a: {}\n  queue:a: {}":                                  `t.yaml:3: queues.queue:a: this names the same queues as "a"`,
		"queues:\n  a: {retry-delays: [1s,\n    5]}":                       `t.yaml:3: queues.a.retry-delays[2]: "5" is not a duration; write a number and a unit`,
		"queues: {a: {max-deliveries: 0}}":                                 `t.yaml:1: queues.a.max-deliveries: "0" is not a count`,
		"queues: {a: {dead-letter: 'dead.*'}}":                             "could be several queues",
		"virtual-topics: [{prefix: Worker.*}]":                             "with a final dot",
		"limits: {memory: 512}":                                            "512B is too little",
		"queues: [a, b]":                                                   "t.yaml:1: queues: expected keys with values",
		"queues: {a.>.b: {}}":                                              "the > is no wildcard",
		"queues: {'topic:a': {}}":                                          `"topic:a" is a topic, which is not possible here`,
		"\nsubscriptions:\n  s: {selector: a = 1}":                         "t.yaml:3: subscriptions.s.topic: a name is missing",
		"subscriptions:\n  s:\n    topic: t\n    selector: a =":            "t.yaml:4: subscriptions.s.selector: ",
		"routes:\n- {from: a}":                                             "t.yaml:2: routes[1].to: the route leads nowhere",
		"routes:\n- {from: a, to: 'Topic:b'}":                              "write the prefix once, as topic:",
		"\nroutes:\n- {from: a, to: b}\n- {from: b, to: a}":                "t.yaml:2: routes: ",
		"factories: {f: {scope: node}}":                                    `factories.f.scope: "node" is not one of cluster, instance`,
		"factories: {f: {share: {durable: in-cluster}}}":                   "set factories.f.cluster",
		"factories: {f: {listen: {amqp: '127.0.0.1:5672'}}}":               "is also the address of listen.amqp",
		"limits: {store: '1,5GB'}":                                         `limits.store: "1,5GB" is not a size`,
		"limits: {message-size: 3GiB}":                                     "set at most 1GiB",
		"listen: {amqp: 5672}":                                             `listen.amqp[1]: "5672" is not an address`,
		"listen: {amqp: ':5672'}":                                          "can be reached from other machines, and the broker has no users",
		"tls: {certificate: c.pem}":                                        "needs both certificate and key",
		"users: {a: {admin: true}}":                                        "users.a: the user cannot log in",
		"users: {a: {certificate: a}}":                                     "set tls.client-ca",
		"allow-anonymous: maybe":                                           `"maybe" is neither true nor false`,
		"allow-anonymous: true\nusers: {a: {password-hash: " + hash + "}}": "add a user named anonymous",
		"data: a\n---\ndata: b":                                            "t.yaml:2: a second YAML document",
		"queues:\n\ta: {}":                                                 "t.yaml:2: found character that cannot start any token; save the file as UTF-8, indent with spaces",
	} {
		_, err := check(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestErrorsKeepPasswordsToThemselves(t *testing.T) {
	for _, key := range []string{"password", "password-hash"} {
		_, err := check("users: {a: {" + key + ": opensesame}}")
		require.ErrorContains(t, err, "users.a."+key)
		assert.NotContains(t, err.Error(), "opensesame")
	}
}

func TestOtherMachinesNeedUsersOrConsent(t *testing.T) {
	parse(t, "listen: {amqp: '0.0.0.0:5672'}\nallow-anonymous: true")
	parse(t, "listen: {amqp: '0.0.0.0:5672'}\nusers: {a: {password-hash: "+hash+"}}")
	parse(t, "listen: {amqp: ['localhost:1', '[::1]:2'], stomp: off}")
}

func TestCertificateSecuresEveryListenerUnlessExempted(t *testing.T) {
	c := parse(t, "tls: {certificate: c, key: k}\nlisten: {stomp: 'tcp://127.0.0.1:1'}")
	require.Len(t, c.Listeners(), len(config.Protocols))
	for _, l := range c.Listeners() {
		assert.Equal(t, l.Protocol != config.STOMP, l.TLS, l.Protocol)
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tidings.yaml")
	require.NoError(t, os.WriteFile(file, []byte("data: store"), 0o600))
	c, err := config.Load(file)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(filepath.Dir(file), "store"), c.DataDirectory())
}

func TestSavingAUserKeepsTheRestOfTheFile(t *testing.T) {
	for _, text := range []string{"# kept\n", "# kept\nUsers:\n", "queues:\n  a: {} # kept\nusers: {}\n", "\uFEFF# kept\r\ndata: d\r\n"} {
		file := filepath.Join(t.TempDir(), "tidings.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		user := config.User{PasswordHash: hash, Send: config.Everywhere}
		require.NoError(t, config.SaveUser(file, "123", &user))
		require.NoError(t, config.SaveUser(file, "gone", &user))
		require.NoError(t, config.SaveUser(file, "gone", nil))
		require.ErrorContains(t, config.SaveUser(file, "broken", &config.User{}), "is unchanged")

		c, err := config.Load(file)
		require.NoError(t, err)
		assert.Equal(t, map[string]config.User{"123": user}, c.Users)
		saved, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, 1, strings.Count(string(saved), "# kept"), "%q became\n%s", text, saved)
	}
}
