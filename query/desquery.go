package query

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/des"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// requestOfFile builds a .des query with the builder. A request keeps no place
// in the file, so a fault is placed by finding the smallest piece that has it.
func requestOfFile(f *des.File) (Request, error) {
	r, err := checkedRequest(f.Schema, desParts(f.Groups)...)
	if err == nil {
		return r, nil
	}
	if placed := desFaultIn(f.Schema, f.Groups); placed != nil {
		return Request{}, placed
	}
	return Request{}, f.Errorf("%v", err)
}

func checkedRequest(s *codec.Schema, parts ...Part) (Request, error) {
	r, err := New(parts...)
	if err == nil {
		_, err = Compile(r, s)
	}
	if input, ok := errors.AsType[*codec.InputError](err); ok {
		err = errors.New(input.Message)
	}
	return r, err
}

func desFaultIn(s *codec.Schema, groups []*des.Group) error {
	length := 0
	for _, g := range groups {
		r, err := checkedRequest(s, desItem(g))
		if err != nil {
			return cmp.Or(desFaultIn(s, g.Members), desFaultInCondition(s, g.Where), g.Errorf("%v", err))
		}
		if length += len(r.String()); length > syntax.MaxLength {
			break // the fault is the length of the whole
		}
	}
	return nil
}

func desFaultInCondition(s *codec.Schema, c *des.Cond) error {
	if c == nil {
		return nil
	}
	_, err := checkedRequest(s, Cores(1).Where(desCondition(c)))
	if err == nil {
		return nil
	}
	for _, term := range c.Terms {
		if placed := desFaultInCondition(s, term); placed != nil {
			return placed
		}
	}
	return c.Errorf("%v", err)
}

// desParts lists groups as a bracket's items. The paper's groups are
// independent, so unlike kinds need not share a host.
func desParts(groups []*des.Group) []Part {
	var parts []Part
	var kinds []codec.Kind
	length := 0
	for _, g := range groups {
		item := desItem(g)
		if parts = append(parts, item); !item.bracket && !slices.Contains(kinds, g.Kind) {
			kinds = append(kinds, g.Kind)
		}
		text := item.part()
		if length += len(text.text); length > syntax.MaxLength || text.err != nil {
			break // the builder refuses these already
		}
	}
	if len(kinds) > 1 {
		parts = append(parts, AnyHost())
	}
	return parts
}

func desItem(g *des.Group) Item {
	if g.Members != nil {
		return Copies(1, append(desParts(g.Members), BetweenGroups(desCondition(g.Constraint)))...)
	}
	item := Count(g.Kind, g.Size.Float())
	if g.Size.Dimension() == codec.Bytes {
		item = Bytes(g.Kind, int64(min(g.Size.Float()+0.5, 1<<62)))
	}
	if item = item.Where(desCondition(g.Where)); g.Constraint == nil {
		return item
	}
	return Copies(1, item, EveryPair(desCondition(g.Constraint)))
}

func desCondition(c *des.Cond) Condition {
	if c == nil {
		return Condition{}
	}
	terms := make([]Condition, len(c.Terms))
	for i, t := range c.Terms {
		terms[i] = desCondition(t)
	}
	op := syntax.Eq
	for op < syntax.Or && op.String() != c.Op {
		op++
	}
	switch op {
	case syntax.And, syntax.Or:
		return joinConditions(op, terms)
	case syntax.Not:
		return Not(terms[0])
	}
	return comparison(c.Key, op, c.Value)
}
