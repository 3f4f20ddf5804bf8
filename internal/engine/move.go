package engine

import (
	"cmp"
	"context"

	"github.com/tidings-mq/tidings/internal/message"
)

// An inlet is where an operator puts messages, past any routes: a queue or
// subscription of this engine, or else of a peer.
type inlet struct {
	queue *queue
	peer  *peer
	// info has the address and what permissions go by.
	info QueueInfo
}

// findInlet returns the queue or subscription at an address, or nil if no engine has it.
func (e *Engine) findInlet(address string) *inlet {
	d := message.ParseDestination(address, message.Queue)
	if q := cmp.Or(e.queues[address], e.named[d]); q != nil && q.home == nil {
		if q == e.scheduler {
			return nil
		}
		return &inlet{queue: q, info: q.info()}
	}
	if !isSubscriptionAddress(address) {
		if home := e.homeOf(d); home != nil && home.says(noticeOf(d).subject) {
			return &inlet{peer: home, info: QueueInfo{Address: d.String(), Destination: d}}
		}
		return nil
	}
	for _, kind := range [...]noticeKind{hasDurable, hasNonDurable} {
		if p := e.bus.sayer(subject{kind, address}); p != nil {
			in := &inlet{peer: p, info: QueueInfo{Address: address, Subscription: &SubscriptionInfo{}}}
			for topics := range p.heard[subject{kind, address}] {
				in.info.Topics = topicNamed(topics).Members(in.info.Topics)
			}
			return in
		}
	}
	return nil
}

// makeInlet is like findInlet, but makes a plain queue if need be.
func (e *Engine) makeInlet(address string) *inlet {
	if in := e.findInlet(address); in != nil {
		return in
	}
	d := message.ParseDestination(address, message.Queue)
	if isSubscriptionAddress(address) || d.Kind != message.Queue || message.IsPattern(d.Name) ||
		len(d.Members(nil)) != 1 || d.Name == SchedulerQueue {
		return nil
	}
	if home := e.homeOf(d); home != nil {
		return &inlet{peer: home, info: QueueInfo{Address: d.String(), Destination: d}}
	}
	q := e.ensureQueue(d.Name)
	return &inlet{queue: q, info: q.info()}
}

func (in *inlet) isOpen() bool { return in != nil && (in.queue == nil || !in.queue.deleted) }

func (e *Engine) postTo(in *inlet, m *message.Message) {
	w := e.newWalk(m, nil)
	switch {
	case in.queue != nil:
		w.keep(in.queue)
	case in.info.Subscription != nil:
		w.forward(in.peer, stop{atSubscription, in.info.Address})
	default:
		w.forward(in.peer, stopAt(in.info.Destination))
	}
	e.post(w)
}

// Move moves the selected messages to a queue or subscription, past any routes
// from it, and returns how many. A queue that does not exist is created.
func (e *Engine) Move(ctx context.Context, s Selection, to string) (int, error) {
	var target *inlet
	err := e.withQueue(s.Address, func(from *queue) error {
		if target = e.makeInlet(to); target == nil {
			return Refuse(ErrBadDestination, "cannot move to %s: name a queue, or a subscription that exists", to)
		}
		if target.queue == from {
			return Refuse(ErrBadDestination, "cannot move from %s to itself", from)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return e.takeEach(ctx, s, true, func(*message.Message) bool { return target.isOpen() }, func(m *message.Message) {
		change := message.Amendment{Envelope: m.Envelope, Reissue: true}
		change.Envelope.Destination = cmp.Or(target.info.Destination, m.Destination)
		e.postTo(target, e.amended(m, &change))
	})
}

// Describe tells what permissions go by for a queue or subscription on any engine.
func (e *Engine) Describe(address string) (QueueInfo, bool) {
	e.lock()
	defer e.unlock()
	if in := e.findInlet(address); in != nil {
		return in.info, true
	}
	return QueueInfo{}, false
}

// Retry sends the selected dead letters back, each to the one queue or subscription
// that failed it, if that still exists and allowed approves. It returns how many.
// allowed runs under the engine's lock.
func (e *Engine) Retry(ctx context.Context, s Selection, allowed func(origin QueueInfo) bool) (int, error) {
	var origin *inlet
	approved := map[string]*inlet{}
	want := func(m *message.Message) bool {
		address, _ := m.Field(OriginProperty).(string)
		var asked bool
		if origin, asked = approved[address]; !asked {
			if origin = e.findInlet(address); origin != nil && !allowed(origin.info) {
				origin = nil
			}
			approved[address] = origin
		}
		return origin.isOpen()
	}
	return e.takeEach(ctx, s, true, want, func(m *message.Message) {
		change := message.Amendment{
			Envelope: m.Envelope, Reissue: true,
			Remove: []string{CauseProperty, OriginProperty, FailuresProperty, OriginalExpiryProperty},
		}
		if content, err := m.Content(); err == nil {
			change.Envelope.Destination = cmp.Or(content.OriginalDestination, origin.info.Destination, m.Destination)
		}
		e.postTo(origin, e.amended(m, &change))
	})
}
