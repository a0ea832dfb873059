package owner

// This file grants a piece before its origin has asked for it, which saves a round trip. The piece
// may cover the whole request, which settles it, or be pledged towards one sub-query. Either is
// an ordinary piece of the lease, which the origin keeps or releases.

import (
	"iter"
	"sync"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// remindAfter is how long after such a grant its owner tells the origin again.
const remindAfter = 2 * time.Second

// Settle grants a whole request if it fits here, and tells its origin. It reports whether it
// did, now or earlier.
func (o *Owner) Settle(q *query.Query, id uint64, terms *wire.Terms, origin rpc.Addr, in spans.Scope) bool {
	receipt, span, ok := o.settle(q, ledger.Asker{Query: id, Terms: terms, Origin: origin}, in)
	if ok {
		o.tellOrigin(origin, receipt, in, span)
	}
	return ok
}

// SettleOwn is Settle for a request of this node's. It returns the grant in place of telling of it,
// if that has no write to wait for.
func (o *Owner) SettleOwn(q *query.Query, id uint64, terms *wire.Terms, in spans.Scope) (_ *wire.Granted, ok bool) {
	self := o.rpc.Self().Addr
	receipt, span, ok := o.settle(q, ledger.Asker{Query: id, Terms: terms, Origin: self}, in)
	switch {
	case !ok:
	case o.journal.Reached().Passes(receipt.At):
		o.afterCommit(receipt, span, func(error) {})
		return o.granted(ledger.Receipt{Pieces: receipt.Pieces}), true
	default:
		o.tellOrigin(self, receipt, in, span)
	}
	return nil, ok
}

// settle also returns the span of a grant that is new.
func (o *Owner) settle(q *query.Query, a ledger.Asker, in spans.Scope) (_ ledger.Receipt, _ *spans.Span, ok bool) {
	if receipt, again := o.ledger.Repeat(a.Lease, a.Piece); again {
		return receipt, nil, true
	}
	if o.host == nil || !o.ledger.Recent(a) || o.loop.Spent() {
		return ledger.Receipt{}, nil, false
	}
	fit := o.fit(q, a)
	o.loop.Spend(fit.Steps)
	if fit.Outcome != query.Fits || !fit.Full || fit.Latency.Basis != query.NoBasis {
		return ledger.Receipt{}, nil, false
	}
	receipt, ok := o.grantUnasked(a, &wire.Grant{Piece: a.Piece, Exact: fit.Exact, Ticket: o.ledger.Ticket()}, fit.Picks)
	if !ok {
		return ledger.Receipt{}, nil, false
	}
	return receipt, o.tracer.Resume(in, "grant"), true
}

// Pledge grants up to so many portions of a sub-query, if its request allows that. The origin
// hears of it in the offer.
func (o *Owner) Pledge(sq catalog.SubQuery, portions int64) (Offer, bool) {
	a, part := askerOf(sq), int(sq.Msg.Part)
	id := lease.PledgeID(a.Piece, part)
	if _, again := o.ledger.Repeat(a.Lease, id); again || !sq.Msg.Pledges || part >= lease.MaxPledgedParts || o.host == nil || !o.ledger.Recent(a) {
		return Offer{}, false
	}
	st := o.stockFor(a, part, o.ledger.View(a).Clear)
	picks, got := sq.Take(&st, portions)
	receipt, ok := o.grantUnasked(a, &wire.Grant{Piece: id, Shared: true, Ticket: o.ledger.Ticket()}, picks)
	if !ok {
		return Offer{}, false
	}
	o.afterCommit(receipt, o.tracer.Resume(sq.In, "grant"), func(error) {})
	offer := o.offerAsOf(receipt.At, a, o.uses(sq.SubQuery))
	offer.Portions = got
	offer.Surplus, _ = sq.Estimate(o.host.Summary, o.Supply())
	return Offer{offer, receipt.At}, true
}

// grantUnasked grants picks that this node has chosen. It tells the origin of them once more
// later, in case the first word is lost, if they would otherwise be out of use for long.
func (o *Owner) grantUnasked(a ledger.Asker, g *wire.Grant, picks []query.Pick) (ledger.Receipt, bool) {
	g.Claims = o.host.Claims(picks...)
	receipt, ok := o.grant(a, g)
	if piece := g.Piece; ok && a.Origin != o.rpc.Self().Addr && (time.Duration(a.Term) > lease.DefaultTerm || a.Start != 0) {
		o.loop.After(&loop.Timer{}, remindAfter, func() {
			if receipt, ok := o.ledger.Repeat(a.Lease, piece); ok {
				o.tellOrigin(a.Origin, receipt, spans.Scope{Query: a.Query}, nil)
			}
		})
	}
	return receipt, ok
}

// tellOrigin tells a request's origin of a piece once that is written. If the store fails first,
// it says that the piece is lost, so that the origin releases it and looks elsewhere.
func (o *Owner) tellOrigin(origin rpc.Addr, r ledger.Receipt, in spans.Scope, s *spans.Span) {
	pieces := r.Pieces
	o.afterCommit(r, s, func(err error) {
		told := ledger.Receipt{Pieces: pieces}
		if err != nil {
			told = ledger.Receipt{Pieces: []*wire.Piece{{Id: pieces[0].Id}}, Lost: err.Error()}
		}
		o.rpc.Send(rpc.Route{Addr: origin}, in, o.grantedFrame(told))
	})
}

// scratch is the memory for fitting a request to one host. Nothing in it outlasts the fit, so
// the nodes of a process share a few.
type scratch struct {
	amounts []codec.Amount
	stocks  [1]query.Stock
}

var scratches = sync.Pool{New: func() any { return &scratch{} }}

// fit fits a request to what it could have of this node.
func (o *Owner) fit(q *query.Query, a ledger.Asker) query.Fit {
	s, h := scratches.Get().(*scratch), o.host.Host
	defer scratches.Put(s)
	s.amounts = append(s.amounts[:0], make([]codec.Amount, h.Units())...)
	view, st := o.ledger.ViewIn(a, s.amounts), &s.stocks[0]
	st.Host, st.Traits, st.Free, st.Held = h.Host, h.Traits, h.AppendByVnode(st.Free[:0], view.Free), h.ByVnode(view.Held)
	return q.Fit(s.stocks[:], query.Options{})
}

// pledgesTo yields the receipt for each piece that is pledged to a request.
func (o *Owner) pledgesTo(a ledger.Asker) iter.Seq[ledger.Receipt] {
	return func(yield func(ledger.Receipt) bool) {
		for part := range lease.MaxPledgedParts {
			if receipt, ok := o.ledger.Repeat(a.GetLease(), lease.PledgeID(a.GetPiece(), part)); ok && !yield(receipt) {
				return
			}
		}
	}
}

// LastWrite returns the point of the last piece that a sub-query's request was granted here
// unasked. No offer should say that those resources are taken until the origin can be told that they
// are its own. While the store is failing that is not worth waiting for, and LastWrite returns what is reached.
func (o *Owner) LastWrite(sq catalog.SubQuery) journal.Point {
	if o.journal.Failure() != nil {
		return o.journal.Reached()
	}
	a := askerOf(sq)
	receipt, _ := o.ledger.Repeat(a.GetLease(), a.GetPiece())
	at := receipt.At
	for receipt := range o.pledgesTo(a) {
		at = at.Max(receipt.At)
	}
	return at
}
