package journal

import (
	"fmt"
	"time"
)

const (
	// maintenanceInterval bounds how long freed space, or a disk that somebody else
	// fills, goes unnoticed.
	maintenanceInterval = 250 * time.Millisecond
	// tailPerCheckpoint keeps checkpoints to a small part of what is written: the
	// next waits for a tail this many times the size of the last.
	tailPerCheckpoint = 4
	// checkpointPatience ends that wait when there is little traffic.
	checkpointPatience = 10 * time.Second
)

// Maintain does all the checkpointing, reclaiming and spilling that is due. A
// started journal does so by itself.
func (j *Journal) Maintain() error {
	j.maintainScratch()
	j.maintainLog()
	return j.failure()
}

// repeat runs a chore when it is signalled, and now and then, until Close.
func (j *Journal) repeat(wake signal, chore func()) {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-j.quit:
			return
		case <-wake:
		case <-ticker.C:
		}
		chore()
	}
}

func (j *Journal) quitting() bool {
	select {
	case <-j.quit:
		return true
	default:
		return j.failure() != nil
	}
}

// vouchWhenIdle marks the log if nothing was appended since the last call. Under
// traffic each append vouches for the one before it, at no cost.
func (j *Journal) vouchWhenIdle() {
	if !j.writing.TryLock() {
		return
	}
	defer j.writing.Unlock()
	if j.unvouched && !j.busy && j.failure() == nil {
		j.unvouched = false
		if err := j.log.Mark(j.log.Marked()); err != nil {
			j.stop(fmt.Errorf("write the journal: %w", err))
		}
	}
	j.busy = false
}

func (j *Journal) maintainScratch() {
	for !j.quitting() && j.transients.maintain() {
		j.relieve()
	}
	j.relieve()
}

func (j *Journal) maintainLog() {
	for again := true; again; {
		var err error
		if again, err = j.maintenanceRound(); err != nil {
			j.stop(fmt.Errorf("maintain the journal: %w", err))
		}
	}
}

// maintenanceRound does a bounded amount of work, and reports whether it freed anything.
func (j *Journal) maintenanceRound() (freed bool, err error) {
	j.maintaining.Lock()
	defer j.maintaining.Unlock()
	if j.quitting() {
		return false, nil
	}
	if err := j.keepUp(); err != nil {
		return false, err
	}
	dropped, err := j.dropEmpty()
	if err != nil {
		return false, err
	}
	space, err := j.measure()
	if err != nil {
		return false, err
	}
	var vacate map[uint32]bool
	if j.backups == 0 {
		vacate = j.reclaimer.choose(j.checkpoint.needs(), space)
	}
	copied, err := j.reclaimer.copyForward(vacate, j.background(nil))
	j.counters.copiedBytes.Add(copied)
	if err == nil && j.checkpointDue(vacate, space) {
		err = j.writeCheckpoint(vacate)
	}
	if err != nil {
		return false, err
	}
	more, err := j.dropEmpty()
	if err != nil || dropped+more > 0 {
		return err == nil, err
	}
	// Last of all, since a dropped segment makes a cheaper spare than a new one.
	if err = j.log.Tend(); err == nil {
		_, err = j.measure()
	}
	return false, err
}

// keepUp writes an empty record when the log has filled a segment by itself, as a
// replicated one does with heartbeats. A checkpoint can then pass that segment.
func (j *Journal) keepUp() error {
	segments := j.log.Segments()
	j.ledger.mu.Lock()
	applied := j.ledger.applied.Segment()
	j.ledger.mu.Unlock()
	if len(segments) == 0 || segments[len(segments)-1].Number <= applied+1 {
		return nil
	}
	out := j.background(nil)
	out.item(frameRecord, 0, nil)
	return out.flush()
}

func (j *Journal) dropEmpty() (int, error) {
	if j.backups > 0 {
		return 0, nil
	}
	return j.reclaimer.dropEmpty(j.checkpoint.needs())
}

// checkpointDue says whether a checkpoint would release a segment, and is worth its cost.
func (j *Journal) checkpointDue(vacate map[uint32]bool, space Space) bool {
	c := j.checkpoint
	for segment := range vacate {
		if c.pinned[segment] > 0 {
			return true
		}
	}
	j.ledger.mu.Lock()
	defer j.ledger.mu.Unlock()
	if j.ledger.applied.Segment() <= max(c.after.Segment(), 1) || j.ledger.tailBytes == 0 {
		return false
	}
	return j.ledger.tailBytes >= tailPerCheckpoint*c.writtenBytes || space.FreeBytes <= 0 ||
		time.Since(c.began) >= checkpointPatience
}
