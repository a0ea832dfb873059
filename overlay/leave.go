package overlay

import (
	"errors"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// farewellPatience is short, since the neighbours may all be leaving too.
const farewellPatience = 600 * time.Millisecond

var errLeft = errors.New("the node has left the cluster")

// Leave takes the node off the rosters. It grants nothing more, but keeps and renews
// its leases for as long as it runs. If it has any, its name stays on the roster, so
// that they are waited out should its store be lost.
func (m *Machine) Leave(now Time) Call {
	m.advance(now)
	call := Call(m.newID())
	// A neighbour that missed the news will hear of it from the others, or keep this
	// node as a silent one. Neither is the caller's fault.
	done := func(error) { m.finish(Result{Call: call}) }
	if m.cfg.Client || m.standing == departed {
		done(nil)
	} else {
		m.depart(errLeft, true, done)
	}
	return call
}

// depart ends the node's membership. It tells its neighbours unless another node
// has the same keys.
func (m *Machine) depart(why error, tell bool, done func(error)) {
	m.saveRows()
	m.save(store.Record{Table: stampsTable, Key: soleKey})
	places, names := m.places, m.names
	if m.ledger.Len() > 0 || m.ledger.Quarantined() {
		names = nil
	}
	m.standing, m.departure, m.places, m.names = departed, why, nil, nil
	m.reconsiderClosure()
	m.stopJoining()
	all := gathering(done)
	for tree, maps := range [][]*atlas.Map{places, names} {
		for _, a := range maps {
			if tell {
				m.vacate(wire.Tree(tree), a, all.add(), maps...)
			}
		}
	}
	all.end(nil)
	for _, call := range m.disclosing {
		m.finish(Result{Call: call, Err: why})
	}
	m.disclosing = nil
	m.changed(OverlayChanged)
	m.soon(m.resumeRequests)
}

// vacate tells those who keep a map's row that it is gone. If some of them are maps
// that are leaving with it, their neighbours are told instead.
func (m *Machine) vacate(tree wire.Tree, a *atlas.Map, done func(error), alongside ...*atlas.Map) {
	key := a.Self().Key
	gone := &wire.Gone{Tree: tree, Key: key[:], Version: a.Farewell(uint64(m.now.Wall))}
	if tree == wire.Tree_TREE_PLACES && len(m.places) > 0 {
		gone.Successor = m.place().Leaf()
	}
	neighbours := a.Neighbours()
	for _, other := range alongside {
		if other != a {
			neighbours = append(neighbours, other.Neighbours()...)
		}
	}
	all := gathering(done)
	var told []string
	for _, c := range neighbours {
		if !slices.Contains(told, c.Addr) {
			told = append(told, c.Addr)
			frame := func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Gone{Gone: gone}} }
			m.order(Peer{Addr: Addr(c.Addr)}, farewellPatience, frame, all.add())
		}
	}
	all.end(nil)
}

// disavow answers a call on a place that this node once had. Whoever makes it missed the
// farewell, and would otherwise keep the place on the roster as a silent member.
func (m *Machine) disavow(l letter, r *wire.Report) {
	key, ok := atlas.ParseKey(r.GetTo())
	if !ok || r.Tree != wire.Tree_TREE_PLACES || m.standing != joined || m.undisclosed {
		return
	}
	if own := m.place().Self().Key; string(key[keyName:]) == string(own[keyName:]) {
		m.send(l.from, scope{}, &wire.Frame{Body: &wire.Frame_Gone{Gone: &wire.Gone{Tree: r.Tree, Key: r.To, Successor: m.place().Leaf()}}})
	}
}

func (m *Machine) onGone(l letter, g *wire.Gone) {
	if key, ok := atlas.ParseKey(g.GetKey()); ok {
		for _, a := range m.mapsOf(g.Tree) {
			a.Remove(m.now.Mono, key, g.Version)
			a.Succeed(g.Successor)
		}
	}
	m.replyDone(l, nil)
}
