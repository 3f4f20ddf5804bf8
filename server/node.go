package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/bus"
	"github.com/tidings-mq/tidings/internal/bus/cluster"
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/wait"
)

func clusterOptions(c *Config) cluster.Options {
	return cluster.Options{
		Node: c.Bus.Node, Data: c.DataDirectory(),
		Listen: c.Bus.Listen, Advertise: c.Bus.Advertise, Peers: c.Bus.Peers, Credentials: c.Bus.Credentials,
		URL: c.Bus.NATS, SystemURL: c.Bus.NATSSystem, HasUsers: len(c.Users) > 0,
		StoreBytes: int64(c.Limits.Store), ScratchBytes: int64(c.Limits.Scratch), MinFreeBytes: int64(c.Limits.FreeDisk),
	}
}

func busSettings(c *Config) bus.Settings {
	s := bus.Settings{Prefer: map[string][]string{}, Digest: sharedDigest(c)}
	for _, name := range c.EngineNames() {
		s.Prefer[name] = c.Engines[name].Prefer
	}
	return s
}

// sharedDigest stands for the settings that decide where messages go, which are
// wrong if they differ between nodes.
func sharedDigest(c *Config) string {
	factories := maps.Clone(c.Factories)
	for name, f := range factories {
		f.Listen = config.Messaging{}
		factories[name] = f
	}
	text, _ := json.Marshal([]any{factories, c.Queues, c.Subscriptions, c.Routes, c.VirtualTopics, c.Engines}) // plain fields only
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// joinBus makes the server a node, which stands by for every engine. When ctx ends,
// it hands over those that it serves, and only then lets go of the clients that it relays.
func (s *Server) joinBus(ctx context.Context, c *Config) (err error) {
	o := bus.Options{Options: clusterOptions(c), Version: Version(), Listeners: s.publicListeners(c), Serve: s.serveRelayed}
	o.Log = s.log
	if s.node, err = bus.Join(ctx, o, busSettings(c)); err != nil {
		return err
	}
	s.broker.JoinBus(s.node)
	s.admin.JoinBus(s.node)
	s.log.Info("joined the bus", "node", c.Bus.Node, "version", Version(), "data", c.DataDirectory())
	s.standByForAll(ctx, c)
	s.engines.Go(func() {
		select {
		case err := <-s.node.Failed():
			s.failed <- err
		case <-ctx.Done():
		}
	})
	return nil
}

// publicListeners says where clients can be sent. It takes bus.client-host to name a
// listener on all interfaces, or one whose certificate may not cover its IP address.
func (s *Server) publicListeners(c *Config) (public []bus.Listener) {
	for _, l := range s.listeners {
		host, _, _ := net.SplitHostPort(l.Address)
		_, port, _ := net.SplitHostPort(l.socket.Addr().String())
		switch ip := net.ParseIP(host); {
		case c.Bus.ClientHost != "" && (l.TLS || !broker.IsLoopback(host)):
			host = c.Bus.ClientHost
		case ip.IsUnspecified() || ip != nil && l.TLS:
			host = ""
		}
		if host != "" {
			public = append(public, bus.Listener{Listener: l.Listener.Listener, Address: net.JoinHostPort(host, port), TLS: l.TLS})
		}
	}
	return public
}

// standByForAll starts to stand by for the engines that are new.
func (s *Server) standByForAll(ctx context.Context, c *Config) {
	for _, name := range c.EngineNames() {
		if _, known := s.states.LoadOrStore(name, &state{down: errElsewhere}); !known {
			s.engines.Go(func() { s.standBy(ctx, name) })
		}
	}
}

// standBy serves an engine whenever this node wins its log, until ctx ends.
func (s *Server) standBy(ctx context.Context, name string) {
	log := s.log.With("engine", name)
	for delay := firstReopenDelay; ctx.Err() == nil; wait.For(ctx, delay) {
		tenure, opened, err := s.takeOver(ctx, name)
		if err != nil {
			if delay = min(2*delay, maxReopenDelay); ctx.Err() == nil {
				s.node.Obstruct(name, err)
				log.Error("the engine cannot be opened on this node", "cause", err)
			}
			continue
		}
		delay = firstReopenDelay
		log.Info("the engine is active on this node", "epoch", tenure.Epoch())
		switch err := s.hold(ctx, tenure, opened); {
		case errors.Is(err, bus.ErrMoving):
			log.Info("the engine has left this node", "cause", err)
		case err != nil:
			log.Warn("the engine has stopped on this node", "cause", err)
		}
	}
}

func (s *Server) takeOver(ctx context.Context, name string) (*bus.Tenure, *store, error) {
	tenure, err := s.node.Acquire(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	opened, err := s.openStore(name, tenure)
	return tenure, opened, err
}

// hold runs an engine until its log fails, it should move or ctx ends, and closes it.
// The bus hears that it has stopped before its clients do, so they wait for the next node.
func (s *Server) hold(ctx context.Context, tenure *bus.Tenure, st *store) (err error) {
	holding, endHolding := context.WithCancel(ctx)
	running, endRunning := context.WithCancel(context.WithoutCancel(ctx))
	var failure, cutOff error
	var helpers sync.WaitGroup
	helpers.Go(func() {
		defer endHolding()
		failure = st.engine.Run(running)
	})
	helpers.Go(func() {
		defer endHolding()
		cutOff = tenure.Exchange(holding, st.engine)
	})
	err = tenure.Hold(holding, st.engine, func() error { return s.healthOf(st) })
	endHolding()
	endRunning()
	helpers.Wait()
	s.states.Store(st.name, &state{down: errElsewhere})
	return cmp.Or(failure, cutOff, errors.Join(st.close(), err))
}
