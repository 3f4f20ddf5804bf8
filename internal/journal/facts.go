package journal

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tidings-mq/tidings/internal/pack"
)

// A page takes no new facts past either of these.
const (
	factsPerPage  = 256
	factPageBytes = 16 << 10
)

// A factSet holds the facts by name: the table's byte and then the key.
//
// Facts share a page with those of their age. Most are short-lived and die in
// order, so the pages in between seldom need writing again.
type factSet struct {
	places map[string]factPlace
	pages  map[*factPage]struct{}
	newest *factPage
	serial uint64
}

type factPlace struct {
	page *factPage
	at   int
}

type factPage struct {
	pageState
	serial uint64 // orders the pages, so that a run can be repeated exactly
	facts  []fact
	bytes  int
}

type fact struct {
	name  string
	value []byte // never changed in place
}

func (f fact) size() int { return len(f.name) + len(f.value) }

func (s *factSet) set(name, value []byte) {
	place, found := s.places[string(name)]
	if !found {
		if p := s.newest; p == nil || len(p.facts) >= factsPerPage || p.bytes+len(value) > factPageBytes {
			s.addPage()
		}
		s.add(fact{string(name), bytes.Clone(value)})
		return
	}
	place.page.touch()
	f := &place.page.facts[place.at]
	place.page.bytes += len(value) - len(f.value)
	f.value = bytes.Clone(value)
}

func (s *factSet) addPage() {
	s.serial++
	s.newest = &factPage{serial: s.serial}
	s.pages[s.newest] = struct{}{}
}

func (s *factSet) add(f fact) {
	p := s.newest
	p.touch()
	s.places[f.name] = factPlace{p, len(p.facts)}
	p.facts = append(p.facts, f)
	p.bytes += f.size()
}

func (s *factSet) delete(name []byte) {
	place, found := s.places[string(name)]
	if !found {
		return
	}
	p, end := place.page, len(place.page.facts)-1
	p.touch()
	gone := p.facts[place.at]
	p.facts[place.at] = p.facts[end]
	s.places[p.facts[end].name] = place
	delete(s.places, gone.name)
	p.facts = slices.Delete(p.facts, end, end+1)
	p.bytes -= gone.size()
	if end == 0 {
		delete(s.pages, p)
		if s.newest == p {
			s.newest = nil
		}
	} else if sparse(end, cap(p.facts)) {
		p.facts = slices.Clone(p.facts)
	}
}

func (s *factSet) inOrder() []*factPage {
	return slices.SortedFunc(maps.Keys(s.pages), func(a, b *factPage) int { return cmp.Compare(a.serial, b.serial) })
}

func (p *factPage) encode() pack.Writer {
	w := make(pack.Writer, 0, 1+p.bytes+4*len(p.facts)).Byte(pageOfFacts)
	for _, f := range p.facts {
		w = w.String(f.name).Bytes(f.value)
	}
	return w
}

func (s *factSet) load(r *pack.Reader) (*factPage, error) {
	s.addPage()
	for r.Len() > 0 {
		f := fact{r.String(), bytes.Clone(r.Bytes())}
		if _, twice := s.places[f.name]; twice || f.name == "" {
			return nil, errors.New("a fact has no name of its own")
		}
		s.add(f)
	}
	return s.newest, r.Err()
}
