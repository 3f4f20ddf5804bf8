package engine

import (
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// A notice is something that an engine tells all the others, for as long as it holds.
// They log it, and the engine tells them all its notices anew whenever it starts.
type notice struct {
	subject
	detail string
}

type subject struct {
	kind noticeKind
	name string
}

// A noticeKind says what a notice's name is. The values are stored.
type noticeKind uint8

const (
	// wantsTopic names a topic or pattern that has bindings.
	wantsTopic noticeKind = iota + 1
	hasQueue
	hasTempQueue
	hasTempTopic
	// hasDurable and hasNonDurable give the address of a named subscription, with its
	// topic as the detail.
	hasDurable
	hasNonDurable
	// hasClientID has the holder as its detail.
	hasClientID
	// wantsSender names a client id whose messages a noLocal subscription leaves out.
	wantsSender
	// isFull names a destination whose messages find a queue, the detail, at its limit.
	isFull
)

// destinationNotices are the kinds that tell of a destination.
var destinationNotices = [...]noticeKind{
	message.Queue: hasQueue, message.Topic: wantsTopic, message.TempQueue: hasTempQueue, message.TempTopic: hasTempTopic,
}

func noticeOf(d message.Destination) notice {
	return notice{subject: subject{destinationNotices[d.Kind], d.Name}}
}

func (id identity) subject() subject {
	if id.durable {
		return subject{hasDurable, id.address()}
	}
	return subject{hasNonDurable, id.address()}
}

// temporary returns the temporary destination that a notice tells of, if it does.
func (s subject) temporary() (message.Destination, bool) {
	if s.kind == hasTempTopic {
		return message.Destination{Kind: message.TempTopic, Name: s.name}, true
	}
	return message.Destination{Kind: message.TempQueue, Name: s.name}, s.kind == hasTempQueue
}

func (n notice) write(w pack.Writer) pack.Writer {
	return w.Byte(byte(n.kind)).String(n.name).String(n.detail)
}

func readNotice(r *pack.Reader) notice {
	return notice{subject{noticeKind(r.Byte()), r.String()}, r.String()}
}

// posted is the state of one of the engine's own notices.
type posted struct {
	// number tells whether a peer has it; see outgoing.told.
	number  uint64
	holders int
	// idleSince is the steady time when the last holder left.
	idleSince int64
	// refusal is set if the registry has turned it down.
	refusal error
}

// interestLinger keeps a topic wanted after its last binding, so that a consumer that
// comes and goes does not wait for the whole bus each time.
const interestLinger = time.Minute

// post adds a holder to each notice.
func (b *bus) post(notices ...notice) {
	for _, n := range notices {
		if b.notices[n] == nil {
			b.lastPosted++
			b.notices[n] = &posted{number: b.lastPosted}
			b.spread(n)
		}
		b.notices[n].holders++
	}
}

// withdraw undoes a post.
func (b *bus) withdraw(notices ...notice) {
	for _, n := range notices {
		p := b.notices[n]
		p.holders--
		p.idleSince = b.engine.steady()
		if p.holders == 0 && n.kind != wantsTopic {
			b.drop(n)
		}
	}
}

func (b *bus) drop(n notice) {
	delete(b.notices, n)
	b.spread(n)
}

func (b *bus) dropIdleInterests() {
	for n, p := range b.notices {
		if p.holders == 0 && b.engine.steady()-p.idleSince >= interestLinger.Milliseconds() {
			b.drop(n)
		}
	}
}

// spread has the next letter to each peer say whether a notice holds.
func (b *bus) spread(n notice) {
	for _, p := range b.peers {
		if !p.retell {
			p.news[n] = true
			signal(p.mail)
		}
	}
}

// advertise replaces the notices that a queue holds.
func (q *queue) advertise(notices []notice) {
	b := q.engine.bus
	b.post(notices...)
	b.withdraw(q.notices...)
	q.notices = notices
}

func (s *subscription) notices() (all []notice) {
	if s.name != "" {
		all = append(all, notice{s.subject(), s.topic.Name})
	}
	if s.configured {
		all = append(all, noticeOf(queueNamed(SubscriptionPrefix+s.name)))
	}
	if s.noLocal && s.durable && s.clientID != "" {
		all = append(all, notice{subject: subject{wantsSender, s.clientID}})
	}
	return all
}

// interests returns the notices that bindings to a destination hold.
func interests(d message.Destination) (all []notice) {
	for _, member := range d.Members(nil) {
		if member.Kind == message.Topic {
			all = append(all, noticeOf(member))
		}
	}
	return all
}

func (p *peer) says(s subject) bool { return p.heard[s] != nil }

// sayer returns the peer that has a notice on a subject, or nil. One that has
// failed may still seem to, so the one heard from last wins.
func (b *bus) sayer(s subject) (found *peer) {
	if b == nil {
		return nil
	}
	for _, p := range b.peers {
		if p.says(s) && (found == nil || p.heardAt > found.heardAt) {
			found = p
		}
	}
	return found
}

// holder returns the peer that has a queue or a temporary destination, or wants a
// topic; or else nil.
func (b *bus) holder(d message.Destination) *peer { return b.sayer(noticeOf(d).subject) }

// wanting returns the peers that a topic's messages go to. An engine that has never
// been heard from may have any subscription, so it gets them all.
func (b *bus) wanting(t message.Destination) (peers []*peer) {
	for _, p := range b.peers {
		wants := p.configured && !p.acquainted || p.says(noticeOf(t).subject)
		for pattern := range p.patterns {
			wants = wants || message.Match(pattern, t.Name)
		}
		if wants {
			peers = append(peers, p)
		}
	}
	return peers
}

// eachTemporary calls visit for the temporary destinations of the other engines.
func (b *bus) eachTemporary(visit func(message.Destination)) {
	for _, p := range b.peers {
		for s := range p.heard {
			if d, ok := s.temporary(); ok {
				visit(d)
			}
		}
	}
}
