package overlay

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A key in the tree of names is a hash of the name that is claimed, then of the
// node's name, then the id of its store. So all who claim a name are neighbours.
const (
	nameDigits = 16
	nameNode   = nameDigits / 2 // the byte at which the node's name begins
)

// challengePatience is how long a namesake has to show that it is alive.
const challengePatience = 2 * time.Second

// vetPatience is how long a node that restarts with its store waits to hear of namesakes.
const vetPatience = 6 * time.Second

func nameKey(claimed, node string, storeID uint64) (k atlas.Key) {
	binary.BigEndian.PutUint64(k[0:], hashText(strings.ToLower(claimed)))
	binary.BigEndian.PutUint32(k[nameNode:], uint32(hashText(node)))
	binary.BigEndian.PutUint64(k[12:], storeID)
	return k
}

// A listing is a member's entry in the tree of names.
type listing struct {
	atlas.Contact
	*wire.NameCard
}

func listingOf(member atlas.Member) listing {
	l := listing{member.Contact, &wire.NameCard{}}
	if l.UnmarshalVT(member.Card) != nil {
		l.NameCard = &wire.NameCard{}
	}
	return l
}

// enterNames claims the node's name, and its host's, or brings the claims up to date.
func (m *Machine) enterNames() {
	place := m.placeKey()
	card := &wire.NameCard{Host: m.hostName(), Units: m.claimUnits(), Since: m.identity.Since, Place: place[:], Heir: m.identity.Heir}
	claimed := []string{m.cfg.Name}
	if card.Host != "" && !strings.EqualFold(card.Host, m.cfg.Name) && m.cfg.Addr != "" {
		claimed = append(claimed, card.Host)
	}
	encoded := wire.Encode(card)
	for i, name := range claimed {
		key := nameKey(name, m.cfg.Name, m.identity.Store)
		if i == len(m.names) {
			m.names = append(m.names, m.newMap(wire.Tree_TREE_NAMES, key, encoded, nil))
			if i > 0 {
				m.names[i].Introduce(string(m.cfg.Addr))
			}
		} else if !slices.Equal(m.names[i].Self().Card, encoded) {
			m.names[i].Describe(m.memberAt(key, encoded), nil, uint64(m.now.Wall))
		}
	}
}

// clash says what another member has that this one has too, if anything.
func (m *Machine) clash(other listing) string {
	if other.Name == m.cfg.Name {
		return "has the same name"
	}
	if unit := m.overlap(other, false); unit != "" {
		return "also offers " + unit
	}
	return ""
}

// checkNames looks at those who claim what this node claims. It runs at every change,
// since two that joined at once, or on two sides of a partition, may meet only later.
func (m *Machine) checkNames() {
	owed := m.owed
	m.owed = ""
	for _, a := range m.names {
		for b := range a.Branches(nameDigits) {
			for _, member := range b.Members {
				if keyed(m.names, member.Key[:]) == nil {
					m.checkListing(listingOf(member))
				}
			}
		}
	}
	if m.owed != owed {
		m.reconsiderClosure()
	}
}

func (m *Machine) checkListing(other listing) {
	m.cede(other)
	why, peer, buried := m.clash(other), peerAt(other.Contact), slices.Contains(m.buried, other.Key)
	// One that came after this had its units was refused before it could grant, unless it took over from this.
	granted := !m.identity.Admitted || other.Heir || other.Since <= max(m.identity.Since, m.identity.Changed)
	alive := func(w *wire.Welcome) { m.face(peer, why, w) }
	dead := func() {
		if granted {
			m.bury(other)
		} else {
			m.overlook(peer)
		}
	}
	switch {
	case why == "":
		m.harmless = slices.DeleteFunc(m.harmless, func(p Peer) bool { return p == peer })
		m.checkNeighbour(other, buried)
	case slices.Contains(m.harmless, peer) && (!other.Silent || !granted):
	case buried:
		if m.vetted && !other.Silent && peer.Addr != m.cfg.Addr { // it may have come back
			m.challenge(peer, alive, func() {})
		}
	case peer.Addr == m.cfg.Addr:
		dead()
	default:
		m.challenge(peer, alive, dead)
	}
}

