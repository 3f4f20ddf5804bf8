package amqp

import (
	"math"
	"regexp"
	"slices"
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

// A pulse tells whether a client keeps up its heart-beats. It is taken where the client
// id is all that identifies the client; see [engine.Client.Silent].
//
// The methods do nothing on a nil pulse.
type pulse struct {
	// silentSince is a time since started. Other connections read it.
	silentSince atomic.Int64
}

var started = time.Now()

// hearing covers the time in which the broker is too busy with a client to read more.
func (p *pulse) hearing() {
	if p != nil {
		p.silentSince.Store(math.MaxInt64)
	}
}

func (p *pulse) heard() {
	if p != nil {
		p.silentSince.Store(int64(time.Since(started)))
	}
}

func (p *pulse) silent() bool {
	return time.Since(started)-time.Duration(p.silentSince.Load()) >= claimSilence
}

func (c *connection) connect(login broker.Login) (err error) {
	if client := &login.Client; client.ID == "" && client.ClientID != "" && !client.RepeatableID {
		c.pulse = new(pulse)
		c.pulse.hearing()
		client.Silent = c.pulse.silent
	}
	c.engine, err = c.socket.Connect(login)
	return err
}
