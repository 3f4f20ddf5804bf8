package selector

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A parser descends the grammar from the loosest operator to the tightest. After
// its first error it sees only the end of the text, so its callers need no checks.
type parser struct {
	text    string
	options Options
	// tokens are those still unread. The endToken is never consumed.
	tokens  []token
	nesting int
	xpaths  int
	err     error
}

func parse(text string, o Options) (expression, error) {
	tokens, err := scan(text)
	if err != nil {
		return nil, err
	}
	p := &parser{text: text, options: o, tokens: tokens}
	condition := p.disjunction()
	if p.tokens[0].class != endToken {
		p.expected("AND, OR or the end")
	}
	condition = p.require(booleanKind, condition)
	return condition, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.text, p.tokens[0].offset, fmt.Errorf(format, args...))
		p.tokens = p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) expected(what string) {
	if next := p.tokens[0]; next.class == endToken {
		p.fail("expected %s, but the text ends", what)
	} else {
		p.fail("expected %s, but found %.40q", what, next.text)
	}
}

// take consumes the next token if it has the given class.
func (p *parser) take(class tokenClass) (text string, ok bool) {
	next := p.tokens[0]
	if next.class != class {
		return "", false
	}
	p.tokens = p.tokens[1:]
	return next.text, true
}

// oneOf consumes and returns the next token if it is one of the given symbols.
func (p *parser) oneOf(choices ...string) (symbol string, ok bool) {
	if !slices.Contains(choices, p.tokens[0].text) {
		return "", false
	}
	return p.take(symbolToken)
}

func (p *parser) accept(symbol string) bool {
	_, ok := p.oneOf(symbol)
	return ok
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.expected(symbol)
	}
}

func (p *parser) quoted() string {
	text, ok := p.take(stringToken)
	if !ok {
		p.expected("a string in single quotes")
	}
	return text
}

var kindNames = map[kind]string{booleanKind: "a condition", stringKind: "a string", doubleKind: "a number"}

// require returns x for use where only a condition or only a number will do.
func (p *parser) require(want kind, x expression) expression {
	switch got := kindOf(x); {
	case got == unknownKind && p.options.CoerceStrings:
		return coercion{x}
	case got != unknownKind && got != want:
		p.fail("what comes before is %s, where %s is needed", kindNames[got], kindNames[want])
	}
	return x
}

// nested applies a rule that may recur.
func (p *parser) nested(rule func() expression) expression {
	if p.nesting++; p.nesting > p.options.limits().Nesting && !p.options.Trusted {
		p.fail("it nests deeper than the limit of %d levels; simplify it or raise limits.selector-depth", p.nesting-1)
	}
	x := rule()
	p.nesting--
	return x
}

func (p *parser) disjunction() expression { return p.junction("OR", p.conjunction) }
func (p *parser) conjunction() expression { return p.junction("AND", p.negation) }

func (p *parser) junction(keyword string, term func() expression) expression {
	first := term()
	if !p.accept(keyword) {
		return first
	}
	j := &junction{decisive: keyword == "OR", terms: []expression{p.require(booleanKind, first)}}
	for more := true; more; more = p.accept(keyword) {
		j.terms = append(j.terms, p.require(booleanKind, term()))
	}
	return j
}

func (p *parser) negation() expression {
	if p.accept("NOT") {
		return negation{p.require(booleanKind, p.nested(p.negation))}
	}
	return p.predicate()
}

func (p *parser) predicate() expression {
	left := p.sum()
	if operator, ok := p.oneOf("=", "<>", "<", "<=", ">", ">="); ok {
		return p.comparison(operator, left, p.sum())
	}
	var test expression
	negated := p.accept("NOT")
	switch {
	case p.accept("BETWEEN"):
		return p.between(left, negated)
	case p.accept("IN"):
		test = p.membership(p.identifier(left, "IN"))
	case p.accept("LIKE"):
		test = p.like(p.identifier(left, "LIKE"))
	case negated:
		p.expected("BETWEEN, IN or LIKE")
	case p.accept("IS"):
		test, negated = isNull{left}, p.accept("NOT")
		p.expect("NULL")
	default:
		return left
	}
	if negated {
		return negation{test}
	}
	return test
}

