//go:build unix

package bus

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/testrig"
)

var (
	faultsPerBus = flag.Int("faults", 3, "faults that each bus suffers")
	buses        = flag.Int("buses", 2, "buses to run at once; every second one has two engines")
	seed         = flag.Uint64("seed", 1, "chooses the victims and the moments")
	program      = flag.String("binary", "", "the tidings binary that suffers; by default one is built")
)

// TestFaults deals the faults in turn to buses under load.
func TestFaults(t *testing.T) {
	t.Parallel()
	runTrials(t, func(r *trial, l layout) (dealt []fault) {
		r.start(l, *program, nil)
		for i := range *faultsPerBus {
			dealt = append(dealt, faults[(r.number**faultsPerBus+i)%len(faults)])
		}
		return dealt
	})
}

// TestTheCheckerNoticesAMissingFence shows that the trial can fail.
func TestTheCheckerNoticesAMissingFence(t *testing.T) {
	if !*testrig.Full {
		t.Skip("give -full")
	}
	t.Parallel()
	r := newTrial(t, 0)
	r.start(oneEngine, testrig.BinaryWith(t, "unfenced"), nil)
	for range 5 {
		r.suffer(fault{"SIGSTOP", (*trial).freeze})
	}
	breaches := r.load.finish().check()
	t.Logf("%d breaches, beginning with %q", len(breaches), breaches[:min(len(breaches), 5)])
	require.ErrorIs(t, errors.Join(breaches...), errLost)
}

// runTrials runs buses side by side, checks each one's history, and logs the sum.
// Begin starts a bus, and returns the faults that it is to suffer.
func runTrials(t *testing.T, begin func(*trial, layout) []fault) {
	results := &results{pauses: map[string][]time.Duration{}, struck: map[string]int{}}
	t.Cleanup(func() { t.Log(results) })
	for number := range *buses {
		layout := []layout{oneEngine, twoEngines}[number%2]
		t.Run(fmt.Sprintf("%s/%d", layout.name, number), func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, number)
			for _, f := range begin(r, layout) {
				results.addFault(f.name, r.suffer(f))
			}
			h := r.load.finish()
			results.addHistory(h)
			breaches := h.check()
			require.Zero(t, len(breaches), "breaches, beginning with %q", breaches[:min(len(breaches), 20)])
		})
	}
}

// results sums up all buses. It is goroutine-safe.
type results struct {
	mutex       sync.Mutex
	struck      map[string]int
	pauses      map[string][]time.Duration
	sent, taken [aborted + 1]int // messages, by outcome
}

func (r *results) addFault(name string, pauses []time.Duration) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.struck[name]++
	r.pauses[name] = append(r.pauses[name], pauses...)
}

func (r *results) addHistory(h *history) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, s := range h.sends {
		r.sent[s.outcome] += len(s.messages)
	}
	for _, takes := range h.takes {
		for _, t := range takes {
			r.taken[t.outcome] += len(t.messages)
		}
	}
}

func (r *results) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "sent: %d confirmed, %d rolled back, %d in doubt; received: %d committed, %d rolled back\n",
		r.sent[confirmed], r.sent[aborted], r.sent[unknown], r.taken[confirmed], r.taken[aborted])
	for _, name := range slices.Sorted(maps.Keys(r.struck)) {
		fmt.Fprintf(&text, "%-16s %4d times", name, r.struck[name])
		if pauses := slices.Sorted(slices.Values(r.pauses[name])); len(pauses) > 0 {
			at := func(percent int) float64 { return pauses[(len(pauses)-1)*percent/100].Seconds() }
			fmt.Fprintf(&text, "; pause: median %.2f s, 90%% %.2f s, longest %.2f s", at(50), at(90), at(100))
		}
		text.WriteByte('\n')
	}
	return text.String()
}
