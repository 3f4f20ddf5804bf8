package journal

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/tidings-mq/tidings/internal/pack"
)

const (
	slotBits     = 12
	slotsPerPage = 1 << slotBits
	idsPerPage   = slotsPerPage * idStep
	// manyUses in a slot means that the rest of the count is in bodyIndex.moreUses.
	manyUses = math.MaxUint8
)

// A bodyIndex knows which batch holds each piece of a body, and how many holds and
// entries use the body, in six bytes a piece. All its IDs have the same parity.
type bodyIndex struct {
	parity   ID
	pages    map[ID]*bodyPage // by base
	recent   *bodyPage        // saves most look-ups in pages
	moreUses map[ID]int
	// unused lists bodies whose count reached zero since the last collect.
	unused []ID
	// live estimates the bytes of each segment's pieces. It has no zeros.
	live map[uint32]int64
}

// A bodyPage covers a fixed range of IDs.
type bodyPage struct {
	pageState
	base   ID
	slots  []slot     // in ID order; a freed one stays until the page is sparse
	places []Position // what slots refer to, since neighbours share a batch
	live   int
}

type slot struct {
	key   uint16 // the piece's number in its page, above its edges
	place uint16
	size  sizeClass // zero once freed
	uses  uint8     // counted in a body's first piece only, and never stored
}

func (s slot) number() int  { return int(s.key >> edgesBits) }
func (s slot) edges() edges { return edges(s.key) & whole }

// A sizeClass is a size rounded up to five significant bits. It is never zero.
type sizeClass uint8

func classOf(size int) sizeClass {
	size = max(size, 17) - 1
	exponent := bits.Len(uint(size)) - 5
	return sizeClass(exponent<<4 + size>>exponent - 15)
}

func (c sizeClass) bytes() int64 { return int64(16+c&15) << (c >> 4) }

func newBodyIndex(parity ID) bodyIndex {
	return bodyIndex{parity: parity, pages: map[ID]*bodyPage{}, moreUses: map[ID]int{}, live: map[uint32]int64{}}
}

func (x *bodyIndex) pageOf(id ID) *bodyPage {
	base := id - id%idsPerPage + x.parity
	if x.recent == nil || x.recent.base != base {
		x.recent = x.pages[base]
	}
	return x.recent
}

// find returns a live piece, or a nil slot.
func (x *bodyIndex) find(id ID) (*bodyPage, *slot) {
	if p := x.pageOf(id); p != nil && id%idStep == x.parity {
		if at, found := p.search(id); found && p.slots[at].size != 0 {
			return p, &p.slots[at]
		}
	}
	return nil, nil
}

// locate returns where a piece is, or zero.
func (x *bodyIndex) locate(id ID) Position {
	if p, s := x.find(id); s != nil {
		return p.places[s.place]
	}
	return 0
}

// apply takes note of a body frame or a copy. A copy of a piece that was freed
// while it was being copied is ignored.
func (x *bodyIndex) apply(f frame, at Position) {
	id := ID(f.key)
	p, s := x.find(id)
	switch {
	case s != nil:
		p.touch()
		x.account(p, s, -1)
	case f.kind == frameCopy || id%idStep != x.parity:
		return
	default:
		p, s = x.open(id, f.edges)
	}
	s.place, s.size = p.place(at), classOf(frameHeaderBytes/2+len(f.data))
	x.account(p, s, +1)
	if len(p.places) > 2*len(p.slots) {
		p.compact()
	}
}

// open makes a slot for a piece that has no live one.
func (x *bodyIndex) open(id ID, e edges) (*bodyPage, *slot) {
	p := x.pageOf(id)
	if p == nil {
		p = &bodyPage{base: id - id%idsPerPage + x.parity}
		x.pages[p.base] = p
	}
	p.touch()
	at, found := p.search(id)
	if !found {
		p.slots = insert(p.slots, at, slot{}, slotsPerPage)
	}
	p.slots[at] = slot{key: uint16((id-p.base)/idStep)<<edgesBits | uint16(e)}
	p.live++
	return p, &p.slots[at]
}

func (x *bodyIndex) account(p *bodyPage, s *slot, sign int64) {
	segment := p.places[s.place].Segment()
	if total := x.live[segment] + sign*s.size.bytes(); total != 0 {
		x.live[segment] = total
	} else {
		delete(x.live, segment)
	}
}

// use changes a body's count of uses. An unknown body is ignored.
func (x *bodyIndex) use(id ID, change int) {
	_, s := x.find(id)
	if s == nil {
		return
	}
	uses := int(s.uses) + change
	if s.uses == manyUses {
		uses += x.moreUses[id]
		delete(x.moreUses, id)
	}
	s.uses = uint8(min(max(uses, 0), manyUses))
	if uses > manyUses {
		x.moreUses[id] = uses - manyUses
	} else if uses <= 0 {
		x.unused = append(x.unused, id)
	}
}

// collect frees the bodies whose count reached zero and stayed there. It returns
// them in a slice that is valid until the next call of use.
func (x *bodyIndex) collect() []ID {
	freed := x.unused[:0]
	for _, id := range x.unused {
		if _, s := x.find(id); s != nil && s.uses == 0 {
			x.free(id)
			freed = append(freed, id)
		}
	}
	x.unused = recycle(x.unused)
	return freed
}