// checkNeighbour looks at a node that offers nothing of this one's, but may share its host.
func (m *Machine) checkNeighbour(other listing, buried bool) {
	if unit := m.overlap(other, true); unit != "" {
		m.owed = fmt.Sprintf("node %q may still have a lease on %s", other.Name, unit)
		if other.Silent && !buried {
			m.challenge(peerAt(other.Contact), func(*wire.Welcome) {}, func() { m.bury(other) })
		}
	}
	offers := slices.ContainsFunc(other.Units, func(run *wire.UnitRun) bool { return !run.Stranded })
	if offers && !buried && m.own != nil && !m.own.host.Part && strings.EqualFold(other.Host, m.own.host.Name) {
		m.sharePart()
	}
}

func (m *Machine) overlook(p Peer) {
	m.harmless = append(m.harmless[max(0, len(m.harmless)+1-maxBuried):], p)
}

// challenge asks a node that clashes with this one whether it is alive.
func (m *Machine) challenge(other Peer, alive func(*wire.Welcome), dead func()) {
	if slices.Contains(m.challenged, other) {
		return
	}
	m.challenged = append(m.challenged, other)
	over := func() { m.challenged = slices.DeleteFunc(m.challenged, func(p Peer) bool { return p == other }) }
	m.run(&errand{
		to: other, frame: m.greeting, patience: challengePatience,
		answered: func(l letter) bool {
			over()
			alive(l.GetWelcome())
			return true
		},
		failed: func() {
			over()
			dead()
		},
	})
}

// face settles things with a clashing node that has answered. One of them is refused: the
// one not yet admitted, or else the newer.
func (m *Machine) face(other Peer, why string, w *wire.Welcome) {
	if w != nil && m.yieldsTo(w) {
		err := fmt.Errorf("%w: node %q at %s is alive and %s", ErrDuplicate, other.Name, other.Addr, why)
		m.notice(Refused, slog.LevelError, err.Error(), err)
		m.depart(err, w.Store != m.identity.Store, func(error) {})
		return
	}
	if m.overlook(other); w.GetAdmitted() && w.Boot != m.boot && m.standing != departed {
		m.quarantine(fmt.Sprintf("node %q, which %s, was a member too and may have granted leases", other.Name, why))
	}
}

func (m *Machine) yieldsTo(w *wire.Welcome) bool {
	id := m.identity
	switch {
	case w.Boot == m.boot || m.standing == departed:
		return false
	case w.Store == id.Store || w.Left: // which would never learn of the clash
		return true
	case w.Admitted != id.Admitted:
		return w.Admitted
	}
	return w.Since < id.Since || w.Since == id.Since && w.Store < id.Store
}

// maxBuried bounds the predecessors that a node remembers having dealt with.
const maxBuried = 64

// bury deals with a silent node that had this one's name or resources and another
// store. Its leases are unknown, so they are waited out (rule 6); once that is on
// disk, it comes off the rosters.
func (m *Machine) bury(ghost listing) {
	if m.standing == departed {
		return
	}
	m.buried = append(m.buried[max(0, len(m.buried)-maxBuried+2):], ghost.keys()...)
	why := fmt.Sprintf("the roster knew node %q with another store, whose leases may still be running", ghost.Name)
	m.ledger.Disown() // whatever this store has granted may overlap them
	m.identity.Heir = true
	m.inherit(ghost)
	m.quarantine(why)
	m.enterNames()
	var strike func()
	strike = func() {
		// Its units must never go unclaimed, nor be off the roster before this node is on it.
		if m.standing < joined || m.stranded && m.standing != departed && slices.ContainsFunc(m.names, unsettled) {
			m.after(&timer{}, stitchRetry, strike)
			return
		}
		m.strike(ghost, func(err error) {
			if err != nil && m.standing != departed {
				m.after(&timer{}, stitchEvery, strike)
			}
		})
	}
	m.whenDurable(m.saveIdentity(), strike)
}

// keys returns the keys that a member has in the tree of names.
func (l listing) keys() []atlas.Key {
	storeID := binary.BigEndian.Uint64(l.Key[12:])
	keys := []atlas.Key{nameKey(l.Name, l.Name, storeID)}
	if l.Host != "" && !strings.EqualFold(l.Host, l.Name) {
		keys = append(keys, nameKey(l.Host, l.Name, storeID))
	}
	return keys
}
