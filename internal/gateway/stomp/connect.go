package stomp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

const (
	supportedVersions = "1.0,1.1,1.2"
	// leastHeartBeat is the shortest interval that the broker agrees to.
	leastHeartBeat = time.Second
	// silentIntervals is how many of its heart-beat intervals a client may stay silent.
	silentIntervals = 3
)

var errVersion = errors.New("accept-version must name one of " + supportedVersions)

func (s *session) connect(o *options) error {
	version, err := negotiateVersion(o.text("accept-version"))
	if err != nil {
		return err
	}
	incoming, outgoing := o.heartBeats()
	client := engine.Client{Protocol: "stomp", ClientID: o.name("client-id"), Instance: o.name("instance")}
	if o.err != nil {
		return o.err
	}
	conn, err := s.socket.Connect(broker.Login{
		User: o.text("login"), Password: o.Get("passcode"), VirtualHost: o.text("host"), Client: client,
	})
	if err != nil {
		return err
	}
	s.conn, s.clientID, s.ids = conn, client.ClientID, newIDSource()

	w := s.begin("CONNECTED")
	w.Header("version", version.String())
	w.Header("session", s.ids.connection)
	w.Header("server", "Tidings")
	w.Header("heart-beat", fmt.Sprintf("%d,%d", outgoing.Milliseconds(), incoming.Milliseconds()))
	s.socket.Out = w.End(nil)
	s.parser.Version = version
	s.socket.KeepAlive(silentIntervals*incoming, outgoing, func() { s.socket.Out = append(s.socket.Out, '\n') })
	s.reply(reply{receipt: o.name("receipt")})
	return nil
}

func negotiateVersion(accepted string) (wire.Version, error) {
	best, found := wire.V10, accepted == ""
	for text := range strings.SplitSeq(accepted, ",") {
		for v := best; v <= wire.V12; v++ {
			if strings.TrimSpace(text) == v.String() {
				best, found = v, true
			}
		}
	}
	if !found {
		return best, errVersion
	}
	return best, nil
}

// heartBeats returns the intervals in each direction. Zero means none.
func (o *options) heartBeats() (incoming, outgoing time.Duration) {
	header := o.text("heart-beat")
	if header == "" {
		return 0, 0
	}
	interval := func(text string) time.Duration {
		milliseconds, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil {
			o.refuse("heart-beat", "two numbers of milliseconds, such as 10000,10000")
		}
		if milliseconds == 0 {
			return 0
		}
		return max(time.Duration(milliseconds)*time.Millisecond, leastHeartBeat)
	}
	sends, wants, _ := strings.Cut(header, ",")
	return interval(sends), interval(wants)
}
