package overlay

// This file is the walk that reaches every member which summaries do not rule out.
// It starts at the root and follows only first-hand rows, so it misses nobody whom
// the root has acknowledged. Its origin drives it, and so knows who was silent.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	probePatience = 1200 * time.Millisecond
	// A walk has up to firstWindow probes out at first, and one more with each answer.
	firstWindow = 2
	maxWindow   = 64
)

type walk struct {
	m      *Machine
	in     scope
	probe  func() *wire.Probe
	answer func(*wire.Findings)
	done   func(silent []string)
	lost   func(*wire.Branch) // may be nil

	frontier []*wire.Branch // the most promising last
	errands  map[*errand]*wire.Branch
	thrifty  bool // it may well end early, so it tries what has promise before the rest
	hopeful  int  // probes that are out to branches with promise
	window   int
	dead     map[string]bool
	silent   []string
	stopped  bool

	// A member that moves may leave a branch before that is visited, for a place that was not there
	// when the walk passed. So a thorough walk that sees a removal goes round a second time.
	thorough bool
	removals
}

type removals struct {
	seen   []uint64 // on the first round, by Branch.Cleared
	again  bool     // the second has begun
	unsure bool     // and has seen another
}

// note compares what a branch says of its roster with what the walk was told of it.
func (r *removals) note(told *wire.Branch, f *wire.Findings) {
	switch same := f.GetCleared() == told.Cleared && f.GetSize() >= told.Size; {
	case same || f.GetCleared() == 0 || slices.Contains(r.seen, f.GetCleared()):
	case r.again:
		r.unsure = true
	default:
		r.seen = append(r.seen, f.GetCleared())
	}
}

// startWalk starts a walk at the root, or where an earlier one was stopped if that is not nil.
func (m *Machine) startWalk(w, earlier *walk) *walk {
	w.m, w.errands = m, map[*errand]*wire.Branch{}
	if earlier != nil {
		w.frontier, w.dead, w.silent, w.removals = earlier.frontier, earlier.dead, earlier.silent, earlier.removals
	} else {
		w.frontier, w.dead = []*wire.Branch{m.rootBranch()}, map[string]bool{}
	}
	w.advance()
	return w
}

func (m *Machine) rootBranch() *wire.Branch {
	root := &wire.Branch{Key: make([]byte, atlas.KeySize), Size: 1}
	if place := m.place(); place != nil {
		for _, c := range place.Least() {
			root.Live = append(root.Live, peerAt(c).wire())
		}
	}
	root.Live = append(root.Live, m.self().wire())
	return root
}

func branchOf(b atlas.Branch) *wire.Branch {
	branch := &wire.Branch{Depth: uint32(b.Depth), Key: b.Key[:], Size: uint32(b.Size), Cleared: b.Cleared()}
	for _, c := range b.Contacts {
		if !c.Silent {
			branch.Live = append(branch.Live, peerAt(c).wire())
		} else if len(b.Members) == 0 {
			branch.Silent = append(branch.Silent, c.Name)
		}
	}
	for _, member := range b.Members {
		if member.Silent {
			branch.Silent = append(branch.Silent, member.Name)
		}
	}
	return branch
}

// stop ends a walk, which may be nil, without a word to its owner.
func (w *walk) stop() {
	if w != nil {
		w.stopped = true
		for _, e := range slices.SortedFunc(maps.Keys(w.errands), func(a, b *errand) int { return cmp.Compare(a.id, b.id) }) {
			w.m.abandon(e)
			w.frontier = append(w.frontier, w.errands[e])
		}
		clear(w.errands)
	}
}

func (w *walk) advance() {
	for !w.stopped && len(w.frontier) > 0 && len(w.errands) < w.window {
		last := len(w.frontier) - 1
		b := w.frontier[last]
		if w.thrifty && w.hopeful > 0 && b.Promise == 0 {
			break
		}
		w.frontier = w.frontier[:last]
		w.visit(b)
	}
	switch {
	case w.stopped || len(w.errands) > 0:
	case w.thorough && len(w.seen) > 0 && !w.again && len(w.silent) == 0:
		w.again, w.frontier = true, []*wire.Branch{w.m.rootBranch()}
		w.advance()
	default:
		w.stopped = true
		w.done(w.silent)
	}
}

// visit asks the first of a branch's nodes that may answer.
func (w *walk) visit(b *wire.Branch) {
	at := slices.IndexFunc(b.Live, func(p *wire.Peer) bool { return !w.dead[p.Name] })
	if at < 0 {
		w.writeOff(b)
		return
	}
	e := &errand{to: peerOf(b.Live[at]), in: w.in, patience: probePatience}
	e.frame = func() *wire.Frame {
		p := w.probe()
		p.Depth, p.Key, p.ReplyTo = b.Depth, b.Key, string(w.m.cfg.Addr)
		p.Insist = at > 0 || e.attempts > 2 // the true head may be the one that is silent
		return &wire.Frame{Body: &wire.Frame_Probe{Probe: p}}
	}
	hope := int(min(b.Promise, 1))
	w.hopeful += hope
	e.answered = func(l letter) bool {
		w.hopeful -= hope
		delete(w.errands, e)
		w.note(b, l.GetFindings())
		w.take(l.GetFindings())
		return true
	}
	e.failed = func() {
		delete(w.errands, e)
		w.dead[e.to.Name] = true
		w.thrifty, w.window = false, maxWindow // the silent cost time, so wait for them all at once
		w.visit(b)
		w.advance()
	}
	e.prompt = true
	w.errands[w.m.run(e)] = b
}

