package selector_test

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

type fields map[string]any

// A subject counts how often it is read.
type subject struct {
	fields           fields
	body             message.Body
	lookups, decodes int
}

func (s *subject) Field(name string) any {
	s.lookups++
	return s.fields[name]
}

func (s *subject) Content() (*message.Content, error) {
	s.decodes++
	c := &message.Content{Type: "order", Body: s.body}
	c.Priority = 7
	for name, value := range s.fields {
		c.Properties = append(c.Properties, message.Property{Name: name, Value: value})
	}
	return c, nil
}

func parse(tb testing.TB, text string, o selector.Options) *selector.Selector {
	tb.Helper()
	s, err := selector.Parse(text, o)
	require.NoError(tb, err)
	return s
}

// checkTruth tells false from unknown by negating the selector.
func checkTruth(t *testing.T, m *subject, o selector.Options, byTruth map[string][]string) {
	t.Helper()
	for truth, texts := range byTruth {
		for _, text := range texts {
			assert.Equal(t, truth == "true", parse(t, text, o).Matches(m), text)
			assert.Equal(t, truth == "false", parse(t, "NOT ("+text+")", o).Matches(m), "NOT "+text)
		}
	}
}

func TestSelectorsHaveThreeTruthValues(t *testing.T) {
	m := &subject{fields: fields{
		"s": "it's", "two": "2", "b": int8(1), "h": int16(2), "i": int32(7), "l": int64(math.MinInt64),
		"big": int64(1<<53 + 1), "f": float32(1.1), "d": 2.5, "nan": math.NaN(), "yes": true, "no": false,
		"größe$_": int32(1), "order-id": "x", "xpath": int32(1), "raw": []byte{1}, "lines": "a\né.",
	}}
	checkTruth(t, m, selector.Options{}, map[string][]string{
		"true": {
			"s = 'it''s'", "s <> 'IT''S'", "yes", "yes = TRUE", "no <> yes", "true", "NOT no", "not not yes",
			"b + h * 3 = i", "(b + h) * 3 = 9", "i - h - b = 4", "i / h = 3", "i / 2.0 = 3.5", "-i = - 7", "- -i = +7",
			"i = 7.", "i = 7E0", "i = 0x7", "i = 07", "8 = 010", "i = 7L", "d = .25e1", "d = 2.5d", "f = 1.1f",
			"l = -9223372036854775808", "l = 0x8000000000000000", "big > 9007199254740992", "nan <> nan",
			"i BETWEEN 7 AND 7", "i between b and 8 and yes", "d NOT BETWEEN 3 AND 4",
			"two IN ('1', '2')", "two NOT IN ('3')", "gone IS NULL", "S IS NULL", "raw IS NOT NULL",
			"yes OR gone", "gone OR yes", "yes OR no AND no", "NOT no AND yes", "NOT i = 8",
			"größe$_ = 1", `"order-id" = 'x'`, "xpath = 1", "\ti\r\n=\f7",
			"lines LIKE 'a%'", "lines LIKE 'a__.'", "s LIKE 'it_s'", `s NOT LIKE 'it\_s' ESCAPE '\'`,
		},
		"false": {
			"two = 2", "two <> 2", "two > 1", "i = '7'", "yes = 1", "s > two", "raw = raw", "f = 1.1", "nan = nan",
			"two BETWEEN 1 AND 3", "two NOT BETWEEN 1 AND 3", "i IN ('7')", "i LIKE '7'", "no AND gone", "gone AND no",
			"big = 9007199254740992", "s LIKE 'it.s'", "s LIKE 'it'", `s LIKE 'it\''s'`, "NOT yes AND no",
		},
		"unknown": {
			"gone", "gone = 1", "gone <> 1", "gone + 1 = 2", "gone IN ('a')", "gone NOT IN ('a')", "gone NOT LIKE 'a'",
			"gone BETWEEN 1 AND 2", "yes AND gone", "no OR gone", "i / 0 = 1", "d / 0 > 1", "two + 1 = 3", "i",
		},
	})
}

func TestStringsAreCoercedOnRequest(t *testing.T) {
	m := &subject{fields: fields{"two": "2", "ten": "10", "half": "0.5", "flag": "TRUE", "word": "inf", "n": int32(2)}}
	checkTruth(t, m, selector.Options{CoerceStrings: true}, map[string][]string{
		"true": {
			"two = 2", "two = '2'", "two = n", "n = '2'", "ten > two", "two * half = 1", "two BETWEEN 1 AND 3",
			"flag", "flag = true", "flag AND two IN ('2')", "ten LIKE '1_'",
		},
		"false":   {"two = '2.0'", "word > 1", "word = 1"},
		"unknown": {"gone = 1", "word"},
	})
}

