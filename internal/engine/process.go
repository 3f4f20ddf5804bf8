package engine

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// Properties that the broker adds to each message of a process.
const (
	// EventProperty is StartEvent, MessageEvent or TimeoutEvent.
	EventProperty    = "tidingsEvent"
	InstanceProperty = "tidingsInstance"
	StateProperty    = "tidingsState"
	KeyProperty      = "tidingsKey"
)

// The reasons for a step.
const (
	StartEvent   = "start"
	MessageEvent = "message"
	TimeoutEvent = "timeout"
)

// keyless is the group of a process's messages that have no correlation key.
const keyless = 1

// A process is a subscription whose messages start instances, or go to the
// instances that claim them.
//
// Which of those happens is decided at delivery, with one message per key in
// flight. By then the claims of the key's previous step are committed, so no
// message can slip between a start and its subscription.
type process struct {
	queue        *queue
	suppressible bool
	correlate    string
	key          *selector.Key

	instances lane[*instance]
	claims    map[message.Destination]*selector.Index[*claim]
	// timeouts maps the messages that announce time-outs to their instances.
	timeouts map[journal.ID]*instance
	// served maps a message with several takers to the last instance that had it.
	served map[journal.ID]uint64
	// bodies are messages read from the disk for dispatch; loading counts reads under way.
	bodies  map[journal.ID]*message.Message
	loading int
	// inherited is the newest message that may have come under other settings.
	inherited  journal.ID
	regrouping *regrouping
	// lines hold the takers to come of messages that have many.
	lines map[journal.ID][]*instance
	// started counts instances, and unclaimed messages that had no taker left.
	started, unclaimed uint64
}

// A step is one message's delivery to one instance.
type step struct {
	instance *instance
	event    string
	// last is set if the message has no taker after this one.
	last bool
}

// defineProcess makes a subscription a process, or a plain subscription again
// once no instance of it is left.
func (q *queue) defineProcess(rule SubscriptionRule) (err error) {
	if !rule.Process && !rule.Suppressible && rule.Correlate == "" {
		if q.process != nil && q.process.instances.size+q.depth == 0 {
			q.process.endRegrouping()
			q.process = nil
		}
		return nil
	}
	isNew := q.process == nil
	if isNew {
		q.process = &process{
			queue: q, claims: map[message.Destination]*selector.Index[*claim]{},
			timeouts: map[journal.ID]*instance{}, served: map[journal.ID]uint64{},
			bodies: map[journal.ID]*message.Message{}, lines: map[journal.ID][]*instance{},
		}
	}
	p := q.process
	p.inherited = q.engine.lastID
	if q.depth > 0 && (isNew || p.correlate != rule.Correlate) {
		p.startRegrouping()
	}
	p.suppressible, p.correlate, p.key = rule.Suppressible, rule.Correlate, nil
	if rule.Correlate != "" {
		p.key, err = selector.ParseKey(rule.Correlate, q.engine.trusted())
	}
	for _, in := range p.instances.all() {
		for _, c := range in.claims {
			c.bind()
		}
	}
	return err
}

func (p *process) keyOf(m *message.Message) (string, bool) {
	if p.key == nil {
		return "", false
	}
	return p.key.Of(m)
}

func (p *process) groupOf(m *message.Message) uint64 {
	return groupOfKey(p.keyOf(m))
}

func groupOfKey(key string, hasKey bool) uint64 {
	if hasKey {
		return groupHash(key)
	}
	return keyless
}

