package query

import (
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
)

// Estimates of one-way latency inside a host, for where none is declared.
const (
	sameDieLatency     = 50 * time.Nanosecond
	samePackageLatency = 100 * time.Nanosecond
	remoteLatency      = 150 * time.Nanosecond // between packages, at a NUMA distance of 20
	deviceLatency      = time.Microsecond      // to anything on a peripheral bus
)

// Estimates of bandwidth inside a host, in bits a second.
const (
	samePackageBandwidth = 400e9
	remoteBandwidth      = 160e9
	deviceBandwidth      = 100e9
)

// leastNetworkLatency is the least that measuring two hosts is expected to
// find. Under a tighter bound no measurement is asked for.
const leastNetworkLatency = 500 * time.Nanosecond

// maxReachPairs bounds the pairs looked at to divide a scope into components.
const maxReachPairs = 1 << 20

// stepsPerPair is what testing one pair costs of the budget.
const stepsPerPair = 2

// A route is the way between two resources. Zero is unknown.
type route struct {
	latency   time.Duration
	basis     Basis
	bandwidth uint64
}

func (r route) values() (latency, bandwidth codec.Value) {
	if r.basis != NoBasis {
		latency = codec.Number(uint64(r.latency), codec.Duration)
	}
	if r.bandwidth > 0 {
		bandwidth = codec.Number(r.bandwidth, codec.BitRate)
	}
	return latency, bandwidth
}

// A ruler knows how a fit learns the distance between hosts.
type ruler struct {
	measured   func(a, b int) (time.Duration, bool)
	hopeful    bool     // an unmeasured pair counts as near enough
	unmeasured [][2]int // pairs that failed a bound only for want of measuring
	tooFar     int      // tests that a measured pair failed
	reachPairs int

	last     [3]int32 // the rule and hosts of the latest question, plus 1
	lastMeet bool
}

// hostRoute takes the worse of what either host declares, and else the measured latency.
func (f *field) hostRoute(a, b int32) (r route) {
	for _, link := range []*codec.Link{f.link(a, b), f.link(b, a)} {
		if link != nil && link.Latency > 0 {
			r.latency, r.basis = max(r.latency, link.Latency), Declared
		}
		if link != nil && link.Bandwidth > 0 && (r.bandwidth == 0 || link.Bandwidth < r.bandwidth) {
			r.bandwidth = link.Bandwidth
		}
	}
	if r.basis == Declared || f.ruler.measured == nil {
		return r
	}
	for _, x := range f.stockOf[a] {
		for _, y := range f.stockOf[b] {
			if d, ok := f.ruler.measured(int(min(x, y)), int(max(x, y))); ok {
				r.latency, r.basis = max(d, 0), Measured
				return r
			}
		}
	}
	return r
}

// link returns the first link of one host that applies to another.
func (f *field) link(from, to int32) *codec.Link {
	for _, x := range f.stockOf[from] {
		links := f.stocks[x].Host.Links
		for i := range links {
			for _, y := range f.stockOf[to] {
				value := f.stocks[y].Host.Name
				if links[i].Key != codec.KeyHost {
					value = f.stocks[y].Host.Labels[links[i].Key]
				}
				if value != "" && strings.EqualFold(value, links[i].Value) {
					f.steps += int64(i)
					return &links[i]
				}
			}
		}
		f.steps += int64(len(links))
	}
	return nil
}

// hostsMeet reports whether two different hosts meet a pair rule.
func (f *field) hostsMeet(rule int, a, b int32) bool {
	question := [3]int32{int32(rule) + 1, min(a, b), max(a, b)}
	if question == f.ruler.last {
		return f.ruler.lastMeet
	}
	f.steps += stepsPerPair
	r, pair := f.hostRoute(a, b), f.q.pairs[rule]
	latency, bandwidth := r.values()
	meet := pair.Holds(latency, bandwidth)
	if !meet && r.basis == NoBasis && (f.ruler.hopeful || len(f.ruler.unmeasured) < maxUnmeasured) && pair.MayHold(leastNetworkLatency, bandwidth) {
		if meet = f.ruler.hopeful; !meet {
			f.ruler.unmeasured = f.withPair(f.ruler.unmeasured, a, b)
		}
	}
	if !meet && r.basis == Measured {
		f.ruler.tooFar++
	}
	f.ruler.last, f.ruler.lastMeet = question, meet
	return meet
}

// withPair adds two hosts to a bounded list of pairs of stocks.
func (f *field) withPair(pairs [][2]int, a, b int32) [][2]int {
	x, y := int(f.stockOf[a][0]), int(f.stockOf[b][0])
	if pair := [2]int{min(x, y), max(x, y)}; len(pairs) < maxUnmeasured && !slices.Contains(pairs, pair) {
		return append(pairs, pair)
	}
	return pairs
}

