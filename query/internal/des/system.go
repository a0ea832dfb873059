package des

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// Bounds on what a system's text may expand to, beside those of an inventory.
const (
	maxDistinctUnits = 1 << 23 // in homogroups that are not alike
	maxDetails       = 1 << 26 // labels, links and distances, over all hosts
)

// A budget is spent before the work that it bounds is done.
type budget struct {
	spent, limit int64
	what         string
}

func (b *budget) spend(at token, each, times int) error {
	if b.spent += int64(each) * int64(times); b.spent > b.limit {
		return at.Errorf("with %s the system has more than the limit of %d %s", at, b.limit, b.what)
	}
	return nil
}

// A group is a heterogroup of a system. It is a host, or a range of hosts, if
// it has dies or nothing at all, and a level above hosts if it has groups.
type group struct {
	*heterogroup
	pattern pattern
	dies    []*die
	below   []*group
	above   *group // of a level; each host of a range has its own
	first   int    // the position of its first host
	height  int    // 0 for hosts alone; -1 until known

	ownLabels codec.Labels
	passed    *inheritance
}

func (g *group) isHost() bool { return len(g.dies) > 0 || len(g.members) == 0 }

// A member is what a name in a heterogroup stands for.
type member struct {
	die   *die
	group *group
	nth   int // of the group's range
}

type systemBuilder struct {
	schema  *codec.Schema
	members namespace[member]
	dies    []*die
	groups  []*group
	above   map[member]*group

	hardware map[string]hardware
	units    map[unitsKey][]codec.Unit

	hosts, allUnits, names, distinct, details budget
}

func buildSystem(f *File, body statements) (codec.Inventory, error) {
	b := &systemBuilder{
		schema: f.Schema, members: make(namespace[member]), above: make(map[member]*group),
		hardware: make(map[string]hardware), units: make(map[unitsKey][]codec.Unit),
		hosts:    budget{limit: codec.MaxHosts, what: "hosts"},
		allUnits: budget{limit: codec.MaxUnits, what: "units"},
		names:    budget{limit: maxEntries, what: "members of groups"},
		distinct: budget{limit: maxDistinctUnits, what: "units in homogroups that are not alike"},
		details:  budget{limit: maxDetails, what: "labels, links and distances"},
	}
	for _, step := range []func(statements) error{b.readDies, b.countHosts, b.nameGroups, b.linkGroups} {
		if err := step(body); err != nil {
			return codec.Inventory{}, err
		}
	}
	inv := codec.Inventory{Schema: f.Schema, Hosts: make([]codec.Host, 0, b.hosts.spent)}
	var origins []*group
	for _, g := range b.groups {
		if g.first = len(inv.Hosts); g.isHost() {
			var err error
			if inv.Hosts, err = b.appendHosts(inv.Hosts, g); err != nil {
				return codec.Inventory{}, err
			}
			origins = append(origins, g)
		}
	}
	inv, err := inv.Normalize()
	if bad, ok := errors.AsType[*codec.EntryError](err); ok {
		after, _ := slices.BinarySearchFunc(origins, bad.Index+1, func(g *group, i int) int { return cmp.Compare(g.first, i) })
		return inv, origins[after-1].name.Errorf("%v", err)
	} else if err != nil {
		return inv, f.Errorf("%v", err)
	}
	return inv, nil
}

func (b *systemBuilder) readDies(body statements) error {
	resources := make(namespace[*resource])
	for _, n := range body.nodes {
		r, err := readResource(b.schema, n)
		if err = cmp.Or(err, resources.define("singlenode", n.name, r)); err != nil {
			return err
		}
	}
	for _, g := range body.homogroups {
		r, err := resources.find("singlenode", g.node)
		if err != nil {
			return err
		}
		d, err := readDie(g, r)
		if err = cmp.Or(err, b.members.define("homogroup", g.name, member{die: d})); err != nil {
			return err
		}
		b.dies = append(b.dies, d)
	}
	return nil
}

