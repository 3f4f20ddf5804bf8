package engine

import (
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// An itinerary says what another engine is to do with a message. The sender has
// followed the routes, so a queue gets one copy however many lead to it, and two
// engines need not agree on their settings.
type itinerary []stop

type stop struct {
	kind stopKind
	name string
}

// A stopKind says what a stop's name is. The values are stored.
type stopKind uint8

const (
	// The first four are those of [message.Kind].
	atQueue stopKind = iota
	atTopic
	atTempQueue
	atTempTopic
	// atOnlyTopic is a topic on the one engine that might have a taker for the message.
	atOnlyTopic
	// atSubscription gives the address of a subscription that a dead letter returns to.
	atSubscription
	// fromClient gives the sender's client id, for noLocal.
	fromClient
)

func stopAt(d message.Destination) stop { return stop{stopKind(d.Kind), d.Name} }

// destination is for the kinds up to atOnlyTopic.
func (s stop) destination() message.Destination {
	if s.kind == atOnlyTopic {
		return topicNamed(s.name)
	}
	return message.Destination{Kind: message.Kind(s.kind), Name: s.name}
}

func (it itinerary) String() string {
	var names []string
	for _, s := range it {
		if s.kind == atSubscription {
			names = append(names, s.name)
		} else if s.kind != fromClient {
			names = append(names, s.destination().String())
		}
	}
	return strings.Join(names, ",")
}

func (it itinerary) write(w pack.Writer) pack.Writer {
	for _, s := range it {
		w = w.Byte(byte(s.kind)).String(s.name)
	}
	return w
}

func readItinerary(data []byte) (it itinerary, err error) {
	r := pack.NewReader(data)
	for r.Len() > 0 {
		s := stop{stopKind(r.Byte()), r.String()}
		if it = append(it, s); s.kind > fromClient {
			return nil, errNewerFormat
		}
	}
	return it, r.Err()
}

// forward adds a stop on another engine to a walk.
func (w *walk) forward(p *peer, s stop) {
	if len(p.stops) == 0 {
		w.peers = append(w.peers, p)
	}
	if !slices.Contains(p.stops, s) {
		p.stops = append(p.stops, s)
	}
}

// reachAbroad is reach for a queue or temporary destination on another engine.
func (w *walk) reachAbroad(d message.Destination) {
	e := w.engine
	if d.Kind.IsTemporary() {
		w.forward(e.bus.holder(d), stopAt(d))
	} else if _, stays := w.follow(e.routesFrom(d)); stays {
		w.forward(e.homeOf(d), stopAt(d))
	}
}

// publishAbroad sends a topic's message to the engines that want it.
func (w *walk) publishAbroad(t *topic, takenHere bool) {
	s := stopAt(t.destination)
	if !takenHere && len(t.peers) == 1 {
		s.kind = atOnlyTopic
	}
	for _, p := range t.peers {
		w.forward(p, s)
	}
}

// past adds a queue on any engine to a walk, past the routes from it.
func (w *walk) past(d message.Destination) *walk {
	if home := w.engine.homeOf(d); home != nil {
		w.forward(home, stopAt(d))
	} else {
		w.keep(w.engine.ensureQueue(d.Name))
	}
	return w
}

func (w *walk) keep(q *queue) {
	if q != nil && q.visit != w.visit {
		q.visit = w.visit
		w.queues = append(w.queues, q)
	}
}

// seal ends a walk that has stops on other engines: it adds an outbox for each engine.
func (w *walk) seal() {
	for _, p := range w.peers {
		if w.sender != nil && p.says(subject{wantsSender, w.sender.client.ClientID}) {
			p.stops = append(p.stops, stop{fromClient, w.sender.client.ClientID})
		}
		w.queues = append(w.queues, p.outbox(p.stops))
		p.stops = reset(p.stops)
	}
	w.peers = w.peers[:0]
}

// sealSend is seal for a client's message, which a full queue elsewhere refuses.
func (w *walk) sealSend() (err error) {
	d := w.message.Destination
	for _, p := range w.peers {
		if p.fullQueues == 0 {
			continue
		}
		for address := range p.heard[subject{isFull, d.String()}] {
			err = Refuse(ErrLimit, "cannot send to %s: %s on the engine %s holds its limit of messages; "+
				"add consumers or raise max-messages", d, address, p.name)
		}
	}
	w.seal()
	return err
}

// arrive starts the walk of a message that another engine has forwarded.
func (e *Engine) arrive(m *message.Message, it itinerary) *walk {
	w := e.newWalk(m, nil)
	if last := it[len(it)-1]; last.kind == fromClient {
		w.sender = &Conn{client: Client{ID: "forwarded", ClientID: last.name}}
	}
	for _, s := range it {
		switch d := s.destination(); s.kind {
		case atQueue:
			w.keep(e.ensureQueue(s.name))
		case atTopic, atOnlyTopic:
			if t := e.topic(d); t.visit != w.visit && !w.enterBound(t) && s.kind == atOnlyTopic {
				w.unmatched = append(w.unmatched, t)
			}
		case atTempQueue, atTempTopic:
			if e.temporaries[d] != nil {
				w.reach(d)
			}
		case atSubscription:
			if q := e.queues[s.name]; q != nil {
				w.keep(q)
			} else {
				w.past(queueNamed(DefaultPolicy.DeadLetter))
			}
		}
	}
	return w
}