// collectAll frees every body that has no use, as after recovery, when holds are forgotten.
func (x *bodyIndex) collectAll() {
	x.unused = nil
	for _, p := range x.pages {
		for _, s := range p.slots {
			if s.size != 0 && s.uses == 0 && (s.edges()&first != 0 || x.headless(p.id(s))) {
				x.unused = append(x.unused, p.id(s))
			}
		}
		x.collect()
	}
}

// headless reports whether a later piece of a body has lost the one before it, which
// happens only to salvaged data.
func (x *bodyIndex) headless(id ID) bool {
	_, before := x.find(id - idStep)
	return before == nil || before.edges()&last != 0
}

// free forgets a body's pieces.
func (x *bodyIndex) free(id ID) {
	for p, s := x.find(id); s != nil; {
		p.touch()
		x.account(p, s, -1)
		ended := s.edges()&last != 0
		s.size = 0
		if p.live--; p.live == 0 {
			delete(x.pages, p.base)
			x.recent = nil
		} else if sparse(p.live, len(p.slots)) {
			p.compact()
		}
		if ended {
			return
		}
		id += idStep
		if p, s = x.find(id); s != nil && s.edges()&first != 0 {
			return // A crash cut the body short, and this is the next one.
		}
	}
}

// extent returns a body's number of pieces, and at least its size. It finds no
// pieces unless all are there.
func (x *bodyIndex) extent(id ID) (pieces int, size int64) {
	for ; ; id += idStep {
		_, s := x.find(id)
		if s == nil || (s.edges()&first != 0) != (pieces == 0) {
			return 0, 0
		}
		pieces, size = pieces+1, size+s.size.bytes()
		if s.edges()&last != 0 {
			return pieces, size
		}
	}
}

// batches lists, in order, the wanted batches that hold a live piece.
func (x *bodyIndex) batches(wanted func(Position) bool) []Position {
	found := map[Position]bool{}
	for _, p := range x.pages {
		if !slices.ContainsFunc(p.places, wanted) {
			continue
		}
		var previous Position
		for _, s := range p.slots {
			if at := p.places[s.place]; s.size != 0 && at != previous && wanted(at) {
				found[at], previous = true, at
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (p *bodyPage) id(s slot) ID { return p.base + ID(s.number())*idStep }

func (p *bodyPage) search(id ID) (at int, found bool) {
	number, end := int(id-p.base)/idStep, len(p.slots)-1
	if end < 0 || p.slots[end].number() < number {
		return end + 1, false
	}
	// Where the IDs have no gaps, counting back from the end finds it.
	if at = end - (p.slots[end].number() - number); at >= 0 && p.slots[at].number() == number {
		return at, true
	}
	return slices.BinarySearchFunc(p.slots, number, func(s slot, number int) int { return cmp.Compare(s.number(), number) })
}

// compact drops freed slots, and places that nothing refers to.
func (p *bodyPage) compact() {
	slots, places := p.slots, p.places
	p.slots, p.places = make([]slot, 0, p.live), nil
	for _, s := range slots {
		if s.size != 0 {
			p.push(s, places[s.place])
		}
	}
}

// place returns an index in places for a position.
func (p *bodyPage) place(at Position) uint16 {
	if len(p.places) == 0 || p.places[len(p.places)-1] != at {
		p.places = append(p.places, at)
	}
	return uint16(len(p.places) - 1)
}

func (p *bodyPage) push(s slot, at Position) {
	s.place = p.place(at)
	p.slots = append(p.slots, s)
}

func (p *bodyPage) encode() pack.Writer {
	w := make(pack.Writer, 0, 16+4*p.live).Byte(pageOfBodies).Uint(uint64(p.base)).Uint(uint64(p.live))
	var key uint16
	var at Position
	for _, s := range p.slots {
		if s.size != 0 {
			w = w.Uint(uint64(s.key - key)).Byte(byte(s.size)).Int(int64(p.places[s.place] - at))
			key, at = s.key, p.places[s.place]
		}
	}
	return w
}

func (x *bodyIndex) load(r *pack.Reader) (*bodyPage, error) {
	base, count := ID(r.Uint()), r.Uint()
	if base >= idLimit || base%idsPerPage != x.parity || x.pages[base] != nil || count == 0 || count > slotsPerPage {
		return nil, errors.New("a page of bodies has an impossible range")
	}
	p := &bodyPage{base: base, slots: make([]slot, 0, count), live: int(count)}
	var previous slot
	var at Position
	for i := range count {
		s := slot{key: previous.key + uint16(r.Uint()), size: sizeClass(r.Byte())}
		at += Position(r.Int())
		if s.size == 0 || s.number() >= slotsPerPage || i > 0 && s.number() <= previous.number() {
			return nil, errors.New("a page of bodies is out of order")
		}
		p.push(s, at)
		previous = s
	}
	bytes := make([]int64, len(p.places))
	for _, s := range p.slots {
		bytes[s.place] += s.size.bytes()
	}
	for i, at := range p.places {
		x.live[at.Segment()] += bytes[i]
	}
	x.pages[base] = p
	return p, r.Err()
}
