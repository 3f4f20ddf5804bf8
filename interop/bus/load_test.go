package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
)

const (
	// pace is how long a client rests between its steps, except in a burst.
	pace = 150 * time.Millisecond
	// clientTimeout is how long a client that can go elsewhere stays with a silent node.
	clientTimeout = 5 * time.Second
	batchSize     = 5
)

var events = tidings.Topic("events")

// A load is the clients of one bus, and their history. Each engine has
//   - a producer that pipelines, and one that commits or rolls back;
//   - two readers, of a durable subscription and of a routed queue, that acknowledge in transactions;
//   - a witness for each node, which sends through that node and no other.
//
// All send to one topic, so that every message is owed to the readers of every engine.
type load struct {
	t       *testing.T
	nodes   []*testrig.Broker
	engines []string

	producers, readers crew
	clients            []string

	mutex      sync.Mutex // guards the rest
	history    history
	successes  map[string][]span // by client
	burstUntil time.Time
}

// A span is when a call began and ended.
type span struct{ began, ended time.Time }

// A crew is clients that stop together, each at the end of a step.
type crew struct {
	group   sync.WaitGroup
	working context.Context
	dismiss context.CancelFunc
}

func (c *crew) stop() {
	c.dismiss()
	c.group.Wait()
}

func startLoad(t *testing.T, nodes []*testrig.Broker, engines []string) *load {
	l := &load{t: t, nodes: nodes, engines: engines, successes: map[string][]span{}}
	l.history.takes = map[string][]take{}
	for _, c := range []*crew{&l.producers, &l.readers} {
		c.working, c.dismiss = context.WithCancel(t.Context())
		t.Cleanup(c.stop)
	}
	for _, engine := range engines {
		l.startReader(engine, "subscriber", tidings.Subscription{From: events, Name: engine, Durable: true, Shared: true})
		l.startReader(engine, "receiver", tidings.Subscription{From: tidings.Queue(engine + ".copies")})
	}
	for _, engine := range engines {
		l.startPipeliner(engine)
		l.startCommitter(engine)
		for _, node := range nodes {
			l.startWitness(engine, node)
		}
	}
	l.awaitSuccess(l.clients, time.Now())
	return l
}

func (l *load) start(c *crew, name string, step func()) {
	l.clients = append(l.clients, name)
	c.group.Go(func() {
		for c.working.Err() == nil {
			step()
			l.mutex.Lock()
			rest := time.Now().After(l.burstUntil)
			l.mutex.Unlock()
			if rest {
				time.Sleep(pace)
			}
		}
	})
}

// burst has all clients work without rest, so that a fault finds much under way. It returns in the middle of that.
func (l *load) burst(random *rand.Rand) {
	l.mutex.Lock()
	l.burstUntil = time.Now().Add(2 * pace)
	l.mutex.Unlock()
	time.Sleep(pace + time.Duration(random.Int64N(int64(pace/2))))
}

// dial connects a client that knows all nodes, to the next of them in turn.
func (l *load) dial(engine string) *clienttest.Client {
	var addresses []string
	for i := range l.nodes {
		addresses = append(addresses, l.nodes[(i+len(l.clients))%len(l.nodes)].AMQP)
	}
	return clienttest.DialWith(l.t, strings.Join(addresses, ","), tidings.Dialer{Factory: engine, Timeout: clientTimeout, WaitForBroker: true})
}

// A numberer makes one producer's messages.
type numberer struct{ last id }

func (n *numberer) next(count int) (messages []id) {
	for range count {
		n.last.Number++
		messages = append(messages, n.last)
	}
	return messages
}

func (i id) message() *tidings.Message {
	body, _ := json.Marshal(i) // It is a string and a number.
	return tidings.Bytes(body)
}

// outcomeOf says what a client's error tells it. A client that knows all nodes must learn every outcome.
func (l *load) outcomeOf(name string, err error) outcome {
	switch {
	case err == nil:
		return confirmed
	case errors.Is(err, tidings.ErrRolledBack):
		return aborted
	case l.t.Context().Err() == nil:
		l.t.Errorf("%s did not carry on: %v", name, err)
	}
	return unknown
}

func (l *load) startPipeliner(engine string) {
	name, client, ctx := "pipeliner on "+engine, l.dial(engine), l.t.Context()
	numbers := numberer{id{Producer: name}}
	l.start(&l.producers, name, func() {
		messages, began := numbers.next(batchSize), time.Now()
		var confirmations []*tidings.Confirmation
		for _, m := range messages {
			confirmations = append(confirmations, client.SendAsync(ctx, events, m.message()))
		}
		for i, confirmation := range confirmations {
			l.sent(name, send{messages: messages[i : i+1], began: began, outcome: l.outcomeOf(name, confirmation.Wait(ctx))})
		}
	})
}

func (l *load) startCommitter(engine string) {
	name, client, ctx := "committer on "+engine, l.dial(engine), l.t.Context()
	numbers := numberer{id{Producer: name}}
	l.start(&l.producers, name, func() {
		messages, began := numbers.next(batchSize), time.Now()
		err := client.Transact(ctx, func(tx *tidings.Tx) error {
			var last *tidings.Confirmation
			for _, m := range messages {
				last = tx.Send(ctx, events, m.message())
			}
			if numbers.last.Number%(4*batchSize) == 0 {
				return errors.Join(tidings.ErrRolledBack, last.Wait(ctx))
			}
			return nil
		})
		l.sent(name, send{messages: messages, began: began, outcome: l.outcomeOf(name, err)})
	})
}

