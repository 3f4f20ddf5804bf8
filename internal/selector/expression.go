package selector

import "slices"

// An expression is a node of a parsed selector. Logic has three values: true,
// false and unknown (JMS 3.8.1.2).
type expression interface {
	evaluate(e *evaluation) value
}

func (v value) evaluate(*evaluation) value { return v }

// A field is a property or a header.
type field string

func (f field) evaluate(e *evaluation) value { return e.field(string(f)) }

// A coercion reads a string as the number or boolean that it spells.
type coercion struct{ operand expression }

func (c coercion) evaluate(e *evaluation) value { return c.operand.evaluate(e).coerced() }

// A junction is an AND or an OR of any number of terms.
type junction struct {
	// decisive is the value of a term that settles the result: true for OR.
	decisive bool
	terms    []expression
}

func (j *junction) evaluate(e *evaluation) value {
	result := boolean(!j.decisive)
	for _, term := range j.terms {
		v := term.evaluate(e)
		if v.kind != booleanKind {
			result = value{}
		} else if v.isTrue() == j.decisive {
			return v
		}
	}
	return result
}

type negation struct{ operand expression }

func (n negation) evaluate(e *evaluation) value {
	if v := n.operand.evaluate(e); v.kind == booleanKind {
		return boolean(!v.isTrue())
	}
	return value{}
}

type comparison struct {
	operator    string
	left, right expression
	// coerce applies when only one side is a string.
	coerce bool
}

func (c *comparison) evaluate(e *evaluation) value {
	a, b := c.left.evaluate(e), c.right.evaluate(e)
	if c.coerce && a.kind != b.kind {
		a, b = a.coerced(), b.coerced()
	}
	return compare(c.operator, a, b)
}

type arithmetic struct {
	operator    string
	left, right expression
}

func (a *arithmetic) evaluate(e *evaluation) value {
	return calculate(a.operator, a.left.evaluate(e), a.right.evaluate(e))
}

type isNull struct{ operand expression }

func (n isNull) evaluate(e *evaluation) value {
	return boolean(n.operand.evaluate(e).kind == unknownKind)
}

// A membership is an IN.
type membership struct {
	field field
	// members is sorted.
	members []string
}

func (m *membership) evaluate(e *evaluation) value {
	return m.field.test(e, func(text string) bool {
		_, found := slices.BinarySearch(m.members, text)
		return found
	})
}

type like struct {
	field   field
	pattern pattern
}

func (l *like) evaluate(e *evaluation) value { return l.field.test(e, l.pattern.matches) }

// test applies a predicate that only a string can satisfy.
func (f field) test(e *evaluation, predicate func(string) bool) value {
	v := f.evaluate(e)
	if v.kind == unknownKind {
		return v
	}
	return boolean(v.kind == stringKind && predicate(v.text))
}

// kindOf returns an expression's type, as far as it is known without a message.
func kindOf(x expression) kind {
	switch x := x.(type) {
	case field, coercion:
		return unknownKind
	case *arithmetic:
		return doubleKind
	case value:
		if x.kind.isNumeric() {
			return doubleKind
		}
		return x.kind
	}
	return booleanKind
}
