package syntax

import (
	"strconv"
	"strings"
)

func (p *parser) parenthesised() (*Cond, error) {
	if !p.accept("(") {
		return nil, p.expected(`a condition between "(" and ")"`)
	}
	if err := p.descend(); err != nil {
		return nil, err
	}
	c, err := p.condition()
	if err != nil {
		return nil, err
	}
	if p.peek().kind == word {
		return nil, p.peek().Errorf(`expected "and", "or" or ")", found %s; a value of several words needs quotes`, p.peek())
	}
	if !p.accept(")") {
		return nil, p.expected(`"and", "or" or ")"`)
	}
	p.depth--
	return c, nil
}

func (p *parser) condition() (*Cond, error) {
	return p.joined(Or, func() (*Cond, error) { return p.joined(And, p.factor) })
}

// joined reads terms with op between them, and flattens them into one list.
func (p *parser) joined(op Op, term func() (*Cond, error)) (*Cond, error) {
	c, err := term()
	if err != nil || !p.peek().is(op.String()) {
		return c, err
	}
	all := &Cond{Pos: c.Pos, Op: op}
	for {
		if c.Op == op {
			all.Terms = append(all.Terms, c.Terms...)
		} else {
			all.Terms = append(all.Terms, c)
		}
		if !p.accept(op.String()) {
			return all, nil
		}
		if c, err = term(); err != nil {
			return nil, err
		}
	}
}

func (p *parser) factor() (c *Cond, err error) {
	at := p.peek().Pos
	switch {
	case p.peek().is("("):
		return p.parenthesised()
	case p.accept("not"):
		if err := p.descend(); err != nil {
			return nil, err
		}
		c, err = p.factor()
		p.depth--
		return &Cond{Pos: at, Op: Not, Terms: []*Cond{c}}, err
	case p.accept("known"):
		c = &Cond{Pos: p.peek().Pos, Op: Known}
		c.Key, err = p.key()
		return c, err
	}
	c = &Cond{Pos: at}
	if c.Key, err = p.key(); err != nil {
		return nil, err
	}
	if p.peek().is("not") && p.ahead(1).is("in") {
		p.at++
		return &Cond{Pos: at, Op: Not, Terms: []*Cond{c}}, p.comparison(c)
	}
	return c, p.comparison(c)
}

func (p *parser) comparison(c *Cond) error {
	if !p.accept("==") {
		for !p.accept(c.Op.String()) {
			if c.Op++; c.Op > In {
				return p.expected("an operator (=, !=, <, <=, >, >=, has, ~ or in) after " + Quote(string(c.Key)))
			}
		}
	}
	if c.Op == In {
		return p.list(c)
	}
	if err := p.value(c); err != nil || c.Op != Similar {
		return err
	}
	return p.tolerance(c)
}

func (p *parser) list(c *Cond) error {
	if !p.accept("(") {
		return p.expected(`"(" and a list of values after "in"`)
	}
	for more := true; more; more = p.accept(",") {
		if err := p.value(c); err != nil {
			return err
		}
	}
	if !p.accept(")") {
		return p.expected(`"," or ")"`)
	}
	return nil
}

func (p *parser) value(c *Cond) error {
	switch t := p.peek(); t.kind {
	case quoted:
		c.Values = append(c.Values, Literal{t.Pos, p.next().text})
	case word:
		c.Values = append(c.Values, Literal{t.Pos, p.withUnit()})
	default:
		return p.expected("a value: a number, a word or a quoted text")
	}
	return nil
}

func (p *parser) tolerance(c *Cond) error {
	c.Tolerance = DefaultTolerance
	if !p.accept("within") {
		return nil
	}
	digits, ok := strings.CutSuffix(p.peek().text, "%")
	percent, err := strconv.ParseFloat(digits, 64)
	if !ok || err != nil || !(percent >= 0 && percent <= 100) {
		return p.expected("a tolerance from 0% to 100%")
	}
	p.at++
	c.Tolerance = max(percent, 0)
	return nil
}