func witness(engine string, node *testrig.Broker) string {
	return fmt.Sprintf("witness on %s through %s", engine, node.Name)
}

// startWitness starts a producer that never resends and never gives up waiting, so it
// hears whatever its node confirms, however late. Each connection is a producer of its own.
func (l *load) startWitness(engine string, node *testrig.Broker) {
	name, ctx := witness(engine, node), l.t.Context()
	dialer := tidings.Dialer{Factory: engine, ReconnectFor: -1, Timeout: testrig.Patience}
	var conn *tidings.Conn
	var numbers numberer
	connections := 0
	l.start(&l.producers, name, func() {
		if conn == nil {
			dialled, err := dialer.Dial(ctx, node.AMQP)
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = dialled.Close() })
			connections++
			conn, numbers = dialled, numberer{id{Producer: fmt.Sprint(name, ", connection ", connections)}}
		}
		s := send{messages: numbers.next(1), node: node.Name, began: time.Now()}
		if conn.Send(ctx, events, s.messages[0].message()) == nil {
			s.outcome = confirmed
		} else {
			_ = conn.Close()
			conn = nil
		}
		l.sent(name, s)
	})
}

// startReader starts the only consumer of a queue. After a rollback it attaches
// afresh, or the messages that it has prefetched would overtake those it gave back.
func (l *load) startReader(engine, kind string, from tidings.Subscription) {
	name, client, ctx := kind+" on "+engine, l.dial(engine), l.t.Context()
	consumer := client.Open(from)
	l.took(name, take{}, time.Now())
	l.start(&l.readers, name, func() {
		var batch []*tidings.Delivery
		var err error
		if consumer == nil {
			consumer, err = client.Subscribe(ctx, from)
		}
		if err == nil {
			batch, err = consumer.ReceiveBatch(l.readers.working, nil, tidings.DefaultPrefetch)
		}
		if l.readers.working.Err() != nil || !assert.NoError(l.t, err, "%s did not carry on", name) {
			consumer = nil
			return
		}
		t, began := take{messages: make([]id, len(batch))}, time.Now()
		for i, delivery := range batch {
			assert.NoError(l.t, json.Unmarshal(delivery.Body, &t.messages[i]))
		}
		t.outcome = l.outcomeOf(name, client.Transact(ctx, func(tx *tidings.Tx) error { return tx.Ack(batch...) }))
		l.took(name, t, began)
		if t.outcome != confirmed {
			_ = consumer.Close() // Its socket may have broken again.
			consumer = nil
		}
	})
}

func (l *load) sent(client string, s send) {
	s.ended = time.Now()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.history.sends = append(l.history.sends, s)
	l.note(client, s.outcome, s.began)
}

func (l *load) took(reader string, t take, began time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.history.takes[reader] = append(l.history.takes[reader], t)
	l.note(reader, t.outcome, began)
}

func (l *load) note(client string, o outcome, began time.Time) {
	if o == confirmed {
		l.successes[client] = append(l.successes[client], span{began, time.Now()})
	}
}

func (l *load) isolated(i isolation) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.history.isolations = append(l.history.isolations, i)
}

// witnesses names those that send through the given nodes.
func (l *load) witnesses(nodes []*testrig.Broker) (names []string) {
	for _, node := range nodes {
		for _, engine := range l.engines {
			names = append(names, witness(engine, node))
		}
	}
	return names
}

// awaitSuccess waits until each client has had a call confirmed that it began after a time.
func (l *load) awaitSuccess(clients []string, after time.Time) {
	l.t.Helper()
	for _, client := range clients {
		clienttest.Eventually(l.t, "the "+client+" is served", func() bool {
			l.mutex.Lock()
			defer l.mutex.Unlock()
			calls := l.successes[client]
			return len(calls) > 0 && calls[len(calls)-1].began.After(after)
		})
	}
}

// longestPause is the longest that one of the clients has gone without a confirmation since a time.
func (l *load) longestPause(clients []string, since time.Time) (longest time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, client := range clients {
		previous := since
		for _, call := range l.successes[client] {
			if call.ended.After(since) {
				longest, previous = max(longest, call.ended.Sub(previous)), call.ended
			}
		}
	}
	return longest
}

// finish stops the clients and returns their history. The readers go on until they
// have taken a last message from each engine, behind which nothing may be left.
func (l *load) finish() *history {
	l.producers.stop()
	for _, engine := range l.engines {
		last := id{Producer: "last on " + engine}
		require.NoError(l.t, l.dial(engine).Send(clienttest.Context(l.t), events, last.message()))
		l.sent(last.Producer, send{messages: []id{last}, outcome: confirmed})
		clienttest.Eventually(l.t, "every reader has the last message from "+engine, func() bool { return l.allTook(last) })
	}
	l.readers.stop()
	return &l.history
}

func (l *load) allTook(message id) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, takes := range l.history.takes {
		if !slices.ContainsFunc(takes, func(t take) bool { return t.outcome == confirmed && slices.Contains(t.messages, message) }) {
			return false
		}
	}
	return true
}
