package amqp

import (
	"encoding/binary"
	"math"
	"slices"
)

// window is both of a session's own windows, in transfer frames. Link credit and TCP
// are what hold a peer back, so it is as wide as every client can count.
const window = math.MaxInt32

// A Session is one end of a session's flow control (AMQP 2.5.6). It numbers
// deliveries, splits them into frames, and holds back the frames for which the peer's
// window has no room. Its methods append what is to be written to out and return it.
// It is not safe for concurrent use.
type Session struct {
	channel      uint16
	maxFrameSize int

	nextDeliveryID uint32
	nextOutgoingID uint32
	nextIncomingID uint32
	peerWindow     uint32
	// received counts transfers since the peer was last told of the window.
	received uint32

	// held is empty whenever peerWindow is not zero.
	held []heldFrame
	// postponed counts those of them that are no transfers.
	postponed int
}

// A heldFrame is an encoded transfer, or a performative that must not overtake one.
type heldFrame struct {
	transfer []byte
	other    Performative
}

// NewSession returns a session that writes on a channel, in frames no larger than
// maxFrameSize: the peer's, or less. Zero means no limit.
func NewSession(channel uint16, maxFrameSize uint32) *Session {
	if maxFrameSize == 0 {
		maxFrameSize = math.MaxInt32
	}
	return &Session{channel: channel, maxFrameSize: int(min(max(maxFrameSize, MinMaxFrameSize), math.MaxInt32))}
}

// Begin returns this end's begin. One that answers needs its RemoteChannel set.
func (s *Session) Begin() *Begin { return &Begin{IncomingWindow: window, OutgoingWindow: window} }

// OnBegin takes in the peer's begin. Transfers sent before it are held until then.
func (s *Session) OnBegin(out []byte, p *Begin) []byte {
	s.nextIncomingID, s.peerWindow = p.NextOutgoingID, p.IncomingWindow
	return s.release(out)
}

// OnFlow takes in the windows of any flow, and appends the frames that now fit. It
// answers an echo that names no link.
func (s *Session) OnFlow(out []byte, p *Flow) []byte {
	s.peerWindow = remaining(p.IncomingWindow, s.nextOutgoingID-p.NextIncomingID.Value)
	out = s.release(out)
	if p.Echo && !p.Handle.Set {
		out = s.AppendFlow(out, Flow{})
	}
	return out
}

// OnTransfer counts a transfer frame from the peer, and renews the window in time.
func (s *Session) OnTransfer(out []byte) []byte {
	s.nextIncomingID++
	if s.received++; s.received > window/2 {
		return s.AppendFlow(out, Flow{})
	}
	return out
}

// Blocked reports whether the peer's window is shut. [Session.Send] works regardless,
// but keeps a copy of the message, so a caller with much to send waits for a flow.
func (s *Session) Blocked() bool { return s.peerWindow == 0 }

// Append appends a performative at once, ahead of any held transfers.
func (s *Session) Append(out []byte, p Performative) []byte {
	if flow, ok := p.(*Flow); ok {
		return s.AppendFlow(out, *flow)
	}
	return AppendFrame(out, s.channel, p)
}

// AppendInOrder is Append for what must follow the transfers sent so far: a sender's
// flow or detach. It may keep p.
func (s *Session) AppendInOrder(out []byte, p Performative) []byte {
	if len(s.held) == 0 {
		return s.Append(out, p)
	}
	s.held = append(s.held, heldFrame{other: p})
	s.postponed++
	return out
}

// Postponed returns how many performatives [Session.AppendInOrder] still holds back.
func (s *Session) Postponed() int { return s.postponed }

// AppendFlow is Append for a flow, without allocating.
func (s *Session) AppendFlow(out []byte, p Flow) []byte {
	p.NextIncomingID, p.IncomingWindow = Some(s.nextIncomingID), window
	p.NextOutgoingID, p.OutgoingWindow = s.nextOutgoingID, window
	s.received = 0
	return endFrame(p.encode(beginFrame(out, amqpFrame, s.channel)), len(out))
}

// AppendDisposition is Append for a disposition, without allocating.
func (s *Session) AppendDisposition(out []byte, p Disposition) []byte {
	return endFrame(p.encode(beginFrame(out, amqpFrame, s.channel)), len(out))
}

// A Delivery is a whole message on a link.
type Delivery struct {
	Handle  uint32
	ID      uint32
	Format  uint32
	Settled bool
	State   State
	Payload []byte
}

// Send appends a delivery whose message is head, which may be empty, and then
// d.Payload. It sets d.ID, which rises by one with each call and is also the tag.
func (s *Session) Send(out []byte, d *Delivery, head []byte) []byte {
	d.ID = s.nextDeliveryID
	s.nextDeliveryID++
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], d.ID)
	t := Transfer{
		Handle: d.Handle, DeliveryID: Some(d.ID), DeliveryTag: tag[:],
		MessageFormat: Some(d.Format), Settled: d.Settled, State: d.State,
	}
	if size := len(d.Payload); size > s.maxFrameSize {
		out = slices.Grow(out, size+size/128) // at once, rather than by a copy for each frame
	}
	for tail := d.Payload; ; {
		start := len(out)
		t.More = false
		out = t.encode(beginFrame(out, amqpFrame, s.channel))
		room := max(s.maxFrameSize-(len(out)-start), 1)
		if len(head)+len(tail) > room {
			t.More = true
			out = t.encode(out[:start+frameHeaderSize])
		}
		fromHead := min(room, len(head))
		fromTail := min(room-fromHead, len(tail))
		out = append(append(out, head[:fromHead]...), tail[:fromTail]...)
		head, tail = head[fromHead:], tail[fromTail:]
		if out = s.admit(endFrame(out, start), start); !t.More {
			return out
		}
	}
}

// admit leaves the transfer frame at out[start:] there if the window allows, and
// otherwise moves it to the held frames.
func (s *Session) admit(out []byte, start int) []byte {
	if s.Blocked() {
		s.held = append(s.held, heldFrame{transfer: append([]byte(nil), out[start:]...)})
		return out[:start]
	}
	s.peerWindow--
	s.nextOutgoingID++
	return out
}

func (s *Session) release(out []byte) []byte {
	for len(s.held) > 0 {
		switch next := s.held[0]; {
		case next.other != nil:
			out = s.Append(out, next.other)
			s.postponed--
		case s.Blocked():
			return out
		default:
			out = s.admit(append(out, next.transfer...), len(out))
		}
		s.held[0] = heldFrame{}
		s.held = s.held[1:]
	}
	return out
}
