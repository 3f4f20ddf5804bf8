package journal

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/tidings-mq/tidings/internal/pack"
)

// A ledger is what the log says: the entries of each queue, the facts, and where
// the bodies are. It changes by applying synced batches, in the same way whether
// they were just written or are being recovered. The lock of its shelf guards it.
//
// Applying frees no body, because the log does not tell which are held. The
// ledger's owner collects them when it knows.
type ledger struct {
	shelf
	queues map[QueueID]*entrySet
	facts  factSet

	applied   Position // of the latest batch
	lastID    ID
	tailBytes int64 // applied since a checkpoint last began, not counting checkpoints
	importing bool
	record    assembler
}

func newLedger(store Store, bodies *cache) *ledger {
	return &ledger{
		shelf:  shelf{store: store, cache: bodies, index: newBodyIndex(1)},
		queues: map[QueueID]*entrySet{},
		facts:  factSet{places: map[string]factPlace{}, pages: map[*factPage]struct{}{}},
	}
}

func (l *ledger) apply(batch Batch) error {
	l.applied = batch.Position
	return eachFrame(batch, func(f frame) error {
		switch f.kind {
		case frameBody, frameCopy:
			l.tailBytes += int64(len(f.data))
			l.lastID = max(l.lastID, ID(f.key))
			l.index.apply(f, batch.Position)
		case frameRecord:
			l.tailBytes += int64(len(f.data))
			if ops, complete := l.record.add(f); complete {
				return l.applyRecord(pack.NewReader(ops))
			}
		case frameImport:
			l.importing = f.key != 0
		case framePage, frameRoot, frameKindEnd:
			// A checkpoint repeats what the ledger knows.
		}
		return nil
	})
}

func (l *ledger) applyRecord(r *pack.Reader) error {
	for r.Len() > 0 {
		switch op := r.Byte(); op {
		case opEnqueue:
			l.enqueue(QueueID(r.Uint()), readEntry(r, 0))
		case opRemove:
			l.remove(QueueID(r.Uint()), ID(r.Uint()))
		case opDropQueue:
			l.dropQueue(QueueID(r.Uint()))
		case opSet:
			name, value := r.Bytes(), r.Bytes()
			if len(name) == 0 {
				return errors.New("a fact has no name")
			}
			l.facts.set(name, value)
		case opDelete:
			l.facts.delete(r.Bytes())
		default:
			return fmt.Errorf("unknown operation %d", op)
		}
	}
	return r.Err()
}

func (l *ledger) queue(q QueueID) *entrySet {
	set := l.queues[q]
	if set == nil {
		set = &entrySet{}
		l.queues[q] = set
	}
	return set
}

func (l *ledger) entries(q QueueID) iter.Seq[Entry] {
	return cmp.Or(l.queues[q], &entrySet{}).all()
}

func (l *ledger) enqueue(q QueueID, e Entry) {
	l.lastID = max(l.lastID, e.ID)
	if l.queue(q).put(q, e) {
		l.index.use(e.ID, +1)
	}
}

func (l *ledger) remove(q QueueID, id ID) {
	if set := l.queues[q]; set != nil && set.remove(id) {
		l.index.use(id, -1)
		if len(set.pages) == 0 {
			delete(l.queues, q)
		}
	}
}

func (l *ledger) dropQueue(q QueueID) {
	if set := l.queues[q]; set != nil {
		count := 0
		for _, p := range set.pages {
			count += p.live
		}
		l.index.unused = slices.Grow(l.index.unused, count) // Once, since there may be millions.
		for e := range set.all() {
			l.index.use(e.ID, -1)
		}
		delete(l.queues, q)
	}
}

// pages lists every page, in an order that depends on the ledger's history alone.
func (l *ledger) pages() []page {
	var pages []page
	for _, base := range slices.Sorted(maps.Keys(l.index.pages)) {
		pages = append(pages, l.index.pages[base])
	}
	for _, q := range slices.Sorted(maps.Keys(l.queues)) {
		for _, p := range l.queues[q].pages {
			pages = append(pages, p)
		}
	}
	for _, p := range l.facts.inOrder() {
		pages = append(pages, p)
	}
	return pages
}

// loadPage adds a checkpoint's page. Call pagesLoaded after the last.
func (l *ledger) loadPage(data []byte) (page, error) {
	r := pack.NewReader(data)
	switch kind := r.Byte(); kind {
	case pageOfBodies:
		return l.index.load(r)
	case pageOfFacts:
		return l.facts.load(r)
	case pageOfEntries:
		p, err := decodeEntryPage(r)
		if err == nil {
			set := l.queue(p.queue)
			set.pages = append(set.pages, p)
		}
		return p, err
	default:
		return nil, fmt.Errorf("unknown kind of page %d", kind)
	}
}

// pagesLoaded puts the pages in order, and counts each body's entries.
func (l *ledger) pagesLoaded() {
	for _, set := range l.queues {
		slices.SortFunc(set.pages, func(a, b *entryPage) int { return cmp.Compare(a.words[0], b.words[0]) })
		for _, p := range set.pages {
			for _, w := range p.words {
				if w.tag() != tagRemoved {
					l.index.use(w.id(), +1)
				}
			}
		}
	}
}
