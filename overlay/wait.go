package overlay

// This file is a request that waits for busy resources. It claims one way of
// being met, so that later requests cannot starve it, and has every owner that
// could help tell it when anything becomes free.

import (
	"time"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

const (
	// maxWatched bounds the owners that a waiter hears from, beside those it claims.
	maxWatched = 256
	// claimEvery is how often a waiter renews its claims.
	claimEvery = ledger.WaitTerm / 3
	// searchEvery is how many renewals pass between searches when the owners that a
	// waiter hears from are not all that could help.
	searchEvery = 5
)

type vigil struct {
	passes   int // of searching, that ended in a wait
	refusal  *wire.MainReply
	watched  []*planShare
	revision uint64 // of the overlay, when it searched
	renewals int
	blind    bool // some owner that could help is not watched
	resting  bool // its plans kept failing, so it makes no more until it searches again
	stale    bool // a watched owner is silent or full
}

// giveUp ends a request with a refusal, unless it may wait for things to change.
func (m *Machine) giveUp(r *request, refusal *wire.MainReply) {
	if m.now.Mono >= r.waitUntil {
		m.end(r, refusal)
		return
	}
	m.shift(r, Waiting)
	m.forswear(r)
	m.traceWait(r, refusal.Why)
	m.stop(&r.deadline)
	r.vigil = vigil{
		passes: r.passes + 1, refusal: refusal, revision: m.rosterVersion(),
		blind: refusal.Status != wire.Status_STATUS_BUSY || r.partial,
	}
	for _, s := range r.searches {
		r.blind = r.blind || s.ending != Covered
	}
	claimed := &plan{}
	if idle := m.fitsIdle(r); idle.Outcome == query.Fits && r.Mode != wire.Mode_MODE_FIND {
		claimed = r.planOf(idle, r.stocks())
	}
	r.watched = claimed.shares
	for _, o := range r.owners {
		if len(r.watched) >= len(claimed.shares)+maxWatched {
			r.blind = true
			break
		}
		if !claimed.has(o.Name) {
			r.watched = append(r.watched, &planShare{owner: o})
		}
	}
	m.claim(r)
}

// rosterVersion changes when the members, their hardware or their silence do.
func (m *Machine) rosterVersion() uint64 {
	if place := m.place(); place != nil {
		return place.Revision()
	}
	return 0
}

// claim places or renews a waiter's claims.
func (m *Machine) claim(r *request) {
	m.shift(r, Waiting)
	for _, s := range r.watched {
		r.noteHolder(s.Peer)
		r.errands = append(r.errands, m.run(&errand{
			to: s.Peer, in: scope{query: Call(r.Id)}, patience: claimEvery * 2 / 3,
			frame: m.holdFrame(r, wire.Obstacle_OBSTACLE_WAITER, s.claims, true),
			answered: func(l letter) bool {
				r.stale = r.stale || l.GetOffer().GetRefused()
				m.takeOffer(l.GetOffer(), nil)
				return true
			},
			failed: func() { r.stale = true },
		}))
	}
	m.after(&r.timer, min(claimEvery, r.waitUntil-m.now.Mono), func() { m.keepWaiting(r) })
}

// keepWaiting renews a waiter's claims, or has it search again if its owners may no
// longer be the right ones.
func (m *Machine) keepWaiting(r *request) {
	r.renewals++
	switch {
	case m.now.Mono >= r.waitUntil:
		r.refusal.Why = joinWords("waited "+(m.now.Mono-r.began.Mono).Round(time.Millisecond).String(), r.refusal.Why)
		m.end(r, r.refusal)
	case r.stale || r.resting || m.rosterVersion() != r.revision || r.blind && (r.renewals >= searchEvery || len(r.watched) == 0):
		m.inquire(r)
	default:
		m.claim(r)
	}
}
