package overlay

// This file is the origin's side of the grants that owners make unasked (pledge.go). A settlement
// ends the request. Pledges are fitted like any other offer: the origin redeems those that its
// plan uses, and undoes the rest.
//
// Unlike a hold, a pledge cannot be taken by an earlier request. So a request keeps its
// pledges only briefly, and once it meets a shortage it gives them all back and goes by holds.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// pledgeTerm is the longest that a request keeps pledges while it has no plan.
const pledgeTerm = time.Second

// A pieceAt names one owner's piece of a lease.
type pieceAt struct {
	owner string
	piece uint32
}

// A pledge is a piece that an owner granted before the request had a plan.
type pledge struct {
	*wire.Granted
	fate fate
}

type fate uint8

const (
	undecided fate = iota
	redeemed       // it is part of the lease
	undone
)

// pledges is what a request has been pledged.
type pledges struct {
	pledged  []*pledge
	byPiece  map[pieceAt]*pledge
	forsworn bool // it takes no more
	lapse    timer
}

// settles reports whether the first owner that can serve the request may grant it.
func (r *request) settles() bool { return r.Mode == wire.Mode_MODE_RESERVE && !r.choosy() }

// takesPledges reports whether a request's searches may bring pledges.
func (r *request) takesPledges() bool {
	return r.settles() && !r.forsworn && r.Terms.Start == 0 && r.query.Separable() && len(r.searches) <= maxPledgedParts
}

// onSettled takes a grant that an owner made without being asked for it by name.
func (m *Machine) onSettled(l letter, g *wire.Granted) {
	r := m.requests[Call(l.Query)]
	switch {
	case len(g.GetPieces()) != 1:
	case r == nil:
		m.abortStray(Call(l.Query), g.Owner, g.Pieces[0].GetId())
	case isPledge(r.piece, g.Pieces[0].GetId()):
		m.notePledge(r, g)
	case g.Pieces[0].Id != r.piece || slices.Contains(r.spurned, g.Owner.GetName()):
	case r.phase == Granting && r.plan != nil:
		r.spurned = append(r.spurned, g.Owner.GetName())
		m.undo(r, peerOf(g.Owner), r.piece)
	default:
		r.winner, r.sentAt = peerOf(g.Owner), r.began.Mono
		r.holders = slices.DeleteFunc(r.holders, func(p Peer) bool { return p.Name == r.winner.Name })
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_OK, Owners: []*wire.Granted{g}})
	}
}

// notePledge takes word of a pledge, which is a grant of one piece.
func (m *Machine) notePledge(r *request, g *wire.Granted) {
	name := pieceAt{g.Owner.GetName(), g.Pieces[0].GetId()}
	if !isPledge(r.piece, name.piece) || r.byPiece[name] != nil || len(r.pledged) >= maxOwners {
		return
	}
	if r.byPiece == nil {
		r.byPiece = map[pieceAt]*pledge{}
	}
	p := &pledge{Granted: g}
	if r.pledged, r.byPiece[name] = append(r.pledged, p), p; r.forsworn {
		m.undoPledge(r, p)
	} else if !r.lapse.running() {
		m.watchPledges(r)
	}
}

func (m *Machine) watchPledges(r *request) {
	m.after(&r.lapse, min(pledgeTerm, time.Duration(r.Terms.Term)/4), func() {
		if r.plan != nil {
			m.watchPledges(r)
		} else {
			m.forswear(r)
		}
	})
}

// withPledges adds an offer's pledges to what it has free, and returns what it has held.
func (r *request) withPledges(o *wire.Offer, d *description, free, held []codec.Amount) []codec.Amount {
	for _, piece := range o.Pledges {
		if p := r.byPiece[pieceAt{o.Owner.GetName(), piece.GetId()}]; p == nil || p.fate == undone {
			continue
		}
		if held == nil {
			held = make([]codec.Amount, len(free))
		}
		for _, c := range piece.Claims {
			if v, u, ok := ledger.Find(d.host, c); ok && c.Amount > 0 {
				free[d.first[v]+u] += codec.Amount(c.Amount)
				held[d.first[v]+u] += codec.Amount(c.Amount)
			}
		}
	}
	return held
}

// usePledges takes out of a plan's shares what has been pledged, and undoes the pledges that
// the plan has no use for.
func (m *Machine) usePledges(r *request, p *plan) {
	shares := map[string]*planShare{}
	for _, s := range p.shares {
		shares[s.Name] = s
	}
	for _, pl := range r.pledged {
		if pl.fate != undecided {
			continue
		}
		if s := shares[pl.Owner.GetName()]; s == nil {
			m.undoPledge(r, pl)
		} else if rest, ok := withoutClaims(s.claims, pl.Pieces[0].Claims); ok {
			s.claims, p.pledges = rest, append(p.pledges, pl)
		} else {
			s.unheld = true
			m.undoPledge(r, pl)
		}
	}
	p.shares = slices.DeleteFunc(p.shares, func(s *planShare) bool { return len(s.claims) == 0 })
}

// withoutClaims returns all but some of a list of claims, or false if it lacks any of them.
func withoutClaims(all, some []*wire.Claim) ([]*wire.Claim, bool) {
	all = slices.Clone(all)
	for _, c := range some {
		at := slices.IndexFunc(all, func(o *wire.Claim) bool {
			return o.Index == c.Index && o.Item == c.Item && o.Amount == c.Amount && o.Kind == c.Kind &&
				o.Device == c.Device && slices.Equal(o.Copy, c.Copy)
		})
		if at < 0 {
			return nil, false
		}
		all[at] = all[0] // both are in much the same order, so most are found at once
		all = all[1:]
	}
	return all, len(some) > 0
}

// forswear undoes a request's pledges, but for those in its lease, and any that come later.
func (m *Machine) forswear(r *request) {
	r.forsworn = true
	m.stop(&r.lapse)
	for _, p := range r.pledged {
		if p.fate == undecided {
			m.undoPledge(r, p)
		}
	}
}

func (m *Machine) undoPledge(r *request, p *pledge) {
	p.fate = undone
	if o := r.byName[p.Owner.GetName()]; o != nil {
		o.stock.Held = nil
	}
	m.undo(r, peerOf(p.Owner), p.Pieces[0].Id)
}

// redeemed names the pledges that became part of the request's lease.
func (r *request) redeemed() (all []pieceAt) {
	for _, p := range r.pledged {
		if p.fate == redeemed {
			all = append(all, pieceAt{p.Owner.GetName(), p.Pieces[0].Id})
		}
	}
	return all
}

// abortStray undoes a piece that was granted to a request which has ended without it. If the
// request is forgotten, the piece is left to run out.
func (m *Machine) abortStray(id Call, owner *wire.Peer, piece uint32) {
	f := m.history.find(id)
	switch {
	case f == nil || f.secret == nil:
	case piece == f.piece && f.winner.Name != owner.GetName(),
		isPledge(f.piece, piece) && !slices.Contains(f.redeemed, pieceAt{owner.GetName(), piece}):
		m.recall(scope{query: id}, peerOf(owner), &wire.Release{Secret: f.secret, Holder: f.holder, Pieces: []uint32{piece}}, func(error) {})
	}
}
