package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// windowBytes is how much a link may have sent that its peer has not read. It
	// keeps NATS from dropping messages for a slow subscriber.
	windowBytes = 4 << 20
	// beatEvery is how often each end speaks, and silentBeats how many beats may
	// pass before a peer that does not counts as gone.
	beatEvery   = 250 * time.Millisecond
	silentBeats = 16
)

var (
	errGone   = errors.New("the other node has gone")
	errSilent = errors.New("the other node is silent")
	errLoss   = errors.New("data between the nodes was lost")
)

// A packet is one NATS message: a kind, two big-endian counts, and data.
type packet struct {
	kind byte
	// offset is how many bytes the sender sent before, and read how many it has read.
	offset, read uint64
	data         []byte
}

const (
	kindOpen byte = iota + 1
	kindData
	kindClose

	headerBytes = 1 + 8 + 8
)

func (p packet) append(to []byte) []byte {
	to = binary.BigEndian.AppendUint64(append(to, p.kind), p.offset)
	return append(binary.BigEndian.AppendUint64(to, p.read), p.data...)
}

// parsePacket takes what is too short for a close. Such is NATS's own answer when
// nobody subscribes to the peer's subject any more.
func parsePacket(data []byte) packet {
	if len(data) < headerBytes {
		return packet{kind: kindClose}
	}
	return packet{data[0], binary.BigEndian.Uint64(data[1:]), binary.BigEndian.Uint64(data[9:]), data[headerBytes:]}
}

// A link is a stream of bytes between two nodes. NATS keeps the order of packets
// but may lose some, so each says where it belongs, and a gap ends the link.
// Beats are packets without data, which show up a loss at the tail too.
type link struct {
	nats          *nats.Conn
	own, peer     string // subjects
	done          chan struct{}
	sending       sync.Mutex // orders packets, and guards encoded
	encoded       []byte
	mu            sync.Mutex // guards all below
	changed       sync.Cond
	unread        [][]byte
	sent, granted uint64 // granted is what the peer has read
	received      uint64
	read, told    uint64 // told is the read that the peer last heard of
	missedBeats   int
	failure       error
}

func newLink(nc *nats.Conn, own, peer string) *link {
	l := &link{nats: nc, own: own, peer: peer, done: make(chan struct{})}
	l.changed.L = &l.mu
	return l
}

func (l *link) send(kind byte, data []byte) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.mu.Lock()
	p := packet{kind, l.sent, l.read, data}
	l.sent, l.told = l.sent+uint64(len(data)), l.read
	l.mu.Unlock()
	l.encoded = p.append(l.encoded[:0])
	err := l.nats.PublishRequest(l.peer, l.own, l.encoded)
	if err != nil {
		l.fail(err)
	}
	return err
}

func (l *link) receive(p packet) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failure != nil:
	case p.kind == kindClose:
		l.failLocked(errGone)
	case p.offset != l.received:
		l.failLocked(errLoss)
	default:
		l.granted, l.missedBeats = p.read, 0
		if len(p.data) > 0 {
			l.received += uint64(len(p.data))
			l.unread = append(l.unread, p.data)
		}
		l.changed.Broadcast()
	}
}

// beat runs until the link fails, and then tells the peer. It counts beats rather
// than time, so that a node which was itself paused does not blame its peer.
func (l *link) beat() {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.done:
			_ = l.send(kindClose, nil) // failing that, the peer notices the silence
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		if l.missedBeats++; l.missedBeats > silentBeats {
			l.failLocked(errSilent)
		}
		l.mu.Unlock()
		_ = l.send(kindData, nil) // an error fails the link
	}
}

func (l *link) fail(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failLocked(cause)
}

func (l *link) failLocked(cause error) {
	if l.failure == nil {
		l.failure = cause
		close(l.done)
		l.changed.Broadcast()
	}
}

// Read returns all that arrived before a failure, and then the failure.
func (l *link) Read(into []byte) (n int, err error) {
	l.mu.Lock()
	for len(l.unread) == 0 && l.failure == nil {
		l.changed.Wait()
	}
	if len(l.unread) == 0 {
		defer l.mu.Unlock()
		return 0, l.failure
	}
	n = copy(into, l.unread[0])
	if l.unread[0] = l.unread[0][n:]; len(l.unread[0]) == 0 {
		l.unread[0], l.unread = nil, l.unread[1:]
	}
	l.read += uint64(n)
	due := l.read-l.told >= windowBytes/4
	l.mu.Unlock()
	if due {
		_ = l.send(kindData, nil) // an error fails the link
	}
	return n, nil
}

// Write sends data as one packet, once the window has room.
func (l *link) Write(data []byte) (int, error) {
	l.mu.Lock()
	for l.sent-l.granted >= windowBytes && l.failure == nil {
		l.changed.Wait()
	}
	err := l.failure
	l.mu.Unlock()
	if err == nil {
		err = l.send(kindData, data)
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

func (l *link) Close() error {
	l.fail(io.ErrClosedPipe)
	return nil
}
