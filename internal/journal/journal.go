// Package journal keeps a broker's durable state: message bodies by ID, a set of
// entries for each queue, and small keyed facts. It knows nothing of JMS.
//
// A commit survives a crash, whole, once its ticket is reported as synced. Until
// then it survives whole or not at all, and never without the commits before it.
// Damage to synced data is reported, never skipped.
//
// Callers add to a pending group. One writer packs the group into batches, appends
// them to the [Log] and applies them to the ledger, as recovery does. Beside it,
// maintenance writes checkpoints and gives segments back. A batch is a run of frames:
//
//	kind<<2 | last<<1 | first   one byte
//	key                         varint
//	length                      varint
//	data
//
// docs/storage.md describes the rest of the format.
//
// The order of locks is maintaining, writing, mu, the transients' lock, a shelf's,
// the cache's. Only the first two are ever held during I/O.
package journal

import (
	"cmp"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings-mq/tidings/internal/message"
)

// Options tune a journal. Zero values are the defaults.
type Options struct {
	// CacheBytes bounds the stored bodies kept in memory. The default is 32 MiB.
	CacheBytes int64
	// TransientBytes bounds the non-durable bodies kept in memory, past which they
	// spill to scratch files. The default is 32 MiB.
	TransientBytes int64
	// OnSync, if set, hears how long each append to the log took. It must be quick.
	OnSync func(time.Duration)
	// Log hears of slow recoveries and of damage. The default is [slog.Default].
	Log *slog.Logger
}

const defaultMemoryBytes = 32 << 20

// A Journal is the durable state in one log. Its methods are goroutine-safe, and
// only Read, WriteAhead, Throttle, Flush, Maintain, Backup and Close wait for I/O.
type Journal struct {
	log        Log
	options    Options
	ledger     *ledger
	cache      *cache
	transients *transients
	counters   counters
	room       room
	stopped    atomic.Pointer[error] // why nothing more is written
	ahead      sync.Map              // the ID of each message that is written ahead

	mu      sync.Mutex
	pending group
	lastID  ID
	ticket  Ticket
	started bool
	// relief is signalled when Throttle may have less reason to block.
	relief sync.Cond

	// writing is held to append to the log and apply the result.
	writing sync.Mutex
	taken   group
	out     batcher
	synced  Ticket
	// unvouched is set from an append to the next mark, and busy until vouchWhenIdle has seen it.
	unvouched, busy bool

	// maintaining is held to checkpoint and reclaim.
	maintaining sync.Mutex
	checkpoint  *checkpoint
	reclaimer   reclaimer
	backups     int // while any runs, no segment is dropped

	lazy                        *time.Timer
	wakeWriter, wakeMaintenance signal
	quit                        chan struct{}
	goroutines                  sync.WaitGroup
	closing                     sync.Once
}

// Open recovers the state in a log. The journal takes the log over, and closes it
// even if Open fails.
func Open(log Log, o Options) (*Journal, error) {
	o.CacheBytes = cmp.Or(o.CacheBytes, defaultMemoryBytes)
	o.TransientBytes = cmp.Or(o.TransientBytes, defaultMemoryBytes)
	o.Log = cmp.Or(o.Log, slog.Default())
	r := newRecovery(log, newCache(o.CacheBytes), o.Log)
	err := r.run()
	if err == nil {
		r.ledger.index.collectAll()
		err = r.checkSegments()
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	j := &Journal{
		log: log, options: o, ledger: r.ledger, cache: r.ledger.cache, lastID: r.ledger.lastID,
		transients: newTransients(log.Scratch(), r.ledger.cache, o),
		checkpoint: r.checkpoint, reclaimer: newReclaimer(&r.ledger.shelf, o.Log),
		wakeWriter: newSignal(), wakeMaintenance: newSignal(), quit: make(chan struct{}),
	}
	j.relief.L = &j.mu
	j.out = batcher{batchBytes: log.Traits().BatchBytes, flushBytes: appendBytes, sink: j.appendGroup}
	j.lazy = time.AfterFunc(lazyDelay, j.wakeWriter.raise)
	if _, err := j.measure(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return j, nil
}

// Entries yields a queue's durable entries in ID order. It is for use before Start.
func (j *Journal) Entries(q QueueID) iter.Seq[Entry] { return j.ledger.entries(q) }

// Facts yields a table's durable facts in any order. It is for use before Start.
// The values may be kept, but not changed.
func (j *Journal) Facts(t Table) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, p := range j.ledger.facts.inOrder() {
			for _, f := range p.facts {
				if Table(f.name[0]) == t && !yield(f.name[1:], f.value) {
					return
				}
			}
		}
	}
}

