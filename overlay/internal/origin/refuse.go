package origin

// This file works out why a request does not fit, once it is sure that rivals are not just passing.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxBlockers bounds those that a refusal lists.
const maxBlockers = 16

// maxRefreshed bounds the owners that a request asks again before it is refused.
const maxRefreshed = 256

// namedInWords is how many blockers or silent hosts a sentence names.
const namedInWords = 3

// rivalPauses are the waits for rivals' holds and half-made grants to be decided, before a request
// believes that what they cover is busy.
var rivalPauses = [...]time.Duration{2 * time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond}

// refuse works out why a request does not fit, now that no search can add to it.
func (o *Origin) refuse(r *request, fit query.Fit) {
	idle := o.fitIdle(r)
	if idle.Outcome != query.Fits && (o.askFull(r) || o.makeSure(r) || o.measurePairs(r, idle.Unmeasured)) || idle.Outcome == query.Fits && o.outwaitRivals(r) {
		return
	}
	reply := &wire.MainReply{SilentHosts: slices.Sorted(slices.Values(r.silent))}
	var miss query.Miss
	partial := r.sawPart()
	switch {
	case fit.Outcome == query.GaveUp || idle.Outcome == query.GaveUp:
		reply.Status, reply.Why = wire.Status_STATUS_INCOMPLETE, cmp.Or(fit.Limit, idle.Limit)
	case idle.Outcome == query.Fits:
		r.noteFarOwners(idle)
		miss = r.query.Explain(r.stocks(), nil, r.options())
		reply.Status, reply.BlockedBy = wire.Status_STATUS_BUSY, r.blockers()
		reply.Why = joinWords(miss.Why, inWords("in the way: ", reply.BlockedBy, BlockerInWords))
	default:
		world := o.world(r)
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
	o.giveUp(r, reply)
}

// world returns the summary of all that a request may use.
func (o *Origin) world(r *request) *codec.Summary {
	if place := o.Roster.Place(); place != nil && !r.Local {
		return place.Own(0).Summary
	}
	if own := o.Owner.Host(); own != nil {
		return own.Summary
	}
	return nil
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
	for _, c := range r.candidates {
		for _, b := range c.offer.Blockers {
			if len(all) < maxBlockers || b.Obstacle >= wire.Obstacle_OBSTACLE_DRAIN && len(all) < 2*maxBlockers {
				all = append(all, &wire.Blocker{Obstacle: b.Obstacle, Lease: b.Lease, User: b.User, Note: b.Note, Left: b.Left, Unit: b.Unit, Host: c.host.Name, Held: b.Held, RunLeft: b.RunLeft, Preemptible: b.Preemptible})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *wire.Blocker) int { return cmp.Compare(b.Obstacle, a.Obstacle) })
	return all[:min(len(all), maxBlockers)]
}

// BlockerInWords describes one thing in a request's way.
func BlockerInWords(b *wire.Blocker) string {
	var details []string
	if b.User != "" {
		details = append(details, fmt.Sprintf("user %q", b.User))
	}
	if b.Note != "" {
		details = append(details, fmt.Sprintf("%q", b.Note))
	}
	switch left := time.Duration(b.Left); {
	case b.Held && b.RunLeft == 0:
		details = append(details, "no run time")
	case b.Held:
		details = append(details, "ends within "+(time.Duration(b.RunLeft)+time.Second-1).Truncate(time.Second).String())
	case left >= time.Second:
		details = append(details, left.Round(time.Second).String()+" left")
	}
	if b.Preemptible {
		details = append(details, "pre-emptible by a request that waits")
	}
	what := b.Host
	if b.Unit != "" {
		what += "/" + b.Unit
	}
	switch b.Obstacle {
	case wire.Obstacle_OBSTACLE_LEASE:
		what = fmt.Sprintf("lease %x on %s", b.Lease, what)
	case wire.Obstacle_OBSTACLE_BOOKING:
		what = fmt.Sprintf("booking %x on %s", b.Lease, what)
	case wire.Obstacle_OBSTACLE_HOLD, wire.Obstacle_OBSTACLE_OFFER:
		what = "another request's hold on " + what
	case wire.Obstacle_OBSTACLE_WAITER:
		what = "an earlier request waiting for " + what
	case wire.Obstacle_OBSTACLE_DRAIN:
		what += " is drained"
	case wire.Obstacle_OBSTACLE_QUARANTINE:
		what += " is in quarantine"
	case wire.Obstacle_OBSTACLE_JOINING:
		what += " is still joining"
	case wire.Obstacle_OBSTACLE_STORE:
		what += " cannot write to its store"
	case wire.Obstacle_OBSTACLE_CAP:
		return b.Note
	case wire.Obstacle_OBSTACLE_OVERLOAD:
		what += " is overloaded"
	default: // a later version's
		what += " grants nothing"
	}
	if len(details) == 0 {
		return what
	}
	return what + " (" + strings.Join(details, ", ") + ")"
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

// outwaitRivals has a request pause and look again at the owners where the trouble may be passing,
// and reports whether there are any. Without it, two requests that each got half of what they need
// could both be refused, and so could one that came just as an owner was starting.
func (o *Origin) outwaitRivals(r *request) bool {
	// Owners mark a pledge as tentative only briefly, so after a slow search any lease may be a rival's pledge.
	slow := r.pledged && r.refreshes == 0 && o.Loop.Now()-r.began > lease.TentativeFor/2
	contested := slices.DeleteFunc(slices.Clone(r.candidates), func(c *candidate) bool {
		return len(c.offer.Pledges) == 0 && !slices.ContainsFunc(c.offer.Blockers, func(b *wire.Blocker) bool {
			if r.Mode == wire.Mode_MODE_FIND { // it waits only for a head's word
				return b.Tentative && b.Obstacle == wire.Obstacle_OBSTACLE_WAITER
			}
			return b.Tentative || b.Obstacle == wire.Obstacle_OBSTACLE_HOLD || slow && b.Obstacle == wire.Obstacle_OBSTACLE_LEASE
		})
	})
	if len(contested) == 0 || r.refreshes == len(rivalPauses) || r.timedOut {
		return false
	}
	o.goByHolds(r)
	o.declineBut(r, func(string) bool { return false })
	o.refreshAfter(r, rivalPauses[r.refreshes], contested[:min(len(contested), maxRefreshed)])
	r.refreshes++
	return true
}

// refreshAfter asks owners for new offers, after a pause and once the request's own pieces are
// released. So of two rivals, the later to ask sees all that both had.
func (o *Origin) refreshAfter(r *request, pause time.Duration, owners []*candidate) {
	o.Loop.After(&r.timer, o.Loop.Jitter(pause), func() {
		if r.pieces.releasing > 0 {
			o.refreshAfter(r, pause, owners)
			return
		}
		all := loop.NewGroup(func(error) {
			o.shift(r, Searching)
			o.evaluateSoon(r)
		})
		for _, c := range owners {
			o.refresh(r, c.Peer, &wire.Probe{SubQuery: r.searches[0].sub.Msg, Refresh: true}, all.Add())
		}
		all.End(nil)
	})
}

// refresh asks an owner for a new offer, and holds nothing.
func (o *Origin) refresh(r *request, owner rpc.Peer, probe *wire.Probe, done func(error)) {
	o.call(r, &rpc.Call{
		To: owner, In: r.in, Patience: walk.Patience,
		Frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Probe{Probe: probe}} },
		Answered: func(m rpc.Message) bool {
			if offer := m.GetFindings().GetOffer(); offer != nil {
				o.keepOffer(r, offer, nil)
			}
			done(nil)
			return true
		},
		Failed: func() {
			r.dropCandidate(owner.Name)
			done(nil)
		},
	})
}
