package openwire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// newOffer returns the options that the broker offers. Tight frames with the id
// cache are the ones that cost the Java client least to read and write.
//
// The limit on messages is not announced. A client that refuses an oversize send
// by itself has already entered that send's ids in its cache, and then refers to
// slots that the broker was never given.
func newOffer() *wire.WireFormatInfo {
	return &wire.WireFormatInfo{
		Format:        wire.Format{Version: wire.Version, Tight: true, CacheSlots: 256},
		NoDelay:       true,
		MaxInactivity: 30 * time.Second,
		InitialDelay:  10 * time.Second,
		MaxFrameSize:  math.MaxInt32,
		ProviderName:  "Tidings",
	}
}

func (s *session) shakeHands(client *wire.WireFormatInfo) error {
	if client.Version < wire.OldestVersion {
		return fmt.Errorf("the client speaks OpenWire %d; upgrade it to one that speaks %d or later",
			client.Version, wire.OldestVersion)
	}
	storeID, err := s.socket.StoreID()
	if err != nil {
		return err
	}
	offer := newOffer()
	format := offer.Agree(client)
	s.decoder.SetFormat(format)
	s.encoder.SetFormat(format)
	s.jmsPackage = jmsPackageOf(client.ProviderVersion)
	s.write(&wire.BrokerInfo{Broker: wire.ID{Type: wire.TypeBrokerID, Name: storeID}, Name: "tidings"})

	// A client is silent during the initial delay, and Classic notices silence only
	// after up to two periods, so clients count on more than one.
	if period := min(offer.MaxInactivity, client.MaxInactivity); period > 0 {
		grace := max(period/2, min(offer.InitialDelay, client.InitialDelay))
		s.socket.KeepAlive(period+grace, period/3, s.sendKeepAlive)
	}
	return nil
}

func (s *session) sendKeepAlive() { s.write(&wire.Signal{Kind: wire.TypeKeepAliveInfo}) }

// jmsPackageOf goes by the client's version: ActiveMQ 6 moved to Jakarta's names.
func jmsPackageOf(version string) string {
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n >= 6 {
		return "jakarta.jms."
	}
	return "javax.jms."
}

// announceNodes tells a failover client of the nodes of the bus.
func (s *session) announceNodes() {
	visitor, scheme := s.socket.Visitor(), "tcp://"
	if visitor.TLS {
		scheme = "ssl://"
	}
	if nodes := visitor.Nodes(); len(nodes) > 0 && s.connection.failover {
		s.write(&wire.ConnectionControl{FaultTolerant: true, Brokers: scheme + strings.Join(nodes, ","+scheme)})
	}
}

func (s *session) logIn(info *wire.ConnectionInfo) error {
	if s.loggedIn() {
		if info.Connection != s.connection.id {
			return errors.New("the client logged in twice on one socket")
		}
		s.respond(info.Header)
		return nil
	}
	conn, err := s.socket.Connect(broker.Login{User: info.User, Password: info.Password, Client: engine.Client{
		ID:       info.Connection.Name,
		ClientID: info.ClientID,
		Failover: info.FaultTolerant || info.Reconnect,
		Protocol: "openwire",
	}})
	if err == nil {
		s.connection = newConnection(s, conn, info)
		s.announceNodes()
		s.respond(info.Header)
		return nil
	}
	if !errors.Is(err, engine.ErrUnavailable) { // for that, a failover client should just try again
		s.refuse(info.Header, err)
	}
	if errors.Is(err, engine.ErrClientID) && !info.Reconnect {
		return nil // the application may try another client id
	}
	return err
}
