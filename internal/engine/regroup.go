package engine

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/pack"
)

// A regrouping is a pass over a process's backlog after its correlation key has changed.
// The process takes no step meanwhile, as newer messages of a key would go first.
type regrouping struct{ from uint64 }

// startRegrouping replaces any pass that is running.
func (p *process) startRegrouping() {
	q := p.queue
	p.regrouping = &regrouping{}
	q.engine.record.Set(regroupingsTable, queueKey(q.id), pack.Writer(nil).Uint(uint64(q.id)))
}

func (p *process) endRegrouping() {
	if p.regrouping != nil {
		p.regrouping = nil
		p.queue.engine.record.Delete(regroupingsTable, queueKey(p.queue.id))
		p.queue.wakeAll()
	}
}

// resumeRegrouping runs the pass, if there is one, once the backlog is in its queue.
func (p *process) resumeRegrouping() {
	if p.regrouping != nil {
		p.regrouping = &regrouping{}
		p.regroupBatch(p.regrouping)
	}
}

func (p *process) regroupBatch(pass *regrouping) {
	q, e := p.queue, p.queue.engine
	if p.regrouping != pass {
		return
	}
	if slices.ContainsFunc(e.arrivals, func(a arrival) bool { return a.queue == q && a.id() <= p.inherited }) {
		e.startTimer(&timer{fire: func() { p.regroupBatch(pass) }}, syncPause)
		return
	}
	keys := p.inheritedFrom(pass.from)
	if len(keys) == 0 {
		p.endRegrouping()
		return
	}
	e.later(func() {
		for _, key := range keys {
			if !p.regroupStored(pass, key) {
				return
			}
		}
		e.lock()
		defer e.unlock()
		p.regroupBatch(pass)
	})
}

// inheritedFrom returns the next keys of waiting messages that came under other settings.
func (p *process) inheritedFrom(key uint64) (keys []uint64) {
	for n, ok := p.queue.waitingFrom(key); ok && len(keys) < batchSize; n, ok = p.queue.waitingFrom(key) {
		if key = n.key + 1; n.id() <= p.inherited {
			keys = append(keys, n.key)
		} else {
			key = (n.key>>idBits + 1) << idBits
		}
	}
	return keys
}

// regroupStored reads a message without the lock, and moves it to its key's group.
// It reports whether the batch goes on.
func (p *process) regroupStored(pass *regrouping, key uint64) bool {
	e := p.queue.engine
	m, err := e.journal.Read(idOf(key))
	e.lock()
	defer e.unlock()
	if isPassing(err) {
		e.rereadLater(err, func() { p.regroupBatch(pass) })
		return false
	}
	if pass.from = key + 1; err == nil && p.timeouts[idOf(key)] == nil {
		if f, ok := p.queue.take(key); ok {
			f.regroup(p.groupOf(m))
		}
	}
	return true
}

// regroup puts back, in another group, a message that came before its process had
// its present key.
func (f flight) regroup(group uint64) {
	p := placement{entry: f.entry, group: group}
	f.queue.update(p)
	f.queue.admit(p, nil)
	f.land()
}
