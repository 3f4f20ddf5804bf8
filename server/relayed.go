package server

import (
	"net"
	"sync"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus/relay"
	"github.com/tidings-mq/tidings/internal/gateway"
)

// serveRelayed serves a client that has dialled another node.
func (s *Server) serveRelayed(stream *relay.Stream, p broker.Passport) {
	if newSession := gateways[p.Protocol]; newSession != nil {
		gateway.ServeRelayed(s.clients.ctx, stream, s.broker, p, newSession)
		return
	}
	conn := &relayedConn{Conn: stream, passport: p, closed: make(chan struct{})}
	_ = s.web.Serve(&onlyConn{conn: conn}) // it ends with the connection, or with the server
}

// A relayedConn carries an HTTP request that another node has passed on.
type relayedConn struct {
	net.Conn

	passport broker.Passport
	closing  sync.Once
	closed   chan struct{}
}

func (c *relayedConn) Close() error {
	defer c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// An onlyConn is a listener that yields one connection, and ends with it.
type onlyConn struct {
	conn     *relayedConn
	accepted bool
}

func (l *onlyConn) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.conn.closed
	return nil, net.ErrClosed
}

func (l *onlyConn) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *onlyConn) Close() error   { return l.conn.Close() }
