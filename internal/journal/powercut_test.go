package journal_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var cuts = flag.Int("cuts", 300, "how many power cuts TestPowerCuts makes")

const (
	cutsPerSeed = 25
	modelQueues = 4
)

// A state is the reference: what a journal must hold after some commit.
type state struct {
	entries map[place]journal.Entry
	facts   map[string]string
}

type place struct {
	queue journal.QueueID
	id    journal.ID
}

func (s state) clone() state { return state{maps.Clone(s.entries), maps.Clone(s.facts)} }

func (s state) equal(other state) bool {
	return maps.Equal(s.entries, other.entries) && maps.Equal(s.facts, other.facts)
}

// A simulation runs random work on a journal, ends it at a random file operation,
// and checks what comes back.
type simulation struct {
	rng *rand.Rand
	fs  *simfs.FS
	// skip picks the syncs that do nothing.
	skip func(op simfs.Op, path string) bool

	j      *journal.Journal
	bodies map[journal.ID]*message.Message
	held   []journal.ID
	// possible has the state at the last confirmed commit, and after each one since.
	possible []state

	phase string
	tally map[string]int
}

func simulate(seed uint64, tally map[string]int, skip func(simfs.Op, string) bool) error {
	s := &simulation{
		rng: rand.New(rand.NewPCG(seed, 0)), fs: simfs.New(), skip: skip, tally: tally,
		bodies:   map[journal.ID]*message.Message{},
		possible: []state{{map[place]journal.Entry{}, map[string]string{}}},
	}
	for cut := 0; cut < cutsPerSeed; {
		if err := s.live(); err != nil {
			return fmt.Errorf("seed %d, after %d cuts: %w", seed, cut, err)
		}
		// A process that dies leaves its unsynced writes for a later cut to drop.
		if s.rng.IntN(4) == 0 {
			s.fs.Kill()
			continue
		}
		s.fs.Crash(s.rng)
		cut++
	}
	s.fs.Inject(nil)
	return s.recover()
}

// live runs one process until its disk fails.
func (s *simulation) live() error {
	left := s.rng.IntN([]int{12, 100, 600}[s.rng.IntN(3)])
	cause := []error{simfs.ErrPowerCut, simfs.ErrPowerCut, syscall.EIO}[s.rng.IntN(3)]
	s.fs.Inject(func(op simfs.Op, path string) error {
		if op == simfs.Read {
			return nil
		}
		if left--; left == -1 {
			s.tally[s.phase]++
			s.tally[string(op)]++
			return cause
		} else if left < 0 {
			return simfs.ErrPowerCut
		} else if s.skip != nil && s.skip(op, path) {
			return simfs.ErrSkip
		}
		return nil
	})
	err := s.recover()
	for err == nil {
		err = s.step()
	}
	if s.j != nil {
		s.tally["copied bytes"] += int(s.j.Stats().CopiedBytes)
		s.tally["checkpoints"] += int(s.j.Stats().Checkpoints)
	}
	if errors.Is(err, cause) || errors.Is(err, simfs.ErrPowerCut) {
		return nil
	}
	return err
}

func (s *simulation) recover() (err error) {
	s.phase, s.held = "recovery", nil
	s.j, err = openOn(s.fs, dir, disk.Options{SegmentBytes: smallSegment}, journal.Options{CacheBytes: 8 << 10})
	if err != nil {
		return err
	}
	found := state{map[place]journal.Entry{}, map[string]string{}}
	for q := range journal.QueueID(modelQueues) {
		for e := range s.j.Entries(q) {
			found.entries[place{q, e.ID}] = e
			if err := s.checkBody(e.ID); err != nil {
				return err
			}
		}
	}
	for key, value := range s.j.Facts(1) {
		found.facts[key] = string(value)
	}
	if !slices.ContainsFunc(s.possible, found.equal) {
		return errors.New("the recovered state is not that of any commit since the last confirmed one")
	}
	s.possible = []state{found} // What a broker has recovered, it may deliver.
	return nil
}

func (s *simulation) checkBody(id journal.ID) error {
	m, err := s.j.Read(id)
	if err == nil && !same(m, s.bodies[id]) {
		err = fmt.Errorf("body %d differs", id)
	}
	return err
}

func (s *simulation) step() error {
	switch n := s.rng.IntN(100); {
	case n < 55:
		s.commit()
	case n < 60:
		s.held = append(s.held, s.put())
	case n < 65 && len(s.held) > 0:
		return s.checkBody(s.held[s.rng.IntN(len(s.held))])
	case n < 88:
		s.phase = "commit"
		if _, err := s.j.Flush(); err != nil {
			return err
		}
		s.possible = s.possible[len(s.possible)-1:]
	case n < 99:
		s.phase = "maintenance"
		return s.j.Maintain()
	default:
		s.phase = "close"
		if err := s.j.Close(); err != nil {
			return err
		}
		s.possible = s.possible[len(s.possible)-1:]
		return s.recover()
	}
	return nil
}

