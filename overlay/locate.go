package overlay

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxHops ends a frame's travels while rows disagree. It must be small, since a network
	// that repeats frames multiplies one at every hop of a loop.
	maxHops = 20
	// maxErrands is where a member stops taking on errands for clients.
	maxErrands = 1 << 14
)

var errOverloaded = errors.New("the node is overloaded")

// locate finds the nodes that have a name, or that offer a host of that name.
func (m *Machine) locate(name string, done func([]listing, error)) {
	key := nameKey(name, "", 0)
	m.route(&wire.Locate{Tree: wire.Tree_TREE_NAMES, Key: key[:]}, func(reply *wire.Located, err error) {
		var found []listing
		for _, w := range reply.GetListings() {
			if c, ok := atlas.ParseContact(w.Contact); ok {
				l := listingOf(atlas.Member{Contact: c, Card: w.Card})
				if strings.EqualFold(l.Name, name) || strings.EqualFold(l.Host, name) {
					found = append(found, l)
				}
			}
		}
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("host %q was %w on the roster", name, ErrNotFound)
		}
		done(found, err)
	})
}

// route sends a Locate on its way, from this node or from a client's member.
func (m *Machine) route(msg *wire.Locate, done func(*wire.Located, error)) {
	if len(m.errands) >= maxErrands {
		done(nil, errOverloaded)
		return
	}
	if !m.cfg.Client {
		msg.ReplyTo, msg.Hops = string(m.cfg.Addr), 1
	}
	m.viaMember(func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Locate{Locate: msg}} },
		func(l letter, err error) { done(l.GetLocated(), err) })
}

func (m *Machine) onLocate(l letter, msg *wire.Locate) {
	key, ok := atlas.ParseKey(msg.GetKey())
	maps := m.mapsOf(msg.GetTree())
	if m.standing == departed && msg.GetHops() == 0 {
		m.replyDeparted(l)
	}
	if !ok || len(maps) == 0 || msg.Hops > maxHops {
		return
	}
	if msg.Hops == 0 || l.access < MemberAccess { // a client's, which only this node can answer
		m.route(&wire.Locate{Tree: msg.Tree, Key: msg.Key}, func(reply *wire.Located, err error) {
			if err != nil {
				m.replyDone(l, err)
				return
			}
			m.reply(l, &wire.Frame{Body: &wire.Frame_Located{Located: reply}})
		})
		return
	}
	a := keyed(maps, msg.Via)
	if a == nil {
		a = maps[0]
	}
	if !a.Steady() {
		return // it will be asked again
	}
	reply := &wire.Located{}
	if !msg.Forget {
		reply.Listings = kinOf(a, key)
	}
	if next, ok := a.Authority(key, int(l.Attempt)); ok && len(reply.Listings) == 0 {
		onward := &wire.Locate{Tree: msg.Tree, Key: msg.Key, Forget: msg.Forget, Whole: msg.Whole, ReplyTo: msg.ReplyTo, Hops: msg.Hops + 1, Via: next.Key[:]}
		m.doubt(Addr(next.Addr), l.Attempt)
		m.send(route{addr: Addr(next.Addr)}, scope{}, &wire.Frame{Call: l.Call, Attempt: l.Attempt, Body: &wire.Frame_Locate{Locate: onward}})
		return
	}
	if msg.Forget && msg.Whole {
		a.RemoveRow(m.now.Mono, key, uint64(m.now.Wall))
	} else if msg.Forget {
		a.Remove(m.now.Mono, key, uint64(m.now.Wall))
	}
	l.from = route{addr: Addr(msg.ReplyTo)}
	m.reply(l, &wire.Frame{Body: &wire.Frame_Located{Located: reply}})
}

// kinOf lists the members that a map knows to claim the same name as a key.
func kinOf(a *atlas.Map, key atlas.Key) []*wire.Listing {
	row := a.Own(nameDigits)
	if a.Self().Key.Shared(key) < nameDigits {
		b, ok := a.Toward(key)
		if !ok {
			return nil
		}
		row = b.Row
	}
	var kin []*wire.Listing
	for _, member := range row.Members {
		if member.Key.Shared(key) >= nameDigits {
			kin = append(kin, &wire.Listing{Contact: member.Wire(), Card: member.Card})
		}
	}
	return kin
}

// strike takes a silent member off both rosters. Its name goes last, so that a
// failure leaves something to try again with.
func (m *Machine) strike(ghost listing, done func(error)) {
	forget := func(tree wire.Tree, key []byte, then func(error)) {
		m.route(&wire.Locate{Tree: tree, Key: key, Forget: true}, func(_ *wire.Located, err error) { then(err) })
	}
	forgetNames := func(err error) {
		all := gathering(done)
		for _, key := range ghost.keys() {
			if err == nil {
				forget(wire.Tree_TREE_NAMES, key[:], all.add())
			}
		}
		all.end(err)
	}
	if own := m.placeKey(); len(ghost.Place) == 0 || string(ghost.Place) == string(own[:]) {
		forgetNames(nil)
	} else {
		forget(wire.Tree_TREE_PLACES, ghost.Place, forgetNames)
	}
}
