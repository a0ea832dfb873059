package query

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/match"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// brokenRule explains a request that fails only for its rules, by the first
// that cannot be kept with those before it. Inner brackets come first.
func (e *explainer) brokenRule() Miss {
	root := e.q.root.source
	clauses := clausesOf(root)
	if len(clauses) == 0 {
		return e.tooFew()
	}
	c := clauses[sort.Search(len(clauses)-1, func(i int) bool {
		return e.outcome(rewrite(root, nil, func(c clause) bool { return slices.Contains(clauses[:i+1], c) })) == NoFit
	})]
	g := e.q.root
	for _, m := range e.q.members {
		if m.Bracket == c.bracket {
			g = m.group
		}
	}
	var miss Miss
	switch {
	case c.rule == nil:
		own := &syntax.Bracket{Items: slices.DeleteFunc(slices.Clone(c.bracket.Items), func(it *syntax.Item) bool { return it.Bracket != nil })}
		miss = Miss{Clause: own.String(), Why: fmt.Sprintf("%s must share a host, and %s them together", own, e.nobody(g, "host"))}
	case c.rule.Verb == syntax.Same:
		items := &syntax.Bracket{Items: c.bracket.Items}
		miss = Miss{Clause: c.rule.String(), Why: fmt.Sprintf("%s %s available", e.nobody(g, string(c.rule.Key)), items)}
	case c.rule.Verb == syntax.Spread:
		miss = Miss{Clause: c.rule.String(), Why: e.tooFewValues(g, c.rule)}
	default:
		miss = Miss{Clause: c.rule.String(), Why: e.tooFar(c.rule)}
	}
	if miss = e.withNearest(miss); miss.Nearest != "" {
		return miss
	}
	if without := rewrite(root, nil, func(o clause) bool { return o != c }); e.outcome(without) == Fits {
		miss.Nearest = without.String()
		miss.Why += "; it fits without that rule"
	}
	return miss
}

// nobody starts a sentence that says that no value of a key, or too few, will do.
func (e *explainer) nobody(g *group, key string) string {
	if g != e.q.root && (len(e.q.root.members) > 1 || e.q.root.members[0].Least > 1) {
		return "there are too few places where one " + key + " has"
	}
	return "no one " + key + " has"
}

func (e *explainer) tooFewValues(g *group, r *syntax.Rule) string {
	f := e.first
	s := f.newSearch(plan{})
	key := slices.Index(e.q.keys, ruleKey{Key: match.Resolve(r.Key, e.q.schema)})
	n := s.build(g, 0, false)
	var members int64
	var usable []string
	for _, c := range n.classes {
		var values []string
		for _, p := range s.split(s.all, key) {
			if s.room(c.node, 0, p.scope) > 0 {
				values = append(values, f.valueName(key, p.sites[0]))
			}
		}
		members, usable = members+c.copies, append(usable, values...)
		if int64(len(values)) >= c.copies || s.spreadsItself(&c) {
			continue
		}
		var what string
		if c.leaf != nil {
			what = c.leaf.What()
		} else {
			what = c.group.source.String()
		}
		if len(values) == 0 {
			return fmt.Sprintf("no one %s has %s available", r.Key, what)
		}
		return fmt.Sprintf("%s needs %d different values, but only %s %s available: %s",
			r, c.copies, plural(int64(len(values)), string(r.Key)+" has", pluralKey(string(r.Key))+" have"), what, listOf(values))
	}
	if slices.Sort(usable); int64(len(slices.Compact(slices.Clone(usable)))) < members {
		return fmt.Sprintf("%s needs %d different values, but only these could serve: %s", r, members, listOf(usable))
	}
	return fmt.Sprintf("the %s that could serve cannot give each member one of its own", pluralKey(string(r.Key)))
}

func pluralKey(key string) string {
	if strings.HasSuffix(key, "s") || key == string(codec.KeyNUMA) || key == "isa" {
		return "values of " + key
	}
	return key + "s"
}

func (f *field) valueName(key int, site int32) string {
	k := &f.q.keys[key]
	name := formatValue(k.Key, k.Value(f.traits(site), f.vnode(site)), f.q.schema)
	if k.InHost() && key != hostKey {
		return f.stock(site).Host.Name + "/" + name
	}
	return name
}

func (e *explainer) tooFar(r *syntax.Rule) string {
	why := fmt.Sprintf("no set of resources that large has every pair %s", r)
	if r.Verb == syntax.Between {
		why = fmt.Sprintf("the groups have no representatives of which every pair meets (%s)", r.Cond)
	} else if !strings.HasPrefix(r.String(), "within") {
		why = fmt.Sprintf("no set of resources that large has %s for every pair", r.Cond)
	}
	if len(e.first.ruler.unmeasured) > 0 {
		return why + " (the latency between some hosts is unknown, which meets no bound: declare or measure it)"
	}
	undeclared := false
	r.Cond.Walk(func(c *syntax.Cond) {
		undeclared = undeclared || c.Key == codec.KeyBandwidth && len(e.first.hosts) > 1 && e.first.hostRoute(0, 1).bandwidth == 0
	})
	if undeclared {
		return why + " (the bandwidth between some hosts is unknown, which meets no bound: declare it)"
	}
	return why
}
