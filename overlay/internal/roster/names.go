package roster

// This file is the node's listing in the tree of names, and those of its kin.

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// A key in the tree of names is a hash of the name that is listed, then of the node's name, then
// the id of its store. So all who list a name are neighbours, and are called kin.
const (
	nameDigits = 16
	nameNode   = nameDigits / 2 // the byte at which the node's name begins
	nameStore  = 12             // and the store's id
)

func nameKey(listed, node string, storeID uint64) (k atlas.Key) {
	binary.BigEndian.PutUint64(k[0:], xxhash.Sum64String(strings.ToLower(listed)))
	binary.BigEndian.PutUint32(k[nameNode:], uint32(xxhash.Sum64String(node)))
	binary.BigEndian.PutUint64(k[nameStore:], storeID)
	return k
}

type listing struct {
	card         *wire.NameCard // nil until the first is published
	acknowledged bool           // as it was at the last step
	twins        []rpc.Peer
	later        *Listing

	former     map[atlas.Key][]string // its listings under hosts that it offered before, with the records of their rows
	keepFormer bool
}

// A Listing is a member's entry in the tree of names.
type Listing struct {
	atlas.Contact
	Card *wire.NameCard
	hash uint64 // of the card
}

func listingOf(member atlas.Member) Listing {
	l := Listing{member.Contact, &wire.NameCard{}, xxhash.Sum64(member.Card)}
	if l.Card.UnmarshalVT(member.Card) != nil {
		l.Card = &wire.NameCard{}
	}
	return l
}

// Store returns the id of the member's store.
func (l Listing) Store() uint64 { return binary.BigEndian.Uint64(l.Key[nameStore:]) }

// Peer returns the member's node.
func (l Listing) Peer() rpc.Peer { return PeerAt(l.Contact) }

// Overlaps reports whether the member offers a unit that another offers too.
func (l Listing) Overlaps(other Listing) bool {
	return strings.EqualFold(l.Card.Host, other.Card.Host) && units.Read(l.Card.Tenure.GetOffered()).Overlaps(units.Read(other.Card.Tenure.GetOffered()))
}

// enterNames makes the maps that list the node's name and its host's, if it lacks them.
func (r *Roster) enterNames(host string) {
	self, listed := r.rpc.Self(), []string{r.rpc.Self().Name}
	if host != "" && !strings.EqualFold(host, self.Name) && self.Addr != "" {
		listed = append(listed, host)
	}
	for i := len(r.names); i < len(listed); i++ {
		r.names = append(r.names, r.newMap(wire.Tree_TREE_NAMES, nameKey(listed[i], self.Name, r.identity.Store), nil, nil))
		if i > 0 {
			r.names[i].Introduce(string(self.Addr))
		}
	}
}

// Publish replaces what the node says of its tenure, and has that acknowledged anew.
func (r *Roster) Publish(host string, t *wire.Tenure, fence uint64) {
	if r.standing == departed && len(r.names) == 0 {
		return
	}
	r.card, r.acknowledged = &wire.NameCard{Host: host, Tenure: t, Fence: fence}, false
	if r.own != nil && strings.EqualFold(host, r.own.Name) {
		r.enterNames(host)
	}
	r.describeNames()
	if r.standing != departed {
		r.seeds.Start()
	}
}

// describeNames gives the maps the card as it now is.
func (r *Roster) describeNames() {
	if r.card == nil {
		return
	}
	place := r.placeKey()
	r.card = &wire.NameCard{Host: r.card.Host, Tenure: r.card.Tenure, Fence: r.card.Fence, Place: place[:], Seedless: r.seedless, Addr: string(r.rpc.Self().Addr)}
	encoded := wire.Encode(r.card)
	for _, a := range r.names {
		a.Describe(r.memberAt(a.Self().Key, encoded), nil, r.version())
	}
}

// Recheck has the tree of names ask its neighbours again before it acknowledges anything. They may
// have moved on while the node was paused.
func (r *Roster) Recheck() {
	for _, a := range r.names {
		a.Recheck(r.loop.Now())
	}
}

// Kin returns the listings of the other stores that have this node's name or its host's. It
// returns false while the tree is being repaired, since some may then be missing.
func (r *Roster) Kin() (kin []Listing, steady bool) {
	for _, a := range r.names {
		if !a.Steady() {
			return nil, false
		}
		for b := range a.Branches(nameDigits) {
			for _, member := range b.Members {
				if l := listingOf(member); l.Store() != r.identity.Store {
					kin = append(kin, l)
				}
			}
		}
	}
	return kin, len(r.names) > 0
}

// Twins returns, once each, the other live nodes that have been seen with this one's keys.
func (r *Roster) Twins() []rpc.Peer {
	twins := r.twins
	r.twins = nil
	return twins
}

// Later returns, once, a listing of this node's own store that is of a later edition than it has published.
func (r *Roster) Later() (Listing, bool) {
	l := r.later
	if l == nil {
		return Listing{}, false
	}
	r.later = nil
	return *l, true
}

// KeepFormerNames says whether a lease may still bear the name of a host that the node offered before.
func (r *Roster) KeepFormerNames(keep bool) { r.keepFormer = keep }

// HasFormerNames reports whether the node is listed under a host that it no longer offers.
func (r *Roster) HasFormerNames() bool { return len(r.former) > 0 }

// unlistFormer frees the names of hosts that the node offered before, once no lease can bear them.
func (r *Roster) unlistFormer() {
	if r.keepFormer {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.former), func(a, b atlas.Key) int { return bytes.Compare(a[:], b[:]) }) {
		r.route(&wire.Locate{Tree: wire.Tree_TREE_NAMES, Key: key[:], Forget: true}, func(_ *wire.Located, err error) {
			if err != nil {
				return // the next stitch tries again
			}
			for _, record := range r.former[key] {
				r.journal.Save(store.Record{Table: atlasTable, Key: record})
			}
			delete(r.former, key)
		})
	}
}
