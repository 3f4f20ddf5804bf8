package selector

// An Index finds the values whose selectors match a message, without trying each
// selector. Tests of a field against literals (=, IN, ranges with two bounds, and
// LIKE with literal text at either end) are hashed, also within AND and OR. Other
// selectors are tried one by one, but each distinct text only once.
//
// The zero Index is ready to use. Its owner serialises all calls, Match included.
type Index[T comparable] struct {
	groups  map[source]*group[T]
	members map[T]*member[T]
	size    int

	// Invariant: a group is in unguarded, or else in every slot of its guard.
	unguarded set[*group[T]]
	slots     map[slot]*set[*group[T]]
	// probes lists those of the slots in use, and slotCounts says of how many.
	probes     set[probe]
	slotCounts map[probe]int

	// round numbers the calls of Match, which marks what it has visited with it.
	round      uint64
	evaluation evaluation
}

// A group is the members that share a selector.
type group[T comparable] struct {
	selector *Selector
	guard    guard
	members  set[*member[T]]
	visited  uint64
}

// A member is a value, which may be in several groups.
type member[T comparable] struct {
	value   T
	groups  int
	visited uint64
}

// Len returns the number of pairs of selector and value.
func (x *Index[T]) Len() int { return x.size }

// Add makes v a result for the messages that s matches. Repeating it does nothing.
func (x *Index[T]) Add(s *Selector, v T) {
	if x.groups == nil {
		x.groups, x.members = map[source]*group[T]{}, map[T]*member[T]{}
		x.slots, x.slotCounts = map[slot]*set[*group[T]]{}, map[probe]int{}
		x.evaluation.fields = map[string]value{}
	}
	g, m := x.groups[s.identity()], x.members[v]
	if g == nil {
		g = x.addGroup(s)
	}
	if m == nil {
		m = &member[T]{value: v}
		x.members[v] = m
	}
	if g.members.add(m) {
		m.groups++
		x.size++
	}
}

// Remove undoes the Add of v with a selector of the same text and options.
func (x *Index[T]) Remove(s *Selector, v T) {
	g, m := x.groups[s.identity()], x.members[v]
	if g == nil || !g.members.remove(m) {
		return
	}
	x.size--
	if m.groups--; m.groups == 0 {
		delete(x.members, v)
	}
	if len(g.members.items) == 0 {
		x.removeGroup(g)
	}
}

func (x *Index[T]) addGroup(s *Selector) *group[T] {
	g := &group[T]{selector: s}
	x.groups[s.identity()] = g
	if s != nil {
		g.guard = guardOf(s.condition, func(at slot) int { return len(x.groupsIn(at)) })
	}
	if g.guard == nil {
		x.unguarded.add(g)
	}
	for _, at := range g.guard {
		if x.slots[at] == nil {
			x.slots[at] = new(set[*group[T]])
			x.slotCounts[at.probe]++
			x.probes.add(at.probe)
		}
		x.slots[at].add(g)
	}
	return g
}

func (x *Index[T]) removeGroup(g *group[T]) {
	delete(x.groups, g.selector.identity())
	x.unguarded.remove(g)
	for _, at := range g.guard {
		// A guard may name a slot twice, so the slot may be gone already.
		if groups := x.slots[at]; groups == nil || !groups.remove(g) || len(groups.items) > 0 {
			continue
		}
		delete(x.slots, at)
		if x.slotCounts[at.probe]--; x.slotCounts[at.probe] == 0 {
			delete(x.slotCounts, at.probe)
			x.probes.remove(at.probe)
		}
	}
}

func (x *Index[T]) groupsIn(at slot) []*group[T] {
	if groups := x.slots[at]; groups != nil {
		return groups.items
	}
	return nil
}

// Match appends each value whose selector matches m, once. The order depends only
// on the calls made so far. Each field is read, and the body parsed, at most once.
func (x *Index[T]) Match(m Subject, into []T) []T {
	x.round++
	x.evaluation.subject = m
	into = x.collect(x.unguarded.items, into)
	for _, p := range x.probes.items {
		v := p.field.evaluate(&x.evaluation)
		if p.kind != stringKind {
			// This only finds candidates; each selector decides whether it coerces.
			v = v.coerced()
		}
		if at, ok := p.slotOf(v); ok {
			into = x.collect(x.groupsIn(at), into)
		}
	}
	clear(x.evaluation.fields)
	x.evaluation = evaluation{fields: x.evaluation.fields}
	return into
}

func (x *Index[T]) collect(candidates []*group[T], into []T) []T {
	for _, g := range candidates {
		if g.visited == x.round {
			continue
		}
		g.visited = x.round
		if !g.selector.holds(&x.evaluation) {
			continue
		}
		for _, m := range g.members.items {
			if m.visited != x.round {
				m.visited = x.round
				into = append(into, m.value)
			}
		}
	}
	return into
}
