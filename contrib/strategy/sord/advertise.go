package sord

// This file is advertisements, which a node sends when it appears or has more to offer.

import (
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// A change is looked at after advertiseDelay, by when most holds have ended, and a node
// advertises at most once in advertiseGap.
const (
	advertiseDelay = 50 * time.Millisecond
	advertiseGap   = time.Second
)

// An availability is the state of one vnode.
type availability uint8

const (
	exhausted     availability = iota
	available                  // something is free
	underutilised              // more than half is free, and its load, if known, is under a half
)

type advertising struct {
	states      []availability // by vnode, when they were last looked at
	renewed     bool           // the hardware or the links have changed since
	advertiseAt time.Duration
	quietUntil  time.Duration
}

// advertiseIn has the node look at its state after a while, and advertise if that is better
// or is news anyway.
func (a *agent) advertiseIn(delay time.Duration, news bool) {
	if a.ATTL > 0 {
		a.renewed = a.renewed || news
		a.advertiseAt = min(a.advertiseAt, max(a.now()+delay, a.quietUntil))
		a.env.WakeAt(a.advertiseAt)
	}
}

func (a *agent) tickAdvertising() {
	if a.now() < a.advertiseAt {
		if a.advertiseAt != overlay.Never {
			a.env.WakeAt(a.advertiseAt)
		}
		return
	}
	better := a.renewed
	var states []availability
	for v, free := range a.env.Free() {
		states = append(states, availabilityOf(&a.env.Host().Vnodes[v], free))
		better = better || v >= len(a.states) || states[v] > a.states[v]
	}
	if a.states, a.renewed, a.advertiseAt = states, false, overlay.Never; better {
		a.advertise()
	}
}

func availabilityOf(v *codec.Vnode, free []codec.Amount) availability {
	share := 0.0
	for _, amount := range free {
		share += float64(amount) / float64(v.Capacity()) / float64(len(free))
	}
	switch {
	case share == 0:
		return exhausted
	case share > 0.5 && v.Attributes[codec.KeyLoad].Float() < 0.5:
		return underutilised
	}
	return available
}

func (a *agent) advertise() {
	peers := a.neighbours()
	if len(peers) == 0 || a.env.Host() == nil {
		return
	}
	a.quietUntil = a.now() + advertiseGap
	ad := &wire.Advertisement{Node: wire.NodeOf(a.env.Self()), Id: a.env.Rand().Uint64(), Attl: uint32(a.ATTL), Listing: listing.Own(a.env)}
	body := wire.Encode(&wire.Sord{Body: &wire.Sord_Advertisement{Advertisement: ad}})
	for _, p := range peers {
		a.env.Send(p, overlay.Message{Body: body})
	}
}

func (a *agent) onAdvertisement(from overlay.Peer, ad *wire.Advertisement) {
	node, ok := ad.GetNode().Peer()
	if !ok || ad.Attl > maxTTL || node.Name == a.env.Self().Name {
		return
	}
	first, further := a.seen.note(flood{serial: ad.Id}, ad.Attl)
	if first {
		a.remember(node, ad.Listing)
	}
	if !further || ad.Attl <= 1 {
		return
	}
	ad.Attl--
	body := wire.Encode(&wire.Sord{Body: &wire.Sord_Advertisement{Advertisement: ad}})
	for _, p := range a.neighbours() {
		if p.Name != from.Name && p.Name != node.Name {
			a.env.Send(p, overlay.Message{Body: body})
		}
	}
}
