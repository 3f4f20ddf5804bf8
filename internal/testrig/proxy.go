package testrig

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Proxy relays TCP connections to a server, and breaks them on request. Each
// fault but Hold touches only the connections that are open at the time.
type Proxy struct {
	// Address is the host:port for clients to dial.
	Address string

	mutex   sync.Mutex
	resumed *sync.Cond
	relays  []*relay
	holding bool
}

// A relay is one connection. Its flags are guarded by the proxy's mutex.
type relay struct {
	client, server    *net.TCPConn
	stalled, stranded bool
}

// StartProxy relays to the given address until the test ends.
func StartProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String()}
	p.resumed = sync.NewCond(&p.mutex)
	var accepting, relaying sync.WaitGroup
	accepting.Go(func() { p.accept(listener, server, &relaying) })
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		p.Cut()
		p.Release()
		relaying.Wait()
	})
	return p
}

// Cut resets both ends of every connection.
func (p *Proxy) Cut() {
	p.each(func(r *relay) {
		reset(r.client)
		reset(r.server)
		r.stalled = false
	})
}

// Strand resets the clients' ends only, so the server still believes in its sockets.
func (p *Proxy) Strand() {
	p.each(func(r *relay) {
		r.stranded = true
		reset(r.client)
	})
}

// Stall stops passing on what the server writes. What clients write still passes.
func (p *Proxy) Stall() { p.each(func(r *relay) { r.stalled = true }) }

// Resume undoes Stall.
func (p *Proxy) Resume() { p.each(func(r *relay) { r.stalled = false }) }

// Hold is a partition: nothing passes either way, on old connections or new, and neither end is told.
func (p *Proxy) Hold() { p.setHolding(true) }

// Release undoes Hold. What was held arrives late, unless the connections were Cut.
func (p *Proxy) Release() { p.setHolding(false) }

func (p *Proxy) setHolding(holding bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.holding = holding
	p.resumed.Broadcast()
}

func (p *Proxy) each(change func(*relay)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, r := range p.relays {
		change(r)
	}
	p.resumed.Broadcast()
}

func (p *Proxy) accept(listener net.Listener, address string, relaying *sync.WaitGroup) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			_ = client.Close()
			continue
		}
		r := &relay{client: client.(*net.TCPConn), server: server.(*net.TCPConn)}
		p.mutex.Lock()
		p.relays = append(p.relays, r)
		p.mutex.Unlock()
		relaying.Go(func() { p.passRequests(r) })
		relaying.Go(func() { p.passReplies(r) })
	}
}

// passRequests copies from the client until either end fails or closes.
func (p *Proxy) passRequests(r *relay) {
	p.pass(r.server, r.client, func() bool { return p.holding })
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !r.stranded {
		_ = r.server.Close()
	}
}

// passReplies copies from the server, pausing while the relay is stalled.
func (p *Proxy) passReplies(r *relay) {
	defer r.client.Close()
	p.pass(r.client, r.server, func() bool { return p.holding || r.stalled })
}

// pass copies until either socket fails. Bytes, and the end of them, wait while paused says so under the mutex.
func (p *Proxy) pass(to, from net.Conn, paused func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.mutex.Lock()
		for paused() {
			p.resumed.Wait()
		}
		p.mutex.Unlock()
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// reset closes a socket abruptly. It may be closed already.
func reset(socket *net.TCPConn) {
	_ = socket.SetLinger(0)
	_ = socket.Close()
}
