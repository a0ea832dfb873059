package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gohard/go-hard/codec"
)

type parser struct {
	tokens []token
	at     int
	depth  int
	items  int
}

func newParser(text string) (*parser, error) {
	start := Pos{1, 1}
	if len(text) > MaxLength {
		return nil, start.Errorf("the request is %d bytes long, but may be at most %d", len(text), MaxLength)
	}
	if !utf8.ValidString(text) {
		return nil, start.Errorf("the request is not UTF-8 text")
	}
	tokens, err := lex(text)
	return &parser{tokens: tokens}, err
}

// Parse reads a request. Errors are of type *codec.InputError.
func Parse(text string) (*Bracket, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	b, err := p.bracket()
	if err != nil {
		return nil, err
	}
	if p.peek().kind != atEnd {
		return nil, p.expectedRule("the end of the request")
	}
	_, err = members(b)
	return b, err
}

// ParseCondition reads a condition alone.
func ParseCondition(text string) (*Cond, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	c, err := p.condition()
	if err == nil && p.peek().kind != atEnd {
		err = p.expected(`"and", "or" or the end of the condition`)
	}
	return c, err
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

func (p *parser) next() token {
	p.at++
	return p.ahead(-1)
}

func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.at++
	return true
}

func (p *parser) expected(what string) error {
	return p.peek().Errorf("expected %s, found %s", what, p.peek())
}

// descend opens one level of nesting, which the caller closes.
func (p *parser) descend() error {
	if p.depth++; p.depth > codec.MaxDepth {
		return p.ahead(-1).Errorf("the request is nested more than %d levels deep", codec.MaxDepth)
	}
	return nil
}

func (p *parser) bracket() (*Bracket, error) {
	b, start := &Bracket{}, p.peek()
	for more := true; more; more = p.accept("+") {
		it, err := p.item()
		if err != nil {
			return nil, err
		}
		b.Items = append(b.Items, it)
	}
	for slices.ContainsFunc(ruleWords, p.peek().is) {
		if len(b.Rules) == MaxRules {
			return nil, p.peek().Errorf("a bracket may have at most %d rules", MaxRules)
		}
		r, err := p.rule()
		if err != nil {
			return nil, err
		}
		b.Rules = append(b.Rules, r)
	}
	if !slices.ContainsFunc(b.Items, func(it *Item) bool { return it.Least > 0 }) {
		return nil, start.Errorf("this asks for nothing: at least one count must start above 0")
	}
	return b, checkRepresentatives(b)
}

func (p *parser) item() (*Item, error) {
	it := &Item{Pos: p.peek().Pos, Least: 1, Most: 1}
	if p.items++; p.items > MaxItems {
		return nil, it.Errorf("a request may have at most %d items", MaxItems)
	}
	if p.accept("[") {
		return it, p.inside(it)
	}
	if it.All = p.accept("all"); it.All {
		return it, p.kind(it)
	}
	least, err := p.count()
	most := least
	if err == nil && p.accept("..") {
		most, err = p.count()
	}
	if err != nil {
		return nil, err
	}
	if p.peek().is("[") && !strings.HasSuffix(strings.ToLower(p.ahead(-1).text), "x") {
		return nil, p.expected(`"x" before the bracket`)
	}
	if !p.accept("x") && !p.peek().is("[") {
		if err := p.kind(it); err != nil {
			return nil, err
		}
		return it, setAmounts(it, least, most)
	}
	if !p.accept("[") {
		return nil, p.expected(`"[" after "x", as in 4 x [1 core]`)
	}
	if err := setCopies(it, least, most); err != nil {
		return nil, err
	}
	return it, p.inside(it)
}

func (p *parser) inside(it *Item) (err error) {
	if err := p.descend(); err != nil {
		return err
	}
	if it.Bracket, err = p.bracket(); err != nil {
		return err
	}
	if !p.accept("]") {
		return p.expectedRule(`"]"`)
	}
	p.depth--
	return nil
}

// count reads a number with its unit, if it has one.
func (p *parser) count() (codec.Value, error) {
	const what = `a count such as 4, 2..8, 0.5, 32GiB or all, or "["`
	t := p.peek()
	if t.kind != word {
		return codec.Value{}, p.expected(what)
	}
	text := p.withUnit()
	if p.peek().is("[") {
		text = strings.TrimSuffix(strings.ToLower(text), "x")
	}
	v, err := codec.ParseValue(text)
	switch {
	case err != nil:
		return v, t.Errorf("%v", err)
	case v.Form() != codec.FormNumber:
		return v, t.Errorf("expected %s, found %s", what, t)
	case v.Float() < 0:
		return v, t.Errorf("a count cannot be negative, as %s is", t)
	}
	return v, nil
}

// withUnit takes a word, and the next as well if that is its unit.
func (p *parser) withUnit() string {
	text := p.next().text
	if p.peek().kind != word || !strings.ContainsAny(text[len(text)-1:], "0123456789") {
		return text
	}
	if v, err := codec.ParseValue(text + " " + p.peek().text); err != nil || v.Dimension() != codec.Plain {
		return text + p.next().text
	}
	return text
}

func (p *parser) kind(it *Item) (err error) {
	it.Kind = codec.ParseKind(p.peek().text)
	if p.peek().kind != word || !IsKind(it.Kind) {
		return p.expected("a kind such as core, gpu or memory")
	}
	p.at++
	if p.peek().is("(") {
		it.Where, err = p.parenthesised()
	}
	return err
}

// IsKind reports whether a request can name the kind: it must be one word that
// is not a keyword, and cannot be taken for part of the count before it.
func IsKind(k codec.Kind) bool {
	s := string(k)
	if s == "" || wordLength(s) != len(s) || strings.ContainsAny(s[:1], "0123456789.-/%") {
		return false
	}
	v, err := codec.ParseValue("1 " + s)
	return err == nil && v.Form() == codec.FormText && codec.ParseKind(s) == k &&
		s != "x" && s != "all" && (s == "bandwidth" || !slices.Contains(ruleWords, s))
}

// checkRepresentatives sees that each group under "between" has a unit that
// can stand for it.
func checkRepresentatives(b *Bracket) error {
	if !slices.ContainsFunc(b.Rules, func(r *Rule) bool { return r.Verb == Between }) {
		return nil
	}
	for _, it := range b.Items {
		for it.Bracket != nil && it.Bracket.Items[0].Least > 0 {
			it = it.Bracket.Items[0]
		}
		if it.Kind != codec.Core && it.Kind != codec.GPU || it.Least < int64(codec.Whole) {
			return it.Errorf("under between, each group must start with at least one whole core or gpu, to represent it")
		}
	}
	return nil
}
