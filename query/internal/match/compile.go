package match

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// A Cond is a compiled condition. It is immutable, and everything meets nil.
type Cond struct {
	// An interval is a comparison of a numeric attribute, which is the commonest
	// test, as the numbers that pass it.
	interval  bool
	dimension codec.Dimension
	low, high float64

	// A word is the text that an attribute must equal, if that is the whole test and the
	// text starts with an ASCII character.
	word string

	op        syntax.Op // never Not; In is Eq with several values
	negated   bool
	key       Key
	values    []operand
	tolerance float64 // a share of the operand
	terms     []Cond
}

// An operand is a literal read for its key. Against text that may hold a
// number, it is kept both ways.
type operand struct {
	value  codec.Value
	number codec.Value
	word   string // for Has
}

// Compile type checks a condition, which may be nil. Errors are of type
// *codec.InputError.
func Compile(c *syntax.Cond, s *codec.Schema) (*Cond, error) {
	if c == nil {
		return nil, nil
	}
	compiled, err := compile(c, false, func(test *syntax.Cond) (Cond, error) { return compileTest(test, s) })
	return &compiled, err
}

func compile(c *syntax.Cond, negated bool, test func(*syntax.Cond) (Cond, error)) (Cond, error) {
	if c.Op == syntax.Not {
		return compile(c.Terms[0], !negated, test)
	}
	if c.Op < syntax.Not {
		out, err := test(c)
		out.op, out.negated, out.tolerance = c.Op, negated, c.Tolerance/100
		if c.Op == syntax.In {
			out.op = syntax.Eq
		}
		if err == nil {
			out.findInterval()
			out.findWord()
		}
		return out, err
	}
	out := Cond{op: c.Op, terms: make([]Cond, len(c.Terms))}
	if negated {
		out.op = syntax.And + syntax.Or - c.Op
	}
	for i, t := range c.Terms {
		var err error
		if out.terms[i], err = compile(t, negated, test); err != nil {
			return Cond{}, err
		}
	}
	return out, nil
}

func (c *Cond) findInterval() {
	const exact = 1 << 53 // below this, floats tell whole numbers apart
	if c.key.Source != Attribute || len(c.values) != 1 || !ordering(c.op) && (c.op != syntax.Eq || c.negated) {
		return
	}
	if v := c.values[0].value; v.Form() == codec.FormNumber && v.Float() < exact {
		c.interval, c.dimension = true, v.Dimension()
		c.low, c.high = c.allowed()
		if satisfies(c.op, 0) == c.negated { // the operand itself does not pass
			c.low, c.high = math.Nextafter(c.low, math.Inf(1)), math.Nextafter(c.high, math.Inf(-1))
		}
	}
}

func (c *Cond) findWord() {
	if c.key.Source == Attribute && len(c.values) == 1 && c.op == syntax.Eq && !c.negated {
		if text := c.values[0].value.Text(); text != "" && text[0] < utf8.RuneSelf {
			c.word = text
		}
	}
}

// CheckKey refuses a key that describes pairs of resources.
func CheckKey(k Key, at syntax.Pos, s *codec.Schema) error {
	if k.Source == Attribute && s.Attributes()[k.Index].Layer == codec.Independent {
		return at.Errorf("%s describes a pair of resources and not one: bound it with within or bandwidth", s.Attributes()[k.Index].Name)
	}
	return nil
}

func compileTest(c *syntax.Cond, s *codec.Schema) (Cond, error) {
	out := Cond{key: Resolve(c.Key, s)}
	if err := CheckKey(out.key, c.Pos, s); err != nil {
		return out, err
	}
	for _, l := range c.Values {
		var o operand
		var err error
		switch out.key.Source {
		case Attribute:
			o, err = attributeOperand(c, l, &s.Attributes()[out.key.Index])
		case Label, Host:
			o, err = labelOperand(c, l)
		default:
			o, err = countOperand(c, l, out.key.Source == Choice)
		}
		if err != nil {
			return out, err
		}
		out.values = append(out.values, o)
	}
	return out, nil
}

func ordering(op syntax.Op) bool { return op >= syntax.Lt && op <= syntax.Ge }

func attributeOperand(c *syntax.Cond, l syntax.Literal, a *codec.Attribute) (operand, error) {
	switch {
	case c.Op == syntax.Has && a.Form == codec.FormNumber:
		return operand{}, c.Errorf("has tests a set or a text, but %s is a %s: compare it with =, < or >", a.Name, a.Dimension)
	case c.Op == syntax.Similar && a.Form != codec.FormNumber:
		return operand{}, c.Errorf("~ compares numbers, but %s is not one: test it with = or has", a.Name)
	case ordering(c.Op) && a.Form == codec.FormSet:
		return operand{}, c.Errorf("%s is a set, which has no order: test it with has", a.Name)
	case ordering(c.Op) && a.Form == codec.FormText && len(a.Choices) > 0:
		return operand{}, c.Errorf("the values of %s have no order: test it with = or in", a.Name)
	}
	v, err := a.Parse(l.Text)
	if err != nil {
		return operand{}, l.Errorf("%v", err)
	}
	if c.Op == syntax.Has && a.Form == codec.FormSet && len(v.Members()) != 1 {
		return operand{}, l.Errorf("has tests one member of %s at a time: join several tests with and", a.Name)
	}
	return operand{value: v, word: v.String()}, nil
}

func labelOperand(c *syntax.Cond, l syntax.Literal) (operand, error) {
	o := operand{value: codec.Text(l.Text), word: l.Text}
	v, err := codec.ParseValue(l.Text)
	switch {
	case v.Form() == codec.FormNumber:
		o.number = v
	case err != nil && (ordering(c.Op) || c.Op == syntax.Similar):
		return o, l.Errorf("%v", err)
	case c.Op == syntax.Similar:
		return o, l.Errorf("~ compares numbers, and %s is not one", syntax.Quote(l.Text))
	}
	return o, nil
}

// countOperand reads the number of a level, or the truth of a choice.
func countOperand(c *syntax.Cond, l syntax.Literal, choice bool) (operand, error) {
	text, want := l.Text, "a number such as 0"
	if choice {
		want = "true or false"
		switch strings.ToLower(text) {
		case "true", "yes":
			text = "1"
		case "false", "no":
			text = "0"
		}
	}
	v, _ := codec.ParseValue(text)
	if c.Op == syntax.Has || v.Form() != codec.FormNumber || v.Dimension() != codec.Plain {
		return operand{}, l.Errorf("%s is compared with %s, so it cannot be tested with %s %s", c.Key, want, c.Op, syntax.Quote(l.Text))
	}
	return operand{value: v}, nil
}
