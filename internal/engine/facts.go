package engine

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// The journal's tables of facts. Their numbers and layouts are a stored format.
const (
	engineTable journal.Table = iota + 1
	queuesTable
	producersTable
	keysTable
	branchesTable
	instancesTable
	progressTable
	horizonsTable
	stragglersTable
	regroupingsTable
	outboxesTable
	peersTable
	noticesTable
)

// The keys of engineTable.
const (
	idFact           = "id"
	lastQueueIDFact  = "last-queue-id"
	lastInstanceFact = "last-instance"
	reservedFact     = "reserved-sequence"
)

func queueKey(id journal.QueueID) string { return strconv.FormatUint(uint64(id), 10) }

// factKey names one of a queue's messages or instances.
func (q *queue) factKey(n uint64) string { return string(pack.Writer(nil).Uint(uint64(q.id)).Uint(n)) }

func (e *Engine) saveLastQueueID() {
	e.record.Set(engineTable, lastQueueIDFact, pack.Writer(nil).Uint(uint64(e.lastQueueID)))
}

// save records what a durable queue is.
func (q *queue) save() {
	if !q.durable || q.deleted {
		return
	}
	e := q.engine
	w := pack.Writer(nil).Uint(uint64(q.id)).Bool(q.paused).Bool(q.subscription != nil)
	if s := q.subscription; s != nil {
		w = w.String(s.clientID).String(s.name).String(s.instance).
			Byte(byte(s.topic.Kind)).String(s.topic.Name).String(s.selector.text).Bool(s.selector.coerce).Bool(s.noLocal).
			Bool(s.shared).String(s.user).Bool(q.process != nil)
		if p := q.process; p != nil {
			w = w.Bool(p.suppressible).String(p.correlate)
		}
	} else {
		w = w.String(q.destination.Name).Uint(uint64(len(q.remembered)))
		for _, s := range q.remembered {
			w = w.String(s.text).Bool(s.coerce)
		}
		w = w.Uint(uint64(len(q.legs)))
		for _, l := range q.legs {
			w = w.String(l.signature)
		}
		if w = w.Bool(q.reroute != nil); q.reroute != nil {
			for _, l := range q.legs {
				w = w.Uint(uint64(l.done))
			}
		}
	}
	e.record.Set(queuesTable, queueKey(q.id), w)
	e.declaring = true
	e.saveLastQueueID()
}

func (e *Engine) restoreQueue(r *pack.Reader) (*queue, error) {
	q := e.newQueue(journal.QueueID(r.Uint()), true)
	q.paused = r.Bool()
	if isSubscription := r.Bool(); !isSubscription {
		name := r.String()
		for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
			q.remembered = append(q.remembered, selectorText{r.String(), r.Bool()})
		}
		for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
			q.legs = append(q.legs, leg{signature: r.String()})
		}
		if r.Bool() {
			q.reroute = &reroute{}
			for i := range q.legs {
				q.legs[i].done = journal.ID(r.Uint())
			}
		}
		q.name(queueNamed(name))
		return q, nil
	}
	s := &subscription{
		identity: identity{r.String(), r.String(), r.String(), true},
		terms: terms{
			message.Destination{Kind: message.Kind(r.Byte()), Name: r.String()},
			selectorText{r.String(), r.Bool()}, r.Bool(),
		},
		shared: r.Bool(), user: r.String(), idleSince: e.steady(),
	}
	filter, err := s.selector.parse(e.trusted())
	if err != nil {
		return nil, err
	}
	q.subscribe(s, filter)
	if isProcess := r.Bool(); isProcess {
		err = q.defineProcess(SubscriptionRule{Process: true, Suppressible: r.Bool(), Correlate: r.String()})
	}
	return q, err
}

// Addresses names the queues that a journal holds, and changes nothing in it.
func Addresses(j *journal.Journal) (map[journal.QueueID]string, error) {
	e, addresses := newEngine(j, Options{}), map[journal.QueueID]string{}
	err := e.eachFact(queuesTable, false, func(_ string, r *pack.Reader) error {
		q, err := e.restoreQueue(r)
		if err == nil {
			addresses[q.id] = q.address
		}
		return err
	})
	e.bus = newBus(e, MainEngine)
	outboxes := map[journal.QueueID]*queue{}
	err = cmp.Or(err, e.eachFact(outboxesTable, false, func(_ string, r *pack.Reader) error { return e.bus.restoreOutbox(r, outboxes) }))
	for id, q := range outboxes {
		addresses[id] = q.address
	}
	return addresses, err
}

// recordProducers adds the histories that the current call has changed to its record.
func (e *Engine) recordProducers() {
	for _, p := range e.unrecorded {
		if p.storedKey == "" {
			p.storedKey = string(pack.Writer(nil).String(p.key.user).String(p.key.name))
		}
		var space [64]byte
		w := pack.Writer(space[:0]).Int(e.now)
		for _, s := range p.spans {
			w = w.Uint(s.first).Uint(s.last - s.first)
		}
		e.record.Set(producersTable, p.storedKey, w)
	}
}

func (e *Engine) rememberKey(key string, lapses int64) {
	e.keys.Add(key, lapses-e.stepped)
	e.record.Set(keysTable, key, pack.Writer(nil).Int(lapses))
}