func (p *parser) identifier(x expression, keyword string) field {
	f, ok := x.(field)
	if !ok {
		p.fail("%s must follow the name of a property or header", keyword)
	}
	return f
}

func (p *parser) comparison(operator string, left, right expression) expression {
	if !isEquality(operator) {
		return &comparison{operator: operator, left: p.require(doubleKind, left), right: p.require(doubleKind, right)}
	}
	if a, b := kindOf(left), kindOf(right); a != b && a != unknownKind && b != unknownKind {
		p.fail("%s cannot be compared with %s", kindNames[a], kindNames[b])
	}
	return &comparison{operator, left, right, p.options.CoerceStrings}
}

// between expands the test as JMS defines it. The negated form is no plain NOT:
// both forms are false for a string.
func (p *parser) between(x expression, negated bool) expression {
	low := p.sum()
	p.expect("AND")
	high := p.sum()
	if negated {
		return &junction{decisive: true, terms: []expression{p.comparison("<", x, low), p.comparison(">", x, high)}}
	}
	return &junction{terms: []expression{p.comparison(">=", x, low), p.comparison("<=", x, high)}}
}

func (p *parser) membership(f field) expression {
	var members []string
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		members = append(members, p.quoted())
	}
	p.expect(")")
	slices.Sort(members)
	return &membership{f, members}
}

func (p *parser) like(f field) expression {
	text, escape := p.quoted(), noEscape
	if p.accept("ESCAPE") {
		character := p.quoted()
		if utf8.RuneCountInString(character) != 1 {
			p.fail("ESCAPE takes exactly one character")
		}
		escape, _ = utf8.DecodeRuneInString(character)
	}
	compiled, err := compilePattern(text, escape)
	if err != nil {
		p.fail("%w", err)
	}
	return &like{f, compiled}
}

func (p *parser) sum() expression     { return p.chain(p.product, "+", "-") }
func (p *parser) product() expression { return p.chain(p.signed, "*", "/") }

func (p *parser) chain(operand func() expression, operators ...string) expression {
	x := operand()
	for {
		operator, ok := p.oneOf(operators...)
		if !ok {
			return x
		}
		x = &arithmetic{operator, p.require(doubleKind, x), p.require(doubleKind, operand())}
	}
}

func (p *parser) signed() expression {
	sign, signed := p.oneOf("+", "-")
	if literal, ok := p.take(numberToken); ok {
		number, err := parseNumber(sign, literal)
		if err != nil {
			p.fail("%w", err)
		}
		return number
	}
	if signed {
		return &arithmetic{sign, exact(0), p.require(doubleKind, p.nested(p.signed))}
	}
	return p.primary()
}

func (p *parser) primary() expression {
	if text, ok := p.take(stringToken); ok {
		return valueOf(text)
	}
	if name, ok := p.take(nameToken); ok {
		// XPATH is not reserved by JMS, so it is a keyword only before a string.
		if strings.EqualFold(name, "XPATH") && p.tokens[0].class == stringToken {
			return p.xpath()
		}
		return field(name)
	}
	switch {
	case p.accept("TRUE"):
		return boolean(true)
	case p.accept("FALSE"):
		return boolean(false)
	case p.accept("("):
		x := p.nested(p.disjunction)
		p.expect(")")
		return x
	case p.accept("NULL"):
		p.fail("NULL is not a value; write IS NULL or IS NOT NULL after a name")
	}
	p.expected("a name, a value or (")
	return value{}
}

func (p *parser) xpath() expression {
	if p.xpaths++; p.xpaths > maxXPaths {
		p.fail("it has more than the limit of %d XPATH terms", maxXPaths)
	}
	path, err := compileXPath(p.quoted(), p.options)
	if err != nil {
		p.fail("%w", err)
	}
	return path
}
