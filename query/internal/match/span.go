package match

import (
	"math"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// MayMatch is false only if no resource of the shape can meet the condition.
func (c *Cond) MayMatch(sh *codec.Shape) bool {
	return c.holds(func(test *Cond) bool { return test.mayPass(test.key.Span(sh)) })
}

func (c *Cond) mayPass(span codec.Span) bool {
	switch {
	case c.op == syntax.Known && c.negated:
		return span.Unknown
	case span.Open && (c.op == syntax.Known || c.key.Source != Attribute || c.values[0].value.Form() != codec.FormNumber):
		return true
	case span.Open:
		low, high := math.Inf(-1), math.Inf(1)
		if span.Min.Known() {
			low = span.Min.Float()
		}
		if span.Max.Known() {
			high = span.Max.Float()
		}
		return c.mayPassBetween(low, high)
	}
	for i := range span.Values {
		if c.passes(&span.Values[i]) {
			return true
		}
	}
	return false
}

func (c *Cond) mayPassBetween(low, high float64) bool {
	from, to := c.allowed()
	return from <= high && low <= to
}

// allowed returns a closed range that holds every number that passes a test.
func (c *Cond) allowed() (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if len(c.values) == 0 || c.values[0].value.Form() != codec.FormNumber {
		return low, high
	}
	x := c.values[0].value.Float()
	switch {
	case ordering(c.op) && (c.op <= syntax.Le) != c.negated:
		return low, x
	case ordering(c.op):
		return x, high
	case c.op == syntax.Similar && !c.negated:
		margin := math.Abs(x) * (c.tolerance + 2*rounding)
		return x - margin, x + margin
	case c.op == syntax.Eq && !c.negated, c.op == syntax.Ne && c.negated:
		low, high = x, x
		for _, o := range c.values {
			low, high = min(low, o.value.Float()), max(high, o.value.Float())
		}
	}
	return low, high
}

// Admits is false only if no resource with these attributes can meet the
// condition, whatever its unknown ones and its labels are.
func (c *Cond) Admits(values []codec.Value) bool {
	return c.holds(func(test *Cond) bool {
		k := &test.key
		if k.Source != Attribute && k.Source != Choice || k.Index >= len(values) || !values[k.Index].Known() {
			return true
		}
		v := k.derive(values[k.Index])
		return test.passes(&v)
	})
}

// Range returns a closed range that holds the attribute's value in every
// resource that meets the condition. An open end is infinite.
func (c *Cond) Range(attribute int) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if c == nil {
		return low, high
	}
	if c.terms == nil && c.key.Source == Attribute && c.key.Index == attribute {
		return c.allowed()
	}
	for i := range c.terms {
		from, to := c.terms[i].Range(attribute)
		if c.op == syntax.Or && i > 0 {
			low, high = min(low, from), max(high, to)
		} else {
			low, high = max(low, from), min(high, to)
		}
	}
	return low, high
}
