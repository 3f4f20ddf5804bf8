package selector

import (
	"math"
	"math/bits"
)

// A probe is one way to turn a message into a hash key: a field, read as a string,
// a boolean or a number.
type probe struct {
	field field
	kind  kind
	// ignoredBits is how many low bits of a number's rank are left out of the key.
	// That lets one key stand for a range of numbers.
	ignoredBits uint8
	// prefix or suffix, if set, is how many bytes at that end of a string make the key.
	prefix, suffix uint8
}

// A slot is a probe with one of its keys.
type slot struct {
	probe
	bits uint64
	text string
}

// slotOf returns the slot that a field's value falls in, if it has the probe's kind.
func (p probe) slotOf(v value) (s slot, ok bool) {
	if v.kind.isNumeric() {
		return slot{probe: p, bits: rank(v.approximate) >> p.ignoredBits}, p.kind == doubleKind
	}
	text := v.text
	if p.prefix > 0 {
		text = text[:min(int(p.prefix), len(text))]
	} else if p.suffix > 0 {
		text = text[max(len(text)-int(p.suffix), 0):]
	}
	return slot{p, uint64(v.exact), text}, p.kind == v.kind
}

// rank maps numbers to integers in the same order, and both zeros to one.
func rank(n float64) uint64 {
	if n < 0 {
		return ^math.Float64bits(n)
	}
	return math.Float64bits(n) | 1<<63
}

// A guard is slots of which a message must fall in one for a condition to be true.
// It is nil when there are no such slots.
type guard []slot

// guardOf finds a guard for a condition. Given a choice, it takes the guard whose
// slots have the least load, so that a test which all selectors share, such as
// type = 'order', gives way to the one that tells them apart.
func guardOf(condition expression, load func(slot) int) guard {
	switch x := condition.(type) {
	case *membership:
		var g guard
		for _, member := range x.members {
			g = append(g, equalSlot(x.field, valueOf(member)))
		}
		return g
	case *comparison:
		return x.guard()
	case *like:
		return lightest(x.guards(), load)
	case *junction:
		if x.decisive {
			return guardOfAny(x.terms, load)
		}
		return guardOfAll(x.conjuncts(nil), load)
	}
	return nil
}

func equalSlot(f field, literal value) slot {
	s, _ := probe{field: f, kind: kindOf(literal)}.slotOf(literal)
	return s
}

func (c *comparison) guard() guard {
	f, operator, literal, ok := c.againstLiteral()
	if !ok || operator != "=" {
		return nil
	}
	if coerced := literal.coerced(); c.coerce && coerced != literal {
		return guard{equalSlot(f, literal), equalSlot(f, coerced)}
	}
	return guard{equalSlot(f, literal)}
}

// maxAffixBytes bounds the probes that LIKE patterns can add for one field.
const maxAffixBytes = 64

// guards returns one for each end of the pattern that is literal text.
func (l *like) guards() (guards []guard) {
	prefix, suffix := l.pattern.affixes()
	for _, end := range []struct {
		probe
		text string
	}{
		{probe{field: l.field, kind: stringKind, prefix: uint8(min(len(prefix), maxAffixBytes))}, prefix},
		{probe{field: l.field, kind: stringKind, suffix: uint8(min(len(suffix), maxAffixBytes))}, suffix},
	} {
		if s, _ := end.slotOf(valueOf(end.text)); end.text != "" {
			guards = append(guards, guard{s})
		}
	}
	return guards
}

var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// againstLiteral reads the comparison as `field operator literal`, if it can.
func (c *comparison) againstLiteral() (f field, operator string, literal value, ok bool) {
	left, operator, right := c.left, c.operator, c.right
	if _, swap := left.(value); swap {
		left, operator, right = right, mirrored[operator], left
	}
	if coerced, is := left.(coercion); is {
		left = coerced.operand
	}
	f, isField := left.(field)
	literal, isLiteral := right.(value)
	return f, operator, literal, isField && isLiteral
}

func guardOfAny(terms []expression, load func(slot) int) guard {
	var union guard
	for _, term := range terms {
		g := guardOf(term, load)
		if g == nil {
			return nil
		}
		union = append(union, g...)
	}
	return union
}

func guardOfAll(terms []expression, load func(slot) int) guard {
	var choices []guard
	for _, term := range terms {
		choices = append(choices, guardOf(term, load))
	}
	for _, s := range rangeSlots(terms) {
		choices = append(choices, guard{s})
	}
	return lightest(choices, load)
}

func lightest(choices []guard, load func(slot) int) (best guard) {
	least := math.MaxInt
	for _, g := range choices {
		total := 0
		for _, s := range g {
			total += load(s)
		}
		if g != nil && total < least {
			best, least = g, total
		}
	}
	return best
}

// conjuncts appends the terms of an AND, and of the ANDs directly within it.
func (j *junction) conjuncts(terms []expression) []expression {
	for _, term := range j.terms {
		if inner, ok := term.(*junction); ok && !inner.decisive {
			terms = inner.conjuncts(terms)
		} else {
			terms = append(terms, term)
		}
	}
	return terms
}

// rangeSlots returns a slot for each field that the terms bound on both sides. Its
// key is the prefix that the ranks of the bounds share. Ranges in one slot all
// contain its midpoint, so disjoint ranges never meet.
func rangeSlots(terms []expression) []slot {
	var slots []slot
	lower, upper := map[field]value{}, map[field]value{}
	for _, term := range terms {
		c, ok := term.(*comparison)
		if !ok {
			continue
		}
		f, operator, literal, ok := c.againstLiteral()
		if !ok || isEquality(operator) {
			continue
		}
		if operator[0] == '>' {
			lower[f] = literal
		} else {
			upper[f] = literal
		}
		if low, high := lower[f], upper[f]; low.kind.isNumeric() && high.kind.isNumeric() {
			differing := bits.Len64(rank(low.approximate) ^ rank(high.approximate))
			s, _ := probe{field: f, kind: doubleKind, ignoredBits: uint8(differing)}.slotOf(low)
			slots = append(slots, s)
		}
	}
	return slots
}