// sitesMeet reports whether a unit of one site and a different unit of another,
// or of the same, meet a pair rule.
func (f *field) sitesMeet(rule int, a, b int32) bool {
	if x, y := f.sites[a].host, f.sites[b].host; x != y {
		return f.hostsMeet(rule, x, y)
	}
	f.steps += stepsPerPair
	return a == b && f.sites[a].pool || f.q.pairs[rule].Holds(f.localRoute(a, b).values())
}

func (f *field) localRoute(a, b int32) route {
	x, y := f.vnode(a), f.vnode(b)
	r := estimate(f.stock(a).Host, x, y)
	if x.Kind != codec.Core || y.Kind != codec.Core || a == b || !f.sites[a].singled || !f.sites[b].singled {
		return r
	}
	i, j := x.Units[f.sites[a].first].Index, y.Units[f.sites[b].first].Index
	row, column := max(i, j), min(i, j)
	for _, h := range []*codec.Host{f.stock(a).Host, f.stock(b).Host} {
		if column >= 0 && row < len(h.CoreLatency) && column < len(h.CoreLatency[row]) && h.CoreLatency[row][column] > 0 {
			r.latency, r.basis = h.CoreLatency[row][column], Declared
			break
		}
	}
	return r
}

// estimate guesses the route between two resources of a host from where they
// are. What is not known to be close counts as remote.
func estimate(h *codec.Host, x, y *codec.Vnode) route {
	onBus := func(v *codec.Vnode) bool { return v.Kind != codec.Core && v.Kind != codec.Memory }
	same := func(a, b int) bool { return a == b && a != codec.Nowhere }
	switch {
	case onBus(x) || onBus(y):
		return route{deviceLatency, Estimated, deviceBandwidth}
	case x.Kind == codec.Core && y.Kind == codec.Core && same(x.Die, y.Die):
		return route{sameDieLatency, Estimated, samePackageBandwidth}
	case same(x.Package, y.Package) || same(x.NUMA, y.NUMA) && min(x.Package, y.Package) == codec.Nowhere:
		return route{samePackageLatency, Estimated, samePackageBandwidth}
	}
	const oneHop, furthest = 20, 255
	distance := max(oneHop, h.NUMADistances[[2]int{x.NUMA, y.NUMA}], h.NUMADistances[[2]int{y.NUMA, x.NUMA}])
	return route{remoteLatency * time.Duration(min(distance, furthest)) / oneHop, Estimated, remoteBandwidth}
}

// components divides sites into sets with no pair between them that meets a
// rule, so that whatever the rule covers lies in one. Where that would take too
// long it divides less, which is slower to search but never wrong.
func (f *field) components(sites []int32, rule int) (sets [][]int32) {
	steps := f.steps
	defer func() { f.steps = steps + (f.steps-steps)/8 }()
	hosts, _ := f.byHost(sites)
	linked := f.ruler.hopeful || f.ruler.measured != nil || slices.ContainsFunc(hosts, func(h []int32) bool {
		return slices.ContainsFunc(f.stockOf[f.sites[h[0]].host], func(i int32) bool { return len(f.stocks[i].Host.Links) > 0 })
	})
	var groups [][]int
	if linked || len(hosts) < 2 {
		groups = f.connected(len(hosts), func(a, b int) bool { return f.sitesMeet(rule, hosts[a][0], hosts[b][0]) })
	} else {
		f.sitesMeet(rule, hosts[0][0], hosts[1][0]) // notes whether measuring could help
		for i := range hosts {
			groups = append(groups, []int{i})
		}
	}
	for _, group := range groups {
		if len(group) > 1 {
			var set []int32
			for _, i := range group {
				set = append(set, hosts[i]...)
			}
			sets = append(sets, set)
			continue
		}
		host := hosts[group[0]]
		for _, inside := range f.connected(len(host), func(a, b int) bool { return f.sitesMeet(rule, host[a], host[b]) }) {
			set := make([]int32, len(inside))
			for n, i := range inside {
				set[n] = host[i]
			}
			sets = append(sets, set)
		}
	}
	return sets
}

// connected returns the connected components of a graph of n vertices, each in order.
func (f *field) connected(n int, adjacent func(a, b int) bool) (groups [][]int) {
	unseen := make([]int, n)
	for i := range unseen {
		unseen[i] = i
	}
	for len(unseen) > 0 {
		group := []int{unseen[0]}
		unseen = unseen[1:]
		for i := 0; i < len(group) && len(unseen) > 0; i++ {
			f.ruler.reachPairs += len(unseen)
			unseen = slices.DeleteFunc(unseen, func(other int) bool {
				near := f.ruler.reachPairs > maxReachPairs || adjacent(group[i], other)
				if near {
					group = append(group, other)
				}
				return near
			})
		}
		slices.Sort(group)
		groups = append(groups, group)
	}
	return groups
}
