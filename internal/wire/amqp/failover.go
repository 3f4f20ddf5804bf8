package amqp

import (
	"net"
	"strconv"
)

// The property of an open in which Qpid JMS looks for other servers, and the keys of each.
const (
	failoverServerList Symbol = "failover-server-list"
	networkHostKey     Symbol = "network-host"
	portKey            Symbol = "port"
	hostnameKey        Symbol = "hostname"
)

// WithFailoverServers adds the servers, each a host and port, to the properties of an
// open. A client is to ask them for the given virtual host.
func (m Map) WithFailoverServers(servers []string, virtualHost string) Map {
	var list []any
	for _, server := range servers {
		host, portText, _ := net.SplitHostPort(server)
		if port, err := strconv.ParseUint(portText, 10, 16); err == nil {
			list = append(list, Map{{networkHostKey, host}, {portKey, int32(port)}, {hostnameKey, virtualHost}})
		}
	}
	if len(list) == 0 {
		return m
	}
	return append(m, Pair{failoverServerList, list})
}

// FailoverServers returns the hosts and ports that [Map.WithFailoverServers] added.
func (m Map) FailoverServers() (servers []string) {
	list, _ := m.Get(failoverServerList).([]any)
	for _, item := range list {
		server, _ := item.(Map)
		if host, port := server.Text(networkHostKey), server.Int(portKey); host != "" && port > 0 {
			servers = append(servers, net.JoinHostPort(host, strconv.FormatInt(port, 10)))
		}
	}
	return servers
}
