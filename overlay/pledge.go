package overlay

// This file lets a request for several owners be granted in one round. An owner that
// a search reaches grants its portions at once, as a pledge. The origin fits pledges
// like any other offer, keeps those that its plan uses, and undoes the rest.
//
// Unlike a hold, a pledge cannot be taken by an earlier request. So a request keeps its
// pledges only briefly, and once it meets a shortage it gives them all back and goes by holds.

import (
	"iter"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxPledgedParts is the most sub-queries that a request may have and still take pledges.
	maxPledgedParts = 8
	// pledgeTerm is the longest that a request keeps pledges while it has no plan.
	pledgeTerm = time.Second
)

// pledgeID returns the piece of a lease that an owner pledges for one part of a request.
// It is even, and every other piece is odd. It follows the piece for a settlement, which is new
// for each run of a request, so a client's request that is run twice cannot undo its own lease.
func pledgeID(settlement uint32, part int) uint32 { return settlement + 1 + 2*uint32(part) }

func isPledge(settlement, piece uint32) bool {
	return piece%2 == 0 && piece-pledgeID(settlement, 0) < 2*maxPledgedParts
}

// pledge grants up to so many portions of a sub-query, if its request allows that.
func (m *Machine) pledge(sq SubQuery, portions int64) (Offer, bool) {
	a, part := askerOf(sq.msg), int(sq.msg.Part)
	id := pledgeID(a.Piece, part)
	if _, again := m.ledger.Repeat(a.Lease, id); again || !sq.msg.Pledges || part >= maxPledgedParts || m.own == nil || !m.ledger.Recent(a) {
		return Offer{}, false
	}
	st := m.stockFor(a, part, m.ledger.View(a).Clear)
	picks, got := sq.Take(&st, portions)
	receipt, ok := m.ledger.Grant(a, &wire.Grant{Piece: id, Ticket: m.ledger.Ticket(), Shared: true, Claims: m.own.claimsOf(picks)})
	if !ok {
		return Offer{}, false
	}
	s := m.resume(sq.in, "grant")
	s.number("resources", int64(len(picks)))
	m.afterCommit(receipt.Batch, s, func() {})
	m.remind(a, id, sq.Origin())

	o := m.offerAsOf(receipt.Batch, a, m.uses(sq.SubQuery))
	o.Portions = got
	o.Surplus, _ = sq.Estimate(m.summary, m.supply())
	return Offer{o, receipt.Batch}, true
}

// pledgesTo yields the receipt for each piece that is pledged to a request.
func (m *Machine) pledgesTo(a ledger.Asker) iter.Seq[ledger.Receipt] {
	return func(yield func(ledger.Receipt) bool) {
		for part := range maxPledgedParts {
			if receipt, ok := m.ledger.Repeat(a.GetLease(), pledgeID(a.GetPiece(), part)); ok && !yield(receipt) {
				return
			}
		}
	}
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

// takesPledges reports whether a request's searches may bring pledges.
func (r *request) takesPledges() bool {
	return r.settles() && !r.forsworn && r.Terms.Start == 0 && r.query.Separable() && len(r.searches) <= maxPledgedParts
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