// eachFact reads a table in the order of the number that each value starts with,
// if byAge is set, and otherwise of its keys.
func (e *Engine) eachFact(table journal.Table, byAge bool, read func(key string, r *pack.Reader) error) error {
	facts := maps.Collect(e.journal.Facts(table))
	keys := slices.SortedFunc(maps.Keys(facts), func(a, b string) int {
		if byAge {
			return cmp.Compare(pack.NewReader(facts[a]).Int(), pack.NewReader(facts[b]).Int())
		}
		return cmp.Or(len(a)-len(b), cmp.Compare(a, b))
	})
	for _, key := range keys {
		r := pack.NewReader(facts[key])
		if err := cmp.Or(read(key, r), r.Err()); err != nil {
			return fmt.Errorf("stored fact %q of table %d: %w", key, table, err)
		}
	}
	return nil
}

// eachQueueFact reads a table whose values start with the number of a queue.
func (e *Engine) eachQueueFact(table journal.Table, queues map[journal.QueueID]*queue, read func(*queue, *pack.Reader)) error {
	return e.eachFact(table, false, func(_ string, r *pack.Reader) error {
		q := queues[journal.QueueID(r.Uint())]
		if q == nil {
			return Refuse(ErrNotFound, "it belongs to no queue")
		}
		read(q, r)
		return nil
	})
}

// restore rebuilds the engine from the journal's facts and entries.
func (e *Engine) restore() error {
	e.initDuplicates()
	queues := map[journal.QueueID]*queue{}
	held := map[heldKey]*Tx{}
	err := cmp.Or(
		e.eachFact(engineTable, false, e.restoreCounter),
		e.eachFact(queuesTable, false, func(_ string, r *pack.Reader) error {
			q, err := e.restoreQueue(r)
			if err == nil {
				queues[q.id] = q
			}
			return err
		}),
		e.restoreBus(queues),
		e.eachFact(producersTable, true, e.restoreProducer),
		e.eachFact(keysTable, true, func(key string, r *pack.Reader) error {
			e.keys.Add(key, r.Int())
			return nil
		}),
		e.eachFact(branchesTable, false, func(key string, r *pack.Reader) error {
			pins, err := strconv.ParseUint(key, 10, 64)
			e.restoreBranch(journal.QueueID(pins), r, queues, held)
			return err
		}),
		e.restoreProcesses(queues),
		e.eachQueueFact(horizonsTable, queues, func(q *queue, r *pack.Reader) { q.horizon.inherited = journal.ID(r.Uint()) }),
		e.eachQueueFact(stragglersTable, queues, (*queue).restoreStraggler),
		e.eachQueueFact(regroupingsTable, queues, func(q *queue, _ *pack.Reader) { q.process.startRegrouping() }),
	)
	if err != nil {
		return err
	}
	for _, q := range e.sortedQueues() {
		q.restoreEntries(held)
	}
	if e.id == "" {
		e.id = rand.Text()
		e.record.Set(engineTable, idFact, pack.Writer(nil).String(e.id))
	}
	e.tidyTimer.fire = e.tidy
	e.tidy()
	return nil
}

// tidy forgets what has lapsed, now and then.
func (e *Engine) tidy() {
	e.forgetLapsedKeys()
	e.forgetIdleTopics()
	if e.bus != nil {
		e.bus.tidy()
	}
	e.startTimer(&e.tidyTimer, 10*time.Second)
}

func (e *Engine) restoreCounter(key string, r *pack.Reader) error {
	switch key {
	case idFact:
		e.id = r.String()
	case lastQueueIDFact:
		e.lastQueueID = journal.QueueID(r.Uint())
	case reservedFact:
		if e.bus != nil {
			e.bus.reserved = r.Uint()
		}
	case lastInstanceFact:
		e.lastInstance = r.Uint()
	}
	return nil
}

func (e *Engine) restoreProducer(key string, r *pack.Reader) error {
	names := pack.NewReader([]byte(key))
	p := &producer{key: producerKey{names.String(), names.String()}, storedKey: key}
	for r.Int(); r.Len() > 0; {
		first := r.Uint()
		p.spans = append(p.spans, span{first, first + r.Uint()})
	}
	e.producers.Add(p.key, p)
	return names.Err()
}

func (q *queue) restoreEntries(held map[heldKey]*Tx) {
	e := q.engine
	var newest journal.ID
	for stored := range e.journal.Entries(q.id) {
		p := restoredPlacement(stored)
		q.depth++
		newest = max(newest, stored.ID)
		if len(held) > 0 {
			if tx := held[heldKey{q.id, stored.ID}]; tx != nil {
				f := q.fly(p)
				if f.group != nil {
					f.group.leave()
				}
				tx.accepts = append(tx.accepts, txAccept{flight: f})
				continue
			}
		}
		if q.exhausts(p.entry) { // The engine stopped before it could move the message.
			f := q.fly(p)
			f.deadLetter(f.exhausted())
			continue
		}
		q.doubt(&p)
		q.admit(p, nil)
	}
	e.lastID = max(e.lastID, newest)
	q.inheritHorizon(newest)
}
