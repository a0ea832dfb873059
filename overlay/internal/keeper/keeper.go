package keeper

import (
	"github.com/gohard/go-hard/overlay/internal/gossip"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/quota"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/walk"
)

// Parts ties a keeper to its node.
type Parts struct {
	Loop   *loop.Loop
	RPC    *rpc.Endpoint
	Roster *roster.Roster
	Walker *walk.Walker
	Gossip *gossip.Gossip
	Count  *quota.Count
}

// A Keeper is one member's part in counting. It does nothing unless the member is the root, and the policy has caps.
type Keeper struct {
	Parts
	keeps bool

	counting
	permits
	auditing
	backup
}

// New returns a keeper that has counted nothing.
func New(p Parts) *Keeper { return &Keeper{Parts: p} }

// Of returns the member that keeps the count, as far as a roster knows. It has no name if the node has no place.
func Of(r *roster.Roster) rpc.Peer {
	if place := r.Place(); place != nil {
		return roster.PeerAt(place.Least()[0])
	}
	return rpc.Peer{}
}

// OnPolicyChanged counts again, since other pieces may count now. For that reason too, those who
// wait for a permit must ask afresh.
func (k *Keeper) OnPolicyChanged() {
	k.permits = permits{}
	k.Count.Reset(k.Gossip.Rules(), false, k.Count.Pieces())
	k.stopCounting()
	if k.OnRosterChanged(); k.keeps {
		k.recount()
	}
}

// OnRosterChanged takes up the count or gives it up, and counts again if some owner may have come back.
func (k *Keeper) OnRosterChanged() {
	if !k.keeps && !k.Gossip.Rules().Capped() {
		return
	}
	switch keeps := k.Gossip.Rules().Capped() && k.Roster.Joined() && Of(k.Roster) == k.RPC.Self(); {
	case keeps && !k.keeps:
		k.keeps = true
		k.recount()
		k.Loop.After(&k.ticking, auditEvery, k.tick)
	case keeps:
		if k.mayHaveGrown() {
			k.recount()
		}
		k.followDeputy()
	case k.keeps:
		k.resign()
	}
}

func (k *Keeper) resign() {
	k.stopCounting()
	k.Loop.Stop(&k.ticking)
	k.RPC.Abandon(k.copying)
	k.keeps, k.ballot, k.owners, k.rivals = false, nil, nil, nil
	k.permits, k.deputy, k.copying, k.after = permits{}, rpc.Peer{}, nil, nil
	k.Count.Reset(k.Gossip.Rules(), false, nil)
}
