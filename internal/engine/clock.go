package engine

import "time"

// leastStep tells a clock that was set from one that was read a moment apart.
const leastStep = time.Second

// A clock has two times, both in Unix milliseconds. Dates that a client gives or that
// are stored, such as a message's expiry, go by the system's. Waits go by the steady
// time, so that setting the clock ends no subscription early and stalls no consumer.
type clock struct {
	read    func() (now time.Time, uptime time.Duration)
	started int64
	// now is the system's time at the current call, and stepped how far that has been
	// set since the engine started.
	now, stepped int64
}

func newClock(o Options) clock {
	now := o.Now
	if now == nil {
		now = time.Now
	}
	start := now()
	return clock{started: start.UnixMilli(), read: func() (time.Time, time.Duration) {
		t := now()
		if o.Uptime != nil {
			return t, o.Uptime()
		}
		return t, t.Sub(start)
	}}
}

func (c *clock) steady() int64 { return c.now - c.stepped }

// readClock sets the time of the current call.
func (e *Engine) readClock() {
	now, uptime := e.read()
	e.now = now.UnixMilli()
	step := e.steady() - (e.started + uptime.Milliseconds())
	if max(step, -step) < leastStep.Milliseconds() {
		return
	}
	e.stepped += step
	e.log.Warn("the system's clock has stepped; expiry and delivery times follow it", "by", time.Duration(step)*time.Millisecond)
	for _, t := range e.timers.Items() {
		if t.steady {
			e.setTimer(t, t.at+step)
		}
	}
}

// setSteadyTimer is setTimer for a steady time.
func (e *Engine) setSteadyTimer(t *timer, at int64) {
	t.steady = true
	e.setTimer(t, at+e.stepped)
}

// startTimer sets a timer to fire after a wait.
func (e *Engine) startTimer(t *timer, wait time.Duration) {
	e.setSteadyTimer(t, e.steady()+wait.Milliseconds())
}
