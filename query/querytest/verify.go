package querytest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// Verify returns an error that names the first thing wrong with some picks: a
// count, a condition or a rule of the request that they break, or a unit of
// which they take more than is free. It takes time near linear in the picks,
// except that a bound on pairs is quadratic.
func (o Oracle) Verify(r query.Request, picks []query.Pick) error {
	t, err := o.open(r)
	if err != nil {
		return err
	}
	taken := make(map[unit]codec.Amount)
	var last query.Pick
	for i, p := range picks {
		// The units of a vnode are alike, so one of them is matched for a run of them.
		matched := i > 0 && p.Stock == last.Stock && p.Vnode == last.Vnode && p.Item == last.Item
		last = p
		if err := t.checkPick(p, matched); err != nil {
			return err
		}
		if u := unitOf(p); p.Amount > t.free(u)-taken[u] {
			return fmt.Errorf("%d of %s is taken, but only %d is free", taken[u]+p.Amount, t.name(u), t.free(u))
		}
		taken[unitOf(p)] += p.Amount
	}
	return t.check(t.root, 0, picks, counts|rules|representatives)
}

func (t *trial) checkPick(p query.Pick, matched bool) error {
	switch u := unitOf(p); {
	case p.Stock < 0 || p.Stock >= len(t.Stocks) || p.Vnode < 0 || p.Vnode >= len(t.host(u).Vnodes) || p.Unit < 0 || p.Unit >= len(t.vnode(u).Units):
		return fmt.Errorf("pick %v is of no unit", p)
	case p.Item < 0 || p.Item >= len(t.items) || len(p.Copy) != t.depth[p.Item] || p.Amount <= 0:
		return fmt.Errorf("pick %v is for no item or copy, or of nothing", p)
	case !matched && !t.matches(t.items[p.Item], u):
		return fmt.Errorf("%s does not match %s", t.name(u), t.items[p.Item])
	}
	return nil
}

// An aspect is something to check. Rules, once broken, stay broken as picks are added.
type aspect int

const (
	counts aspect = 1 << iota
	rules
	representatives
)

// A member is an item of a bracket, or one copy of an inner bracket, with its picks.
type member struct {
	item  *syntax.Item
	picks []query.Pick
}

// lastUnder returns the number of the last count of a kind in an item.
func (t *trial) lastUnder(it *syntax.Item) int {
	for it.Bracket != nil {
		it = it.Bracket.Items[len(it.Bracket.Items)-1]
	}
	return t.number[it]
}

// membersOf shares out the picks of one copy of a bracket.
func (t *trial) membersOf(b *syntax.Bracket, depth int, picks []query.Pick, what aspect) (members []member, err error) {
	from := 0
	for _, it := range b.Items {
		copies := make(map[int][]query.Pick)
		to := t.lastUnder(it)
		for _, p := range picks {
			switch {
			case p.Item < from || p.Item > to:
			case it.Bracket == nil:
				copies[0] = append(copies[0], p)
			default:
				copies[p.Copy[depth]] = append(copies[p.Copy[depth]], p)
			}
		}
		from = to + 1
		if it.Bracket == nil {
			members = append(members, member{it, copies[0]})
			continue
		}
		if n := int64(len(copies)); what&counts != 0 && (n < it.Least || n > it.Most) {
			return nil, fmt.Errorf("%s has %d copies", it, n)
		}
		for i, index := range slices.Sorted(maps.Keys(copies)) {
			if i != index {
				return nil, fmt.Errorf("%s has copy %d but no copy %d", it, index, i)
			}
			members = append(members, member{it, copies[index]})
		}
	}
	return members, nil
}

func (t *trial) check(b *syntax.Bracket, depth int, picks []query.Pick, what aspect) error {
	members, err := t.membersOf(b, depth, picks, what)
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.item.Bracket != nil {
			err = t.check(m.item.Bracket, depth+1, m.picks, what)
		} else if what&counts != 0 {
			err = t.checkCount(m.item, m.picks)
		}
		if err != nil {
			return err
		}
	}
	if err := t.checkSharedHost(b, members); err != nil {
		return err
	}
	for _, r := range b.Rules {
		switch {
		case r.Prefer:
		case r.Verb == syntax.Same:
			err = t.checkSame(r.Key, picks)
		case r.Verb == syntax.Spread:
			err = t.checkSpread(r.Key, members)
		case r.Verb == syntax.Pairs:
			err = t.checkPairs(r.Cond, picks)
		case r.Verb == syntax.Between && what&representatives != 0 && !t.represented(r.Cond, depth, members, nil):
			err = fmt.Errorf("no representatives meet it")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
	}
	return nil
}

