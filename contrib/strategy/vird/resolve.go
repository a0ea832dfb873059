package vird

// This file is a server at work on a request: its own, or as a border server, another's.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// maxResolutions bounds the requests under way, past which a border server takes no more.
	maxResolutions = 4096
	maxSilent      = 64
)

// A stage is how far a resolution has come.
type stage uint8

const (
	inDomain     stage = iota // asking the domain's servers
	forwarded                 // waiting for the border server
	broadcasting              // waiting for the other border servers
	beyond                    // asking the best that are left, wherever they are
	confirming                // asking those thought busy, so that a refusal can say so
)

type resolution struct {
	overlay.SubQuery
	stage      stage
	owed       int64       // portions not yet found
	candidates []candidate // not yet asked, the best first
	tries      int         // in this stage
	asked      map[string]bool
	silent     []string
	early      bool // it began while links were forming

	waiting  []question
	sentAt   time.Duration
	deadline time.Duration
	repeats  int // left for the questions that are waiting

	iterative bool            // at a border server: only say whom to ask
	offers    []overlay.Offer // at a border server: for the origin
}

// A question is a message that has had no answer yet.
type question struct {
	to       overlay.Peer
	body     *wire.Vird
	portions int64
}

func (a *agent) Search(sq overlay.SubQuery) {
	if listing.RuledOut(a.env, sq) {
		a.env.Sweep(sq.ID(), nil)
		return
	}
	r := a.begin(sq, sq.Wanted())
	r.early, r.candidates = a.growth.Forming(a.now()), a.lookUp(sq, r.owed)
	a.proceed(r)
}

func (a *agent) begin(sq overlay.SubQuery, portions int64) *resolution {
	r := &resolution{SubQuery: sq, owed: portions, asked: map[string]bool{}}
	a.resolutions[sq.ID()], a.underWay = r, append(a.underWay, r)
	return r
}

func (a *agent) Cancel(id overlay.SearchID) {
	if r := a.resolutions[id]; r != nil {
		if owner, ok := a.env.Settler(id); ok {
			a.noteUse(owner)
		}
		a.drop(r)
	}
}

func (a *agent) drop(r *resolution) {
	delete(a.resolutions, r.ID())
	a.underWay = slices.DeleteFunc(a.underWay, func(other *resolution) bool { return other == r })
}

// proceed takes a resolution's next step, now that it waits for nobody.
func (a *agent) proceed(r *resolution) {
	if r.stage == forwarded || r.stage == broadcasting {
		r.stage, r.tries, r.candidates = beyond, 0, a.shortlist(r.candidates, max(r.owed, 1))
	}
	switch {
	case r.owed == 0 || r.iterative || r.stage == confirming:
		a.finish(r)
	case r.tries < a.Tries && a.try(r):
	case r.stage == inDomain:
		a.forward(r)
	case !a.isOrigin(r.SubQuery):
		a.finish(r)
	default:
		if r.stage = confirming; !a.try(r) {
			a.finish(r)
		}
	}
}

// try sends acknowledge-and-reserve requests to the best candidates, as many as should
// have what is owed between them, and reports whether there were any.
func (a *agent) try(r *resolution) bool {
	left := r.owed
	r.candidates = slices.DeleteFunc(r.candidates, func(c candidate) bool {
		if r.asked[c.Name] {
			return true
		}
		share := min(left, c.free)
		if r.stage == confirming {
			share = min(left, c.idle)
		}
		if share == 0 && (!c.part || r.stage != confirming) {
			return false
		}
		// A server that was silent may yet have granted the request, and then no other may.
		sole := share == r.Wanted() && a.isOrigin(r.SubQuery) && len(r.silent) == 0 && r.stage != confirming
		left, r.asked[c.Name] = left-share, true
		r.waiting = append(r.waiting, question{c.Peer, &wire.Vird{Body: &wire.Vird_Reserve{Reserve: &wire.Reserve{Portions: share, Sole: sole}}}, share})
		return true
	})
	r.tries++
	hop := overlay.Hop{Tier: codec.TierAggregate, Event: "Reserve", Why: "its last packet matches"}
	if r.stage != inDomain {
		hop.Tier, hop.Why = codec.TierSuper, "it is the best that is left in any domain"
	}
	return a.ask(r, hop, 1)
}

