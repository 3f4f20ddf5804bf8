package gateway

import (
	"fmt"
	"math"
	"time"
)

// keepAlive watches for silence in both directions. Reads and writes only note
// the time; one timer wakes when the earlier of the two could be overdue.
type keepAlive struct {
	lastRead, lastWrite     time.Duration // since the socket opened
	readTimeout, writeEvery time.Duration
	beat                    func()
	stop                    func()
}

// After runs f like a Session call once d has passed, unless stop is called or
// the socket ends first.
func (s *Socket) After(d time.Duration, f func()) (stop func()) {
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		s.call(func() {
			if _, wanted := s.timers[timer]; wanted {
				delete(s.timers, timer)
				f()
			}
		})
	})
	if s.timers == nil {
		s.timers = map[*time.Timer]struct{}{}
	}
	s.timers[timer] = struct{}{}
	return func() {
		timer.Stop()
		delete(s.timers, timer)
	}
}

// KeepAlive closes the socket when nothing has arrived for readTimeout, and calls
// beat, which appends a heart-beat to Out, when nothing has been sent for
// writeEvery. Zero turns either off. It replaces any earlier call.
func (s *Socket) KeepAlive(readTimeout, writeEvery time.Duration, beat func()) {
	if s.keepAlive.stop != nil {
		s.keepAlive.stop()
	}
	now := time.Since(s.opened)
	s.keepAlive = keepAlive{lastRead: now, lastWrite: now, readTimeout: readTimeout, writeEvery: writeEvery, beat: beat}
	if readTimeout > 0 || writeEvery > 0 {
		s.checkSilence()
	}
}

func (s *Socket) checkSilence() {
	k, now := &s.keepAlive, time.Since(s.opened)
	next := time.Duration(math.MaxInt64)
	if s.large.in.waits() {
		k.lastRead = now // it is the broker that does not read
	}
	if k.readTimeout > 0 {
		if next = k.readTimeout - (now - k.lastRead); next <= 0 {
			s.End(fmt.Errorf("the client has been silent for %v, though it promised heart-beats", k.readTimeout))
			return
		}
	}
	if k.writeEvery > 0 {
		if now-k.lastWrite >= k.writeEvery {
			k.lastWrite = now
			if !s.output.busy {
				k.beat()
			}
		}
		next = min(next, k.writeEvery-(now-k.lastWrite))
	}
	k.stop = s.After(next, s.checkSilence)
}
