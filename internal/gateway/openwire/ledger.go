package openwire

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/tidings-mq/tidings/internal/gateway"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// A delivery is a dispatched message that is not settled yet.
type delivery struct {
	tag   uint64
	stamp int64
	// identity is set after a reconnect, when the client may name the message by the
	// stamp that an earlier socket gave it.
	identity uint64
	// takenBy is the transaction that last acknowledged it.
	takenBy *transaction
	// suppressed marks a copy that the client believes it has already handled.
	suppressed bool
	priority   uint8
}

var identitySeed = maphash.MakeSeed()

// identityOf sums up the fields by which the client compares message ids.
func identityOf(id *wire.MessageID) uint64 {
	return maphash.Comparable(identitySeed, struct {
		producer wire.ID
		sequence int64
	}{id.Producer, id.Sequence})
}

// A ledger holds a consumer's deliveries as the client does, so that a range in
// an acknowledgement covers the same messages on both sides.
type ledger struct {
	// fresh is in the order of dispatch, and so of stamps.
	fresh []delivery
	// copies are those that the client threw away because it got the message
	// before. What it says about that earlier one applies to them.
	copies []delivery
}

// A span is the part of a ledger that an acknowledgement covers.
type span struct {
	from, to int   // of fresh
	copies   []int // ascending
}

func (s *span) size() int { return s.to - s.from + len(s.copies) }

func (l *ledger) add(d delivery) { l.fresh = append(l.fresh, d) }

func (l *ledger) search(stamp int64) (index int, found bool) {
	if len(l.fresh) > 0 && l.fresh[0].stamp == stamp {
		return 0, true
	}
	return slices.BinarySearchFunc(l.fresh, stamp, func(d delivery, stamp int64) int { return cmp.Compare(d.stamp, stamp) })
}

// tagAt returns the tag of the last delivery stamped no later than stamp, or zero.
func (l *ledger) tagAt(stamp int64) uint64 {
	if n := l.upTo(stamp); n > 0 {
		return l.fresh[n-1].tag
	}
	return 0
}

// upTo counts the fresh deliveries stamped no later than stamp.
func (l *ledger) upTo(stamp int64) int {
	index, found := l.search(stamp)
	if found {
		index++
	}
	return index
}

// between covers the fresh deliveries with stamps from first to last. A client
// that sorts its buffer by priority may name them the other way round.
func (l *ledger) between(first, last int64) span {
	from, _ := l.search(min(first, last))
	return span{from: from, to: l.upTo(max(first, last))}
}

// copiesBetween covers the copies from the one with the first identity to the one
// with the last, or to the end if there is no last.
func (l *ledger) copiesBetween(first, last uint64) []int {
	var covered []int
	from := indexOf(l.copies, first)
	for i := from; from >= 0 && i < len(l.copies); i++ {
		d := &l.copies[i]
		if !d.suppressed || i == from || d.identity == last {
			covered = append(covered, i)
		}
		if d.identity == last {
			break
		}
	}
	return covered
}

func indexOf(deliveries []delivery, identity uint64) int {
	return slices.IndexFunc(deliveries, func(d delivery) bool { return d.identity == identity })
}

// setAside moves a fresh delivery to the copies.
func (l *ledger) setAside(index int, suppressed bool) {
	d := l.fresh[index]
	d.suppressed = suppressed
	l.copies = append(l.copies, d)
	l.remove(span{from: index, to: index + 1})
}

// each visits the deliveries in a span.
func (l *ledger) each(s span, visit func(*delivery)) {
	for _, i := range s.copies {
		visit(&l.copies[i])
	}
	for i := s.from; i < s.to; i++ {
		visit(&l.fresh[i])
	}
}

// remove moves whichever side of the span is shorter.
func (l *ledger) remove(s span) {
	for _, i := range slices.Backward(s.copies) {
		l.copies = slices.Delete(l.copies, i, i+1)
	}
	if n := s.to - s.from; s.from <= len(l.fresh)-s.to {
		copy(l.fresh[n:s.to], l.fresh[:s.from])
		l.fresh = gateway.DropFirst(l.fresh, n)
	} else {
		l.fresh = slices.Delete(l.fresh, s.from, s.to)
	}
}

// dropTaken removes the deliveries that a committed transaction took, of which
// there are at most count. They are nearly always the oldest.
func (l *ledger) dropTaken(t *transaction, count int) {
	oldest := 0
	for oldest < len(l.fresh) && l.fresh[oldest].takenBy == t {
		oldest++
	}
	l.fresh = gateway.DropFirst(l.fresh, oldest)
	if oldest < count {
		taken := func(d delivery) bool { return d.takenBy == t }
		l.fresh, l.copies = slices.DeleteFunc(l.fresh, taken), slices.DeleteFunc(l.copies, taken)
	}
}
