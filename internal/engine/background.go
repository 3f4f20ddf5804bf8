package engine

import (
	"context"
	"time"
)

// A timer calls fire, under the engine's lock, once its time has come.
type timer struct {
	// at is zero while the timer is not set.
	at    int64
	order uint64
	fire  func()
	// steady marks a wait, which moves with a step of the clock.
	steady bool
}

func timerBefore(a, b *timer) bool {
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (e *Engine) setTimer(t *timer, at int64) {
	e.stopTimer(t)
	t.at, t.order = max(at, 1), e.next()
	e.timers.Set(t)
	if first, _ := e.timers.Min(); first == t {
		signal(e.alarm)
	}
}

// advanceTimer makes a timer fire no later than at.
func (e *Engine) advanceTimer(t *timer, at int64) {
	if t.at == 0 || at < t.at {
		e.setTimer(t, at)
	}
}

func (e *Engine) stopTimer(t *timer) {
	if t.at != 0 {
		e.timers.Delete(t)
		t.at = 0
	}
}

// batchSize bounds the work that a background step does under the lock.
const batchSize = 512

// longestWait bounds how late a timer fires after the clock has stepped.
const longestWait = time.Second

// Tick fires timers that are due, and returns how long to wait for the next.
// [Engine.Run] calls it; a deterministic test calls it instead of Run.
func (e *Engine) Tick() time.Duration {
	e.lock()
	defer e.unlock()
	for range batchSize {
		t, ok := e.timers.Min()
		if !ok {
			return longestWait
		}
		if t.at > e.now {
			return time.Duration(min(t.at-e.now, longestWait.Milliseconds())) * time.Millisecond
		}
		e.stopTimer(t)
		t.fire()
	}
	return 0
}

func (e *Engine) keepTime(ctx context.Context) {
	wait := time.NewTimer(0)
	defer wait.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-wait.C:
		case <-e.alarm:
		}
		wait.Reset(e.Tick())
	}
}

// later queues a chore: work that runs without the lock, so that it can read the disk.
func (e *Engine) later(chore func()) {
	e.chores = append(e.chores, chore)
	signal(e.choreAdded)
}

// DoChore runs the oldest chore, and reports whether there was one.
// [Engine.Run] calls it; a deterministic test calls it instead of Run.
func (e *Engine) DoChore() bool {
	e.mu.Lock()
	if len(e.chores) == 0 {
		e.mu.Unlock()
		return false
	}
	chore := e.chores[0]
	e.chores[0], e.chores = nil, e.chores[1:]
	e.mu.Unlock()
	chore()
	return true
}

func (e *Engine) doChores(ctx context.Context) {
	for ctx.Err() == nil {
		if e.DoChore() {
			e.journal.Throttle()
			continue
		}
		select {
		case <-ctx.Done():
		case <-e.choreAdded:
		}
	}
}
