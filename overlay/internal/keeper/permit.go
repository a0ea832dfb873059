package keeper

// This file gives permits.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/quota"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Patience is how long an origin waits for one answer, before it looks whether there is another keeper.
const Patience = time.Second

// maxAsking bounds the origins that wait for an answer. Any others ask again.
const maxAsking = 4096

type permits struct{ asking []asker }

// An asker waits for a count or an audit.
type asker struct {
	rpc.Message
	since time.Duration
}

// OnAskPermit gives a request a permit for its pieces, or says which cap they would pass.
func (k *Keeper) OnAskPermit(m rpc.Message, ask *wire.AskPermit) {
	if !k.Gossip.Agrees(m.Back.Addr, ask.GetPolicy()) || !k.keeps {
		return // it will ask again, here or elsewhere
	}
	if len(ask.GetPieces()) == 0 {
		k.reply(asker{Message: m}, &wire.Permit{})
		return
	}
	if at := slices.IndexFunc(k.asking, func(a asker) bool { return a.Query == m.Query }); at >= 0 {
		k.asking[at].Message = m
	} else if a := (asker{m, k.Loop.Now()}); (!k.counted() || !k.answer(a, -1)) && len(k.asking) < maxAsking {
		k.asking = append(k.asking, a)
		k.auditWanted()
	}
}

// answerAll answers those that it can, given when the owners were last asked about their pieces.
func (k *Keeper) answerAll(checked time.Duration, justCounted bool) {
	if !justCounted && !k.counted() {
		return
	}
	asking := k.asking
	k.asking = nil
	for _, a := range asking {
		if k.Loop.Now()-a.since < insistFor+Patience && (k.walk != nil || !k.answer(a, checked)) {
			k.asking = append(k.asking, a)
		}
	}
	k.auditWanted()
}

// answer reports whether it has answered. It refuses only if the pieces that are in the way have been
// checked since the asking, or else a user who has just released one could be refused for it.
func (k *Keeper) answer(a asker, checked time.Duration) bool {
	ask, now := a.GetAskPermit(), k.Loop.Now()
	user, amounts := ask.Pieces[0].GetUser(), policy.Amounts{}
	var pieces []*quota.Piece
	for _, w := range ask.Pieces {
		owner, reached := k.owners[w.GetOwner()]
		if !reached {
			k.recount()
			return false
		}
		if p := quota.ReadPiece(w, now); k.Count.Get(p.Key) == nil { // else this is a repeat
			for kind, amount := range p.Amounts {
				amounts.Add(kind, amount)
			}
			p.Addr, pieces = string(owner.Addr), append(pieces, p)
		}
	}
	k.Count.Forgo(a.Query)
	during := quota.Period{Now: k.Loop.Wall(), Start: int64(ask.Pieces[0].GetStart()), End: int64(ask.Pieces[0].GetEnd())}
	why := k.Count.Lacks(user, amounts, during)
	if why != "" && checked < a.since {
		for _, c := range k.Gossip.Rules().User(user).Caps {
			k.Count.Want(quota.AccountOf(user, c))
		}
		return false
	}
	if why != "" {
		k.reply(a, &wire.Permit{Why: why, Room: k.Count.RoomFor(user, during).Wire()})
		return true
	}
	for _, p := range pieces {
		k.Count.Put(p)
	}
	permit := &wire.Permit{Ballot: k.ballot}
	if slices.ContainsFunc(ask.Pieces, func(w *wire.Counted) bool { return w.GetOwner() == k.RPC.Self().Name }) {
		k.backUp(func() { k.reply(a, permit) })
	} else {
		k.reply(a, permit)
	}
	return true
}

func (k *Keeper) reply(a asker, p *wire.Permit) {
	k.RPC.Reply(a.Message, &wire.Frame{Body: &wire.Frame_Permit{Permit: p}})
}
