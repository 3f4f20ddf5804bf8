package journal

import (
	"errors"
	"iter"
	"slices"
	"sort"

	"github.com/tidings-mq/tidings/internal/pack"
)

const entriesPerPage = 512

// An entrySet holds one queue's entries in ID order, eight bytes to a plain one.
//
// Invariant: its pages do not overlap, and each has a live entry.
type entrySet struct {
	pages []*entryPage
}

// A word is an entry's ID above its tag, so words sort by ID.
type word uint64

func makeWord(id ID, tag byte) word { return word(id)<<8 | word(tag) }
func (w word) id() ID               { return ID(w >> 8) }
func (w word) tag() byte            { return byte(w) }

type entryPage struct {
	pageState
	queue   QueueID
	words   []word  // a removed entry stays, tagged, until the page is sparse
	details []Entry // beside words; nil until an entry has more to say than its tag
	live    int
}

// locate returns the index of the page where id belongs.
func (s *entrySet) locate(id ID) int {
	end := len(s.pages) - 1
	if end == 0 || s.pages[end].words[0].id() <= id {
		return end
	}
	if id < s.pages[1].words[0].id() {
		return 0
	}
	return sort.Search(end, func(i int) bool { return s.pages[i+1].words[0].id() > id })
}

// put inserts or replaces an entry, and reports whether it is new.
func (s *entrySet) put(q QueueID, e Entry) bool {
	if len(s.pages) == 0 {
		s.pages = append(s.pages, &entryPage{queue: q})
	}
	index := s.locate(e.ID)
	p := s.pages[index]
	at, found := p.search(e.ID)
	if !found && len(p.words) == entriesPerPage {
		if at < entriesPerPage || index < len(s.pages)-1 {
			s.split(index)
			return s.put(q, e)
		}
		// Entries mostly arrive in order, and then a full page stays full.
		p, at = &entryPage{queue: q}, 0
		s.pages = append(s.pages, p)
	}
	p.touch()
	if !found {
		p.open(at)
	}
	return p.set(at, e)
}

// split replaces a page with its halves, leaving out one that has no live entry.
func (s *entrySet) split(index int) {
	p := s.pages[index]
	halves := []*entryPage{p.slice(0, entriesPerPage/2), p.slice(entriesPerPage/2, entriesPerPage)}
	halves = slices.DeleteFunc(halves, func(half *entryPage) bool { return half.live == 0 })
	s.pages = slices.Replace(s.pages, index, index+1, halves...)
}

// remove removes an entry, and reports whether it was there.
func (s *entrySet) remove(id ID) bool {
	index := s.locate(id)
	p := s.pages[index]
	at, found := p.search(id)
	if !found || p.words[at].tag() == tagRemoved {
		return false
	}
	p.touch()
	p.words[at] = makeWord(id, tagRemoved)
	p.live--
	if p.live == 0 {
		s.pages = slices.Delete(s.pages, index, index+1)
	} else if sparse(p.live, len(p.words)) {
		*p = *p.slice(0, len(p.words))
	}
	return true
}

func (s *entrySet) all() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, p := range s.pages {
			for at, w := range p.words {
				if w.tag() != tagRemoved && !yield(p.entry(at)) {
					return
				}
			}
		}
	}
}

func (p *entryPage) search(id ID) (at int, found bool) {
	if n := len(p.words); n == 0 || p.words[n-1].id() < id {
		return n, false
	}
	at, _ = slices.BinarySearch(p.words, makeWord(id, 0))
	return at, p.words[at].id() == id
}

func (p *entryPage) entry(at int) Entry {
	w := p.words[at]
	if w.tag() == tagDetailed {
		return p.details[at]
	}
	return Entry{ID: w.id(), Priority: w.tag()}
}

// open makes room for an entry.
func (p *entryPage) open(at int) {
	p.words = insert(p.words, at, tagRemoved, entriesPerPage)
	if p.details != nil {
		p.details = insert(p.details, at, Entry{}, entriesPerPage)
	}
}

// set fills a place, and reports whether it was vacant.
func (p *entryPage) set(at int, e Entry) bool {
	vacant := p.words[at].tag() == tagRemoved
	if vacant {
		p.live++
	}
	tag := e.tag()
	p.words[at] = makeWord(e.ID, tag)
	if tag == tagDetailed {
		if p.details == nil {
			p.details = make([]Entry, len(p.words), cap(p.words))
		}
		p.details[at] = e
	}
	return vacant
}

func (p *entryPage) push(e Entry) {
	p.open(len(p.words))
	p.set(len(p.words)-1, e)
}

// slice returns a new page with the live entries of a range.
func (p *entryPage) slice(from, to int) *entryPage {
	part := &entryPage{queue: p.queue, words: make([]word, 0, min(to-from, p.live))}
	for at := from; at < to; at++ {
		if p.words[at].tag() != tagRemoved {
			part.push(p.entry(at))
		}
	}
	return part
}

func (p *entryPage) encode() pack.Writer {
	w := make(pack.Writer, 0, 16+2*p.live).Byte(pageOfEntries).Uint(uint64(p.queue)).Uint(uint64(p.live))
	var previous ID
	for at, word := range p.words {
		if word.tag() != tagRemoved {
			w, previous = appendEntry(w, p.entry(at), previous), word.id()
		}
	}
	return w
}

func decodeEntryPage(r *pack.Reader) (*entryPage, error) {
	p := &entryPage{queue: QueueID(r.Uint())}
	count := r.Uint()
	if count == 0 || count > entriesPerPage {
		return nil, errors.New("a page of entries has an impossible size")
	}
	p.words = make([]word, 0, count)
	var previous ID
	for i := range count {
		e := readEntry(r, previous)
		if i > 0 && e.ID <= previous {
			return nil, errors.New("a page of entries is out of order")
		}
		p.push(e)
		previous = e.ID
	}
	return p, r.Err()
}

// insert is [slices.Insert] for a slice that never needs more than limit elements.
func insert[E any](s []E, at int, e E, limit int) []E {
	if len(s) == cap(s) {
		s = append(make([]E, 0, min(max(2*len(s), 4), limit)), s...)
	}
	if at == len(s) {
		return append(s, e)
	}
	return slices.Insert(s, at, e)
}
