package match

import (
	"math"
	"unicode/utf8"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// Matches reports whether a resource meets the condition. The vnode may be nil.
func (c *Cond) Matches(t *codec.Traits, v *codec.Vnode) bool {
	switch {
	case c == nil:
		return true
	case c.terms != nil:
		decisive := c.op == syntax.Or
		for i := range c.terms {
			var passes bool
			switch term := &c.terms[i]; {
			case term.interval:
				passes = term.inInterval(t.Values)
			case term.word != "":
				passes = term.isWord(t.Values)
			default:
				passes = term.Matches(t, v)
			}
			if passes == decisive {
				return decisive
			}
		}
		return !decisive
	case c.interval:
		return c.inInterval(t.Values)
	case c.word != "":
		return c.isWord(t.Values)
	case c.key.Source == Attribute && c.key.Index < len(t.Values):
		return c.passes(&t.Values[c.key.Index])
	}
	value := c.key.Value(t, v)
	return c.passes(&value)
}

func (c *Cond) inInterval(values []codec.Value) bool {
	if c.key.Index >= len(values) {
		return false
	}
	v := values[c.key.Index]
	x := v.Float()
	return c.low <= x && x <= c.high && v.Form() == codec.FormNumber && v.Dimension() == c.dimension
}

// isWord settles most texts by their first character, or by being the very same.
func (c *Cond) isWord(values []codec.Value) bool {
	if c.key.Index >= len(values) {
		return false
	}
	const caseBit = 'a' - 'A'
	text := values[c.key.Index].Text()
	if text == "" || text[0] < utf8.RuneSelf && text[0]|caseBit != c.word[0]|caseBit {
		return false
	}
	return text == c.word || c.passes(&values[c.key.Index])
}

// holds evaluates the and-or tree, given the truth of each test.
func (c *Cond) holds(test func(*Cond) bool) bool {
	if c == nil {
		return true
	}
	if c.terms == nil {
		return test(c)
	}
	decisive := c.op == syntax.Or
	for i := range c.terms {
		if c.terms[i].holds(test) == decisive {
			return decisive
		}
	}
	return !decisive
}

func (c *Cond) passes(v *codec.Value) bool {
	switch {
	case c.op == syntax.Known:
		return v.Known() != c.negated
	case !v.Known():
		return false
	case c.op == syntax.Has:
		return v.Has(c.values[0].word) != c.negated
	case c.op == syntax.Similar:
		off, ok := c.offBy(*v)
		return ok && (off <= c.tolerance+rounding) != c.negated
	}
	for i := range c.values {
		order, ok := c.compare(v, &c.values[i])
		if !ok {
			return false
		}
		if satisfies(c.op, order) {
			return !c.negated
		}
	}
	return c.negated
}

// rounding keeps a value at the very edge of a tolerance inside it.
const rounding = 1e-12

func satisfies(op syntax.Op, order int) bool {
	switch op {
	case syntax.Eq:
		return order == 0
	case syntax.Ne:
		return order != 0
	case syntax.Lt:
		return order < 0
	case syntax.Le:
		return order <= 0
	case syntax.Gt:
		return order > 0
	}
	return order >= 0
}

// compare treats a label as a number when both sides read as one. Otherwise a
// number has no order against a text, though it differs from it.
func (c *Cond) compare(v *codec.Value, o *operand) (order int, ok bool) {
	if c.key.Source != Label && c.key.Source != Host || !o.number.Known() && !ordering(c.op) {
		return v.Compare(o.value)
	}
	n := numberIn(*v)
	if order, ok = n.Compare(o.number); ok || ordering(c.op) && (n.Known() || o.number.Known()) {
		return order, ok
	}
	return v.Compare(o.value)
}

// numberIn returns the number that a value is or spells, or else unknown.
func numberIn(v codec.Value) codec.Value {
	if v.Form() == codec.FormText {
		v, _ = codec.ParseValue(v.Text())
	}
	if v.Form() != codec.FormNumber {
		return codec.Value{}
	}
	return v
}

// offBy returns how far v is from the operand, as a share of the operand.
func (c *Cond) offBy(v codec.Value) (float64, bool) {
	target := c.values[0].value
	if c.values[0].number.Known() {
		target, v = c.values[0].number, numberIn(v)
	}
	order, ok := v.Compare(target)
	if !ok || order == 0 {
		return 0, ok
	}
	return math.Abs((v.Float() - target.Float()) / target.Float()), true
}

// Tests calls visit with the key and operator of each test.
func (c *Cond) Tests(visit func(k *Key, op syntax.Op)) {
	if c == nil {
		return
	}
	if c.terms == nil {
		visit(&c.key, c.op)
	}
	for i := range c.terms {
		c.terms[i].Tests(visit)
	}
}

// Operands yields the index of each attribute that is tested against a value, and
// the first such value. It reports whether yield asked for all.
func (c *Cond) Operands(yield func(attribute int, v codec.Value) bool) bool {
	if c == nil {
		return true
	}
	for i := range c.terms {
		if !c.terms[i].Operands(yield) {
			return false
		}
	}
	if len(c.values) == 0 || c.key.Source != Attribute && c.key.Source != Choice {
		return true
	}
	v := c.values[0].value
	if !v.Known() {
		v = codec.Text(c.values[0].word)
	}
	return yield(c.key.Index, v)
}

// Remoteness adds up how far a resource is from what each ~ asks for. A test
// that it misses, as it may under "or", counts as further than any tolerance.
func (c *Cond) Remoteness(t *codec.Traits, v *codec.Vnode) (sum float64) {
	const missed = 2
	for i := range c.terms {
		sum += c.terms[i].Remoteness(t, v)
	}
	if c.op != syntax.Similar || c.negated {
		return sum
	}
	if off, ok := c.offBy(c.key.Value(t, v)); ok {
		return min(off, missed)
	}
	return missed
}
