package query

import (
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/match"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// A Matcher is a condition checked against a schema, for testing the Traits of
// a [Stock]. It is immutable.
type Matcher struct{ cond *match.Cond }

// Compile checks the condition against a schema, where nil is the standard
// one. Errors are of type [*codec.InputError].
func (c Condition) Compile(s *codec.Schema) (*Matcher, error) {
	if c.empty() {
		return &Matcher{}, nil
	}
	if c.err != nil {
		return nil, withoutPosition(c.err)
	}
	tree, err := syntax.ParseCondition(c.text)
	if err != nil {
		return nil, err
	}
	cond, err := match.Compile(tree, s)
	if err != nil {
		return nil, err
	}
	return &Matcher{cond}, nil
}

// Matches reports whether a resource meets the condition. It allocates nothing
// for attributes. Traits do not say where in its host a resource is, so die,
// numa and package are unknown.
func (m *Matcher) Matches(t *codec.Traits) bool { return m.cond.Matches(t, nil) }

// Split divides an inventory into the resources of a kind that meet a
// condition, and the rest. The kind "" is every kind. A host that is divided
// is marked as a Part on both sides, and keeps the attributes of the whole.
func Split(inv codec.Inventory, kind codec.Kind, c Condition) (matching, rest codec.Inventory, err error) {
	s := inv.Schema
	m, err := c.Compile(s)
	if err != nil {
		return matching, rest, err
	}
	kind = codec.ParseKind(string(kind))
	matching.Schema, rest.Schema = inv.Schema, inv.Schema
	for _, h := range inv.Hosts {
		if h, err = s.Normalize(h); err != nil {
			return codec.Inventory{}, codec.Inventory{}, err
		}
		in, out := h, h
		in.Vnodes, out.Vnodes = nil, nil
		for i, v := range h.Vnodes {
			if t := s.Traits(&h, i); (kind == "" || v.Kind == kind) && m.cond.Matches(&t, &v) {
				in.Vnodes = append(in.Vnodes, v)
			} else {
				out.Vnodes = append(out.Vnodes, v)
			}
		}
		if in.Vnodes != nil && out.Vnodes != nil {
			in.Part, out.Part = true, true
		}
		if in.Vnodes != nil {
			matching.Hosts = append(matching.Hosts, in)
		}
		if out.Vnodes != nil || in.Vnodes == nil {
			rest.Hosts = append(rest.Hosts, out)
		}
	}
	matching.Hosts, rest.Hosts = slices.Clip(matching.Hosts), slices.Clip(rest.Hosts)
	return matching, rest, nil
}
