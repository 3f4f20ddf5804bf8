// Package relay gives the nodes of a bus byte streams to each other, over NATS.
//
// A stream delivers its bytes in order and without a gap, or else it fails. It
// fails at once when NATS knows that the other node has gone, and after four seconds
// of silence otherwise. A reader that falls behind holds up only its own stream.
//
// All streams that one node opens to another share a link, which yamux divides.
package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
	"github.com/nats-io/nats.go"
)

// A Switch is one node's end of all its streams. Its methods are goroutine-safe.
type Switch struct {
	nats         *nats.Conn
	node         string
	serve        func(*Stream)
	log          *slog.Logger
	subscription *nats.Subscription
	running      sync.WaitGroup

	mu      sync.Mutex
	links   map[string]*link          // by id; nil once closed
	dialled map[string]*yamux.Session // by node
}

func subject(node, linkID string) string { return "tidings.link." + node + "." + linkID }

// Open starts a node's switch. Each stream that another node opens is passed to
// serve on a goroutine of its own, and closed when that returns.
func Open(nc *nats.Conn, node string, serve func(*Stream), log *slog.Logger) (s *Switch, err error) {
	s = &Switch{nats: nc, node: node, serve: serve, log: log, links: map[string]*link{}, dialled: map[string]*yamux.Session{}}
	s.subscription, err = nc.Subscribe(subject(node, "*"), s.receive)
	return s, err
}

// Close breaks all streams, and waits for the calls of serve.
func (s *Switch) Close() {
	_ = s.subscription.Unsubscribe() // fails only if NATS is closed
	s.mu.Lock()
	for _, l := range s.links {
		_ = l.Close()
	}
	s.links = nil
	s.mu.Unlock()
	s.running.Wait()
}

// Dial opens a stream to a node. If that node is not there, the stream soon fails.
func (s *Switch) Dial(ctx context.Context, node string) (*Stream, error) {
	session, err := s.sessionWith(node)
	if err == nil {
		var stream *yamux.Stream
		if stream, err = session.OpenStream(ctx); err == nil {
			return &Stream{stream}, nil
		}
	}
	return nil, fmt.Errorf("reach the node %s: %w", node, err)
}

func (s *Switch) sessionWith(node string) (*yamux.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links == nil {
		return nil, net.ErrClosed
	}
	if session := s.dialled[node]; session != nil && !session.IsClosed() {
		return session, nil
	}
	id := rand.Text()
	l := newLink(s.nats, subject(s.node, id), subject(node, id))
	if err := l.send(kindOpen, nil); err != nil {
		return nil, err
	}
	s.dialled[node] = s.start(id, l, yamux.Client)
	return s.dialled[node], nil
}

func (s *Switch) receive(m *nats.Msg) {
	id, p := m.Subject[strings.LastIndexByte(m.Subject, '.')+1:], parsePacket(m.Data)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch l := s.links[id]; {
	case l != nil:
		l.receive(p)
	case p.kind == kindOpen && s.links != nil:
		s.start(id, newLink(s.nats, m.Subject, m.Reply), yamux.Server)
	case p.kind != kindClose:
		_ = m.Respond(packet{kind: kindClose}.append(nil)) // failing that, the peer notices the silence
	}
}

type role func(net.Conn, *yamux.Config, func() (yamux.MemoryManager, error)) (*yamux.Session, error)

// start runs a link until it fails. The caller holds the lock.
func (s *Switch) start(id string, l *link, as role) *yamux.Session {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput, config.ReadBufSize = false, io.Discard, 0
	config.MaxIncomingStreams, config.MaxStreamWindowSize = math.MaxUint32, windowBytes/2 // the broker limits connections
	session, _ := as(linkConn{l}, config, nil)                                            // fails only for a bad config
	s.links[id] = l
	s.running.Go(l.beat)
	s.running.Go(func() {
		s.accept(session)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.links, id)
	})
	return session
}

func (s *Switch) accept(session *yamux.Session) {
	defer session.Close()
	for {
		accepted, err := session.AcceptStream()
		if err != nil {
			if errors.Is(err, errLoss) || errors.Is(err, errSilent) {
				s.log.Warn("a link between nodes broke, with the clients relayed over it", "link", session.RemoteAddr(), "cause", err)
			}
			return
		}
		s.running.Go(func() {
			stream := &Stream{accepted}
			defer stream.Close()
			s.serve(stream)
		})
	}
}

// A linkConn is a link as yamux wants it. It needs no deadlines, since a link that
// makes no progress fails by itself.
type linkConn struct{ *link }

func (c linkConn) LocalAddr() net.Addr            { return address(c.own) }
func (c linkConn) RemoteAddr() net.Addr           { return address(c.peer) }
func (linkConn) SetDeadline(time.Time) error      { return nil }
func (linkConn) SetReadDeadline(time.Time) error  { return nil }
func (linkConn) SetWriteDeadline(time.Time) error { return nil }

// An address is a NATS subject.
type address string

func (address) Network() string  { return "nats" }
func (a address) String() string { return string(a) }
