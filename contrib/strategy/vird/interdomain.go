package vird

// This file is a request that leaves its domain.

import (
	"math"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// forward hands what is still owed to the domain's border server.
func (a *agent) forward(r *resolution) {
	r.stage = forwarded
	hop := overlay.Hop{Tier: codec.TierSuper, Event: "Forward", Why: "the domain has too little"}
	border, ok := a.border()
	if !ok || border.Name == a.own.Name {
		r.SubQuery = a.env.Hop(r.SubQuery, hop)
		a.broadcast(r)
		return
	}
	// It may wait twice for the backbone, and for each try of its own.
	repeats := 2
	if !a.Iterative {
		repeats += 2 * a.Tries
	}
	r.waiting = []question{{to: border, body: &wire.Vird{Body: &wire.Vird_Forward{Forward: &wire.Forward{Portions: r.owed, Iterative: a.Iterative}}}}}
	a.ask(r, hop, repeats)
}

func (a *agent) onForward(sq overlay.SubQuery, msg *wire.Forward) {
	portions := min(msg.GetPortions(), overlay.Everything)
	if portions > 0 && !a.isOrigin(sq) && a.resolutions[sq.ID()] == nil && len(a.underWay) < maxResolutions {
		r := a.begin(sq, portions)
		r.iterative = msg.Iterative
		a.broadcast(r)
	}
}

// broadcast asks every other domain's border server what it knows of.
func (a *agent) broadcast(r *resolution) {
	r.stage = broadcasting
	body := &wire.Vird{Body: &wire.Vird_Broadcast{Broadcast: &wire.Broadcast{Portions: r.owed}}}
	for _, p := range a.borders {
		r.waiting = append(r.waiting, question{to: p, body: body})
	}
	if !a.ask(r, overlay.Hop{Tier: codec.TierSuper, Event: "Broadcast", Why: "it is a border server"}, 1) {
		a.proceed(r)
	}
}

func (a *agent) onBroadcast(from overlay.Peer, sq overlay.SubQuery, msg *wire.Broadcast) {
	if portions := min(msg.GetPortions(), overlay.Everything); portions > 0 {
		a.send(from, sq, &wire.Vird{Body: &wire.Vird_Referral{Referral: referralOf(a.lookUp(sq, portions))}})
	}
}

func (a *agent) onReferral(from overlay.Peer, sq overlay.SubQuery, msg *wire.Referral) {
	r := a.resolutions[sq.ID()]
	if r == nil || r.stage != broadcasting {
		return
	}
	if _, expected := r.answered(from.Name); !expected {
		return
	}
	further := 0.0
	if a.Policy == Closest {
		further = (a.now() - r.sentAt).Seconds() / 2
	}
	if a.consider(r, msg, further); len(r.waiting) == 0 {
		a.proceed(r)
	}
}

func (a *agent) onAnswer(sq overlay.SubQuery, msg *wire.Referral, offers []overlay.Offer) {
	r := a.resolutions[sq.ID()]
	if r == nil || r.stage != forwarded || msg.GetLate() {
		return
	}
	r.waiting = nil
	r.found(offers)
	r.noteSilent(msg.GetSilent()...)
	for _, o := range offers {
		r.asked[o.Owner().Name] = true
	}
	a.consider(r, msg, 0)
	a.proceed(r)
}

// consider adds a referral's servers to a resolution's candidates, with so much worse a score.
func (a *agent) consider(r *resolution, msg *wire.Referral, worse float64) {
	for _, c := range msg.GetCandidates() {
		if p, ok := c.Server.Peer(); ok && c.Free >= 0 && c.Free <= c.Idle && c.Idle <= overlay.Everything && !math.IsNaN(c.Score) {
			r.candidates = append(r.candidates, candidate{p, c.Free, c.Idle, c.Part, c.Score + worse})
		}
		if len(r.candidates) >= 2*maxCandidates {
			r.candidates = a.shortlist(r.candidates, max(r.owed, 1))
		}
	}
}

func referralOf(candidates []candidate) *wire.Referral {
	msg := &wire.Referral{}
	for _, c := range candidates {
		msg.Candidates = append(msg.Candidates, &wire.Candidate{Server: wire.NodeOf(c.Peer), Free: c.free, Idle: c.idle, Part: c.part, Score: c.score})
	}
	return msg
}
