package engine

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
	"github.com/tidings-mq/tidings/internal/selector"
)

// ControlPrefix makes a process's name into that of the queue for its control
// messages. A worker sends them in the transaction that acknowledges a step.
const ControlPrefix = "Process."

// Properties of a control message, beside InstanceProperty and StateProperty.
const (
	// SubscribeProperty and UnsubscribeProperty hold a filter, which may be empty.
	SubscribeProperty   = "tidingsSubscribe"
	UnsubscribeProperty = "tidingsUnsubscribe"
	// ChannelProperty names their topic, if it is not the process's own.
	ChannelProperty = "tidingsChannel"
	// TimeoutProperty is in milliseconds. Zero cancels.
	TimeoutProperty = "tidingsTimeout"
	EndProperty     = "tidingsEnd"
)

const (
	maxClaims     = 1024
	maxStateBytes = 1 << 20
)

// An instance is one run of a process. It lives while it has a claim or a time-out.
type instance struct {
	process    *process
	id         uint64
	key, state string
	claims     []*claim
	// timeout is set until it fires; from then until its step, timeoutID is.
	timeout   *timer
	timeoutID journal.ID
	// waiters resume the messages that came while it was busy with a step.
	waiters []func()
	// watched is set while a timer looks after the waiters.
	watched bool
	// stored is set while it is in the process's table and the journal.
	busy, changed, stored, removed bool
}

// A claim is a dynamic subscription.
type claim struct {
	instance *instance
	channel  message.Destination
	filter   selectorText
	selector *selector.Selector
	// binding is nil where the process's own subscription takes all of the channel.
	binding *binding
}

func (in *instance) claim(c *claim) {
	p := in.process
	if slices.ContainsFunc(in.claims, c.same) {
		return
	}
	c.instance, in.claims = in, append(in.claims, c)
	if p.claims[c.channel] == nil {
		p.claims[c.channel] = &selector.Index[*claim]{}
	}
	p.claims[c.channel].Add(c.selector, c)
	c.bind()
}

func (c *claim) same(other *claim) bool {
	return c.channel == other.channel && c.filter.text == other.filter.text
}

func (c *claim) bind() {
	q := c.instance.process.queue
	if s := q.subscription; c.binding == nil && (s.topic != c.channel || s.selector.text != "") {
		c.binding = q.newBinding(c.channel, c.selector)
	}
}

func (in *instance) release(which func(*claim) bool) {
	p := in.process
	in.claims = slices.DeleteFunc(in.claims, func(c *claim) bool {
		if !which(c) {
			return false
		}
		if p.claims[c.channel].Remove(c.selector, c); p.claims[c.channel].Len() == 0 {
			delete(p.claims, c.channel)
		}
		if c.binding != nil {
			c.binding.remove()
		}
		return true
	})
}

func (in *instance) setTimeout(at int64) {
	in.clearTimeout()
	if at != 0 {
		in.timeout = &timer{fire: in.timeOut}
		in.process.queue.engine.setTimer(in.timeout, at)
	}
}

func (in *instance) clearTimeout() {
	if in.timeout != nil {
		in.process.queue.engine.stopTimer(in.timeout)
	}
	delete(in.process.timeouts, in.timeoutID)
	in.timeout, in.timeoutID = nil, 0
}

// timeOut puts the event in line behind the messages of the instance's key.
func (in *instance) timeOut() {
	q, e := in.process.queue, in.process.queue.engine
	m, err := message.New(&message.Content{
		Envelope: message.Envelope{
			Destination: queueNamed(ControlPrefix + q.subscription.name), Persistent: true, Priority: message.DefaultPriority,
		},
		ID: "ID:" + rand.Text(), Timestamp: e.now,
	}, message.AMQP)
	if err != nil {
		e.log.Error("a time-out could not be announced", "process", q.address, "instance", in.id, "error", err)
		return
	}
	p := e.storeFor(q, m)
	if in.process.key != nil {
		p.targets[0].group = groupHash(in.key)
	}
	e.activate(p)
	in.timeout, in.timeoutID, in.process.timeouts[p.id()] = nil, p.id(), in
	in.save()
}

