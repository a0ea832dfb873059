package des

import (
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// Bounds on the names and values of one file. A query must fit in a request.
const (
	maxEntries      = 1 << 23
	maxQueryEntries = 1 << 15
)

// A parser keeps its first fault, and from then on sees only the end of the
// file, so that its loops end and callers check once.
type parser struct {
	lexer
	tok, last     token
	depth         int
	entries, most int
	err           error
}

func newParser(src *source) *parser {
	p := &parser{lexer: lexer{src: src}, most: maxEntries}
	p.next()
	return p
}

// next returns the current token and moves on.
func (p *parser) next() token {
	p.last = p.tok
	if p.err == nil {
		if p.tok = p.scan(); p.tok.kind == malformed {
			p.fail(p.tok.Errorf("%s", p.tok.text))
		}
	}
	return p.last
}

// ahead returns the token n after the current one.
func (p *parser) ahead(n int) token {
	l, t := p.lexer, p.tok
	for ; n > 0 && p.err == nil; n-- {
		t = l.scan()
	}
	return t
}

func (p *parser) fail(err error) {
	if p.err == nil && err != nil {
		p.err, p.tok.kind = err, endOfFile
	}
}

// failAt is fail for a fault that may only follow from an earlier one.
func (p *parser) failAt(t token, format string, args ...any) {
	if p.err == nil {
		p.fail(t.Errorf(format, args...))
	}
}

func (p *parser) more() bool { return p.tok.kind != endOfFile }

func (p *parser) accept(text string) bool {
	ok := p.tok.is(text)
	if ok {
		p.next()
	}
	return ok
}

// expected fails at the current token, and suggests the keyword that it may misspell.
func (p *parser) expected(what string, keywords ...string) {
	p.failAt(p.tok, "expected %s, found %s%s", what, p.tok, didYouMean(p.tok, keywords))
}

func didYouMean(t token, known []string) string {
	if near, ok := codec.NearestWord(t.text, known); ok && t.isName() && !strings.EqualFold(near, t.text) {
		return "; did you mean " + near + "?"
	}
	return ""
}

func (p *parser) expect(text, where string) {
	if !p.accept(text) {
		p.expected(strconv.Quote(text)+" "+where, text)
	}
}

func (p *parser) name(what string) token {
	if !p.tok.isName() || p.tok.is("end") {
		p.expected(what)
	}
	p.count()
	return p.next()
}

func (p *parser) count() {
	if p.entries++; p.entries > p.most {
		p.failAt(p.tok, "the file has more than the limit of %d names and values", p.most)
	}
}

// list reads entries with commas between. A comma may trail before ";" or "end".
func (p *parser) list(entry func()) {
	for entry(); p.accept(",") && !p.tok.isAny(";", "end", ")", "}"); {
		entry()
	}
}

// enclosed reads a list, which may be empty, between two marks.
func (p *parser) enclosed(opening, closing, what string, entry func()) {
	if !p.accept(opening) {
		p.expected(strconv.Quote(opening) + " and " + what)
	}
	if !p.tok.is(closing) {
		p.list(entry)
	}
	if !p.accept(closing) {
		p.expected(`"," or ` + strconv.Quote(closing))
	}
}

// parseCode reads a whole number in decimal, or after 0x or 0b.
func parseCode(text string) (uint64, bool) {
	base := 10
	if len(text) > 2 && text[0] == '0' && strings.IndexByte("xXbB", text[1]) >= 0 {
		base = 0
	}
	n, err := strconv.ParseUint(text, base, 64)
	return n, err == nil
}

func (p *parser) integer(what string) int {
	n, ok := parseCode(p.tok.text)
	if !ok || p.tok.kind != word || n >= 1<<31 {
		p.expected(what)
		return 0
	}
	p.next()
	return int(n)
}

// A literal is a value as written: one word or string, or a set's members in braces.
type literal struct {
	token
	members []string
}

func (p *parser) literal() literal {
	if v := (literal{token: p.tok}); v.is("{") {
		p.enclosed("{", "}", "a set", func() { v.members = append(v.members, p.name("a member of the set").text) })
		return v
	}
	v := literal{token: p.name("a value")}
	if v.kind == word && p.tok.kind == word && len(v.text) < 64 { // a unit may stand apart from its number
		number, _ := codec.ParseValue(v.text)
		joined, err := codec.ParseValue(v.text + " " + p.tok.text)
		if number.Form() == codec.FormNumber && (err != nil || joined.Form() == codec.FormNumber) {
			v.text += p.next().text
		}
	}
	return v
}

// A test is a comparison, or "and", "or" or "not" of other tests. A system uses
// those with "=" to give values.
type test struct {
	name, op token
	value    literal
	terms    []*test
}

// tests reads an attribute list.
func (p *parser) tests() (all []*test) {
	p.list(func() { all = append(all, p.disjunction()) })
	return all
}

func (p *parser) disjunction() *test {
	return p.joined("or", func() *test { return p.joined("and", p.factor) })
}

func (p *parser) joined(op string, term func() *test) *test {
	first := term()
	if !p.tok.is(op) {
		return first
	}
	t := &test{op: p.tok, terms: []*test{first}}
	for p.accept(op) {
		t.terms = append(t.terms, term())
	}
	return t
}

var operators = []string{"=", "==", "!=", "<", "<=", ">", ">=", "has", "~"}

func (p *parser) factor() (t *test) {
	if !p.tok.isAny("(", "not") {
		t = &test{name: p.name("an attribute's name")}
		if !p.tok.isAny(operators...) {
			p.expected("an operator such as = after " + t.name.String())
		}
		t.op, t.value = p.next(), p.literal()
		return t
	}
	if p.depth++; p.depth > codec.MaxDepth {
		p.failAt(p.tok, "nested deeper than the limit of %d levels", codec.MaxDepth)
	}
	if op := p.next(); op.is("not") {
		t = &test{op: op, terms: []*test{p.factor()}}
	} else {
		t = p.disjunction()
		p.expect(")", `or "and" or "or"`)
	}
	p.depth--
	return t
}

// eachEquation calls visit for every name = value of a list, and refuses anything else.
func eachEquation(tests []*test, visit func(*test) error) error {
	for _, t := range tests {
		var err error
		switch {
		case t.op.is("and"):
			err = eachEquation(t.terms, visit)
		case t.op.isAny("=", "=="):
			err = visit(t)
		default:
			err = t.op.Errorf(`expected "=", found %s: a system gives exact values, and only a query compares`, t.op)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
