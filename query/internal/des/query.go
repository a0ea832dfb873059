package des

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// A Group is a homogroup of a query or, if it has members, a heterogroup.
type Group struct {
	Pos
	Kind  codec.Kind
	Size  codec.Value // a plain number, or bytes
	Where *Cond       // nil for anything of the kind

	Members []*Group // in the order of their first homogroups

	// Constraint holds for every pair of a homogroup's resources, or of a
	// heterogroup's members. Its keys are "latency" and "bandwidth". It may be nil.
	Constraint *Cond

	order  int // of its first homogroup in the file
	height int // 0 for a homogroup
}

// A Cond is a condition whose names and values are checked against the schema.
type Cond struct {
	Pos
	Op    string // a comparison, or "and", "or" or "not" of the terms
	Key   codec.Key
	Value codec.Value
	Terms []*Cond
}

// A wanted is a singlenode of a query.
type wanted struct {
	kind  codec.Kind
	where *Cond
}

type queryBuilder struct {
	schema *codec.Schema
	groups namespace[*Group]
	lists  map[*Group]*heterogroup
	above  map[*Group]*heterogroup
}

// buildQuery returns the outermost groups. A heterogroup without igconstraints
// asks for nothing more than its members do, so alone it makes no group.
func buildQuery(f *File, body statements) ([]*Group, error) {
	b := &queryBuilder{schema: f.Schema, groups: make(namespace[*Group]), lists: make(map[*Group]*heterogroup), above: make(map[*Group]*heterogroup)}
	all, err := b.readHomogroups(body)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, f.Errorf("the query asks for nothing: expected a homogroup, as in homogroup G(4, SomeNode) end;")
	}
	var heterogroups []*Group
	for _, h := range body.heterogroups {
		g := &Group{Pos: h.name.Pos}
		g.Constraint, err = conjunction(h.constraints, b.pairTest("IG"))
		if err = cmp.Or(err, b.groups.define("heterogroup", h.name, g)); err != nil {
			return nil, err
		}
		heterogroups, b.lists[g] = append(heterogroups, g), h
	}
	for _, g := range heterogroups {
		if _, err := b.membersOf(g); err != nil {
			return nil, err
		}
		if g.Constraint != nil {
			if err := b.fill(g, nil); err != nil {
				return nil, err
			}
			all = append(all, g)
		}
	}
	all = slices.DeleteFunc(all, func(g *Group) bool { return b.above[g] != nil })
	slices.SortFunc(all, inFileOrder)
	return all, nil
}

func inFileOrder(g, h *Group) int { return cmp.Compare(g.order, h.order) }

func (b *queryBuilder) readHomogroups(body statements) (all []*Group, err error) {
	nodes := make(namespace[wanted])
	for _, n := range body.nodes {
		where, err := b.conditionOf(n)
		if err = cmp.Or(err, nodes.define("singlenode", n.name, wanted{n.kind, where})); err != nil {
			return nil, err
		}
	}
	for i, h := range body.homogroups {
		node, err := nodes.find("singlenode", h.node)
		if err != nil {
			return nil, err
		}
		g := &Group{Pos: h.size.Pos, Kind: node.kind, Where: node.where, order: i}
		if g.Size, err = codec.ParseValue(h.size.text); err != nil {
			return nil, g.Errorf("%v", err)
		}
		if g.Size.Float() <= 0 || g.Size.Dimension() > codec.Bytes {
			return nil, g.Errorf("expected the group's size, a number above 0 such as 4, found %s", h.size)
		}
		g.Constraint, err = conjunction(h.constraints, b.pairTest("IN"))
		if err = cmp.Or(err, b.groups.define("homogroup", h.name, g)); err != nil {
			return nil, err
		}
		all = append(all, g)
	}
	return all, nil
}