// conclude records the instance after a step, or ends it if nothing can reach it.
func (in *instance) conclude() {
	p, e := in.process, in.process.queue.engine
	if !in.stored {
		// Even an instance that ends at once has used up its number.
		p.started++
		e.record.Set(engineTable, lastInstanceFact, pack.Writer(nil).Uint(e.lastInstance))
	}
	switch {
	case in.removed:
	case len(in.claims) == 0 && in.timeout == nil && in.timeoutID == 0:
		in.remove()
	case !in.stored:
		in.stored = true
		p.instances.put(in.id, in)
		in.save()
	case in.changed:
		in.save()
	}
}

func (in *instance) remove() {
	p := in.process
	in.removed = true
	in.release(func(*claim) bool { return true })
	in.clearTimeout()
	if in.stored {
		p.instances.remove(in.id)
		p.queue.engine.record.Delete(instancesTable, p.queue.factKey(in.id))
	}
}

func (in *instance) save() {
	in.changed = false
	var timeout int64
	if in.timeout != nil {
		timeout = in.timeout.at
	}
	w := pack.Writer(nil).Int(int64(in.id)).String(in.key).String(in.state).Int(timeout).Uint(uint64(in.timeoutID))
	for _, c := range in.claims {
		w = w.String(c.channel.Name).String(c.filter.text).Bool(c.filter.coerce)
	}
	in.process.queue.engine.record.Set(instancesTable, in.process.queue.factKey(in.id), w)
}

func (p *process) saveProgress(f flight) {
	if f.is(durable) {
		p.queue.engine.record.Set(progressTable, p.queue.factKey(uint64(f.id())), pack.Writer(nil).Uint(p.served[f.id()]))
	}
}

func (e *Engine) restoreProcesses(queues map[journal.QueueID]*queue) error {
	each := func(table journal.Table, read func(p *process, n uint64, r *pack.Reader) error) error {
		return e.eachFact(table, table == instancesTable, func(key string, r *pack.Reader) error {
			parts := pack.NewReader([]byte(key))
			q := queues[journal.QueueID(parts.Uint())]
			if q == nil || q.process == nil {
				return Refuse(ErrNotFound, "it belongs to no process")
			}
			return read(q.process, parts.Uint(), r)
		})
	}
	return cmp.Or(
		each(instancesTable, (*process).restoreInstance),
		each(progressTable, func(p *process, id uint64, r *pack.Reader) error {
			p.served[journal.ID(id)] = r.Uint()
			return nil
		}),
	)
}

func (p *process) restoreInstance(_ uint64, r *pack.Reader) (err error) {
	in := &instance{process: p, id: uint64(r.Int()), key: r.String(), state: r.String(), stored: true}
	p.instances.put(in.id, in)
	in.setTimeout(r.Int())
	if in.timeoutID = journal.ID(r.Uint()); in.timeoutID != 0 {
		p.timeouts[in.timeoutID] = in
	}
	for r.Len() > 0 && err == nil {
		c := &claim{channel: topicNamed(r.String()), filter: selectorText{r.String(), r.Bool()}}
		c.selector, err = c.filter.parse(p.queue.engine.trusted())
		in.claim(c)
	}
	return err
}

// A control is a worker's change to an instance. It takes effect with its step.
type control struct {
	process                *process
	id                     uint64
	instance               *instance
	state                  *string
	subscribe, unsubscribe *claim
	timeout                *int64
	end                    bool
}

func (e *Engine) processControlledBy(d message.Destination) *process {
	name, ok := strings.CutPrefix(d.Name, ControlPrefix)
	if !ok || d.Kind != message.Queue {
		return nil
	}
	if q := e.queues[identity{name: name, durable: true}.address()]; q != nil {
		return q.process
	}
	return nil
}

