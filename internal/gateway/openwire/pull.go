package openwire

import wire "github.com/tidings-mq/tidings/internal/wire/openwire"

// A pullState follows a consumer without prefetch, which asks for each message.
// The client has no timer of its own: it waits for exactly one dispatch, which
// may be empty.
type pullState struct {
	// asked is set from the first pull on. A consumer restored without prefetch makes none.
	asked bool
	// waiting is set while the client waits for the answer to a pull with this timeout.
	waiting   bool
	timeout   int64
	stopTimer func()
	// draining is set while the engine owes a Drained event. That withdraws all
	// credit, so a pull that comes meanwhile is deferred until then.
	draining, deferred bool
}

func (p *pullState) end() {
	if p.stopTimer != nil {
		p.stopTimer()
	}
	p.waiting, p.deferred, p.stopTimer = false, false, nil
}

// pull asks for one message, in place of any earlier pull.
func (k *consumer) pull(timeout int64) {
	if k.prefetch > 0 {
		return
	}
	p := &k.pulling
	p.end()
	p.asked, p.waiting, p.timeout = true, true, timeout
	if p.draining {
		p.deferred = true
		return
	}
	k.allow(k.lastTag + 1)
	switch {
	case k.browser: // an empty dispatch would end it early
	case timeout < 0:
		k.drain()
	case timeout > 0:
		p.stopTimer = k.connection.socket.After(wire.Milliseconds(timeout), k.drain)
	}
}

// pullAgain follows a dispatch that the client threw away while it went on waiting.
func (k *consumer) pullAgain() {
	if k.pulling.asked {
		k.pull(k.pulling.timeout)
	}
}

func (k *consumer) drain() {
	k.pulling.draining = true
	k.source.Drain()
}

func (k *consumer) drained() {
	p := &k.pulling
	p.draining = false
	switch {
	case k.prefetch > 0:
		k.allow(k.consumed + k.prefetch)
	case p.deferred:
		k.pull(p.timeout)
	case p.waiting:
		p.end()
		k.dispatchNothing()
	}
}
