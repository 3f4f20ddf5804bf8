package openwire

import (
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// The topics that announce temporary destinations. Every ActiveMQ connection
// consumes them, and refuses to send to a temporary destination it has not heard of.
var advisoryTopics = map[message.Kind]message.Destination{
	message.TempQueue: {Kind: message.Topic, Name: "ActiveMQ.Advisory.TempQueue"},
	message.TempTopic: {Kind: message.Topic, Name: "ActiveMQ.Advisory.TempTopic"},
}

// A watcher is a consumer of those topics. It needs no credit and its
// acknowledgements mean nothing: an advisory that waited for either could be
// overtaken by a message that names its destination.
type watcher struct {
	id     wire.ID
	topics []message.Destination
}

// watchedTopics returns the members of d if all of them are advisory topics.
func watchedTopics(d message.Destination) []message.Destination {
	if d.Kind != message.Topic || !strings.HasPrefix(d.Name, "ActiveMQ.Advisory.Temp") {
		return nil
	}
	members := d.Members(nil)
	for _, member := range members {
		if member != advisoryTopics[message.TempQueue] && member != advisoryTopics[message.TempTopic] {
			return nil
		}
	}
	return members
}

func (c *connection) watch(id wire.ID, topics []message.Destination) error {
	if c.isWatcher(id) {
		return nil
	}
	if err := checkOpen(len(c.watchers), maxWatchers, "consumers of advisories"); err != nil {
		return err
	}
	c.watchers = append(c.watchers, watcher{id, topics})
	c.conn.WatchTemporaries()
	return nil
}

func (c *connection) isWatcher(id wire.ID) bool {
	return slices.ContainsFunc(c.watchers, func(w watcher) bool { return w.id == id })
}

func (c *connection) advise(temporary message.Destination, removed bool) {
	topic := advisoryTopics[temporary.Kind]
	for _, w := range c.watchers {
		if !slices.Contains(w.topics, topic) {
			continue
		}
		c.lastStamp++
		c.write(&wire.MessageDispatch{Consumer: w.id, Destination: topic.OpenWire(), Message: &wire.Message{
			Kind: wire.TypePlainMessage,
			ID: wire.MessageID{
				Producer: wire.ID{Type: wire.TypeProducerID, Name: "ID:tidings-advisories", Value: c.firstStamp},
				Sequence: c.lastStamp - c.firstStamp + 1, BrokerSequence: c.lastStamp,
			},
			Destination: topic.OpenWire(),
			JMSType:     wire.TextOf("Advisory"),
			Advisory:    &wire.DestinationInfo{Destination: temporary.OpenWire(), Remove: removed},
		}})
	}
}
