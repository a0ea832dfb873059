package overlay

import (
	"errors"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

const (
	// farewellPatience is short, since the neighbours may all be leaving too.
	farewellPatience = 600 * time.Millisecond

	// A head lingers, so that when a whole rack stops, its members leave from the bottom up. Those
	// outside it have only a count of them, and could not take them off the roster one by one.
	minLinger, maxLinger = 200 * time.Millisecond, 2 * time.Second
	lingerStep           = 10 * time.Millisecond
)

var errLeft = errors.New("the node has left the cluster")

// Leave takes the node off the rosters. It grants nothing more, but keeps and renews
// its leases for as long as it runs. If it has any, its name stays on the roster, so
// that they are waited out should its store be lost. A head takes up to two seconds to hand over.
func (m *Machine) Leave(now Time) Call {
	m.advance(now)
	call := Call(m.newID())
	// A neighbour that missed the news will hear of it from the others, or keep this
	// node as a silent one. Neither is the caller's fault.
	done := func(error) { m.finish(Result{Call: call}) }
	if m.cfg.Client {
		done(nil)
		return call
	}
	m.leaving = true
	m.reconsiderClosure()
	m.linger(now.Mono, done)
	return call
}

// linger departs once those who will go on have heard of all that the node knows.
func (m *Machine) linger(since time.Duration, done func(error)) {
	waited := m.now.Mono - since
	needed := func(p *atlas.Map) bool { return !p.Reported() || p.Heads() && (waited < minLinger || !p.Charted()) }
	switch {
	case m.standing == departed:
		done(nil)
	case m.standing == joined && waited < maxLinger && slices.ContainsFunc(m.places, needed):
		m.after(&timer{}, lingerStep, func() { m.linger(since, done) })
	default:
		m.depart(errLeft, true, done)
	}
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
		gone := &wire.Gone{Tree: r.Tree, Key: r.To, Version: uint64(m.now.Wall), Successor: m.place().Leaf()}
		m.send(l.from, scope{}, &wire.Frame{Body: &wire.Frame_Gone{Gone: gone}})
	}
}

func (m *Machine) onGone(l letter, g *wire.Gone) {
	if key, ok := atlas.ParseKey(g.GetKey()); ok {
		for _, a := range m.mapsOf(g.Tree) {
			a.Replace(m.now.Mono, key, g.Version, g.Successor)
		}
	}
	m.replyDone(l, nil)
}