// Start starts writing and maintenance in the background. Synced hears that all
// up to a ticket is durable. Failed hears, once, why nothing more will be written;
// the owner then closes the journal and opens it again. Both run on the writer's
// goroutine with no lock held, and may call anything but Throttle and Close.
func (j *Journal) Start(synced func(Ticket), failed func(error)) {
	j.mu.Lock()
	j.started = true
	j.mu.Unlock()
	j.goroutines.Go(func() { j.runWriter(synced, failed) })
	j.goroutines.Go(func() { j.repeat(j.wakeMaintenance, j.maintainLog) })
	j.goroutines.Go(func() { j.repeat(j.transients.crowded, j.maintainScratch) })
	if j.log.Traits().TrimsTail {
		j.goroutines.Go(func() { j.repeat(nil, j.vouchWhenIdle) })
	}
}

// Put stores a body, and gives the caller one hold on it. A durable body is written
// ahead of any later commit. Any other stays in memory or in scratch files, and no
// entry may refer to it.
func (j *Journal) Put(m *message.Message, durable bool) ID {
	if durable && IsLarge(m) {
		if id := j.holdWritten(m); id != 0 {
			return id
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	b := body{j.allot(m, durable), m}
	if !durable {
		j.transients.put(b)
		return b.id
	}
	j.cache.pin(b)
	j.pending.bodies = append(j.pending.bodies, b)
	j.accept(weigh(m), false)
	return b.id
}

// allot takes the next IDs for a body's pieces. The caller holds j.mu.
func (j *Journal) allot(m *message.Message, durable bool) ID {
	id := j.lastID + 1
	if id.durable() != durable {
		id++
	}
	j.lastID = id + ID(maxPieces(m)-1)*idStep
	return id
}

// Hold keeps a live body until a matching Release. Holds do not survive a restart.
func (j *Journal) Hold(id ID) { j.use(id, +1) }

// Release gives up a hold. A body goes once it has neither holds nor entries: a
// durable one when the commits so far are synced, and any other at once.
func (j *Journal) Release(id ID) { j.use(id, -1) }

func (j *Journal) use(id ID, change int) {
	if !id.durable() {
		j.transients.use(id, change)
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if change > 0 {
		j.pending.holds = append(j.pending.holds, id)
	} else {
		j.pending.releases = append(j.pending.releases, id)
	}
	j.accept(0, false)
}

// Commit queues a copy of a record. An urgent one is written at once. Any other
// rides with the next batch, or is written after about 10 ms.
func (j *Journal) Commit(r *Record, urgent bool) Ticket {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ticket++
	j.pending.ops = append(j.pending.ops, r.ops...)
	j.accept(len(r.ops), urgent)
	return j.ticket
}

// Hurry makes all commits so far urgent.
func (j *Journal) Hurry() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pending.waiting {
		j.accept(0, true)
	}
}

// Cached returns a body if it is in memory, and otherwise nil.
func (j *Journal) Cached(id ID) *message.Message {
	if !id.durable() {
		if m := j.transients.get(id); m != nil {
			return m
		}
	}
	return j.cache.get(id)
}

// Read returns a body, from the store if need be. It fails with [ErrGone] if the
// body has been freed, and with a [*DamageError] if it fails its checksum.
func (j *Journal) Read(id ID) (*message.Message, error) {
	if m := j.Cached(id); m != nil {
		return m, nil
	}
	if id.durable() {
		return j.ledger.read(id)
	}
	return j.transients.shelf.read(id)
}

// Close writes what is pending and a checkpoint, and closes the log. After a failure
// it writes nothing. Further calls do nothing.
func (j *Journal) Close() (err error) {
	j.closing.Do(func() {
		close(j.quit)
		j.goroutines.Wait()
		j.maintaining.Lock()
		defer j.maintaining.Unlock()
		if j.failure() == nil {
			if _, err = j.Flush(); err == nil && j.ledger.tailBytes > 0 {
				err = j.writeCheckpoint(nil)
			}
		}
		j.stop(ErrClosed)
		j.lazy.Stop()
		j.writing.Lock()
		defer j.writing.Unlock()
		err = errors.Join(err, j.log.Close())
	})
	return err
}

// stop ends all writing, unless it has ended already.
func (j *Journal) stop(cause error) {
	j.stopped.CompareAndSwap(nil, &cause)
	j.wakeWriter.raise()
	j.relieve()
}

func (j *Journal) failure() error {
	if cause := j.stopped.Load(); cause != nil {
		return *cause
	}
	return nil
}

// A signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
