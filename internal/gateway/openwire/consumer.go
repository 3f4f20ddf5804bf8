package openwire

import (
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// A consumer is a client's consumer or browser.
//
// Its credit is its prefetch plus the deliveries that have left the client's
// buffer. A rollback takes none back: the client does not report the same
// messages as delivered twice, and would wait for ever for the next.
type consumer struct {
	connection  *connection
	id          wire.ID
	destination message.Destination
	// members are the parts of destination, if it is a topic.
	members  []message.Destination
	source   *engine.Consumer
	browser  bool
	closed   bool
	prefetch uint64

	// Of the deliveries up to lastTag, so many have left the client's buffer, and
	// so many have been acknowledged, if only in a transaction.
	lastTag, consumed, acknowledged uint64
	// allowed is the credit that the engine was last given.
	allowed uint64
	// seen is the last delivery that an acknowledgement shows the application had.
	seen uint64
	held ledger
	mode ackMode
	// reorders is set once a range shows that the client sorts its buffer by priority.
	reorders bool
	// accepted holds the tags to settle with the next [connection.flushAcks], and
	// listed is set while that will visit this consumer.
	accepted []uint64
	listed   bool
	pulling  pullState
}

func (c *connection) openConsumer(info *wire.ConsumerInfo) error {
	if c.consumer(info.Consumer) != nil {
		return nil
	}
	d := message.OpenWireDestination(info.Destination)
	if topics := watchedTopics(d); topics != nil {
		return c.watch(info.Consumer, topics)
	}
	k := &consumer{connection: c, id: info.Consumer, destination: d, browser: info.Browser}
	source, err := c.conn.Subscribe(engine.Subscribe{
		Destination: d, Selector: info.Selector,
		Name: info.Subscription, Durable: info.Subscription != "",
		NoLocal: info.NoLocal, Exclusive: info.Exclusive, Browse: info.Browser, Priority: int(int8(info.Priority)),
		Context: k,
	})
	if err != nil {
		if c.replaying && info.ResponseRequired {
			c.refuse(wire.Header{}, err) // nobody waits for the answer to a replay
		}
		return err
	}
	if k.source = source; d.Kind.IsTopic() {
		k.members = d.Members(nil)
	}
	c.openGroup(k.id.Session).consumers[k.id.Value] = k
	k.setPrefetch(info.Prefetch)
	return nil
}

func (c *connection) consumer(id wire.ID) *consumer {
	if g := c.groups[id.Session]; g != nil {
		return g.consumers[id.Value]
	}
	return nil
}

func (c *connection) hasConsumers() bool {
	for _, g := range c.groups {
		if len(g.consumers) > 0 {
			return true
		}
	}
	return false
}

func (k *consumer) setPrefetch(prefetch int32) {
	before := k.prefetch
	if k.prefetch = uint64(max(prefetch, 0)); k.prefetch > 0 {
		k.pulling.end()
		k.replenish()
	} else if before > 0 {
		k.allow(k.lastTag)
	}
}

// replenish passes on the credit that acknowledgements have freed.
func (k *consumer) replenish() {
	if k.prefetch > 0 && k.consumed+k.prefetch != k.allowed {
		k.allow(k.consumed + k.prefetch)
	}
}

func (k *consumer) allow(total uint64) {
	k.allowed = total
	k.source.Allow(total)
}

// close follows the client's word that it handed the application nothing that
// was stamped after lastDelivered.
func (k *consumer) close(lastDelivered int64) {
	if lastDelivered == wire.LastDeliveredUnknown {
		k.seen = k.lastTag
	}
	if k.mode == blanketAcks {
		k.acceptSuppressed()
	}
	k.settleAccepted()
	k.source.Close(engine.Clean, max(k.seen, k.held.tagAt(lastDelivered)))
	k.forget()
}

func (k *consumer) forget() {
	k.closed, k.held = true, ledger{}
	k.pulling.end()
	delete(k.connection.groups[k.id.Session].consumers, k.id.Value)
	k.connection.dropIfEmpty(k.id.Session)
}

func (k *consumer) handle(event *engine.Event) {
	switch event.Kind {
	case engine.Delivered:
		k.deliver(event)
	case engine.Drained:
		k.drained()
	case engine.BrowseEnded:
		k.dispatchNothing()
	case engine.ConsumerClosed:
		k.forget()
		k.connection.write(&wire.ConsumerControl{Consumer: k.id, Destination: k.destination.OpenWire(), Close: true})
		if event.Err != nil {
			k.connection.refuse(wire.Header{}, event.Err)
		}
	default:
	}
}
