package engine

import (
	"maps"
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

// away returns the messages that may yet come to the queue with their routing behind
// them: those that consumers and transactions hold, and sends that are written ahead.
func (q *queue) away() map[journal.ID]bool {
	e, ids := q.engine, map[journal.ID]bool{}
	for _, s := range q.seats {
		for _, f := range s.consumer.flights.all() {
			if f.queue == q {
				ids[f.id()] = true
			}
		}
	}
	transactions := slices.Collect(maps.Values(e.branches))
	for _, c := range e.conns {
		transactions = slices.AppendSeq(transactions, maps.Keys(c.transactions))
	}
	for _, tx := range transactions {
		for _, a := range tx.accepts {
			if a.queue == q {
				ids[a.id()] = true
			}
		}
		for _, s := range tx.sends[:tx.staged] {
			if slices.ContainsFunc(s.posting.targets, func(t target) bool { return t.queue == q }) {
				ids[s.posting.id()] = true
			}
		}
	}
	return ids
}

// noteStragglers is called as a reroute begins.
func (q *queue) noteStragglers() {
	for id := range q.away() {
		q.straggle(id, q.legsHad(id))
	}
}

// straggle records which legs a message has had.
func (q *queue) straggle(id journal.ID, had []string) {
	if q.stragglers == nil {
		q.stragglers = map[journal.ID][]string{}
	}
	q.stragglers[id] = had
	w := pack.Writer(nil).Uint(uint64(q.id)).Uint(uint64(id))
	for _, signature := range had {
		w = w.String(signature)
	}
	q.engine.record.Set(stragglersTable, q.factKey(uint64(id)), w)
}

func (q *queue) restoreStraggler(r *pack.Reader) {
	id, had := journal.ID(r.Uint()), []string(nil)
	for r.Len() > 0 && r.Err() == nil {
		had = append(had, r.String())
	}
	q.straggle(id, had)
}

func (q *queue) forgetStraggler(id journal.ID) {
	if _, ok := q.stragglers[id]; ok {
		delete(q.stragglers, id)
		q.engine.record.Delete(stragglersTable, q.factKey(uint64(id)))
	}
}

// pruneStragglers forgets those that were consumed or rolled back.
func (q *queue) pruneStragglers() {
	if len(q.stragglers) == 0 {
		return
	}
	away := q.away()
	for id := range q.stragglers {
		if q.deleted || !away[id] {
			q.forgetStraggler(id)
		}
	}
}

// catchStraggler has a message rerouted as it comes to the queue, if it has missed a leg.
func (q *queue) catchStraggler(p placement) {
	if _, ok := q.stragglers[p.id()]; !ok || len(q.routesOwed(p.id())) == 0 {
		return
	}
	if q.returned.size == 0 && q.reroute == nil {
		q.engine.startTimer(&timer{fire: q.applyRoutes}, 0)
	}
	q.returned.put(uint64(p.id()), p)
}
