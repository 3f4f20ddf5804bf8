package config

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/message"
)

// Bus makes the broker a node of a bus: with Listen and Peers on the NATS server
// that it embeds, or with NATS on a cluster that is already there.
type Bus struct {
	Node        string   `yaml:"node,omitempty"`
	Listen      string   `yaml:"listen,omitempty"`
	Advertise   string   `yaml:"advertise,omitempty"`
	Peers       []string `yaml:"peers,omitempty,flow"`
	NATS        string   `yaml:"nats,omitempty"`
	NATSSystem  string   `yaml:"nats-system,omitempty"`
	Credentials string   `yaml:"credentials,omitempty"`
	ClientHost  string   `yaml:"client-host,omitempty"`
}

// An Engine is one of a bus's messaging engines.
type Engine struct {
	Prefer []string `yaml:"prefer,omitempty,flow"`
	Queues []string `yaml:"queues,omitempty,flow"`
}

// A Target says which engine a factory's connections attach to.
type Target struct {
	Engine       string `yaml:"engine,omitempty"`
	Significance string `yaml:"significance,omitempty" oneof:"required preferred"`
}

// OnBus reports whether the broker is a node of a bus.
func (c *Config) OnBus() bool { return c.Bus.Listen != "" || c.Bus.NATS != "" }

// EngineNames returns main, and then the other engines in alphabetical order.
func (c *Config) EngineNames() []string {
	names := []string{broker.MainEngine}
	for name := range sorted(c.Engines) {
		if name != broker.MainEngine {
			names = append(names, name)
		}
	}
	return names
}

func (f Factory) target() broker.Target {
	return broker.Target{
		Engine:    cmp.Or(f.Target.Engine, f.SubscriptionHome, broker.MainEngine),
		Preferred: f.Target.Significance == "preferred",
	}
}

// Warnings returns what is valid, yet unlikely to be meant.
func (c *Config) Warnings() []*Problem {
	r := &report{source: c.source}
	for name, f := range sorted(c.Factories) {
		if target := f.target().Engine; f.SubscriptionHome != "" && target != f.SubscriptionHome {
			r.addf(key("factories").child(name).child("target"),
				"connections attach to the engine %s, where they cannot use durable or shared subscriptions, whose home is %s; "+
					"remove target.engine, or make it the same as subscription-home", target, f.SubscriptionHome)
		} else if f.SubscriptionHome != "" && f.target().Preferred {
			r.addf(key("factories").child(name).child("target"),
				"while the engine %s is down, connections fall back to another, where they cannot use durable or shared subscriptions; "+
					"remove target.significance, or give the producers a factory of their own", target)
		}
	}
	return r.problems
}

// CheckNode reports what a broker lacks to take its place on a bus. It is no part
// of [Config.Check], as nodes often share a file and differ by their flags.
func (c *Config) CheckNode() error {
	r := &report{source: c.source}
	switch b := c.Bus; {
	case c.OnBus() && b.Node == "":
		r.addf("bus.node", "each node of a bus needs a name of its own; give one, such as --node n1")
	case b.Listen != "" && len(b.Peers) == 0:
		r.addf("bus.peers", "a node must know the others; list their --bus addresses with --peers")
	case c.OnBus():
	case b.Node != "" || len(b.Peers) > 0 || b.Advertise != "":
		r.addf("bus", "the node has no way to reach its bus; add --bus HOST:PORT with --peers, or --nats URL")
	case len(c.EngineNames()) > 1:
		r.addf("engines", "a lone broker has only the engine main; make it a node with --node, --bus and --peers, or remove this key")
	}
	return r.err()
}

func (c *Config) checkBus(r *report) {
	b := c.Bus
	if b.Node != "" {
		checkName(r, "bus.node", b.Node)
	}
	if b.NATS != "" && (b.Listen != "" || b.Advertise != "" || len(b.Peers) > 0) {
		r.addf("bus.nats", "a node uses either a NATS cluster or its own server; remove --nats, or else --bus and --peers")
	}
	for k, address := range map[key]string{"bus.listen": b.Listen, "bus.advertise": b.Advertise} {
		if address != "" {
			checkNodeAddress(r, k, address)
		}
	}
	for i, peer := range b.Peers {
		checkNodeAddress(r, key("bus.peers").item(i), peer)
	}
	if b.ClientHost != "" && net.ParseIP(b.ClientHost) == nil && !hostName.MatchString(b.ClientHost) {
		r.addf("bus.client-host", "%q is not a host; write a name or an IP address, without a port", b.ClientHost)
	}
}

var (
	hostName = regexp.MustCompile(`^[\w.-]+$`)
	// plainName can be part of a NATS subject, a stream's name and a path.
	plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
)

func checkName(r *report, k key, name string) {
	if !plainName.MatchString(name) {
		r.addf(k, "%q cannot name a node or an engine; use up to 32 small letters, digits and hyphens, such as east-1", name)
	}
}

func checkNodeAddress(r *report, k key, address string) {
	host, port, _ := net.SplitHostPort(address)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || strings.Contains(host, "/") {
		r.addf(k, "%q is not a node's address; write HOST:PORT with a fixed port, such as 127.0.0.1:6222", address)
	}
}

func (c *Config) checkEngines(r *report) {
	homes := map[message.Destination]string{}
	for name, e := range sorted(c.Engines) {
		k := key("engines").child(name)
		checkName(r, k, name)
		for i, node := range e.Prefer {
			checkName(r, k.child("prefer").item(i), node)
		}
		for i, pattern := range e.Queues {
			k := k.child("queues").item(i)
			checkDestination(r, k, pattern, message.Queue)
			for _, d := range destinations([]string{pattern}) {
				if other, twice := homes[d]; twice && other != name {
					r.addf(k, "%q is also listed for the engine %s; a queue has one home", d.Name, other)
				}
				homes[d] = name
			}
		}
	}
	known := c.EngineNames()
	for name, f := range sorted(c.Factories) {
		k := key("factories").child(name)
		for k, named := range map[key]string{k.child("subscription-home"): f.SubscriptionHome, k.child("target").child("engine"): f.Target.Engine} {
			if named != "" && !slices.Contains(known, named) {
				r.addf(k, "there is no engine %q; add it under engines, or name one of: %s", named, strings.Join(known, ", "))
			}
		}
	}
}