// ask sends a resolution's questions, to be repeated so often, and reports whether it has any.
func (a *agent) ask(r *resolution, hop overlay.Hop, repeats int) bool {
	for _, q := range r.waiting {
		hop.To = q.to.Name
		a.send(q.to, a.env.Hop(r.SubQuery, hop), q.body)
	}
	r.sentAt, r.repeats = a.now(), repeats
	r.deadline = r.sentAt + a.Patience
	if len(r.waiting) > 0 {
		a.env.WakeAt(r.deadline)
	}
	return len(r.waiting) > 0
}

// answered returns a resolution's question to a server, which then waits no longer.
func (r *resolution) answered(name string) (question, bool) {
	at := slices.IndexFunc(r.waiting, func(q question) bool { return q.to.Name == name })
	if at < 0 {
		return question{}, false
	}
	q := r.waiting[at]
	r.waiting = slices.Delete(r.waiting, at, at+1)
	return q, true
}

func (r *resolution) found(offers []overlay.Offer) (portions int64) {
	for _, o := range offers {
		portions = min(portions+max(0, min(o.Portions(), r.owed)), r.owed)
	}
	r.owed -= portions
	return portions
}

func (r *resolution) noteSilent(names ...string) {
	r.silent = append(r.silent, names[:min(len(names), maxSilent-len(r.silent))]...)
}

func (a *agent) onReserve(from overlay.Peer, sq overlay.SubQuery, msg *wire.Reserve) {
	if msg.GetSole() && a.env.Settle(sq) {
		return
	}
	var offers []overlay.Offer
	if o, ok := a.env.Offer(sq, msg.GetPortions()); ok {
		offers = append(offers, o)
	}
	a.send(from, sq, &wire.Vird{Body: &wire.Vird_Acknowledge{Acknowledge: &wire.Acknowledge{}}}, offers...)
}

func (a *agent) onAcknowledge(from overlay.Peer, sq overlay.SubQuery, offers []overlay.Offer) {
	r := a.resolutions[sq.ID()]
	q, expected := question{}, false
	if r != nil && r.stage != forwarded && r.stage != broadcasting {
		q, expected = r.answered(from.Name)
	}
	switch {
	case a.isOrigin(sq):
	case expected:
		r.offers = append(r.offers, offers...)
	case len(offers) > 0: // they may hold something, which only the origin can give back
		a.send(sq.Origin(), sq, &wire.Vird{Body: &wire.Vird_Answer{Answer: &wire.Referral{Late: true}}}, offers...)
	}
	if !expected {
		return
	}
	got := r.found(offers)
	if got > 0 {
		a.noteUse(from)
	}
	if got < q.portions {
		a.env.Hop(r.SubQuery, overlay.Hop{Tier: codec.TierLeaf, Event: "Disqualified", Why: from.Name + " has less than was asked", Found: got})
	}
	if len(r.waiting) == 0 {
		a.proceed(r)
	}
}

// finish ends a resolution. Packets may be out of date, so it never knows that it saw all.
func (a *agent) finish(r *resolution) {
	a.drop(r)
	switch {
	case !a.isOrigin(r.SubQuery):
		answer := referralOf(r.candidates)
		answer.Silent = r.silent
		a.send(r.Origin(), r.SubQuery, &wire.Vird{Body: &wire.Vird_Answer{Answer: answer}}, r.offers...)
	case r.owed == 0:
		a.env.Finish(r.ID(), overlay.Enough)
	case r.early:
		a.env.Sweep(r.ID(), nil)
	default:
		a.env.Finish(r.ID(), overlay.Partial, r.silent...)
	}
}

func (a *agent) tickResolutions() {
	for _, r := range slices.Clone(a.underWay) {
		switch {
		case a.now() < r.deadline:
			a.env.WakeAt(r.deadline)
		case r.repeats > 0:
			a.ask(r, overlay.Hop{Tier: codec.TierAggregate, Event: "Repeat", Why: "it has not answered"}, r.repeats-1)
		default:
			for _, q := range r.waiting {
				r.noteSilent(q.to.Name)
			}
			r.waiting = nil
			a.proceed(r)
		}
	}
}