func (t *trial) checkCount(it *syntax.Item, picks []query.Pick) error {
	var total int64
	fractions, units := 0, make(map[unit]bool)
	for _, p := range picks {
		if units[unitOf(p)] {
			return fmt.Errorf("%s has %s twice", it, t.name(unitOf(p)))
		}
		if p.Amount < t.vnode(unitOf(p)).Capacity() {
			fractions++
		}
		total, units[unitOf(p)] = total+int64(p.Amount), true
	}
	if it.All || t.pools[it.Kind] {
		if err := t.checkSame(codec.KeyHost, picks); err != nil {
			return fmt.Errorf("%s: %w", it, err)
		}
	}
	switch {
	case it.All && (len(picks) == 0 || fractions > 0 || len(picks) != len(t.matching(it, t.parts[t.host(unitOf(picks[0])).Name]))):
		return fmt.Errorf("%s is not all that matches on one host", it)
	case it.All:
	case total < it.Least || total > it.Most:
		return fmt.Errorf("%s has %s", it, it.Count(total))
	case !t.pools[it.Kind] && (fractions > 1 || fractions == 1 && total != it.Least && total != it.Most):
		return fmt.Errorf("%s has a fraction that it did not ask for", it)
	}
	return nil
}

func (t *trial) checkSharedHost(b *syntax.Bracket, members []member) error {
	for _, r := range b.Rules {
		if s := r.String(); s == "any host" || s == "spread host" {
			return nil
		}
	}
	var own []query.Pick
	kinds := make(map[codec.Kind]bool)
	for _, m := range members {
		if k := m.item.Kind; k == codec.Core || k == codec.GPU || k == codec.Memory {
			kinds[k] = true
		}
		if m.item.Bracket == nil {
			own = append(own, m.picks...)
		}
	}
	if err := t.checkSame(codec.KeyHost, own); err != nil && len(kinds) > 1 {
		return fmt.Errorf("the items of [%s] must share a host: %w", b, err)
	}
	return nil
}

func (t *trial) checkSame(k codec.Key, picks []query.Pick) error {
	if k == codec.KeyDie || k == codec.KeyPackage {
		if err := t.checkSame(codec.KeyHost, picks); err != nil {
			return err
		}
		picks = slices.DeleteFunc(slices.Clone(picks), func(p query.Pick) bool {
			_, known := t.valueFor(k, unitOf(p))
			return !known && t.vnode(unitOf(p)).Kind != codec.Core
		})
	}
	_, err := t.oneValue(k, picks)
	return err
}

func (t *trial) oneValue(k codec.Key, picks []query.Pick) (first string, err error) {
	for i, p := range picks {
		value, known := t.valueFor(k, unitOf(p))
		if !known {
			return "", fmt.Errorf("%s has no %s", t.name(unitOf(p)), k)
		}
		if i > 0 && value != first {
			return "", fmt.Errorf("%s and %s differ in %s", t.name(unitOf(picks[0])), t.name(unitOf(p)), k)
		}
		first = value
	}
	return first, nil
}

func (t *trial) checkSpread(k codec.Key, members []member) error {
	used := make(map[string]bool)
	for _, m := range members {
		size := 1
		if m.item.Bracket != nil || t.pools[m.item.Kind] {
			size = max(1, len(m.picks))
		}
		for picks := range slices.Chunk(m.picks, size) {
			value, err := t.oneValue(k, picks)
			if err != nil {
				return err
			}
			if used[value] {
				return fmt.Errorf("two members have %s", value)
			}
			used[value] = true
		}
	}
	return nil
}

func (t *trial) checkPairs(c *syntax.Cond, picks []query.Pick) error {
	for i, p := range picks {
		for _, q := range picks[:i] {
			if a, b := unitOf(q), unitOf(p); a != b && !t.near(c, a, b) {
				return fmt.Errorf("%s and %s do not meet it", t.name(a), t.name(b))
			}
		}
	}
	return nil
}

// represented looks for a representative of each member, given those of the members before.
func (t *trial) represented(c *syntax.Cond, depth int, members []member, chosen []unit) bool {
	if len(members) == 0 {
		return true
	}
	first := members[0].item
	for first.Bracket != nil {
		first = first.Bracket.Items[0]
	}
	for _, p := range members[0].picks {
		laterCopy := slices.ContainsFunc(p.Copy[min(depth+1, len(p.Copy)):], func(i int) bool { return i > 0 })
		if p.Item != t.number[first] || p.Amount != codec.Whole || laterCopy {
			continue
		}
		far := func(u unit) bool { return !t.near(c, u, unitOf(p)) }
		if !slices.ContainsFunc(chosen, far) && t.represented(c, depth, members[1:], append(slices.Clip(chosen), unitOf(p))) {
			return true
		}
	}
	return false
}
