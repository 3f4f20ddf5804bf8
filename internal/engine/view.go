package engine

import (
	"math"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

// A view outlives its last consumer, as many applications open a consumer for
// each receive and must not pay for a scan of the backlog each time.
const (
	viewLinger   = time.Minute
	maxIdleViews = 256
)

// A view is the part of a queue's offered messages that one selector matches.
// New messages are matched as they come. A backlog is scanned beside the engine,
// once, and only as far as consumers need.
//
// Invariant: an offered message below the cursor that matches is in matched or in
// unchecked. Both may also hold keys that are no longer offered.
type view struct {
	selector           *selector.Selector
	matched, unchecked lane[struct{}]
	cursor             uint64
	scanning           bool
	seats              int
	// resting are seats with credit that found nothing to take.
	resting []*seat
	expiry  timer
}

type selectorText struct {
	text   string
	coerce bool
}

// fromClient returns the options for a selector that a client brings.
func (e *Engine) fromClient() selector.Options { return selector.Options{Limits: &e.selectorLimits} }

// trusted returns those for one that is configured or stored, which a lowered limit must not lose.
func (e *Engine) trusted() selector.Options {
	return selector.Options{Limits: &e.selectorLimits, Trusted: true}
}

func (k selectorText) parse(o selector.Options) (*selector.Selector, error) {
	o.CoerceStrings = k.coerce
	s, err := selector.Parse(k.text, o)
	if err != nil {
		return nil, Refuse(ErrBadSelector, "%v", err)
	}
	return s, nil
}

func (q *queue) openView(k *Consumer) *view {
	if k.filter == nil {
		return &q.everything
	}
	key := selectorText{k.filter.String(), k.spec.CoerceStrings}
	v := q.views[key]
	if v == nil {
		v = &view{selector: k.filter}
		if q.offered.size == 0 {
			v.cursor = math.MaxUint64
		}
		v.expiry.fire = func() {
			delete(q.views, key)
			q.viewIndex.Remove(v.selector, v)
		}
		if q.views == nil {
			q.views = map[selectorText]*view{}
		}
		q.views[key] = v
		q.viewIndex.Add(v.selector, v)
	}
	q.engine.stopTimer(&v.expiry)
	v.seats++
	return v
}

func (q *queue) closeView(v *view) {
	if v.selector == nil {
		return
	}
	if v.seats--; v.seats > 0 {
		return
	}
	if q.deleted || len(q.views) > len(q.seats)+maxIdleViews {
		v.expiry.fire()
		return
	}
	q.engine.startTimer(&v.expiry, viewLinger)
}

func (v *view) wake() {
	for _, s := range v.resting {
		s.resting = false
		s.wake()
	}
	v.resting = reset(v.resting)
}

// showViews tells the views of a newly offered message.
func (q *queue) showViews(key uint64, m *message.Message) {
	if m == nil {
		m = q.engine.journal.Cached(idOf(key))
	}
	if m != nil {
		var few [8]*view
		for _, v := range q.viewIndex.Match(m, few[:0]) {
			q.remember(&v.matched, key)
			v.wake()
		}
		return
	}
	for _, v := range q.views {
		if key < v.cursor {
			q.remember(&v.unchecked, key)
		}
		v.wake()
	}
}

// remember adds a key to one of a view's lanes, and prunes it if mostly stale.
func (q *queue) remember(keys *lane[struct{}], key uint64) {
	keys.put(key, struct{}{})
	if keys.size <= 2*q.offered.size+batchSize {
		return
	}
	var live lane[struct{}]
	for key := range keys.all() {
		if q.offered.get(key) != nil {
			live.put(key, struct{}{})
		}
	}
	*keys = live
}

// firstInView returns the first offered key, from the given one on, that a view
// matches, or the largest key for none. While an earlier message may yet turn out
// to match it returns none, and scans.
func (q *queue) firstInView(v *view, from uint64) uint64 {
	if v.selector == nil {
		if it := q.offered.from(from); it != nil {
			return it.key
		}
		return math.MaxUint64
	}
	first := q.firstOffered(&v.matched, from)
	unknown := q.firstOffered(&v.unchecked, 0)
	if it := q.offered.from(v.cursor); it != nil {
		unknown = min(unknown, it.key)
	} else {
		v.cursor = math.MaxUint64
	}
	if first <= unknown {
		return first
	}
	q.scan(v)
	return math.MaxUint64
}

func (q *queue) firstOffered(keys *lane[struct{}], from uint64) uint64 {
	for it := keys.from(from); it != nil; it = keys.from(from) {
		if q.offered.get(it.key) != nil {
			return it.key
		}
		keys.remove(it.key)
	}
	return math.MaxUint64
}

// scan evaluates a view's next batch of unknown messages, as a chore.
func (q *queue) scan(v *view) {
	if v.scanning {
		return
	}
	v.scanning = true
	for it := q.offered.from(v.cursor); it != nil && v.unchecked.size < batchSize; it = q.offered.from(v.cursor) {
		v.unchecked.put(it.key, struct{}{})
		v.cursor = it.key + 1
	}
	keys := make([]uint64, 0, min(v.unchecked.size, batchSize))
	for key := range v.unchecked.all() {
		if keys = append(keys, key); len(keys) == batchSize {
			break
		}
	}
	q.engine.selectLater(keys, v.selector, func(matches []uint64, unreadable []item[error]) {
		for _, key := range keys {
			v.unchecked.remove(key)
		}
		for _, key := range matches {
			q.remember(&v.matched, key)
		}
		for _, u := range unreadable {
			if f, offered := q.take(u.key); offered {
				f.abandon(u.value)
			}
		}
		v.scanning = false
		v.wake()
	})
}

// selectLater finds, as a chore, the keys whose messages match, and those whose messages
// are damaged or gone. It then calls use under the lock.
func (e *Engine) selectLater(keys []uint64, s *selector.Selector, use func(matches []uint64, unreadable []item[error])) {
	e.later(func() {
		matches, unreadable, err := e.selectKeys(keys, s)
		e.lock()
		defer e.unlock()
		if err != nil {
			e.rereadLater(err, func() { e.selectLater(keys, s, use) })
			return
		}
		use(matches, unreadable)
	})
}

func (e *Engine) selectKeys(keys []uint64, s *selector.Selector) (matches []uint64, unreadable []item[error], _ error) {
	if s == nil {
		return keys, nil, nil
	}
	for _, key := range keys {
		switch m, err := e.journal.Read(idOf(key)); {
		case isPassing(err):
			return nil, nil, err
		case err != nil:
			unreadable = append(unreadable, item[error]{err, key})
		case s.Matches(m):
			matches = append(matches, key)
		}
	}
	return matches, unreadable, nil
}
