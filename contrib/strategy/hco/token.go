package hco

// This file is the cluster token. It starts at the primary node, goes to the first node,
// and follows the cycle back. What it collects after passing the directory node is
// delivered on a second lap.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// maxRiders bounds the requests on a token. What finds no room is routed by itself.
	maxRiders = 256

	// lateRounds is how long after a token a node stops counting on the next.
	lateRounds = 2
)

type carrier struct {
	unsent   []*wire.Descriptor
	tokenDue time.Duration // by when the next should have come
}

func (a *agent) expectsToken() bool { return a.now() < a.tokenDue }

// circulate has the primary node start a token.
func (a *agent) circulate() {
	if !a.placed || !a.primary() {
		return
	}
	a.after(circulating, a.Round)
	if a.clustered(a.predecessor()) && a.predecessor().id < a.id {
		a.startLap(&wire.Token{}, nil)
	}
}

func (a *agent) startLap(t *wire.Token, riders []overlay.SubQuery) {
	a.route(letter{Message: &wire.Message{Route: a.toFirst(), Body: &wire.Message_Token{Token: t}}, riders: riders})
}

// onToken ends a token that has strayed backwards, which might otherwise go round for ever.
func (a *agent) onToken(t *wire.Token, riders []overlay.SubQuery, strayed bool) {
	if !a.placed || a.NoToken || len(t.Descriptors) > maxReport || len(riders) > maxRiders {
		return
	}
	riders = slices.Clone(riders)
	if !t.SecondLap {
		a.tokenDue = a.now() + lateRounds*a.Round
		t.Descriptors, a.unsent = append(t.Descriptors, a.unsent...), nil
		riders = append(riders, a.board()...)
	}
	riders = a.unload(t, riders)
	room, seats := maxReport, maxRiders
	if strayed || t.SecondLap && a.primary() {
		room, seats = 0, 0
	}
	t.Descriptors, riders = a.spill(t.Descriptors, room, riders, seats)
	switch empty := len(t.Descriptors)+len(riders) == 0; {
	case empty && (strayed || t.SecondLap || a.primary()):
	case a.primary():
		t.SecondLap = true
		a.startLap(t, riders)
	default:
		a.transmit(a.successor().Peer, letter{Message: &wire.Message{Body: &wire.Message_Token{Token: t}}, riders: riders})
	}
}

// unload takes from a token what this is the directory node for, and returns the other riders.
func (a *agent) unload(t *wire.Token, riders []overlay.SubQuery) []overlay.SubQuery {
	mine := map[codec.Kind]bool{}
	directs := func(kind codec.Kind) bool {
		if _, known := mine[kind]; !known {
			mine[kind] = a.directs(kind)
		}
		return mine[kind]
	}
	t.Descriptors = slices.DeleteFunc(t.Descriptors, func(d *wire.Descriptor) bool {
		if directs(codec.Kind(d.Kind)) {
			a.store(d)
			return true
		}
		return false
	})
	riders = slices.DeleteFunc(riders, func(sq overlay.SubQuery) bool {
		if directs(sq.Kind()) {
			a.requests = append(a.requests, request{sq, firstLookup(sq)})
			return true
		}
		return false
	})
	a.allocate()
	return riders
}

// spill routes by itself whatever a token has no room for, and returns the rest.
func (a *agent) spill(descriptors []*wire.Descriptor, room int, riders []overlay.SubQuery, seats int) ([]*wire.Descriptor, []overlay.SubQuery) {
	room, seats = min(room, len(descriptors)), min(seats, len(riders))
	a.insertEach(descriptors[room:])
	for _, sq := range riders[seats:] {
		lookup := firstLookup(sq)
		lookup.Probe = true
		a.route(letter{Message: &wire.Message{Route: a.home(sq.Kind()), Body: &wire.Message_Lookup{Lookup: lookup}}, sq: sq})
	}
	return descriptors[:room], riders[:seats]
}