// begin decides whose step a message is. If it returns false it has dealt with
// the flight: the message waits, is dropped or is dead-lettered.
func (p *process) begin(f *flight) bool {
	if f.group == nil {
		f.regroup(keyless)
		return false
	}
	m := p.body(f)
	if m == nil {
		return false
	}
	key, hasKey := p.keyOf(m)
	if group := groupOfKey(key, hasKey); group != f.group.hash && p.timeouts[f.id()] == nil {
		f.regroup(group)
		return false
	}
	takers, starts := p.takers(f.id(), m)
	switch {
	case len(takers) > 0:
		in := takers[0]
		if in.busy {
			in.waiters = append(in.waiters, f.park())
			return false
		}
		f.step = &step{instance: in, event: MessageEvent, last: len(takers) == 1 && !starts}
		if in.timeoutID == f.id() {
			f.step.event = TimeoutEvent
		}
	case !starts:
		p.dismiss(*f, m)
		return false
	case !hasKey && p.key != nil:
		f.deadLetter("the message has no correlation key " + p.correlate + ", so it cannot start " + p.queue.address)
		return false
	default:
		e := p.queue.engine
		e.lastInstance++
		f.step = &step{instance: &instance{process: p, id: e.lastInstance, key: key}, event: StartEvent, last: true}
	}
	f.step.instance.busy = true
	return true
}

// dismiss ends a message that has no taker. As a rule its instance has ended. But
// one from before a start or a reload may have been meant to start an instance, by
// a route or selector that has changed, so it is kept as a dead letter.
func (p *process) dismiss(f flight, m *message.Message) {
	p.unclaimed++
	_, served := p.served[f.id()]
	if served || f.id() > p.inherited || p.queue.engine.processControlledBy(m.Destination) == p {
		f.finish(Removed)
		return
	}
	f.deadLetter("no instance of " + p.queue.address + " claims the message, and under the present settings it starts none")
}

// park puts a message back with its group held, and returns what ends the hold.
func (f flight) park() (resume func()) {
	f.group.hold()
	f.putBack(0)
	return f.group.unhold
}

// body returns a flight's message, or else parks the flight while it is read.
func (p *process) body(f *flight) *message.Message {
	e, id := p.queue.engine, f.id()
	if m := cmp.Or(p.bodies[id], e.journal.Cached(id)); m != nil {
		delete(p.bodies, id)
		return m
	}
	key, resume := f.key, f.park()
	p.loading++
	e.readLater(id, func(m *message.Message, err error) {
		p.loading--
		if err == nil {
			p.bodies[id] = m
		} else if f, ok := p.queue.take(key); ok {
			f.abandon(err)
		}
		resume()
		p.queue.wakeAll()
	})
	return nil
}

// takers returns the instances that have yet to get a message, oldest first, and
// whether it then starts one.
func (p *process) takers(id journal.ID, m *message.Message) (takers []*instance, starts bool) {
	if p.queue.engine.processControlledBy(m.Destination) == p {
		if in := p.timeouts[id]; in != nil {
			takers = append(takers, in)
		}
		return takers, false
	}
	last, served := p.served[id]
	channels := p.queue.engine.channelsOf(m, m.Destination, nil)
	if len(channels) == 0 {
		channels = p.queue.subscription.topic.Members(nil)
	}
	if line := p.lineFor(id, m, channels); line != nil {
		return line, false
	}
	for _, channel := range channels {
		for _, c := range p.claimsOn(channel, m) {
			if c.instance.id > last {
				takers = append(takers, c.instance)
			}
		}
		starts = starts || slices.ContainsFunc(p.queue.bindings, func(b *binding) bool {
			return message.Match(b.topic.destination.Name, channel.Name) && b.selector.Matches(m)
		})
	}
	slices.SortFunc(takers, func(a, b *instance) int { return cmp.Compare(a.id, b.id) })
	if takers = slices.Compact(takers); len(takers) > longLine {
		p.lines[id] = takers
	}
	return takers, starts && (!p.suppressible || !served && len(takers) == 0)
}

// longLine is the number of takers above which they are not found afresh for each step.
const longLine = 16