func TestBlankTextIsNoSelector(t *testing.T) {
	s := parse(t, " \r\n", selector.Options{})
	assert.Nil(t, s)
	assert.True(t, s.Matches(&subject{}))
	assert.Empty(t, s.String())
}

func TestErrorsNameTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"é = ":                               "at character 5: expected a name, a value or (, but the text ends",
		"a = 'b":                             "closing ' is missing",
		"a != 1":                             "write <>",
		"a == 1":                             `found "="`,
		"a = NULL":                           "IS NULL",
		"a = 1 b":                            "expected AND, OR or the end",
		"(a = 1":                             "expected )",
		"a > 'b'":                            "a string, where a number is needed",
		"a BETWEEN 'b' AND 'c'":              "a string, where a number is needed",
		"1 + 1":                              "a number, where a condition is needed",
		"a AND 'b'":                          "a string, where a condition is needed",
		"TRUE = 0":                           "a condition cannot be compared with a number",
		"a IN (1)":                           "a string in single quotes",
		"a IN ()":                            "a string in single quotes",
		"1 LIKE 'a'":                         "LIKE must follow the name",
		"a NOT 1":                            "BETWEEN, IN or LIKE",
		"a LIKE 'b' ESCAPE 'cd'":             "exactly one character",
		"a LIKE 'b!' ESCAPE '!'":             "ends with its escape",
		"a = 9223372036854775808":            "not a long or a double",
		"a = 09":                             "not a long or a double",
		strings.Repeat("XPATH '/a' OR ", 33): "limit of 32 XPATH terms",
		"ESCAPE = 0":                         `found "ESCAPE"`,
		"XPATH '/a['":                        "invalid XPath",
		"/a[replace(., 'a', 'aa')]":          "replace() is not a function of XPath 1.0",
		"/" + strings.Repeat("a", 5e3):       "the limit is 4096",
		strings.Repeat("(", 101):             "limit of 100 levels",
		strings.Repeat("NOT ", 101):          "limit of 100 levels",
		strings.Repeat("-", 101):             "limit of 100 levels",
		strings.Repeat("a", 1<<16+1):         "the limit is 65536",
		"a LIKE '" + strings.Repeat("_", 1025) + "'": "the limit is 1024",
	} {
		_, err := selector.Parse(text, selector.Options{})
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	word := func(parts ...string) string {
		var b strings.Builder
		for range random.IntN(8) {
			b.WriteString(pick(random, parts...))
		}
		return b.String()
	}
	long := strings.Repeat("a", 70)
	toRegexp := strings.NewReplacer("!%", "%", "!_", "_", "%", ".*", "_", ".")
	matched := 0
	for range 500 {
		pattern := word("a", "é", "%", "%", "_", "!%", "!_", long)
		s := parse(t, "x LIKE '"+pattern+"' ESCAPE '!'", selector.Options{})
		model := regexp.MustCompile("^" + toRegexp.Replace(pattern) + "$")
		for range 20 {
			text := word("a", "é", "%", "_", long)
			got := s.Matches(&subject{fields: fields{"x": text}})
			require.Equal(t, model.MatchString(text), got, "%q LIKE %q", text, pattern)
			if got {
				matched++
			}
		}
	}
	assert.Greater(t, matched, 500)
}

func TestLikeDoesNotBacktrack(t *testing.T) {
	s := parse(t, "x LIKE '"+strings.Repeat("%a_", 300)+"%b_%'", selector.Options{})
	assert.False(t, s.Matches(&subject{fields: fields{"x": strings.Repeat("a", 1<<18)}}))
}

func FuzzSelector(f *testing.F) {
	f.Add("a = 1 AND (b IN ('x', 'y') OR a BETWEEN -1 AND 2.5e3)", "x", 1.0, false)
	f.Add("b LIKE '%a_!%%' ESCAPE '!' OR -a / 0x2 > b", "12", -1.0, true)
	f.Add("XPATH '//a[@b > 1]' OR XPATH '$metadata/property'", "<a b='2'>c</a>", 0.0, false)
	f.Fuzz(func(t *testing.T, text, b string, a float64, coerce bool) {
		s, err := selector.Parse(text, selector.Options{CoerceStrings: coerce})
		if err != nil {
			return
		}
		m := xmlSubject(b)
		m.fields = fields{"a": a, "b": b}
		var index selector.Index[int]
		index.Add(s, 1)
		require.Equal(t, s.Matches(m), len(index.Match(m, nil)) == 1)
	})
}
