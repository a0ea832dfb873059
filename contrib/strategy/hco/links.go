package hco

// This file finds a node's links. A search for one starts at a node that should be near it:
// the link as it was, or a neighbour's.

import (
	"time"

	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/contrib/strategy/internal/mesh"
	"github.com/gohard/go-hard/overlay"
)

// countGap gathers changes of the rosters into one count of the members.
const countGap = 500 * time.Millisecond

// count follows the number of members.
func (a *agent) count() {
	if a.growth.Note(a.env); a.ready() && a.outgrown() {
		a.findLinks()
	}
}

// model returns the neighbour whose links are most like this node's.
func (a *agent) model() contact {
	if !a.clustered(a.predecessor()) {
		return a.successor()
	}
	return a.predecessor()
}

func (a *agent) linkNodes() []*wire.Node {
	nodes := make([]*wire.Node, max(len(a.linked), len(a.hints)))
	for i := range nodes {
		nodes[i] = nodeOf(a.near(i), 0)
	}
	return nodes
}

func (a *agent) takeHints(links []*wire.Node) {
	if a.ready() || len(links) == 0 || len(links) > fingers {
		return
	}
	a.hints = make([]overlay.Peer, len(links))
	for i, n := range links {
		if p, ok := peerOf(n); ok {
			a.hints[i] = p
		}
	}
}

// near returns a node that should be near a link, or the zero Peer.
func (a *agent) near(link int) overlay.Peer {
	switch {
	case link < len(a.linked) && a.linked[link].Name != "":
		return a.linked[link].Peer
	case link < len(a.hints):
		return a.hints[link]
	}
	return overlay.Peer{}
}

// findLinks looks for every link at first and once the members have trebled. Otherwise it
// looks for those that are missing, and for one of the others in turn.
func (a *agent) findLinks() {
	routes := a.links(a)
	if a.linked == nil {
		a.linked = make([]contact, len(routes))
	}
	if c := a.challenger; c.Name != "" {
		a.onFound(c, &wire.Found{Link: new(uint32(cubicalLink))})
		a.challenger = contact{}
	}
	var wanted []int
	for link, r := range routes {
		if r == nil {
			a.linked[link] = contact{}
		} else {
			wanted = append(wanted, link)
		}
	}
	all := a.rounds == 0 || a.outgrown()
	if all {
		a.linkedAmong = mesh.Members(a.env)
	}
	for i, link := range wanted {
		if all || a.rounds >= eagerRounds-1 && a.linked[link].Name == "" || a.rounds >= eagerRounds && i == a.rounds%len(wanted) {
			l := letter{Message: &wire.Message{Route: routes[link], Body: &wire.Message_Find{Find: &wire.Find{Origin: a.self(), Link: new(uint32(link))}}}}
			if near := a.near(link); near.Name != "" {
				a.transmit(near, l)
			} else {
				a.route(l)
			}
		}
	}
	a.hints = nil
}

func (a *agent) outgrown() bool { return mesh.Members(a.env) >= 3*a.linkedAmong }

func (a *agent) onFind(f *wire.Find) {
	if to, ok := peerOf(f.Origin); ok && a.placed {
		a.tell(to, &wire.Message{Body: &wire.Message_Found{Found: &wire.Found{Link: f.Link}}})
	}
}

func (a *agent) onFound(c contact, f *wire.Found) {
	if f.Link == nil || *f.Link >= uint32(len(a.linked)) {
		return
	}
	link := int(*f.Link)
	switch old := a.linked[link]; {
	case c.Name == a.env.Self().Name:
		a.linked[link] = contact{}
	case old.Name == "" || old.Name != c.Name && a.replaces(a, link, c, old):
		a.linked[link] = c
	}
}
