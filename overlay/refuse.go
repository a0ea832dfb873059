package overlay

// This file works out why a request does not fit, once it is sure that rivals are not just passing.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxBlockers bounds those that a refusal lists.
const maxBlockers = 16

// namedInWords is how many blockers or silent hosts a sentence names.
const namedInWords = 3

// rivalPauses are the waits for rivals' holds and half-made grants to be settled,
// before a request believes that what they cover is busy.
var rivalPauses = [...]time.Duration{2 * time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond}

// refuse works out why a request does not fit, now that no search can add to it.
func (m *Machine) refuse(r *request, fit query.Fit) {
	idle := m.fitsIdle(r)
	if idle.Outcome != query.Fits && m.measurePairs(r, idle.Unmeasured) || idle.Outcome == query.Fits && m.outwaitRivals(r) {
		return
	}
	reply := &wire.MainReply{SilentHosts: slices.Sorted(slices.Values(r.silent))}
	var miss query.Miss
	partial := r.partial || slices.ContainsFunc(r.searches, func(s *search) bool { return s.ending != Covered })
	switch {
	case fit.Outcome == query.GaveUp || idle.Outcome == query.GaveUp:
		reply.Status, reply.Why = wire.Status_STATUS_INCOMPLETE, "the search for a fit ran out of its budget"
	case idle.Outcome == query.Fits:
		miss = r.query.Explain(r.stocks(), nil, r.options())
		reply.Status, reply.BlockedBy = wire.Status_STATUS_BUSY, r.blockers()
		reply.Why = joinWords(miss.Why, inWords("in the way: ", reply.BlockedBy, func(b *wire.Blocker) string { return blockerOf(b).String() }))
	default:
		world := m.world(r)
		if partial && slices.ContainsFunc(r.searches, func(s *search) bool { return s.sub.MayMatch(world) }) {
			world = nil // what the summaries promise may be on hosts that did not answer
		}
		miss = r.query.Explain(r.idleStocks(), world, query.Options{Measured: r.measured})
		reply.Status, reply.Why = wire.Status_STATUS_UNSATISFIABLE, miss.Why
		if partial {
			reply.Status, reply.Why = wire.Status_STATUS_INCOMPLETE, joinWords(r.whyPartial(), "of the hosts that answered, "+miss.Why)
		}
	}
	reply.Clause, reply.Nearest = miss.Clause, miss.Nearest
	reply.Why = joinWords(reply.Why, inWords("no answer from ", reply.SilentHosts, func(s string) string { return s }))
	if reply.Status == wire.Status_STATUS_UNSATISFIABLE {
		m.end(r, reply)
	} else {
		m.giveUp(r, reply)
	}
}

// world returns the summary of all that a request may use.
func (m *Machine) world(r *request) *codec.Summary {
	if place := m.place(); place != nil && !r.Local {
		return place.Own(0).Summary
	}
	return m.summary
}

func (r *request) whyPartial() string {
	switch {
	case r.timedOut:
		return fmt.Sprintf("the search ran out of its %v", time.Duration(r.Timeout))
	case len(r.silent) > 0:
		return ""
	}
	return "the search gave up before it had seen everything"
}

// blockers lists what is in a request's way, what shuts whole hosts first.
func (r *request) blockers() []*wire.Blocker {
	var all []*wire.Blocker
	for _, o := range r.owners {
		for _, b := range o.offer.Blockers {
			if len(all) < maxBlockers || b.Obstacle >= wire.Obstacle_OBSTACLE_DRAIN && len(all) < 2*maxBlockers {
				all = append(all, &wire.Blocker{Obstacle: b.Obstacle, Lease: b.Lease, User: b.User, Note: b.Note, Left: b.Left, Host: o.host.Name})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *wire.Blocker) int { return cmp.Compare(b.Obstacle, a.Obstacle) })
	return all[:min(len(all), maxBlockers)]
}

func inWords[T any](lead string, all []T, word func(T) string) string {
	if len(all) == 0 {
		return ""
	}
	var words []string
	for _, x := range all[:min(len(all), namedInWords)] {
		words = append(words, word(x))
	}
	if len(all) > namedInWords {
		words = append(words, "and others")
	}
	return lead + strings.Join(words, ", ")
}

func joinWords(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}

// outwaitRivals has a request pause and look again at the owners where the trouble
// may be passing, and reports whether there are any. Without it, two requests that
// each got half of what they need could both be refused.
func (m *Machine) outwaitRivals(r *request) bool {
	// Owners doubt a pledge only briefly, so after a slow search any lease may be a rival's pledge.
	slow := len(r.pledged) > 0 && r.refreshes == 0 && m.now.Mono-r.began.Mono > ledger.DoubtFor/2
	contested := slices.DeleteFunc(slices.Clone(r.owners), func(o *owner) bool {
		return len(o.offer.Pledges) == 0 && !slices.ContainsFunc(o.offer.Blockers, func(b *wire.Blocker) bool {
			return b.Tentative || b.Obstacle == wire.Obstacle_OBSTACLE_HOLD || slow && b.Obstacle == wire.Obstacle_OBSTACLE_LEASE
		})
	})
	if len(contested) == 0 || r.refreshes == len(rivalPauses) || r.timedOut || r.Mode == wire.Mode_MODE_FIND {
		return false
	}
	if r.passes == 0 {
		m.declineAll(r)
	}
	m.refreshAfter(r, rivalPauses[r.refreshes], contested[:min(len(contested), maxWatched)])
	r.refreshes++
	return true
}

// refreshAfter asks owners for new offers, after a pause and once the request's own grants are
// undone. So of two rivals, the later to ask sees all that both had.
func (m *Machine) refreshAfter(r *request, pause time.Duration, owners []*owner) {
	m.after(&r.timer, m.jitter(pause), func() {
		if r.aborting > 0 {
			m.refreshAfter(r, pause, owners)
			return
		}
		all := gathering(func(error) {
			m.shift(r, Searching)
			m.evaluateSoon(r)
		})
		for _, o := range owners {
			m.refresh(r, o.Peer, &wire.Probe{SubQuery: r.searches[0].sub.msg, Refresh: true}, all.add())
		}
		all.end(nil)
	})
}

// refresh asks an owner for a new offer, and holds nothing.
func (m *Machine) refresh(r *request, owner Peer, probe *wire.Probe, done func(error)) {
	r.errands = append(r.errands, m.run(&errand{
		to: owner, in: r.in, patience: probePatience,
		frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Probe{Probe: probe}} },
		answered: func(l letter) bool {
			if o := l.GetFindings().GetOffer(); o != nil {
				m.keepOffer(r, o, nil)
			}
			done(nil)
			return true
		},
		failed: func() {
			r.dropOwner(owner.Name)
			done(nil)
		},
	}))
}
