package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/gateway/amqp"
	"github.com/tidings-mq/tidings/internal/gateway/openwire"
	"github.com/tidings-mq/tidings/internal/gateway/stomp"
)

// gateways starts a session for each messaging protocol.
var gateways = map[string]func(*gateway.Socket) gateway.Session{
	config.AMQP:     amqp.NewSession,
	config.OpenWire: openwire.NewSession,
	config.STOMP:    stomp.NewSession,
}

// acceptRetryDelay is the pause after a failed accept, which usually means that
// the process has run out of file descriptors.
const acceptRetryDelay = time.Second

type listener struct {
	config.Listener

	socket net.Listener
}

// Address returns the host and port of the broker's first listener for a protocol,
// or "" if there is none. It has the real port where port 0 was asked for.
func (s *Server) Address(protocol string) string { return s.FactoryAddress("", protocol) }

// FactoryAddress is like [Server.Address] for the listeners of a factory.
func (s *Server) FactoryAddress(factory, protocol string) string {
	for _, l := range s.listeners {
		if l.Factory == factory && l.Protocol == protocol {
			return l.socket.Addr().String()
		}
	}
	return ""
}

// bind opens the listeners, which close when ctx ends.
func (s *Server) bind(ctx context.Context, wanted []config.Listener) error {
	webs := 0
	for _, l := range wanted {
		if l.Protocol == HTTP {
			webs++
		}
	}
	for _, l := range wanted {
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.Address)
		if err != nil {
			return fmt.Errorf("the %s listener: %w; choose another address, or off", l.Protocol, err)
		}
		if l.Protocol == HTTP { // the broker counts the other protocols' sockets
			socket = netutil.LimitListener(socket, min(s.broker.Limits().Connections, max(s.budget.http/webs, 1)))
		}
		if l.TLS {
			socket = tls.NewListener(socket, s.secrets.listenerConfig())
		}
		s.listeners = append(s.listeners, &listener{l, socket})
		s.running.Go(func() {
			<-ctx.Done()
			_ = socket.Close()
		})
		log := s.log
		if l.Factory != "" {
			log = log.With("factory", l.Factory)
		}
		log.Info("listening", "protocol", l.Protocol, "address", socket.Addr().String(), "tls", l.TLS)
	}
	return nil
}

func (s *Server) serveMessaging() {
	places := make(chan struct{}, s.budget.messaging)
	for _, l := range s.listeners {
		if l.Protocol != HTTP {
			s.running.Go(func() { s.accept(l, places) })
		}
	}
}

// accept waits for one of the places before it takes a further socket.
func (s *Server) accept(l *listener, places chan struct{}) {
	for {
		conn, err := l.socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.log.Error("cannot accept clients; check the limit on open files", "protocol", l.Protocol, "cause", err)
			time.Sleep(acceptRetryDelay)
		default:
			places <- struct{}{}
			go func() {
				s.serveClient(conn, l.Listener.Listener)
				<-places
			}()
		}
	}
}

// serveClient runs one client to its end. While the server starts or stops it hangs up
// at once, which a failover client takes as a reason to try again.
func (s *Server) serveClient(conn net.Conn, door broker.Listener) {
	if !s.serving.Load() || !s.clients.enter() {
		_ = conn.Close()
		return
	}
	defer s.clients.inside.Done()
	gateway.Serve(s.clients.ctx, conn, s.broker, door, gateways[door.Protocol])
}

// A crowd is the clients that have dialled a server.
type crowd struct {
	mu      sync.Mutex      // orders new clients before the wait for them
	ctx     context.Context // ends when the clients must go
	dismiss context.CancelFunc
	inside  sync.WaitGroup
}

// enter counts a client in, unless the server is closing.
func (c *crowd) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.inside.Add(1)
	return true
}

func (c *crowd) disperse() {
	c.mu.Lock()
	c.dismiss()
	c.mu.Unlock()
	c.inside.Wait()
}
