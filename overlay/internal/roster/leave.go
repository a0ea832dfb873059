package roster

// This file takes this node off the rosters.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

const (
	// farewellPatience is short, since the neighbours may all be leaving too.
	farewellPatience = 600 * time.Millisecond

	// A head lingers, so that when a whole rack stops, its members leave from the bottom up. Those
	// outside it have only a count of them, and could not take them off the roster one by one.
	minLinger = 200 * time.Millisecond
)

// Needed reports whether a node that has been leaving for some time should stay a little longer,
// because those who will go on have not heard all that it knows.
func (r *Roster) Needed(leaving time.Duration) bool {
	return r.standing == joined && slices.ContainsFunc(r.places, func(p *atlas.Map) bool {
		return !p.Reported() || p.Heads() && (leaving < minLinger || !p.Charted())
	})
}

// Depart ends the node's membership, and gives up its place. It stays in the tree of names until Unlist.
func (r *Roster) Depart(why error, done func(error)) {
	r.saveRows()
	r.journal.Save(store.Record{Table: stampsTable, Key: soleKey})
	places := r.mapsOf(wire.Tree_TREE_PLACES)
	r.end(why)
	r.vacateAll(wire.Tree_TREE_PLACES, places, done)
}

// Unlist takes a node that has departed out of the tree of names.
func (r *Roster) Unlist(done func(error)) {
	r.saveRows()
	names := r.mapsOf(wire.Tree_TREE_NAMES)
	r.names = nil
	r.vacateAll(wire.Tree_TREE_NAMES, names, done)
}

// Withdraw ends the node's membership without a word, since another node has the same keys.
func (r *Roster) Withdraw(why error) {
	r.end(why)
	r.names = nil
}

func (r *Roster) end(why error) {
	r.standing, r.departure, r.places, r.events = departed, why, nil, r.events|Changed
	r.seeds.Stop()
	r.loop.Stop(&r.founding)
	r.loop.Stop(&r.listening)
}

func (r *Roster) vacateAll(tree wire.Tree, maps []*atlas.Map, done func(error)) {
	all := loop.NewGroup(done)
	for _, a := range maps {
		r.vacate(tree, a, all.Add(), maps...)
	}
	all.End(nil)
}

// vacate tells those who keep a map's row that it is gone. If some of them are maps that are
// leaving with it, their neighbours are told instead.
func (r *Roster) vacate(tree wire.Tree, a *atlas.Map, done func(error), alongside ...*atlas.Map) {
	key := a.Self().Key
	gone := &wire.Gone{Tree: tree, Key: key[:], Version: a.Farewell(r.version()), Author: a.Author()}
	if tree == wire.Tree_TREE_PLACES && len(r.places) > 0 {
		gone.Successor = r.Place().Leaf()
	}
	neighbours := a.Neighbours()
	for _, other := range alongside {
		if other != a {
			neighbours = append(neighbours, other.Neighbours()...)
		}
	}
	all := loop.NewGroup(done)
	var told []string
	for _, c := range neighbours {
		if !slices.Contains(told, c.Addr) {
			told = append(told, c.Addr)
			frame := func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Gone{Gone: gone}} }
			r.rpc.Order(rpc.Peer{Addr: rpc.Addr(c.Addr)}, spans.Scope{}, farewellPatience, frame, all.Add())
		}
	}
	all.End(nil)
}

// disavow answers a call on a place that this node once had. Whoever makes it missed the
// farewell, and would otherwise keep the place on the roster as a silent member.
func (r *Roster) disavow(m rpc.Message, report *wire.Report) {
	key, ok := atlas.ParseKey(report.To)
	if !ok || report.Tree != wire.Tree_TREE_PLACES || r.standing != joined || r.moved {
		return
	}
	if own := r.Place().Self().Key; string(key[keyName:]) == string(own[keyName:]) {
		gone := &wire.Gone{Tree: report.Tree, Key: report.To, Version: r.version(), Successor: r.Place().Leaf()}
		r.rpc.Send(m.Back, spans.Scope{}, &wire.Frame{Body: &wire.Frame_Gone{Gone: gone}})
	}
}

// OnGone takes another member's farewell.
func (r *Roster) OnGone(m rpc.Message, g *wire.Gone) {
	if key, ok := atlas.ParseKey(g.GetKey()); ok {
		for _, a := range r.mapsOf(g.Tree) {
			if !a.Returned(r.loop.Now(), key, g.Author) {
				a.Replace(r.loop.Now(), key, g.Version, g.Successor)
			}
		}
	}
	r.rpc.ReplyDone(m, nil)
}
