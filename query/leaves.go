package query

import (
	"cmp"
	"slices"
)

// A share is what is left of a unit that is partly used.
type share struct {
	unit int32 // or -1 for one that this search opened
	free int64
}

// A fraction is a piece of a leaf placed on a share.
type fraction struct {
	node  *node
	at    *place
	site  int32
	share int
}

// A clique is the resources that one instance of a pair rule covers so far.
type clique struct {
	rule    int
	members []seat
}

// A seat is a site in a clique. Fractions also say which of its shares they are
// on, since a unit is no distance from itself.
type seat struct {
	site  int32
	share int // counted from 1
}

func newCliques(outer []*clique, rules []int) []*clique {
	outer = slices.Clip(outer)
	for _, rule := range rules {
		outer = append(outer, &clique{rule: rule})
	}
	return outer
}

// mayJoin reports whether a seat is within bounds of every member of the cliques.
func (s *search) mayJoin(cliques []*clique, x seat) bool {
	for _, c := range cliques {
		s.steps += int64(len(c.members)) / 8
		for _, m := range slices.Backward(c.members) {
			if (m != x || x.share == 0) && !s.sitesMeet(c.rule, m.site, x.site) {
				return false
			}
		}
	}
	return true
}

// mayRepeat reports whether two units of one site are within bounds of each other.
func (s *search) mayRepeat(cliques []*clique, site int32) bool {
	return !slices.ContainsFunc(cliques, func(c *clique) bool { return !s.sitesMeet(c.rule, site, site) })
}

func join(cliques []*clique, x seat) {
	for _, c := range cliques {
		c.members = append(c.members, x)
	}
}

func leave(cliques []*clique, n int) {
	for _, c := range cliques {
		c.members = c.members[:len(c.members)-n]
	}
}

// leasedShares lists the units of a site that others have part of.
func (f *field) leasedShares(i int32) (shares []share) {
	site := &f.sites[i]
	if site.pool || site.free == site.supply*whole {
		return nil
	}
	for u := site.first; u < site.end; u++ {
		if free := f.stock(i).free(int(site.vnode), int(u)); free > 0 && free < whole {
			shares = append(shares, share{u, free})
		}
	}
	return shares
}

func (s *search) sharesAt(site int32) []share {
	if s.shares == nil {
		s.shares = make(map[int32][]share)
	}
	if _, ok := s.shares[site]; !ok {
		s.shares[site] = s.leasedShares(site)
	}
	return s.shares[site]
}

// placeFraction tries the fullest unit that has room first, and opens a fresh one last.
func (s *search) placeFraction(n *node, at *place, next func() bool) bool {
	type option struct {
		site  int32
		share int
		free  int64
	}
	var options []option
	for _, site := range s.lane(n, at.scope, at.copies).sites {
		shares := s.sharesAt(site)
		for i, sh := range shares {
			alike := func(o share) bool { return o.free == sh.free }
			if sh.free >= n.amount && (len(s.q.pairs) > 0 || !slices.ContainsFunc(shares[:i], alike)) {
				options = append(options, option{site, i, sh.free})
			}
		}
		options = append(options, option{site, len(shares), whole})
		s.steps += int64(len(shares))/8 + 1
	}
	slices.SortStableFunc(options, func(a, b option) int {
		return cmp.Or(s.compareSites(n.leaf, a.site, b.site), cmp.Compare(a.free, b.free))
	})
	for _, o := range options {
		if s.steps += stepsPerChoice; s.spent() {
			break
		}
		if s.mayJoin(at.pairs, seat{o.site, o.share + 1}) && s.useShare(fraction{n, at, o.site, o.share}, next) {
			return true
		}
	}
	return false
}

func (s *search) useShare(f fraction, next func() bool) bool {
	defer s.flow.undo(s.flow.mark())
	before := len(s.shares[f.site])
	if f.share == before {
		if !s.flow.serve(demand{lane: &lane{sites: []int32{f.site}}}, 1) {
			return false
		}
		s.shares[f.site] = append(s.shares[f.site], share{-1, whole})
	}
	s.shares[f.site][f.share].free -= f.node.amount
	s.fractions = append(s.fractions, f)
	join(f.at.pairs, seat{f.site, f.share + 1})
	ok := next()
	leave(f.at.pairs, 1)
	s.fractions = s.fractions[:len(s.fractions)-1]
	s.shares[f.site][f.share].free += f.node.amount
	s.shares[f.site] = s.shares[f.site][:before]
	return ok
}

