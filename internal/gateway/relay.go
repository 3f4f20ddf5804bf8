package gateway

import (
	"context"
	"fmt"
	"net"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
)

var errRelayed = engine.Refuse(engine.ErrUnavailable, "the client is relayed to another node")

// A handover moves a client to the node that serves its engine, whatever its protocol.
//
// The dialled node runs a Session as far as [Socket.Connect], and keeps what the client
// has said. The other node gives that to a Session of its own, and drops the answers
// up to the same call, since the client has had them. From there on the dialled node
// only copies bytes.
type handover struct {
	recording bool
	said      []byte
	// relay is set once the client's engine has been found elsewhere. The client gets
	// the first answered bytes of Out, and nothing else from this node's Session.
	relay    broker.Relay
	answered int
	// replaying is set on the other node, until Connect.
	replaying bool
}

// ServeRelayed is like [Serve] for a client that another node has passed on.
func ServeRelayed(ctx context.Context, conn net.Conn, b *broker.Broker, p broker.Passport, newSession func(*Socket) Session) {
	serve(ctx, conn, b, p, newSession, handover{replaying: true})
}

// record keeps the bytes that the Session used, or all if they are to be relayed.
func (s *Socket) record(data []byte, used int) error {
	h := &s.handover
	switch {
	case h.relay != nil:
		h.said, s.Out = append(h.said, data...), s.Out[:h.answered]
	case h.recording:
		h.said = append(h.said, data[:used]...)
		if limit := s.broker.Limits().LoginBytes; len(h.said) > limit {
			return errBeforeLogin(limit)
		}
	}
	return nil
}

// stopReplaying drops what the dialled node has answered already.
func (s *Socket) stopReplaying() {
	if s.handover.replaying {
		s.handover.replaying, s.Out = false, s.Out[:0]
	}
}

func (s *Socket) relayBy(relay broker.Relay) error {
	s.handover.relay, s.handover.answered = relay, len(s.Out)
	s.End(errRelayed)
	return fmt.Errorf("engine %s: %w", s.visitor.Engine, errRelayed)
}