func (s *simulation) put() journal.ID {
	size := s.rng.IntN([]int{50, 2 << 10, 12 << 10}[s.rng.IntN(3)])
	if s.rng.IntN(60) == 0 {
		size = 60<<10 + s.rng.IntN(150<<10)
	}
	m := sample(s.rng.IntN(1<<20), size)
	id := s.j.Put(m, true)
	s.bodies[id] = m
	return id
}

// commit makes one record of random operations.
func (s *simulation) commit() {
	next := s.possible[len(s.possible)-1].clone()
	var record journal.Record
	var release []journal.ID
	for range 1 + s.rng.IntN(6) {
		switch n := s.rng.IntN(100); {
		case n < 30:
			id := s.put()
			s.enqueue(&record, next, id)
			release = append(release, id)
		case n < 32 && len(s.held) > 0:
			s.enqueue(&record, next, s.held[0])
			release, s.held = append(release, s.held[0]), s.held[1:]
		case n < 85:
			s.changeEntry(&record, next)
		default:
			s.changeFact(&record, next)
		}
	}
	s.j.Commit(&record, true)
	for _, id := range release {
		s.j.Release(id)
	}
	s.possible = append(s.possible, next)
}

func (s *simulation) enqueue(record *journal.Record, next state, id journal.ID) {
	for range 1 + s.rng.IntN(2) {
		q, e := journal.QueueID(s.rng.IntN(modelQueues)), journal.Entry{ID: id, Priority: uint8(s.rng.IntN(10))}
		record.Enqueue(q, e)
		next.entries[place{q, id}] = e
	}
}

// changeEntry favours the newest entries, so that a few old ones linger and must be copied.
func (s *simulation) changeEntry(record *journal.Record, next state) {
	places := slices.SortedFunc(maps.Keys(next.entries), func(a, b place) int {
		return int(b.id-a.id)*modelQueues + int(b.queue-a.queue)
	})
	if len(places) == 0 {
		return
	}
	p := places[s.rng.IntN(min(len(places), 4))]
	switch n := s.rng.IntN(200); {
	case n == 0:
		record.DropQueue(p.queue)
		maps.DeleteFunc(next.entries, func(other place, _ journal.Entry) bool { return other.queue == p.queue })
	case n < 20:
		e := next.entries[p]
		e.Deliveries++
		record.Enqueue(p.queue, e)
		next.entries[p] = e
	default:
		if n < 24 {
			s.j.Hold(p.id)
			s.held = append(s.held, p.id)
		}
		record.Remove(p.queue, p.id)
		delete(next.entries, p)
	}
}

func (s *simulation) changeFact(record *journal.Record, next state) {
	key := fmt.Sprint(s.rng.IntN(20))
	if s.rng.IntN(3) == 0 {
		record.Delete(1, key)
		delete(next.facts, key)
		return
	}
	size := s.rng.IntN(100)
	if s.rng.IntN(80) == 0 {
		size = 70 << 10
	}
	value := sample(s.rng.IntN(1<<20), size).Data
	record.Set(1, key, value)
	next.facts[key] = string(value)
}

func TestPowerCuts(t *testing.T) {
	tally := map[string]int{}
	for seed := range uint64(*cuts / cutsPerSeed) {
		require.NoError(t, simulate(seed, tally, nil))
	}
	t.Log(tally)
	for _, reached := range []string{"commit", "maintenance", "recovery", "rename", "syncdir", "copied bytes", "checkpoints"} {
		require.Positive(t, tally[reached], reached)
	}
}

func TestPowerCutsExposeAMissingSync(t *testing.T) {
	for name, skip := range map[string]func(simfs.Op, string) bool{
		"of a segment":     func(op simfs.Op, path string) bool { return op == simfs.Sync && strings.HasSuffix(path, ".segment") },
		"of a spare":       func(op simfs.Op, path string) bool { return op == simfs.Sync && strings.Contains(path, "spare") },
		"of the manifest":  func(op simfs.Op, path string) bool { return op == simfs.Sync && strings.HasSuffix(path, "manifest") },
		"of the directory": func(op simfs.Op, _ string) bool { return op == simfs.SyncDir },
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			for seed := uint64(0); err == nil && seed < 100; seed++ {
				err = simulate(seed, map[string]int{}, skip)
			}
			require.Error(t, err)
			t.Log(err)
		})
	}
}