// control adds a control message to the transaction of its step.
func (p *process) control(c *Conn, m *message.Message, tx *Tx) error {
	if tx == nil {
		return Refuse(ErrIllegalState, "a message to %s must be sent in the transaction that acknowledges its step", m.Destination)
	}
	if !tx.takesWork() {
		return tx.refusal()
	}
	id, err := wholeNumber(m.Field(InstanceProperty))
	if err != nil {
		return Refuse(ErrBadMessage, "a message to %s needs the %s property of its step", m.Destination, InstanceProperty)
	}
	change := control{process: p, id: uint64(id), end: fmt.Sprint(m.Field(EndProperty)) == "true"}
	if state, ok := m.Field(StateProperty).(string); ok {
		if change.state = &state; len(state) > maxStateBytes {
			return Refuse(ErrLimit, "%s of %d bytes is over the limit of %d", StateProperty, len(state), maxStateBytes)
		}
	}
	if value := m.Field(TimeoutProperty); value != nil {
		wait, err := wholeNumber(value)
		if change.timeout = &wait; err != nil || wait < 0 || wait > maxWait.Milliseconds() {
			return Refuse(ErrBadMessage, "%s is %v; it must be a whole number of milliseconds", TimeoutProperty, value)
		}
	}
	if change.subscribe, err = p.parseClaim(c, m, SubscribeProperty); err != nil {
		return err
	}
	if change.unsubscribe, err = p.parseClaim(c, m, UnsubscribeProperty); err != nil {
		return err
	}
	tx.controls = append(tx.controls, change)
	return nil
}

func (p *process) parseClaim(conn *Conn, m *message.Message, property string) (c *claim, err error) {
	text, ok := m.Field(property).(string)
	if !ok {
		return nil, nil
	}
	// STOMP has only strings, so its filters compare them as numbers, as its selectors do.
	c = &claim{channel: p.queue.subscription.topic, filter: selectorText{text, strings.EqualFold(conn.client.Protocol, "stomp")}}
	if name, _ := m.Field(ChannelProperty).(string); name != "" {
		c.channel = message.ParseDestination(name, message.Topic)
	}
	if c.channel.Kind != message.Topic || len(c.channel.Members(nil)) != 1 {
		return nil, Refuse(ErrBadDestination, "%s is %s; it must name one topic", ChannelProperty, c.channel)
	}
	c.selector, err = c.filter.parse(conn.engine.fromClient())
	return c, cmp.Or(err, conn.client.permit(ActionConsume, c.channel), conn.mayCreate(c.channel))
}

// checkControls ties each control to a step that the transaction acknowledges.
func (t *Tx) checkControls() error {
	if len(t.controls) == 0 {
		return nil
	}
	steps := map[uint64]*instance{}
	for _, a := range t.accepts {
		if a.step != nil {
			steps[a.step.instance.id] = a.step.instance
		}
	}
	added := map[*instance]int{}
	for i := range t.controls {
		c := &t.controls[i]
		if c.instance = steps[c.id]; c.instance == nil || c.instance.process != c.process {
			return Refuse(ErrIllegalState, "it changes instance %s of %s without acknowledging a step of it",
				strconv.FormatUint(c.id, 10), c.process.queue)
		}
		if c.subscribe == nil {
			continue
		}
		if added[c.instance]++; len(c.instance.claims)+added[c.instance] > maxClaims {
			return Refuse(ErrLimit, "instance %d of %s has its limit of %d subscriptions", c.id, c.process.queue, maxClaims)
		}
	}
	return nil
}

func (c control) apply() {
	in := c.instance
	if in.removed || c.process.queue.deleted {
		return
	}
	in.changed = true
	if c.state != nil {
		in.state = *c.state
	}
	if c.unsubscribe != nil {
		in.release(c.unsubscribe.same)
	}
	if c.subscribe != nil {
		in.claim(c.subscribe)
	}
	if c.timeout != nil {
		if in.clearTimeout(); *c.timeout > 0 {
			in.setTimeout(c.process.queue.engine.now + *c.timeout + 1)
		}
	}
	if c.end {
		in.remove()
	}
}