// countHosts finds each group's dies, and refuses too many hosts or units
// before any range of hosts is expanded.
func (b *systemBuilder) countHosts(body statements) error {
	for _, h := range body.heterogroups {
		pat, err := parsePattern(h.name)
		if err != nil {
			return err
		}
		g := &group{heterogroup: h, pattern: pat, height: -1}
		b.groups = append(b.groups, g)
		if err := b.eachMember(g, true, func(_ token, m member) error {
			m.die.used, g.dies = true, append(g.dies, m.die)
			return nil
		}); err != nil {
			return err
		}
		if err := b.countHost(g); err != nil {
			return err
		}
	}
	for _, d := range b.dies { // one that is in no heterogroup is a host by itself
		if !d.used {
			g := &group{heterogroup: &heterogroup{name: d.name}, pattern: pattern{texts: []string{d.name.text}, count: 1}, dies: []*die{d}}
			b.groups = append(b.groups, g)
			if err := b.countHost(g); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *systemBuilder) countHost(g *group) error {
	units := 0
	for _, d := range g.dies {
		if units += d.count; units > codec.MaxHostUnits {
			return g.name.Errorf("host %s has more than the limit of %d units", g.name, codec.MaxHostUnits)
		}
	}
	switch {
	case g.isHost():
		return cmp.Or(b.hosts.spend(g.name, 1, g.pattern.count), b.allUnits.spend(g.name, units, g.pattern.count))
	case g.pattern.count > 1:
		return g.name.Errorf("%s is a range, so it must be of hosts, but none of its members is a homogroup", g.name)
	case g.attributes != nil || g.latencies != nil || g.distances != nil || g.part:
		return g.name.Errorf("%s has no homogroups, so it is a level above hosts, which may have only labels and links", g.name)
	}
	return nil
}

// eachMember visits either the homogroups among a group's members, or the rest.
// A range is all of one sort or the other.
func (b *systemBuilder) eachMember(g *group, dies bool, visit func(token, member) error) error {
	for _, t := range g.members {
		pat, err := parsePattern(t)
		if err != nil {
			return err
		}
		if isDie := b.members[strings.ToLower(pat.first())].value.die != nil; isDie != dies {
			continue
		}
		if err := b.names.spend(t, 1, pat.count); err != nil {
			return err
		}
		for name := range pat.names() {
			t.text = name
			m, err := b.members.find("homogroup or heterogroup", t)
			if err == nil && (m.die != nil) != dies {
				err = t.Errorf("this range names both homogroups and heterogroups; list them apart")
			}
			if err != nil {
				return err
			}
			if err := visit(t, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *systemBuilder) nameGroups(body statements) error {
	for _, g := range b.groups[:len(body.heterogroups)] {
		t, nth, what := g.name, 0, "heterogroup"
		if g.isHost() {
			what = "host"
		}
		for name := range g.pattern.names() {
			t.text = name
			if err := b.members.define(what, t, member{group: g, nth: nth}); err != nil {
				return err
			}
			nth++
		}
	}
	return nil
}

func (b *systemBuilder) linkGroups(statements) error {
	for _, g := range b.groups {
		err := b.eachMember(g, false, func(t token, m member) error {
			if other := b.above[m]; other != nil || g.pattern.count > 1 {
				return t.Errorf("duplicate host: %s is in %s already, and can be in only one place", t, cmp.Or(other, g).name)
			}
			if b.above[m], m.group.above = g, g; len(g.below) == 0 || g.below[len(g.below)-1] != m.group {
				g.below = append(g.below, m.group)
			}
			return nil
		})
		if err = cmp.Or(err, g.readLabels()); err != nil {
			return err
		}
	}
	for _, g := range b.groups {
		if err := g.measure(nil); err != nil {
			return err
		}
	}
	return nil
}

// measure finds a group's height, and refuses a group within itself.
func (g *group) measure(within []*group) error {
	if slices.Contains(within, g) {
		return g.name.Errorf("heterogroup %s contains itself", g.name)
	}
	if g.height < 0 && len(within) < codec.MaxDepth {
		height := 0
		for _, below := range g.below {
			if err := below.measure(append(within, g)); err != nil {
				return err
			}
			height = max(height, below.height+1)
		}
		g.height = height
	}
	if g.height < 0 || g.height >= codec.MaxDepth {
		return g.name.Errorf("heterogroups are nested deeper than the limit of %d levels", codec.MaxDepth)
	}
	return nil
}