func (w *walk) take(f *wire.Findings) {
	w.window = min(w.window+1, maxWindow)
	for _, b := range f.GetBranches() {
		at, _ := slices.BinarySearchFunc(w.frontier, b, func(a, b *wire.Branch) int { return cmp.Or(cmp.Compare(a.Promise, b.Promise), -1) })
		w.frontier = slices.Insert(w.frontier, at, b)
	}
	w.answer(f)
	w.advance()
}

// writeOff notes a branch none of whose nodes answers.
func (w *walk) writeOff(b *wire.Branch) {
	if w.lost != nil {
		w.lost(b)
	}
	names := slices.Clone(b.Silent)
	for _, p := range b.Live {
		names = append(names, p.Name)
	}
	if more := int(b.Size) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more near %s", more, cmp.Or(append(names, "them")...)))
	}
	w.silent = append(w.silent, names...)
}

// sweep does a search by a walk. It holds nothing: when resources are scarce, sweeps that
// hold keep from each other what none of them can use yet. A part's later sweeps go on from
// where the last one stopped, so a request seldom asks an owner about a part twice.
func (m *Machine) sweep(s *search, seen func(Offer)) {
	sub := m.env.Hop(s.sub, Hop{Tier: codec.TierSuper, Event: "Sweep", Why: "every owner that the summaries allow"})
	window := firstWindow
	if s.sub.Wanted() == Everything {
		window = maxWindow
	}
	first, part := s.sub.Round() == 0, int(s.sub.msg.Part)
	goal := s.sub.Wanted() + s.had
	w := &walk{
		in: sub.in, window: window, thrifty: window == firstWindow, thorough: true,
		probe: func() *wire.Probe { return &wire.Probe{SubQuery: sub.msg} },
		answer: func(f *wire.Findings) {
			if o := f.GetOffer(); o != nil {
				m.takeOffer(o, s)
				if seen != nil {
					m.soon(func() { seen(Offer{msg: o}) })
				}
				if first && s.request.found(part) >= goal {
					m.endSearch(s, Enough, nil)
				}
			}
		},
	}
	w.done = func(silent []string) {
		if len(silent) > 0 || w.unsure {
			m.endSearch(s, Partial, silent)
		} else {
			m.endSearch(s, Covered, nil)
		}
	}
	s.walk = m.startWalk(w, s.earlier)
}

func (m *Machine) onProbe(l letter, p *wire.Probe) {
	var sub SubQuery
	if p.GetSubQuery() != nil {
		var err error
		if sub, err = m.openSubQuery(p.SubQuery, scopeOf(l.Frame)); err != nil {
			return
		}
		if batch := m.lastWrite(askerOf(sub.msg)); batch > m.durable {
			m.whenDurable(batch, func() { m.onProbe(l, p) })
			return
		}
	}
	if p.GetRefresh() && sub.Valid() {
		o := m.offer(askerOf(sub.msg), m.usesOf(sub.msg.Request))
		m.reply(l, &wire.Frame{Body: &wire.Frame_Findings{Findings: &wire.Findings{Offer: o}}})
		return
	}
	place := m.placeWithin(p)
	if place == nil {
		return // it will be asked again, or another in its stead
	}
	if parent, depth := place.Parent(); depth >= int(p.Depth) && !p.Insist && p.Hops < maxHops {
		p.Hops++
		m.doubt(Addr(parent.Addr), l.Attempt)
		onward := &wire.Frame{Call: l.Call, Attempt: l.Attempt, Body: &wire.Frame_Probe{Probe: p}}
		m.send(route{addr: Addr(parent.Addr)}, scopeOf(l.Frame), onward)
		return
	}
	l.from = route{addr: Addr(p.ReplyTo)}
	m.reply(l, &wire.Frame{Body: &wire.Frame_Findings{Findings: m.findings(place, p, sub)}})
}

// placeWithin returns the least of the node's places that can speak for a probe's prefix.
func (m *Machine) placeWithin(p *wire.Probe) (least *atlas.Map) {
	key, ok := atlas.ParseKey(p.GetKey())
	for _, place := range m.places {
		own := place.Self().Key
		if ok && own.Shared(key) >= int(p.Depth) && place.Steady() && (least == nil || own.Less(least.Self().Key)) {
			least = place
		}
	}
	return least
}

func (m *Machine) findings(place *atlas.Map, p *wire.Probe, sub SubQuery) *wire.Findings {
	f := &wire.Findings{}
	for b := range place.Branches(int(p.Depth)) {
		if sub.Valid() && (b.Summary == nil || !sub.MayMatch(b.Summary)) {
			continue
		}
		branch := branchOf(b)
		if sub.Valid() {
			branch.Promise, _ = sub.Estimate(b.Summary, b.Supply)
		}
		f.Branches = append(f.Branches, branch)
	}
	if p.Depth > 0 { // nobody has told the walk anything of the root
		if own := place.Own(int(p.Depth)); own.Cleared() != 0 {
			f.Cleared, f.Size = own.Cleared(), uint32(own.Size)
		}
	}
	if sub.Valid() {
		f.Offer = m.offerPart(sub, 0).msg
	} else {
		f.Report = m.report(p.Leases)
	}
	return f
}
