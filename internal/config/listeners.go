package config

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/broker"
)

// The protocols, as flags, keys and logs name them.
const (
	OpenWire = "openwire"
	AMQP     = "amqp"
	STOMP    = "stomp"
	HTTP     = "http"
)

// Off is the address of a listener that is not wanted.
const Off = "off"

// Protocols lists every protocol.
var Protocols = []string{OpenWire, AMQP, STOMP, HTTP}

// DefaultAddresses are each protocol's usual port, on loopback.
var DefaultAddresses = map[string]string{
	OpenWire: "127.0.0.1:61616",
	AMQP:     "127.0.0.1:5672",
	STOMP:    "127.0.0.1:61613",
	HTTP:     "127.0.0.1:8161",
}

// A Listener is one address to accept clients on.
type Listener struct {
	broker.Listener

	// Address is a host and a port.
	Address string
	TLS     bool
}

// Of returns the field for one of [Protocols].
func (l *Listen) Of(protocol string) *[]string {
	return map[string]*[]string{OpenWire: &l.OpenWire, AMQP: &l.AMQP, STOMP: &l.STOMP, HTTP: &l.HTTP}[protocol]
}

// SetListen replaces a protocol's addresses with those from a flag or a variable.
func (c *Config) SetListen(protocol string, addresses ...string) {
	*c.Listen.Of(protocol) = addresses
	k := key("listen").child(protocol)
	for i := range addresses {
		if c.source.lines != nil {
			c.source.lines[k.item(i)] = 0
		}
	}
}

// Listeners returns the broker's own listeners, and then those of its factories.
func (c *Config) Listeners() []Listener { return c.listeners(new(report)) }

func (c *Config) listeners(r *report) []Listener {
	var all []Listener
	taken := map[string]key{}
	add := func(k key, door broker.Listener, addresses []string) {
		for i, address := range addresses {
			if strings.EqualFold(address, Off) {
				continue
			}
			l, err := c.parseListener(door, address)
			if other, twice := taken[l.Address]; err == nil && twice && !strings.HasSuffix(l.Address, ":0") {
				err = fmt.Errorf("%s is also the address of %s; give each listener its own port", l.Address, other)
			}
			r.add(k.item(i), err)
			all, taken[l.Address] = append(all, l), k
		}
	}
	for _, protocol := range Protocols {
		addresses := *c.Listen.Of(protocol)
		if len(addresses) == 0 {
			addresses = []string{DefaultAddresses[protocol]}
		}
		add(key("listen").child(protocol), broker.Listener{Protocol: protocol}, addresses)
	}
	for name, factory := range sorted(c.Factories) {
		own := Listen{Messaging: factory.Listen}
		for _, protocol := range Protocols {
			k := key("factories").child(name).child("listen").child(protocol)
			add(k, broker.Listener{Protocol: protocol, Factory: name}, *own.Of(protocol))
		}
	}
	return all
}

// parseListener gives a listener TLS whenever there is a certificate, unless its
// address asks for tcp://, so that none is left in the clear by oversight.
func (c *Config) parseListener(door broker.Listener, written string) (Listener, error) {
	address, plain := strings.CutPrefix(strings.ToLower(written), "tcp://")
	l := Listener{Listener: door, Address: address, TLS: c.TLS.Certificate != "" && !plain}
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.Contains(host, "/") {
		return l, fmt.Errorf("%q is not an address; write HOST:PORT, such as %s, or off", written, DefaultAddresses[door.Protocol])
	}
	return l, c.CheckExposure(address)
}

// CheckExposure refuses an address that other machines can reach, unless the
// operator has said who may connect.
func (c *Config) CheckExposure(address string) error {
	if len(c.Users) > 0 || c.AllowAnonymous || broker.IsLoopback(address) {
		return nil
	}
	return fmt.Errorf("%s can be reached from other machines, and the broker has no users; "+
		"add one with `tidings user add`, or let anybody in with --allow-anonymous (allow-anonymous: true)", address)
}
