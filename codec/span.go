package codec

import (
	"cmp"
	"slices"
	"strings"
)

// A Span bounds the values that some resources have for one key.
type Span struct {
	Unknown bool    // some resource has no value
	Values  []Value // every known value in order, unless Open, and then none
	Open    bool    // there may be values that are not listed

	// Min and Max bound an attribute's known numbers. Where they are unknown,
	// as for texts, labels and dynamic attributes, there is no bound.
	Min, Max Value
}

// Shapes share their spans, which never change. These two are the commonest.
var (
	anything = &Span{Unknown: true, Open: true}
	absent   = &Span{Unknown: true}
)

func spanOf(v Value) *Span {
	if !v.Known() {
		return absent
	}
	both := &struct { // one allocation
		span   Span
		values [1]Value
	}{values: [1]Value{v}}
	both.span.Values = both.values[:]
	both.span.bound()
	return &both.span
}

// bound sets Min and Max from the listed values.
func (s *Span) bound() {
	if n := len(s.Values); n > 0 && s.Values[0].form == FormNumber {
		if _, ok := s.Values[0].Compare(s.Values[n-1]); ok {
			s.Min, s.Max = s.Values[0], s.Values[n-1]
		}
	}
}

// orderValues is a total order that agrees with Compare, and is 0 only for ==.
func orderValues(v, w Value) int {
	if v == w {
		return 0
	}
	order, ok := v.Compare(w)
	switch {
	case !ok:
		return cmp.Or(cmp.Compare(v.form, w.form), cmp.Compare(v.dim, w.dim))
	case order != 0:
		return order
	}
	return cmp.Or(strings.Compare(v.text, w.text), cmp.Compare(v.bits, w.bits))
}

func orderBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// orderSpans is a total order in which like spans are near each other.
func orderSpans(s, t *Span) int {
	if s == t {
		return 0
	}
	if order := orderValues(s.Min, t.Min); order != 0 {
		return order
	}
	if order := slices.CompareFunc(s.Values, t.Values, orderValues); order != 0 {
		return order
	}
	return cmp.Or(orderValues(s.Max, t.Max), orderBools(s.Open, t.Open), orderBools(s.Unknown, t.Unknown))
}

func (s *Span) hasValues() bool { return s.Open || len(s.Values) > 0 }

// single reports whether every resource has the same value, or that none has one.
func (s *Span) single() bool {
	return !s.Open && (len(s.Values) == 0 || len(s.Values) == 1 && !s.Unknown)
}

func atMost(v, w Value) bool {
	order, ok := v.Compare(w)
	return ok && order <= 0
}

// covers reports whether s allows everything that t does.
func (s *Span) covers(t *Span) bool {
	switch {
	case s == t:
		return true
	case t.Unknown && !s.Unknown || t.Open && !s.Open:
		return false
	case s.Open:
		return !s.Min.Known() || !t.hasValues() || atMost(s.Min, t.Min) && atMost(t.Max, s.Max)
	}
	for _, v := range t.Values {
		if !slices.Contains(s.Values, v) {
			return false
		}
	}
	return true
}

// join returns the least span that covers both.
func (s *Span) join(t *Span) *Span {
	if s.covers(t) {
		return s
	}
	if t.covers(s) {
		return t
	}
	both := &Span{Unknown: s.Unknown || t.Unknown}
	if !s.Open && !t.Open {
		values := slices.Concat(s.Values, t.Values)
		slices.SortFunc(values, orderValues)
		if values = slices.Compact(values); len(values) <= maxSpanValues {
			both.Values = slices.Clip(values)
			both.bound()
			return both
		}
	}
	both.Open = true
	both.Min, both.Max = s.boundsWith(t)
	return both
}

// boundsWith returns the bounds of both spans' numbers, or unknown if there are none.
func (s *Span) boundsWith(t *Span) (least, most Value) {
	switch _, alike := s.Min.Compare(t.Min); {
	case !s.hasValues():
		return t.Min, t.Max
	case !t.hasValues():
		return s.Min, s.Max
	case !alike:
		return Value{}, Value{}
	}
	least, most = s.Min, s.Max
	if orderValues(t.Min, least) < 0 {
		least = t.Min
	}
	if orderValues(t.Max, most) > 0 {
		most = t.Max
	}
	return least, most
}