func (b *queryBuilder) membersOf(g *Group) (members []*Group, err error) {
	h := b.lists[g]
	if len(h.members) == 0 {
		return nil, g.Errorf("heterogroup %s needs at least one member", h.name)
	}
	seen := make(map[*Group]bool)
	for _, name := range h.members {
		m, err := b.groups.find("homogroup", name)
		switch {
		case err != nil:
			return nil, err
		case m == g:
			return nil, name.Errorf("heterogroup %s contains itself", name)
		case seen[m]:
			return nil, name.Errorf("%s is listed twice; to ask for two such groups, define a second one", name)
		}
		members, seen[m] = append(members, m), true
	}
	return members, nil
}

// fill gives a heterogroup its members, and theirs.
func (b *queryBuilder) fill(g *Group, within []*Group) error {
	h := b.lists[g]
	switch {
	case slices.Contains(within, g):
		return g.Errorf("heterogroup %s contains itself", h.name)
	case len(within)+g.height > codec.MaxDepth:
		return g.Errorf("heterogroups are nested deeper than the limit of %d levels", codec.MaxDepth)
	case h == nil || g.Members != nil:
		return nil
	}
	members, err := b.membersOf(g)
	if err != nil {
		return err
	}
	for i, m := range members {
		if err := b.fill(m, append(within, g)); err != nil {
			return err
		}
		if other := b.above[m]; other != nil {
			return h.members[i].Errorf("%s is in %s already, and can be under only one set of igconstraints", h.members[i], other.name)
		}
		b.above[m], g.height = h, max(g.height, m.height+1)
	}
	slices.SortFunc(members, inFileOrder)
	g.Members, g.order = members, members[0].order
	return nil
}

func (b *queryBuilder) conditionOf(n *singleNode) (*Cond, error) {
	var lines []*Cond
	for _, line := range n.layers {
		layer, err := layerOf(b.schema, line.name)
		read := func(t *test) (codec.Key, codec.Value, error) { return b.attributeTest(t, layer) }
		if err != nil && line.name.is("labels") {
			read = func(t *test) (codec.Key, codec.Value, error) {
				if t.value.is("{") {
					return "", codec.Value{}, t.value.Errorf("expected the text of label %s, found a set", t.name)
				}
				return codec.Key(t.name.key()), codec.Text(t.value.text), nil
			}
		} else if err != nil {
			return nil, err
		}
		c, err := conjunction(line.tests, read)
		if err != nil {
			return nil, err
		}
		if c != nil {
			lines = append(lines, c)
		}
	}
	if lines == nil {
		return nil, nil
	}
	return &Cond{Pos: n.name.Pos, Op: "and", Terms: lines}, nil
}

// A testReader gives a comparison its key and value.
type testReader func(*test) (codec.Key, codec.Value, error)

func conjunction(tests []*test, read testReader) (*Cond, error) {
	if tests == nil {
		return nil, nil
	}
	return condOf(&test{op: token{Pos: tests[0].op.Pos, text: "and"}, terms: tests}, read)
}

func condOf(t *test, read testReader) (c *Cond, err error) {
	c = &Cond{Pos: t.op.Pos, Op: strings.Replace(t.op.key(), "==", "=", 1), Terms: make([]*Cond, len(t.terms))}
	if t.terms == nil {
		c.Key, c.Value, err = read(t)
	}
	for i := 0; i < len(t.terms) && err == nil; i++ {
		c.Terms[i], err = condOf(t.terms[i], read)
	}
	return c, err
}

func (b *queryBuilder) attributeTest(t *test, layer int) (codec.Key, codec.Value, error) {
	a, err := attributeOf(b.schema, t.name, layer)
	if err != nil {
		return "", codec.Value{}, err
	}
	if t.op.is("has") && a.Bits == 0 && !t.value.is("{") {
		return a.Key, codec.Text(t.value.text), nil // one word of a value need not be a value
	}
	v, err := valueOf(a, t.value)
	if err == nil && a.Form == codec.FormNumber && len(a.Choices) > 0 {
		v = codec.Text(a.Format(v))
	}
	return a.Key, v, err
}
