package selector_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/selector"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomSelector(random *rand.Rand, depth int) string {
	name := pick(random, "a", "b", "c")
	number := func() string { return pick(random, "-3", "-0.0", "0", "1", "1.0", "1.5", "2", "3", "1e9") }
	text := func() string { return pick(random, "'x'", "'y'", "'1'", "'true'") }
	inner := func() string { return "(" + randomSelector(random, depth-1) + ")" }
	switch random.IntN(5 + 3*min(depth, 1)) {
	case 0:
		return name + " = " + pick(random, number(), text(), "TRUE", "FALSE", "b")
	case 1:
		return name + pick(random, " IN (", " NOT IN (") + text() + "," + text() + ")"
	case 2:
		return name + pick(random, " BETWEEN ", " NOT BETWEEN ") + number() + " AND " + number()
	case 3:
		return number() + pick(random, "<", "<=", ">", ">=", "=", "<>") + name
	case 4:
		return name + pick(random, "", " IS NULL", " + 1 = 2", " LIKE "+pick(random, "'_'", "'1%'", "'%ue'", "'t_u%'", "'%._'", "'x'", "'\uFFFD%'"))
	case 5:
		return "NOT " + inner()
	}
	return inner() + pick(random, " AND ", " AND ", " OR ") + inner()
}

func randomSubject(random *rand.Rand) *subject {
	m := &subject{fields: fields{}}
	for _, name := range []string{"a", "b", "c"} {
		m.fields[name] = pick[any](random, nil, "x", "y", "1", "1.5", "true", "\xffx", true, false, int8(1), int32(-3),
			int64(2), int16(0), float32(1.5), 1.0, math.Copysign(0, -1), math.NaN(), math.Inf(1), []byte{1})
	}
	return m
}

func TestIndexAgreesWithPlainEvaluation(t *testing.T) {
	type key struct {
		text    string
		options selector.Options
		value   int
	}
	type pair struct {
		key
		selector *selector.Selector
	}
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var index, twin selector.Index[int]
		var pairs []pair
		for step := range 600 {
			if growing := step < 300; len(pairs) == 0 || growing == (random.IntN(5) > 0) {
				k := key{randomSelector(random, 2), selector.Options{CoerceStrings: random.IntN(2) == 0}, random.IntN(200)}
				if random.IntN(8) == 0 {
					k.text, k.options = "", selector.Options{}
				}
				p := pair{k, parse(t, k.text, k.options)}
				index.Add(p.selector, p.value)
				twin.Add(p.selector, p.value)
				pairs = append(slices.DeleteFunc(pairs, func(q pair) bool { return q.key == k }), p)
			} else {
				i := random.IntN(len(pairs))
				index.Remove(parse(t, pairs[i].text, pairs[i].options), pairs[i].value)
				twin.Remove(pairs[i].selector, pairs[i].value)
				pairs = slices.Delete(pairs, i, i+1)
			}
			m := randomSubject(random)
			var want []int
			for _, p := range pairs {
				if p.selector.Matches(m) {
					want = append(want, p.value)
				}
			}
			slices.Sort(want)
			got := index.Match(m, nil)
			require.Equal(t, twin.Match(m, nil), got, "order, seed %d step %d", seed, step)
			slices.Sort(got)
			require.Equal(t, slices.Compact(want), got, "seed %d step %d: %v", seed, step, m.fields)
			require.Equal(t, len(pairs), index.Len())
		}
	}
}

// shapes gives the selector of subscription i. Only that of 500 matches order500.
var shapes = map[string]func(i int) string{
	"equality": func(i int) string { return fmt.Sprintf("n = %d", i) },
	"conjunct": func(i int) string { return fmt.Sprintf("type = 'order' AND id IN ('%d', 'x%[1]d')", i) },
	"either":   func(i int) string { return fmt.Sprintf("n = %d OR id = '%[1]d'", i) },
	"prefix":   func(i int) string { return fmt.Sprintf("path LIKE '/%d/%%'", i) },
	"suffix":   func(i int) string { return fmt.Sprintf("path LIKE '/%%/%d'", i) },
	"range":    func(i int) string { return fmt.Sprintf("amount BETWEEN %d AND %d", i*100, i*100+99) },
}

func order500() *subject {
	return &subject{fields: fields{"type": "order", "n": int32(500), "id": "500", "path": "/500/500", "amount": 50042.5}}
}

func TestIndexPassesOverSelectorsThatCannotMatch(t *testing.T) {
	for name, shape := range shapes {
		var index selector.Index[int]
		for i := range 1000 {
			// Each evaluation of an XPath allocates, which makes evaluations countable.
			index.Add(parse(t, "NOT XPATH '$metadata/none' AND ("+shape(i)+")", selector.Options{}), i)
		}
		m := order500()
		assert.Equal(t, []int{500}, index.Match(m, nil), name)
		assert.LessOrEqual(t, m.lookups, 2, name)
		assert.Less(t, testing.AllocsPerRun(1, func() { index.Match(m, nil) }), 1000.0, name)
	}
}

func TestIndexReadsEachPartOfAMessageOnce(t *testing.T) {
	var index selector.Index[int]
	for i := range 10 {
		index.Add(parse(t, fmt.Sprintf("n > %d AND XPATH '/a[. > %[1]d]'", i), selector.Options{}), i)
	}
	m := xmlSubject("<a>3</a>")
	m.fields = fields{"n": int32(5)}
	assert.Equal(t, []int{0, 1, 2}, index.Match(m, nil))
	assert.Equal(t, 1, m.lookups)
	assert.Equal(t, 1, m.decodes)
}

func BenchmarkIndexMatch(b *testing.B) {
	for name, shape := range shapes {
		for _, size := range []int{1000, 100_000} {
			b.Run(name+"/"+strconv.Itoa(size), func(b *testing.B) {
				var index selector.Index[int]
				for i := range size {
					index.Add(parse(b, shape(i), selector.Options{}), i)
				}
				m, matched := order500(), []int{}
				for b.Loop() {
					matched = index.Match(m, matched[:0])
				}
				require.Equal(b, []int{500}, matched)
			})
		}
	}
}
