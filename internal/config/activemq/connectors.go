package activemq

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/config"
)

// protocols has the protocol of each transport, by the first part of its scheme.
var protocols = map[string]string{
	"tcp": config.OpenWire, "nio": config.OpenWire, "ssl": config.OpenWire, "auto": config.OpenWire,
	"amqp": config.AMQP, "stomp": config.STOMP,
}

type connector struct {
	protocol, address string
	secure            bool
}

// importConnectors runs after the users are known, as they decide what may be exposed.
func (m *importer) importConnectors(broker *element) {
	var connectors []connector
	for _, e := range broker.all("transportConnector") {
		if c, ok := m.importConnector(e); ok {
			connectors = append(connectors, c)
		}
	}
	for _, c := range connectors {
		if m.config.TLS.Certificate != "" && !c.secure {
			c.address = "tcp://" + c.address
		}
		addresses := m.config.Listen.Of(c.protocol)
		*addresses = append(*addresses, c.address)
	}
}

func (m *importer) importConnector(e *element) (c connector, ok bool) {
	if e.unresolved("uri") {
		m.leave(e, unresolvedAdvice)
		return c, false
	}
	e.text("name")
	uri, err := url.Parse(strings.Join(strings.Fields(e.text("uri")), ""))
	if err != nil {
		m.leave(e, "not carried over, as its uri is not valid")
		return c, false
	}
	transports := strings.Split(uri.Scheme, "+")
	if c.protocol = protocols[transports[0]]; c.protocol == "" || uri.Port() == "" {
		m.leave(e, "not carried over; Tidings serves OpenWire, AMQP and STOMP on TCP ports, and STOMP over WebSocket at /stomp on its HTTP port")
		return c, false
	}
	if transports[0] == "auto" {
		m.notef(e, "this port now serves only OpenWire; give AMQP and STOMP clients their own")
	}
	if c.secure = slices.Contains(transports, "ssl"); c.secure {
		m.config.TLS.Certificate, m.config.TLS.Key = "broker.crt", "broker.key"
		m.notef(e, "put the certificate in broker.crt and its key in broker.key, as PEM, beside the configuration")
	}
	if c.address = uri.Host; m.config.CheckExposure(c.address) != nil {
		c.address = net.JoinHostPort("127.0.0.1", uri.Port())
		m.notef(e, "listens on %s instead of %s, as there are no users; add some, or set allow-anonymous", c.address, uri.Host)
	}
	m.importTransportOptions(e, uri.Query())
	return c, true
}

func (m *importer) importTransportOptions(e *element, options url.Values) {
	limits := &m.config.Limits
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(name)
		count, _ := strconv.ParseUint(value, 10, 30) // too large a value is clamped
		switch option := strings.TrimPrefix(strings.ToLower(name), "transport."); {
		case option == "maximumconnections" && count > 0:
			limits.Connections += int(count) // Tidings counts over all listeners
		case option == "wireformat.maxframesize" && count > 0:
			limits.MessageSize = max(limits.MessageSize, config.Size(count))
		case (option == "needclientauth" || option == "wantclientauth") && value == "true" && m.config.TLS.Certificate != "":
			m.config.TLS.ClientCA = "clients.crt"
			m.config.TLS.RequireClientCertificate = m.config.TLS.RequireClientCertificate || option == "needclientauth"
			m.notef(e, "put the authorities of the trust store in clients.crt, as PEM; %s now holds for every TLS listener", name)
		default:
			m.notef(e, "the option %s is not carried over", name)
		}
	}
}
