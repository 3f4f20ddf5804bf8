package gateway

import (
	"cmp"
	"io"

	"github.com/tidings-mq/tidings/internal/engine"
)

// A client that asks without reading the answers is read no further once this
// much is waiting for it. Deliveries count only towards the last bound, which takes
// a client with endless credit: its acknowledgements and sends must get through.
const (
	maxAnswerBytes   = 4 << 20
	maxAnswerEvents  = 32 << 10
	maxWaitingEvents = 256 << 10
)

const (
	// surveyBytes is how much is read from a congested client between two counts
	// of the answers that the engine holds for it.
	surveyBytes = 64 << 10
	// maxIdleEvents is the most event storage that a connection keeps when it has none.
	maxIdleEvents = 2048
)

// An eventQueue holds the events taken from the engine and not yet handled.
type eventQueue struct {
	taken      []engine.Event
	next       int
	answers    int // how many of taken[next:] are not deliveries
	unsurveyed int // bytes received since events were last taken
}

func (q *eventQueue) empty() bool { return q.next == len(q.taken) }

// take adds the engine's pending events.
func (q *eventQueue) take(from *engine.Conn) {
	var fresh []engine.Event
	if q.empty() {
		fresh = from.Events(q.taken[:0])
		q.taken = fresh
	} else {
		fresh = from.Events(nil)
		q.taken = append(q.taken[q.next:], fresh...)
	}
	q.next, q.unsurveyed = 0, 0
	for i := range fresh {
		if fresh[i].Kind != engine.Delivered {
			q.answers++
		}
	}
}

func (q *eventQueue) pop() *engine.Event {
	event := &q.taken[q.next]
	q.next++
	if event.Kind != engine.Delivered {
		q.answers--
	}
	return event
}

// forget lets go of what handled events refer to.
func (q *eventQueue) forget() {
	clear(q.taken)
	q.taken, q.next = q.taken[:0], 0
	if cap(q.taken) > maxIdleEvents {
		q.taken = nil
	}
}

// wake is the engine's signal that it has events.
func (s *Socket) wake() {
	if !s.news.Swap(true) && !s.receiving.Load() {
		s.wakeWriter()
	}
}

func (s *Socket) hasEvents() bool {
	return s.ending == nil && s.output.hungUp == nil && !s.output.broken &&
		(!s.events.empty() || s.news.Load()) && !s.large.out.waits()
}

// takeEvents may find news without a connection, when a refused login woke the socket.
func (s *Socket) takeEvents() {
	if s.news.Swap(false) && s.connection != nil {
		s.events.take(s.connection)
	}
}

// handleEvents fills Out with one batch. The other events wait until that is
// written, so a client that does not read costs one batch and one message.
func (s *Socket) handleEvents() {
	for len(s.Out) < batchBytes && s.hasEvents() {
		if s.events.empty() {
			s.takeEvents()
			continue
		}
		if !s.mayHandle(&s.events.taken[s.events.next]) {
			return
		}
		s.handle(s.events.pop())
		if s.events.empty() {
			s.events.forget()
		}
	}
}

func (s *Socket) handle(event *engine.Event) {
	s.End(s.session.Handle(event))
	if event.Kind == engine.Closed {
		s.End(cmp.Or(event.Err, io.EOF))
	}
}

// noteAnswers accounts for one Receive, which used and wrote so many bytes.
func (s *Socket) noteAnswers(used, written int) {
	s.output.answers += written
	s.events.unsurveyed += used
	if s.output.busy && s.events.unsurveyed >= surveyBytes {
		s.takeEvents()
	}
}

func (s *Socket) tooManyAnswers() bool {
	return s.output.answers > maxAnswerBytes || s.events.answers > maxAnswerEvents ||
		len(s.events.taken)-s.events.next > maxWaitingEvents
}
