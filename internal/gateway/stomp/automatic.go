package stomp

// automaticBatch is how many automatic acknowledgements may gather while more are due.
const automaticBatch = 128

// automaticAcks are those that the broker makes for ack:auto. Each waits until its
// frame has left the broker, so a broken socket loses nothing that was still here.
type automaticAcks struct {
	// unwritten is in the order of the frames.
	unwritten []automaticAck
	// written is the session's acceptWritten, kept to spare an allocation per message.
	written func()
}

type automaticAck struct {
	sub *subscription
	tag uint64
}

func (s *session) acceptWhenWritten(sub *subscription, tag uint64) {
	a := &s.automatic
	if a.written == nil {
		a.written = s.acceptWritten
	}
	a.unwritten = append(a.unwritten, automaticAck{sub, tag})
	s.socket.WhenWritten(a.written)
}

func (s *session) acceptWritten() {
	a := &s.automatic
	sub, tag := a.unwritten[0].sub, a.unwritten[0].tag
	a.unwritten[0], a.unwritten = automaticAck{}, a.unwritten[1:]
	s.subscriptions.gather(sub)
	sub.accepted = append(sub.accepted, tag)
	if len(a.unwritten) == 0 || len(sub.accepted) >= automaticBatch {
		s.settle()
	}
}

// afterAutomaticAcks runs f once the deliveries made so far are acknowledged.
func (s *session) afterAutomaticAcks(f func()) {
	if len(s.automatic.unwritten) == 0 {
		f()
		return
	}
	s.socket.WhenWritten(func() {
		s.settle()
		f()
	})
}
