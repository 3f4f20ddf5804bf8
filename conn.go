// Package tidings is the Go client of the Tidings message broker.
//
// A [Conn] sends, subscribes and runs transactions. It reconnects by itself,
// resends what the broker had not confirmed, and attaches its consumers again.
// Package listener builds a container for message handlers on top of it.
//
// The client speaks AMQP 1.0 as Qpid JMS does, so it also works with other JMS
// brokers. With those a resend may be a duplicate, and a commit that a broken
// socket cut off stays in doubt.
package tidings

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

// closeTimeout bounds what Close waits for.
const closeTimeout = 10 * time.Second

// A Conn is a connection to a broker that outlasts its sockets. It and all that
// comes from it are safe for concurrent use.
type Conn struct {
	dialer Dialer
	// id lets the broker know the connection again after a reconnect.
	id string
	// addresses belongs to whichever goroutine is dialling.
	addresses []address
	// relay says that one link serves all destinations.
	relay bool
	stop  context.CancelFunc
	done  chan struct{}

	// The one lock guards the rest, and the connection's socket, links, senders,
	// consumers and transactions. Nothing blocks while it is held.
	mutex sync.Mutex
	// changed is notified when the socket, a link or the room for sends changes.
	changed signal
	socket  *socket // nil between sockets
	// extended says that the latest socket led to Tidings.
	extended bool
	err      error // why the connection ended
	// serial numbers the messages, links and transaction slots.
	serial uint64

	sequence         uint64 // of the latest send that may be resent
	senders          map[Destination]*sender
	coordinator      sender
	unconfirmed      int
	unconfirmedBytes int
	consumers        map[*Consumer]struct{}
	idleSlots        []*slot
	replies          *replyQueue
	openingReplies   bool
}

// A signal wakes those who wait for a change. It costs nothing while nobody does.
type signal struct{ waiters chan struct{} }

func (s *signal) notify() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// await waits until a condition holds. Like [sync.Cond.Wait], it is called and
// returns with the lock held, and lets go of it in between.
func (c *Conn) await(ctx context.Context, s *signal, condition func() bool) error {
	for !condition() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.waiters == nil {
			s.waiters = make(chan struct{})
		}
		waiters := s.waiters
		c.mutex.Unlock()
		select {
		case <-waiters:
		case <-ctx.Done():
		}
		c.mutex.Lock()
	}
	return nil
}

// connected runs an exchange with the broker, again on the next socket if it is
// cut off. The lock is held.
func (c *Conn) connected(ctx context.Context, exchange func(*socket) error) error {
	for {
		if err := c.await(ctx, &c.changed, func() bool { return c.socket != nil || c.err != nil }); err != nil || c.err != nil {
			return cmp.Or(err, c.err)
		}
		if err := exchange(c.socket); !errors.Is(err, ErrDisconnected) {
			return err
		}
	}
}

func (c *Conn) nextSerial() uint64 {
	c.serial++
	return c.serial
}

func (c *Conn) start(s *socket) {
	var lifetime context.Context
	lifetime, c.stop = context.WithCancel(context.Background())
	c.relay = s.offers(amqp.AnonymousRelay)
	c.coordinator = sender{conn: c, target: &amqp.Terminus{Coordinator: true, Capabilities: []amqp.Symbol{amqp.LocalTransactions}}}
	c.adopt(s)
	go func() {
		defer close(c.done)
		c.end(c.serve(lifetime, s))
	}()
}

// serve runs one socket after another, and returns why there will be no more.
func (c *Conn) serve(lifetime context.Context, s *socket) error {
	for {
		cause := s.run(lifetime)
		if closing := c.abandon(s, cause); closing || c.dialer.ReconnectFor < 0 {
			return fail(ErrDisconnected, "lost the broker: %w", cause)
		}
		c.dialer.Log.Warn("lost the broker; reconnecting", "address", c.addresses[0].String(), "error", cause)
		var err error
		if s, err = c.reconnect(lifetime, s); err != nil {
			return err
		}
		c.dialer.Log.Info("reconnected", "address", c.addresses[0].String())
		c.adopt(s)
	}
}

func (c *Conn) reconnect(ctx context.Context, old *socket) (*socket, error) {
	if c.dialer.ReconnectFor > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.dialer.ReconnectFor)
		defer cancel()
	}
	// A broker that accepts and at once hangs up must not be called in a tight loop.
	time.Sleep(firstRedialPause - time.Since(old.opened))
	return c.redial(ctx)
}

func (c *Conn) adopt(s *socket) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.socket, c.extended = s, s.offers(amqp.Tidings)
	// Consumers go first, so that the resent messages find their subscriptions.
	for consumer := range c.consumers {
		if err := consumer.attach(s); err != nil {
			consumer.end(err)
		}
	}
	for _, sender := range c.senders {
		sender.pump()
	}
	c.changed.notify()
}

// abandon gives up a broken socket, and reports whether Close is under way.
func (c *Conn) abandon(s *socket, cause error) (closing bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.socket = nil
	// The cause is not wrapped: callers tell a lost socket from a refusal by the reason.
	lost := fail(ErrDisconnected, "lost the broker: %s", cause.Error())
	for _, l := range s.linksByName {
		l.end(lost)
	}
	resends := map[*sender][]*Confirmation{}
	for _, pending := range s.unsettled {
		if pending != nil {
			resends[pending.sender] = append(resends[pending.sender], pending)
		}
	}
	c.coordinator.requeue(resends[&c.coordinator], lost)
	for _, sender := range c.senders {
		sender.requeue(resends[sender], lost)
	}
	c.changed.notify()
	return c.err != nil
}

// end fails whatever still waits.
func (c *Conn) end(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.err = cmp.Or(c.err, cause)
	for consumer := range c.consumers {
		consumer.end(c.err)
	}
	for _, sender := range c.senders {
		sender.failUnsent(c.err)
	}
	c.changed.notify()
}

// Close waits up to ten seconds for the broker to confirm the sends and
// acknowledgements so far, and reports if it did not. It rolls back open
// transactions, and unacknowledged messages return to their queues.
func (c *Conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := c.sayGoodbye(ctx)
	c.stop()
	<-c.done
	return err
}

func (c *Conn) sayGoodbye(ctx context.Context) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.await(ctx, &c.changed, func() bool { return c.unconfirmed == 0 || c.err != nil }) != nil {
		err = fail(ErrDisconnected, "close: the broker has not confirmed %d sends", c.unconfirmed)
	}
	if c.err != nil {
		return err
	}
	c.err = fail(ErrClosed, "the connection is closed")
	if s := c.socket; s != nil {
		s.write(&amqp.Close{})
		if c.await(ctx, &c.changed, func() bool { return c.socket == nil }) != nil || !s.closedCleanly {
			err = cmp.Or(err, fail(ErrDisconnected, "close: the broker did not answer, so acknowledged messages may come again"))
		}
	}
	return err
}

// Done is closed when the connection has ended, by Close or by giving up on the broker.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.err
}
