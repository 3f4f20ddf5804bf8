package selector

import (
	"strconv"
	"strings"
)

type kind uint8

// The numeric kinds come last, in the order in which Java promotes them.
const (
	unknownKind kind = iota // NULL; while parsing, a type that depends on the message
	otherKind               // present, but comparable with nothing
	booleanKind
	stringKind
	exactKind
	floatKind
	doubleKind
)

func (k kind) isNumeric() bool { return k >= exactKind }

// A value is the result of an expression. The zero value is unknown.
type value struct {
	kind kind
	// exact holds an exact number, or 1 for true.
	exact int64
	// approximate holds every number, an exact one too.
	approximate float64
	text        string
}

func boolean(b bool) value {
	if b {
		return value{kind: booleanKind, exact: 1}
	}
	return value{kind: booleanKind}
}

func exact(n int64) value { return value{kind: exactKind, exact: n, approximate: float64(n)} }

// approximate rounds n to the precision of k.
func approximate(k kind, n float64) value {
	if k == floatKind {
		n = float64(float32(n))
	}
	return value{kind: k, approximate: n}
}

func valueOf(field any) value {
	switch v := field.(type) {
	case nil:
		return value{}
	case string:
		return value{kind: stringKind, text: v}
	case bool:
		return boolean(v)
	case int8:
		return exact(int64(v))
	case int16:
		return exact(int64(v))
	case int32:
		return exact(int64(v))
	case int64:
		return exact(v)
	case float32:
		return approximate(floatKind, float64(v))
	case float64:
		return approximate(doubleKind, v)
	}
	return value{kind: otherKind}
}

func (v value) isTrue() bool { return v.kind == booleanKind && v.exact == 1 }

// maxSpelledBytes spares long strings from being tried as numbers.
const maxSpelledBytes = 64

// coerced returns the number or boolean that a string spells, or else v.
func (v value) coerced() value {
	switch {
	case v.kind != stringKind || v.text == "" || len(v.text) > maxSpelledBytes:
		return v
	case strings.EqualFold(v.text, "true"):
		return boolean(true)
	case strings.EqualFold(v.text, "false"):
		return boolean(false)
	case strings.Trim(v.text, "+-.0123456789eE") != "":
		return v
	}
	if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
		return exact(n)
	}
	if n, err := strconv.ParseFloat(v.text, 64); err == nil {
		return approximate(doubleKind, n)
	}
	return v
}

// compare is unknown if an operand is, and false for unlike types (JMS 3.8.1.1).
func compare(operator string, a, b value) value {
	switch {
	case a.kind == unknownKind || b.kind == unknownKind:
		return value{}
	case a.kind == exactKind && b.kind == exactKind:
		return boolean(ordered(operator, a.exact, b.exact))
	case a.kind.isNumeric() && b.kind.isNumeric():
		return boolean(ordered(operator, a.approximate, b.approximate))
	case a.kind != b.kind || a.kind == otherKind || !isEquality(operator):
		return boolean(false)
	}
	return boolean((a == b) == (operator == "="))
}

func isEquality(operator string) bool { return operator == "=" || operator == "<>" }

func ordered[N int64 | float64](operator string, a, b N) bool {
	switch operator {
	case "=":
		return a == b
	case "<>":
		return a != b
	case "<":
		return a < b
	case "<=":
		return a <= b
	case ">":
		return a > b
	}
	return a >= b
}

// calculate is unknown unless both operands are numbers and no divisor is zero.
func calculate(operator string, a, b value) value {
	if !a.kind.isNumeric() || !b.kind.isNumeric() || operator == "/" && b.approximate == 0 {
		return value{}
	}
	if promoted := max(a.kind, b.kind); promoted != exactKind {
		return approximate(promoted, apply(operator, a.approximate, b.approximate))
	}
	return exact(apply(operator, a.exact, b.exact))
}

func apply[N int64 | float64](operator string, a, b N) N {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	}
	return a / b
}
