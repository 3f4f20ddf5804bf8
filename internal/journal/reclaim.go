package journal

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
)

// A reclaimer gives back the space of one shelf's store. One goroutine at a time uses it.
type reclaimer struct {
	shelf *shelf
	log   *slog.Logger
	// damaged segments cannot be emptied by copying, and stay as they are.
	damaged map[uint32]bool
}

func newReclaimer(s *shelf, log *slog.Logger) reclaimer {
	return reclaimer{shelf: s, log: log, damaged: map[uint32]bool{}}
}

// needs says what a store must keep besides its live bodies.
type needs struct {
	// horizon is the first of the segments that all stay.
	horizon uint32
	// pinned has the bytes of checkpoint pages in each segment.
	pinned map[uint32]int64
	// costBytes is written on top of the copies when a pinned segment is emptied.
	costBytes int64
}

type usage struct {
	Segment
	live int64
}

func (u usage) garbage() int64 { return max(u.Bytes-u.live, 0) }

// survey measures the segments before the horizon, oldest first.
func (r *reclaimer) survey(n needs) []usage {
	segments := r.shelf.store.Segments()
	r.shelf.mu.Lock()
	defer r.shelf.mu.Unlock()
	var survey []usage
	for i, segment := range segments {
		if segment.Number < n.horizon && i < len(segments)-1 {
			survey = append(survey, usage{segment, r.shelf.index.live[segment.Number] + n.pinned[segment.Number]})
		}
	}
	return survey
}

// dropEmpty drops the segments in which nothing is live, and counts them.
func (r *reclaimer) dropEmpty(n needs) (dropped int, err error) {
	for _, u := range r.survey(n) {
		if u.live == 0 {
			if err := r.shelf.store.Drop(u.Number); err != nil {
				return dropped, err
			}
			dropped++
		} else if r.shelf.store.Traits().DropsHeadOnly {
			break
		}
	}
	return dropped, nil
}

// choose picks segments that are worth emptying, with about one segment of live
// bytes between them. A little garbage is left alone, since what keeps it is mostly
// about to be consumed, unless the store is short of space.
func (r *reclaimer) choose(n needs, space Space) map[uint32]bool {
	survey := r.survey(n)
	var segmentBytes, garbage, live int64
	for _, u := range survey {
		segmentBytes = max(segmentBytes, u.Bytes)
	}
	slack, livePerGarbage := 2*segmentBytes, int64(1)
	if space.FreeBytes < slack {
		slack, livePerGarbage = segmentBytes/2, 4
	}
	if !r.shelf.store.Traits().DropsHeadOnly {
		survey = slices.DeleteFunc(survey, func(u usage) bool {
			return r.damaged[u.Number] || u.live >= livePerGarbage*u.garbage()
		})
		slices.SortStableFunc(survey, func(a, b usage) int { return cmp.Compare(a.live*b.Bytes, b.live*a.Bytes) })
	}
	for _, u := range survey {
		garbage, live = garbage+u.garbage(), live+u.live
	}
	if garbage <= slack+2*n.costBytes || live >= livePerGarbage*garbage {
		return nil
	}
	chosen, budget := map[uint32]bool{}, segmentBytes
	for _, u := range survey {
		if budget <= 0 || garbage <= slack/2 || r.damaged[u.Number] {
			break
		}
		chosen[u.Number], budget, garbage = true, budget-u.live, garbage-u.garbage()
	}
	return chosen
}

// copyForward appends the live pieces of the segments again, and counts their bytes.
func (r *reclaimer) copyForward(segments map[uint32]bool, out *batcher) (copied int64, err error) {
	if len(segments) == 0 {
		return 0, nil
	}
	err = r.shelf.eachPiece(
		func(at Position) bool { return segments[at.Segment()] },
		func(f frame) error {
			f.kind = frameCopy
			out.add(f, nil)
			copied += int64(len(f.data))
			return out.err
		},
		func(at Position, err error) error {
			if _, damaged := errors.AsType[*DamageError](err); !damaged {
				return err
			}
			r.log.Error("cannot reclaim a damaged segment", "error", err)
			r.damaged[at.Segment()] = true
			return nil
		})
	if err != nil {
		return copied, err
	}
	return copied, out.flush()
}
