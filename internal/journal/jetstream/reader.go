package jetstream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	// A run is the records that one request fetches. The latest few are kept, since
	// a backlog is read in log order.
	runBytes   = 1 << 20
	runRecords = 1024
	keptRuns   = 8

	// replicaTimeout is the wait for a replica that may have hung. After one, reads
	// go to the leader for a while, since JetStream would pick that replica again.
	replicaTimeout = 300 * time.Millisecond
	leaderOnlyFor  = 5 * time.Second
	// replicaDraws is how often a replica is drawn at random before a record counts as
	// lost. The chance of missing the one good replica of three is one in a million.
	replicaDraws = 34
	// replicaWarmUp is longer than a replica that has just started leaves reads to the others.
	replicaWarmUp = 6 * time.Second
)

// A reader fetches records from whichever replica has them whole. It is goroutine-safe.
type reader struct {
	stream *Stream
	// searched is set by the first loss, after which replicas get no more time to warm up.
	searched atomic.Bool

	mu         sync.Mutex
	runs       [keptRuns][]record
	next       int // the run to replace
	leaderOnly time.Time
}

// unsound reports whether a replica answered, and with something else than the record.
func unsound(err error) bool { return errors.Is(err, errMissing) || errors.Is(err, errChecksum) }

// records yields those between two sequences that count. It goes on past a lost one.
func (d *reader) records(ctx context.Context, from, last uint64) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		var filter epochFilter
		for next := from; next <= last; {
			run, err := d.fetch(ctx, next, last)
			if err != nil && (!yield(record{sequence: next}, err) || !unsound(err)) {
				return
			}
			for _, r := range run {
				if filter.admits(r) && !yield(r, nil) {
					return
				}
			}
			next += uint64(max(len(run), 1))
		}
	}
}

// fetch returns one or more consecutive records, all of which have been confirmed.
func (d *reader) fetch(ctx context.Context, from, last uint64) (run []record, err error) {
	run, leaderOnly := d.recall(from)
	if len(run) > 0 {
		return run[:min(uint64(len(run)), last-from+1)], nil
	}
	count := min(last-from+1, runRecords)
	if !leaderOnly {
		if run, err = d.fromAnyReplica(ctx, from, count); err == nil {
			return run, nil
		}
	}
	// The replica may only have been behind.
	err = d.stream.persist(ctx, func() error {
		r, _, err := d.stream.askLeader(ctx, map[string]any{"seq": from})
		run = []record{r}
		return err
	})
	if err == nil {
		return d.keep(run), nil
	}
	if unsound(err) {
		return d.search(ctx, from, count, err)
	}
	return nil, err
}

// search looks on the other replicas for a record that the leader has lost. It
// agrees with the leader only if all of them have had their say.
func (d *reader) search(ctx context.Context, from, count uint64, loss error) ([]record, error) {
	began := time.Now()
	for draws := 0; draws < replicaDraws; {
		if run, err := d.fromAnyReplica(ctx, from, count); err == nil {
			return run, nil
		}
		if d.searched.Load() || time.Since(began) > replicaWarmUp {
			draws++
		} else if !wait.For(ctx, retryDelay) {
			return nil, context.Cause(ctx)
		}
	}
	info, err := d.stream.info(ctx)
	if err != nil {
		return nil, err
	}
	for _, peer := range info.Cluster.Replicas {
		if peer.Offline || !peer.Current {
			return nil, fmt.Errorf("record %d is damaged on the replicas that answer; start node %s, which may have it", from, peer.Name)
		}
	}
	d.searched.Store(true)
	return nil, loss
}

func (d *reader) recall(from uint64) (run []record, leaderOnly bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kept := range d.runs {
		if len(kept) > 0 && from >= kept[0].sequence && from-kept[0].sequence < uint64(len(kept)) {
			return kept[from-kept[0].sequence:], false
		}
	}
	return nil, time.Now().Before(d.leaderOnly)
}

func (d *reader) keep(run []record) []record {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runs[d.next], d.next = run, (d.next+1)%keptRuns
	return run
}

// fromAnyReplica returns what one replica has, up to its first gap or bad record.
func (d *reader) fromAnyReplica(ctx context.Context, from, count uint64) ([]record, error) {
	conn := d.stream.conn
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d}`, from, count, runBytes)
	err = conn.PublishRequest(js.DefaultAPIPrefix+"DIRECT.GET."+d.stream.name, replies.Subject, request)

	var run []record
	for next := from; err == nil && ctx.Err() == nil && next < from+count; next++ {
		reply, failure := replies.NextMsg(replicaTimeout)
		if err = failure; err != nil {
			d.mu.Lock()
			d.leaderOnly = time.Now().Add(leaderOnlyFor)
			d.mu.Unlock()
		} else if reply.Header.Get(js.SequenceHeader) != strconv.FormatUint(next, 10) {
			err = errMissing
		} else if r, failure := decode(next, reply.Data); failure != nil {
			err = failure
		} else {
			run = append(run, r)
		}
	}
	if len(run) == 0 {
		return nil, errors.Join(err, ctx.Err())
	}
	return d.keep(run), nil
}

// persist repeats a request until the leader answers it, for as long as an append would wait.
func (s *Stream) persist(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(s.options.Timeout); ; {
		if err := request(); err == nil || unsound(err) || time.Now().After(deadline) || !wait.For(ctx, retryDelay) {
			return err
		}
	}
}
