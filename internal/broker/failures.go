package broker

import (
	"hash/maphash"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// The time between two attempts doubles with each failure, from firstPenalty to maxPenalty.
	firstPenalty = 250 * time.Millisecond
	maxPenalty   = 4 * time.Second
	// maxLoginWait is the longest queue of attempts. Beyond it they are refused unseen.
	maxLoginWait = 10 * time.Second
	// rememberedSources bounds the failure log.
	rememberedSources = 16 << 10
)

// A failureLog spaces out the logins of each source, which is one user name from
// one host, after it has failed. Others are not slowed, so nobody can lock a user out.
type failureLog struct {
	seed maphash.Seed

	mu      sync.Mutex
	sources *simplelru.LRU[uint64, *penalty]
}

type penalty struct {
	gap  time.Duration // between attempts
	next time.Time     // the earliest free turn
}

func newFailureLog() *failureLog {
	sources, _ := simplelru.NewLRU[uint64, *penalty](rememberedSources, nil) // fails only for a size below 1
	return &failureLog{seed: maphash.MakeSeed(), sources: sources}
}

func (f *failureLog) source(address, user string) uint64 {
	host, _, _ := net.SplitHostPort(address) // addresses without a host count as one
	return maphash.Comparable(f.seed, [2]string{host, user})
}

// reserve books the source's next turn and returns the time until then.
func (f *failureLog) reserve(source uint64, now time.Time) (wait time.Duration, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, failed := f.sources.Get(source)
	if !failed {
		return 0, true
	}
	if wait = max(p.next.Sub(now), 0); wait > maxLoginWait {
		return 0, false
	}
	p.next = now.Add(wait + p.gap)
	return wait, true
}

func (f *failureLog) record(source uint64, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p, failed := f.sources.Get(source); failed {
		p.gap = min(2*p.gap, maxPenalty)
		return
	}
	f.sources.Add(source, &penalty{gap: firstPenalty, next: now.Add(firstPenalty)})
}

func (f *failureLog) forgive(source uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sources.Remove(source)
}
