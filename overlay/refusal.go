package overlay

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

const (
	maxBlockers = 16
	// namedInWords is how many blockers or silent hosts a sentence names.
	namedInWords = 3
)

// rivalPauses are the waits for rivals' holds and half-made grants to be settled,
// before a request believes that what they cover is busy.
var rivalPauses = [...]time.Duration{2 * time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond}

// A Refusal says why a request was not met. It matches its Reason with errors.Is.
type Refusal struct {
	Reason  error  // ErrBusy, ErrUnsatisfiable or ErrIncomplete
	Why     string // all of it, in words
	Clause  string // the part of the request that failed
	Nearest string // the nearest fit

	BlockedBy   []Blocker // a few of the things in the way
	SilentHosts []string  // a few of the nodes that did not answer

	Cost
}

func (r *Refusal) Error() string { return r.Reason.Error() + ": " + r.Why }

// Unwrap returns the reason.
func (r *Refusal) Unwrap() error { return r.Reason }

// An Obstacle is a sort of thing that keeps resources from a request.
type Obstacle uint8

// The obstacles.
const (
	ByLease      = Obstacle(wire.Obstacle_OBSTACLE_LEASE)
	ByHold       = Obstacle(wire.Obstacle_OBSTACLE_HOLD)   // of an earlier request that is under way
	ByOffer      = Obstacle(wire.Obstacle_OBSTACLE_OFFER)  // discovered, and not yet accepted or declined
	ByWaiter     = Obstacle(wire.Obstacle_OBSTACLE_WAITER) // claimed by an earlier request that waits
	ByBooking    = Obstacle(wire.Obstacle_OBSTACLE_BOOKING)
	ByDrain      = Obstacle(wire.Obstacle_OBSTACLE_DRAIN)
	ByQuarantine = Obstacle(wire.Obstacle_OBSTACLE_QUARANTINE) // the owner is waiting out leases that it may have lost
	ByJoining    = Obstacle(wire.Obstacle_OBSTACLE_JOINING)
	ByStore      = Obstacle(wire.Obstacle_OBSTACLE_STORE) // the owner cannot write
	ByOverload   = Obstacle(wire.Obstacle_OBSTACLE_OVERLOAD)
)

// String returns the obstacle as one word.
func (o Obstacle) String() string {
	return strings.ToLower(strings.TrimPrefix(wire.Obstacle(o).String(), "OBSTACLE_"))
}

// MarshalText returns String.
func (o Obstacle) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Blocker is one thing in a request's way.
type Blocker struct {
	Obstacle Obstacle
	Host     string
	Lease    LeaseID // of a lease or booking
	User     string
	Note     string        // the holder's, or the reason for a drain or quarantine
	Left     time.Duration // until it ends, unless it is renewed; zero if unknown
}

func blockerOf(b *wire.Blocker) Blocker {
	return Blocker{Obstacle(b.Obstacle), b.Host, leaseIDOf(b.Lease), b.User, b.Note, time.Duration(b.Left)}
}

// String describes the blocker in words.
func (b Blocker) String() string {
	var details []string
	if b.User != "" {
		details = append(details, fmt.Sprintf("user %q", b.User))
	}
	if b.Note != "" {
		details = append(details, fmt.Sprintf("%q", b.Note))
	}
	if b.Left >= time.Second {
		details = append(details, b.Left.Round(time.Second).String()+" left")
	}
	var what string
	switch b.Obstacle {
	case ByLease, ByBooking:
		what = fmt.Sprintf("%v %v on %s", b.Obstacle, b.Lease, b.Host)
	case ByHold, ByOffer:
		what = "another request's hold on " + b.Host
	case ByWaiter:
		what = "an earlier request waiting for " + b.Host
	case ByDrain:
		what = b.Host + " is drained"
	case ByQuarantine:
		what = b.Host + " is in quarantine"
	case ByJoining:
		what = b.Host + " is still joining"
	case ByStore:
		what = b.Host + " cannot write to its store"
	default:
		what = b.Host + " is overloaded"
	}
	if len(details) == 0 {
		return what
	}
	return what + " (" + strings.Join(details, ", ") + ")"
}

func statusWord(s wire.Status) string {
	words := [...]string{"pending", "ok", "busy", "unsatisfiable", "incomplete", "invalid", "cancelled"}
	if s < 0 || int(s) >= len(words) {
		s = wire.Status_STATUS_INCOMPLETE
	}
	return words[s]
}

// errorFor returns the error that a caller gets for a reply.
func errorFor(reply *wire.MainReply, cost Cost) error {
	r := &Refusal{Why: reply.Why, Clause: reply.Clause, Nearest: reply.Nearest, SilentHosts: reply.SilentHosts, Cost: cost}
	switch reply.Status {
	case wire.Status_STATUS_INVALID:
		return &codec.InputError{Line: int(reply.Line), Column: int(reply.Column), Message: reply.Why}
	case wire.Status_STATUS_CANCELLED:
		return ErrCancelled
	case wire.Status_STATUS_BUSY:
		r.Reason = ErrBusy
	case wire.Status_STATUS_UNSATISFIABLE:
		r.Reason = ErrUnsatisfiable
	default:
		r.Reason = ErrIncomplete
	}
	for _, b := range reply.BlockedBy {
		r.BlockedBy = append(r.BlockedBy, blockerOf(b))
	}
	return r
}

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
			m.shift(r, searching)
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