// lineFor returns what is left of a message's long line of takers, or nil.
func (p *process) lineFor(id journal.ID, m *message.Message, channels []message.Destination) []*instance {
	matches := func(c *claim) bool {
		covers := func(channel message.Destination) bool { return message.Match(c.channel.Name, channel.Name) }
		return slices.ContainsFunc(channels, covers) && c.selector.Matches(m)
	}
	for line := p.lines[id]; len(line) > longLine; line = line[1:] {
		if in := line[0]; in.id > p.served[id] && slices.ContainsFunc(in.claims, matches) {
			p.lines[id] = line
			return line
		}
	}
	delete(p.lines, id)
	return nil
}

// claimsOn returns the claims that match a message, on a channel and on the
// patterns that cover it.
func (p *process) claimsOn(channel message.Destination, m *message.Message) (claims []*claim) {
	t := p.queue.engine.topic(channel)
	t.refresh(p.queue.engine)
	for _, covering := range append([]*topic{t}, t.patterns...) {
		if index := p.claims[covering.destination]; index != nil {
			claims = index.Match(m, claims)
		}
	}
	return claims
}

// channelsOf appends the topics that a message sent to d is published on.
func (e *Engine) channelsOf(m *message.Message, d message.Destination, channels []message.Destination) []message.Destination {
	for _, member := range d.Members(nil) {
		if slices.Contains(channels, member) {
			continue
		}
		if member.Kind == message.Topic {
			channels = append(channels, member)
		}
		for _, r := range e.routes {
			if e.settings.feeds(member, r.Route) && r.selector.Matches(m) {
				for _, to := range r.To {
					channels = e.channelsOf(m, to, channels)
				}
			}
		}
	}
	return channels
}

func (s *step) properties() []message.Property {
	in := s.instance
	return []message.Property{
		{Name: EventProperty, Value: s.event},
		{Name: InstanceProperty, Value: strconv.FormatUint(in.id, 10)},
		{Name: KeyProperty, Value: in.key},
		{Name: StateProperty, Value: in.state},
	}
}

// waiterPatience is how long an idle instance waits for the message that it has resumed.
const waiterPatience = 100 * time.Millisecond

// end frees the instance for its next step. Only one waiting message is resumed, as all
// but one would wait again. The others follow if that one does not come.
func (s *step) end() {
	in, e := s.instance, s.instance.process.queue.engine
	in.busy = false
	if in.removed || len(in.waiters) <= 1 {
		in.resume(len(in.waiters))
		return
	}
	if in.resume(1); !in.watched {
		in.watched = true
		e.startTimer(&timer{fire: func() {
			if in.watched = false; !in.busy {
				in.resume(len(in.waiters))
			}
		}}, waiterPatience)
	}
}

func (in *instance) resume(waiters int) {
	resumed := in.waiters[:waiters]
	if in.waiters = in.waiters[waiters:]; len(in.waiters) == 0 {
		in.waiters = nil
	}
	for _, resume := range resumed {
		resume()
	}
}

// finish completes a flight's step, if it has one. It reports whether the message
// has gone back to the queue for its next taker.
func (p *process) finish(f flight) bool {
	e, id := p.queue.engine, f.id()
	delete(p.bodies, id)
	if in := p.timeouts[id]; in != nil {
		in.clearTimeout()
		if in.changed = true; !in.busy {
			in.conclude() // The event was removed, and had no step.
		}
	}
	if f.step != nil {
		f.step.instance.conclude()
	}
	if f.step == nil || f.step.last || p.queue.deleted {
		delete(p.lines, id)
		if _, ok := p.served[id]; ok {
			delete(p.served, id)
			e.record.Delete(progressTable, p.queue.factKey(uint64(id)))
		}
		return false
	}
	p.served[id] = f.step.instance.id
	p.saveProgress(f)
	if f.failures() > 0 {
		f.setFailures(0)
		p.queue.update(f.placement(0))
	}
	f.putBack(0)
	return true
}

// close ends every instance of a process that is being deleted.
func (p *process) close() {
	p.endRegrouping()
	for p.instances.size > 0 {
		p.instances.first().value.remove()
	}
	for id := range p.served {
		p.queue.engine.record.Delete(progressTable, p.queue.factKey(uint64(id)))
	}
}
