package roster

// This file finds a member by its name.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// MaxHops ends a frame's travels while rows disagree. It must be small, since a network that
// repeats frames multiplies one at every hop of a loop.
const MaxHops = 20

const locatePatience = 8 * time.Second

// Lookup returns the frame that has a member locate a name for its sender.
func Lookup(name string) *wire.Frame {
	key := nameKey(name, "", 0)
	return &wire.Frame{Body: &wire.Frame_Locate{Locate: &wire.Locate{Tree: wire.Tree_TREE_NAMES, Key: key[:]}}}
}

// Found returns the listings in a reply that have a name, or a host of that name. If there are
// none, the error matches rpc.ErrNotFound.
func Found(name string, reply *wire.Located) (found []Listing, err error) {
	for _, w := range reply.GetListings() {
		if c, ok := atlas.ParseContact(w.Contact); ok {
			l := listingOf(atlas.Member{Contact: c, Card: w.Card})
			if strings.EqualFold(l.Name, name) || strings.EqualFold(l.Card.Host, name) {
				found = append(found, l)
			}
		}
	}
	if len(found) == 0 {
		err = fmt.Errorf("host %q was %w on the roster", name, rpc.ErrNotFound)
	}
	return found, err
}

// Present returns the listings that no live one has replaced. A dead store's stays on the roster
// while it is waited out, and there is no point in calling it.
func Present(all []Listing) []Listing {
	return slices.DeleteFunc(slices.Clone(all), func(l Listing) bool {
		return l.Silent && slices.ContainsFunc(all, func(o Listing) bool { return !o.Silent && o.Name == l.Name })
	})
}

// Locate finds the nodes that have a name, or that offer a host of that name.
func (r *Roster) Locate(name string, done func([]Listing, error)) {
	r.route(Lookup(name).GetLocate(), func(reply *wire.Located, err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(Found(name, reply))
		}
	})
}

// Addresses finds where the node of a name may be. A node that has come back with another store has
// two listings, and the dead one may pass for live until its neighbours next report.
func (r *Roster) Addresses(node string, done func([]rpc.Addr)) {
	r.Locate(node, func(found []Listing, _ error) {
		var addrs []rpc.Addr
		for _, l := range Present(found) {
			if addr := rpc.Addr(l.Addr); l.Name == node && !slices.Contains(addrs, addr) {
				addrs = append(addrs, addr)
			}
		}
		done(addrs)
	})
}

// Follow sends a call to the next address that its node may have.
func (r *Roster) Follow(c *rpc.Call) {
	tried := c.To.Addr
	r.Addresses(c.To.Name, func(addrs []rpc.Addr) {
		if len(addrs) > 0 {
			c.To.Addr = addrs[(slices.Index(addrs, tried)+1)%len(addrs)]
		}
	})
}

// route sends a Locate on its way. It is repeated from here, and answered from wherever it ends.
func (r *Roster) route(msg *wire.Locate, done func(*wire.Located, error)) {
	if r.rpc.Overloaded() {
		done(nil, rpc.ErrOverloaded)
		return
	}
	self := r.rpc.Self().Addr
	msg.ReplyTo, msg.Hops = string(self), 1
	r.rpc.Start(&rpc.Call{
		To: rpc.Peer{Addr: self}, Patience: locatePatience, MaxGap: time.Second,
		Frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Locate{Locate: msg}} },
		Answered: func(m rpc.Message) bool {
			done(m.GetLocated(), m.Err())
			return true
		},
		Failed: func() { done(nil, fmt.Errorf("the cluster %w", rpc.ErrSilent)) },
	})
}

// OnLocate passes a Locate on towards its key, or answers it.
func (r *Roster) OnLocate(m rpc.Message, msg *wire.Locate) {
	key, ok := atlas.ParseKey(msg.GetKey())
	maps := r.mapsOf(msg.GetTree())
	switch asked := msg.GetHops() == 0 || m.Access < rpc.MemberAccess; {
	case asked && r.standing == departed:
		r.rpc.ReplyDeparted(m)
	case !ok || len(maps) == 0 || msg.Hops > MaxHops:
	case asked: // by a client, which only this node can answer
		r.route(&wire.Locate{Tree: msg.Tree, Key: msg.Key}, func(reply *wire.Located, err error) {
			if err != nil {
				r.rpc.ReplyDone(m, err)
			} else {
				r.rpc.Reply(m, &wire.Frame{Body: &wire.Frame_Located{Located: reply}})
			}
		})
	default:
		a := keyed(maps, msg.Via)
		if a == nil {
			a = maps[0]
		}
		if a.Steady() { // otherwise it will be asked again
			r.hop(m, msg, a, key)
		}
	}
}

func (r *Roster) hop(m rpc.Message, msg *wire.Locate, a *atlas.Map, key atlas.Key) {
	reply := &wire.Located{}
	if !msg.Forget {
		for _, member := range kinOf(a, key) {
			reply.Listings = append(reply.Listings, &wire.Listing{Contact: member.Wire(), Card: member.Card})
		}
	}
	if next, ok := a.Authority(key, int(m.Attempt)); ok && len(reply.Listings) == 0 {
		if via, passed := atlas.ParseKey(msg.Via); passed && !nearer(key, next.Key, via) {
			return // it was for a member that is not at this address now, and will be asked again
		}
		onward := &wire.Locate{
			Tree: msg.Tree, Key: msg.Key, Forget: msg.Forget, Whole: msg.Whole, Card: msg.Card, ReplyTo: msg.ReplyTo, Hops: msg.Hops + 1, Via: next.Key[:],
		}
		r.rpc.Doubt(rpc.Addr(next.Addr), m.Attempt)
		r.rpc.Send(PeerAt(next).Route(), spans.Scope{}, &wire.Frame{Call: m.Call, Attempt: m.Attempt, Body: &wire.Frame_Locate{Locate: onward}})
		return
	}
	if msg.Card != 0 && !a.Settled() {
		return // until then its cards may be of any age, and it will be asked again
	}
	if msg.Forget {
		reply.Removed = r.remove(a, key, msg)
	}
	m.Back = rpc.Route{Addr: rpc.Addr(msg.ReplyTo)}
	r.rpc.Reply(m, &wire.Frame{Body: &wire.Frame_Located{Located: reply}})
}

// nearer reports whether one member is further along the way to a key than another. The way leads
// down to those that share more of the key, or else up to lesser ones, so it has no loop.
func nearer(key, one, other atlas.Key) bool {
	more := key.Shared(one) - key.Shared(other)
	return more > 0 || more == 0 && one.Less(other)
}

// kinOf lists the members that a map knows to list the same name as a key.
func kinOf(a *atlas.Map, key atlas.Key) (kin []atlas.Member) {
	row := a.Own(nameDigits)
	if a.Self().Key.Shared(key) < nameDigits {
		b, ok := a.Toward(key)
		if !ok {
			return nil
		}
		row = b.Row
	}
	for _, member := range row.Members {
		if member.Key.Shared(key) >= nameDigits {
			kin = append(kin, member)
		}
	}
	return kin
}