// placeAll takes everything that matches on the place's host.
func (s *search) placeAll(j *job, at *place, next func() bool) bool {
	if s.leafRoom(j.node, at.scope.sites) == 0 {
		return false
	}
	l := s.lane(j.node, at.scope, 1)
	var tallies []*tally
	if s.spreadsItself(j.class) {
		tallies = j.tallies
	}
	var supply int64
	ok, joined := true, 0
	for _, site := range l.sites {
		several := !s.sites[site].pool && s.sites[site].supply > 1
		ok = ok && s.mayJoin(at.pairs, seat{site: site}) && (!several || s.mayRepeat(at.pairs, site))
		ok = s.countUnits(tallies, site, 1) && ok
		join(at.pairs, seat{site: site})
		supply, joined = sum(supply, s.sites[site].supply), joined+1
	}
	start := s.flow.mark()
	ok = ok && s.flow.serve(demand{l, j.node, at}, supply) && next()
	s.flow.undo(start)
	leave(at.pairs, joined)
	for _, site := range l.sites {
		s.countUnits(tallies, site, -1)
	}
	return ok
}

// countUnits counts a site's units as members, and reports whether the tallies allow them.
func (s *search) countUnits(tallies []*tally, site int32, sign int64) bool {
	ok := true
	for _, t := range tallies {
		value := s.valuesOf(t.key)[site]
		t.members[value] += sign * s.sites[site].supply
		ok = ok && value >= 0 && t.members[value] <= t.limit
	}
	return ok
}

// A gathering is a leaf under a bound, collecting sites that are all within
// bounds of each other.
type gathering struct {
	node    *node
	at      *place
	cliques []*clique
	next    func() bool
	open    []int32 // sites that may give any amount
}

func (s *search) placeNear(n *node, at *place, next func() bool) bool {
	g := &gathering{node: n, at: at, cliques: at.pairs, next: next}
	if n.represents {
		g.cliques = slices.Concat(at.pairs, at.reps)
	}
	var candidates []int32
	for _, site := range s.lane(n, at.scope, at.copies).sites {
		if s.mayJoin(g.cliques, seat{site: site}) {
			candidates = append(candidates, site)
		}
	}
	return s.gather(g, candidates, n.needs[0].supply, 0)
}

// gather adds sites from candidates. Missing is what single units have not
// given, and the open sites have at most supply of it.
func (s *search) gather(g *gathering, candidates []int32, missing, supply int64) bool {
	if supply >= missing {
		start := s.flow.mark()
		ok := (missing == 0 || s.flow.serve(demand{&lane{sites: g.open}, g.node, g.at}, missing)) && g.next()
		if s.flow.undo(start); ok || missing == 0 || s.alone(g.node) {
			return ok
		}
	}
	var rest int64
	for _, site := range candidates {
		rest = sum(rest, s.sites[site].supply)
	}
	for i := 0; i < len(candidates) && supply+rest >= missing && !s.spent(); i++ {
		if s.gatherSite(g, candidates[i], candidates[i+1:], missing, supply) {
			return true
		}
		rest -= s.sites[candidates[i]].supply
	}
	return false
}

// alone reports whether nothing else in the request takes a node's kind, so that
// more sites than it needs cannot help.
func (s *search) alone(n *node) bool {
	total := s.root.needs
	return !slices.ContainsFunc(total, func(o need) bool {
		return o.leaf.Kind == n.leaf.Kind && (o.leaf != n.leaf || o.amount != n.amount)
	})
}

func (s *search) gatherSite(g *gathering, site int32, candidates []int32, missing, supply int64) bool {
	s.steps += stepsPerChoice
	defer s.flow.undo(s.flow.mark())
	open := g.open
	if st := &s.sites[site]; st.pool || !g.node.represents && st.supply > 1 && s.mayRepeat(g.cliques, site) {
		g.open, supply = append(slices.Clip(open), site), sum(supply, st.supply)
	} else if missing--; !s.flow.serve(demand{&lane{sites: []int32{site}}, g.node, g.at}, 1) {
		return false
	}
	var near []int32
	if missing > 0 && (supply < missing || !s.alone(g.node)) {
		near = s.nearSites(g.cliques, site, candidates)
	}
	join(g.cliques, seat{site: site})
	ok := s.gather(g, near, missing, supply)
	leave(g.cliques, 1)
	g.open = open
	return ok
}

// nearSites keeps the candidates that are within bounds of a site that is about
// to join. They are all within bounds of the members so far.
func (s *search) nearSites(cliques []*clique, site int32, candidates []int32) []int32 {
	host := s.sites[site].host
	hostIsIn := !slices.ContainsFunc(cliques, func(c *clique) bool {
		return len(c.members) == 0 || s.sites[c.members[len(c.members)-1].site].host != host
	})
	tooFar := func(other int32) bool {
		return (!hostIsIn || s.sites[other].host == host) &&
			slices.ContainsFunc(cliques, func(c *clique) bool { return !s.sitesMeet(c.rule, site, other) })
	}
	s.steps += int64(len(candidates)) / 16
	first := slices.IndexFunc(candidates, tooFar)
	if first < 0 {
		return candidates
	}
	return slices.Concat(candidates[:first], slices.DeleteFunc(slices.Clone(candidates[first+1:]), tooFar))
}
