package sord

// This file is a query on its way. Many nodes may answer one, so none of them holds
// anything: the origin holds what it chooses.

import (
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

func (a *agent) onQuery(from overlay.Peer, sq overlay.SubQuery, q *wire.Query) {
	if q == nil || q.Qttl > maxTTL || sq.Origin().Name == a.env.Self().Name {
		return
	}
	first, further := a.seen.note(flood{sq.ID(), uint64(q.Wave)}, q.Qttl)
	if !further || q.Sole && a.env.Settle(sq) {
		return
	}
	_, most := sq.Want()
	have := a.env.Count(sq, min(most, sq.Wanted()))
	if have < sq.Wanted() && q.Qttl > 1 {
		onward := &wire.Query{Wave: q.Wave, Qttl: q.Qttl - 1, Last: q.Last}
		a.pass(sq, onward, a.onward(sq, sq.Wanted()-have, q.Last, from), from.Name)
	}
	if !first || have == 0 && !q.Direct && !q.Last {
		return
	}
	if o, ok := a.env.Offer(sq, 0); ok {
		a.reply(sq, &wire.Reply{Listing: listing.Own(a.env)}, o)
	} else if q.Direct {
		a.reply(sq, &wire.Reply{Listing: listing.Own(a.env)})
	}
}

// reply answers a sub-query's origin.
func (a *agent) reply(sq overlay.SubQuery, r *wire.Reply, offers ...overlay.Offer) {
	a.send(sq.Origin(), sq, &wire.Sord{Body: &wire.Sord_Reply{Reply: r}}, offers...)
}

// onward returns where a query goes next: along its virtual topology if that promises what
// is wanted, and otherwise, or if it is the origin's last, along the small world's links too.
func (a *agent) onward(sq overlay.SubQuery, portions int64, last bool, from overlay.Peer) []overlay.Peer {
	var peers []overlay.Peer
	if portions < overlay.Everything/2 {
		for _, h := range a.holders(sq, portions, func(name string) bool { return name == from.Name || name == sq.Origin().Name }) {
			peers, portions = append(peers, h.Peer), portions-h.free
		}
	}
	if portions > 0 || last {
		for _, p := range a.neighbours() {
			if !slices.Contains(peers, p) {
				peers = append(peers, p)
			}
		}
	}
	return peers
}

// pass sends a query to some nodes, but not back, or to its origin.
func (a *agent) pass(sq overlay.SubQuery, q *wire.Query, peers []overlay.Peer, back string) {
	body := wire.Encode(&wire.Sord{Body: &wire.Sord_Query{Query: q}})
	for _, p := range peers {
		if p.Name != back && p.Name != sq.Origin().Name {
			hop := overlay.Hop{Tier: codec.TierSuper, Event: "Query", To: p.Name, Why: "it is a neighbour"}
			a.env.Send(p, overlay.Message{SubQuery: a.env.Hop(sq, hop), Body: body})
		}
	}
}
