package amqp

import (
	"crypto/rand"
	"errors"
	"math"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// generatedID is the container-id that Qpid JMS makes up when it has no client id. It
// is unique to one JMS connection and the same on each reconnect.
var generatedID = regexp.MustCompile(`^ID:(.*:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:[0-9]+$`)

// identify says who an open is from. Its container-id is the client id, which only a
// client that asks for sole-connection-for-container has to itself.
func identify(p *wire.Open) engine.Client {
	client := engine.Client{
		Protocol:     "amqp",
		ID:           p.Properties.Text(wire.ConnectionIDProperty),
		Instance:     p.Properties.Text(wire.InstanceProperty),
		ClientID:     p.ContainerID,
		RepeatableID: !slices.Contains(p.DesiredCapabilities, wire.SoleConnection),
	}
	client.Failover = client.ID != ""
	if client.ID == "" && !client.RepeatableID && generatedID.MatchString(p.ContainerID) {
		client.ID, client.ClientID = p.ContainerID, ""
	}
	return client
}

// claimSilence is the idle-time-out that the holder of a client id is given. Clients
// send at least twice as often.
const claimSilence = 5 * time.Second

// A claim is a connection's hold on a client id, where that id is all that identifies
// the client. A reconnect and a second client then look alike, and only the holder can
// tell them apart, by showing that it lives. So the holder must send heart-beats often.
// Missing them costs it nothing, until the same user asks for the same id.
//
// The methods do nothing on a nil claim.
type claim struct {
	key          claimKey
	connectionID string
	// silentSince is a time since started. Other connections read it.
	silentSince atomic.Int64
}

type claimKey struct {
	broker   *broker.Broker
	clientID string
}

var (
	claims  sync.Map // from claimKey to *claim
	started = time.Now()
)

// hearing covers the time in which the broker is too busy with a client to read more.
func (h *claim) hearing() {
	if h != nil {
		h.silentSince.Store(math.MaxInt64)
	}
}

func (h *claim) heard() {
	if h != nil {
		h.silentSince.Store(int64(time.Since(started)))
	}
}

func (h *claim) drop() {
	if h != nil {
		claims.CompareAndDelete(h.key, h)
	}
}

// contest returns the id of the connection that holds a client id, if it has stopped
// sending heart-beats. Of several contenders only the first is told.
func contest(key claimKey) (connectionID string, won bool) {
	entry, _ := claims.Load(key)
	h, ok := entry.(*claim)
	if !ok {
		return "", false
	}
	now, since := int64(time.Since(started)), h.silentSince.Load()
	return h.connectionID, time.Duration(now-since) >= claimSilence && h.silentSince.CompareAndSwap(since, now)
}

func (c *connection) connect(login broker.Login) (err error) {
	client := &login.Client
	if client.ID != "" || client.ClientID == "" || client.RepeatableID {
		c.engine, err = c.socket.Connect(login)
		return err
	}
	key := claimKey{c.socket.Broker(), client.ClientID}
	client.ID = "ID:" + rand.Text()
	if c.engine, err = c.socket.Connect(login); errors.Is(err, engine.ErrClientID) {
		refusal, won := err, false
		if client.ID, won = contest(key); !won {
			return refusal
		}
		// Connecting under the holder's own id makes the engine evict it, unless it
		// is another user's.
		if c.engine, err = c.socket.Connect(login); errors.Is(err, engine.ErrForbidden) {
			return refusal
		}
	}
	if err == nil {
		c.claim = &claim{key: key, connectionID: client.ID}
		c.claim.hearing()
		claims.Store(key, c.claim)
	}
	return err
}
