package syntax

import (
	"strings"

	"github.com/gohard/go-hard/codec"
)

var ruleWords = []string{"same", "spread", "any", "within", "bandwidth", "pairs", "between", "prefer"}

// expectedRule is the error for what follows a bracket's items and rules.
func (p *parser) expectedRule(orElse string) error {
	t := p.peek()
	if t.is("+") {
		return t.Errorf("rules come after every item: move this item before them, or put brackets around the earlier part")
	}
	if near, ok := codec.NearestWord(t.text, ruleWords); ok && t.kind == word {
		return t.Errorf("expected a rule, found %s; did you mean %s?", t, near)
	}
	return p.expected(`"+", a rule (same, spread, any host, within, bandwidth or prefer) or ` + orElse)
}

func (p *parser) rule() (r *Rule, err error) {
	r = &Rule{Pos: p.peek().Pos, Prefer: p.accept("prefer")}
	switch {
	case p.accept("same"):
		r.Key, err = p.key()
	case p.accept("spread"):
		r.Verb = Spread
		r.Key, err = p.key()
	case r.Prefer:
		err = p.preference(r)
	case p.accept("any"):
		r.Verb = AnyHost
		if !p.accept("host") && !p.accept("hosts") {
			err = p.expected(`"host" after "any"`)
		}
	case p.accept("within"):
		err = p.bound(r, codec.KeyLatency, Le)
	case p.accept("bandwidth"):
		err = p.bound(r, codec.KeyBandwidth, Ge)
	default:
		r.Verb = Pairs
		if p.next().is("between") {
			r.Verb = Between
		}
		if r.Cond, err = p.parenthesised(); err == nil {
			err = checkPairCondition(r.Cond)
		}
	}
	return r, err
}

func (p *parser) preference(r *Rule) (err error) {
	switch {
	case p.accept("pack"):
		r.Verb = Pack
	case p.accept("nearest"):
		r.Verb = Nearest
	case p.accept("idle"):
		r.Verb = Idle
	case p.peek().is("("):
		r.Verb = Meets
		r.Cond, err = p.parenthesised()
	default:
		err = p.expected("a preference: pack, nearest, idle, same KEY, spread KEY or (CONDITION)")
	}
	return err
}

func (p *parser) bound(r *Rule, key codec.Key, op Op) error {
	if p.peek().kind != word {
		return p.expected(pairExample(key))
	}
	value := Literal{p.peek().Pos, p.withUnit()}
	r.Verb, r.Cond = Pairs, &Cond{Pos: r.Pos, Op: op, Key: key, Values: []Literal{value}}
	return checkPairCondition(r.Cond)
}

func pairExample(key codec.Key) string {
	if key == codec.KeyLatency {
		return "a duration such as 130ns or 2ms"
	}
	return "a bit rate such as 10Gbps"
}

func checkPairCondition(c *Cond) (err error) {
	c.Walk(func(test *Cond) {
		if err == nil {
			err = checkPairTest(test)
		}
	})
	return err
}

func checkPairTest(c *Cond) error {
	if c.Key != codec.KeyLatency && c.Key != codec.KeyBandwidth {
		return c.Errorf("a pair of resources has a latency and a bandwidth, but no %s", Quote(string(c.Key)))
	}
	if c.Op == Has || c.Op == Known {
		return c.Errorf("%s is compared with =, !=, <, <=, >, >=, ~ or in, and not tested with %s", c.Key, c.Op)
	}
	want := codec.BitRate
	if c.Key == codec.KeyLatency {
		want = codec.Duration
	}
	for i, l := range c.Values {
		v, err := codec.ParseValue(l.Text)
		if err != nil && want == codec.BitRate && strings.Contains(l.Text, "/") {
			return l.Errorf("%v", err)
		}
		if v.Dimension() != want || v.Float() < 0 {
			return l.Errorf("expected %s, found %s", pairExample(c.Key), token{kind: word, text: l.Text})
		}
		c.Values[i].Text = v.String()
	}
	return nil
}

func (p *parser) key() (codec.Key, error) {
	t := p.peek()
	if t.kind != word && t.kind != quoted || t.text == "" {
		return "", p.expected("a key such as host, numa, rack or isa")
	}
	p.at++
	switch key := strings.ToLower(t.text); key {
	case "dies", "numas", "packages", "hosts":
		return codec.Key(key[:len(key)-1]), nil
	case "socket", "sockets":
		return codec.KeyPackage, nil
	case "node", "nodes", "hostname":
		return codec.KeyHost, nil
	default:
		return codec.Key(key), nil
	}
}
