package main

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
)

// Regulars is a strategy that goes back to the owners that served it last, and asks
// everyone else only if they have too little.
type Regulars struct{}

const (
	maxRegulars = 2
	patience    = 200 * time.Millisecond

	// A message's body is one of these words.
	ask    = "ask"
	answer = "answer"
)

// Name is what the members of a cluster must agree on.
func (Regulars) Name() string { return "regulars" }

// Start makes one node's agent, with what it had learnt.
func (Regulars) Start(env *overlay.Env) overlay.Agent {
	a := &agent{env: env}
	for _, value := range env.Stored() {
		if json.Unmarshal(value, &a.regulars) != nil {
			a.regulars = nil // they can be learnt again
		}
	}
	return a
}

type agent struct {
	env      *overlay.Env
	regulars []overlay.Peer // the latest last
	searches []*search      // a slice, since the order of a map would differ between runs
}

type search struct {
	sq      overlay.SubQuery
	awaited []overlay.Peer
	found   int64
	due     time.Duration
}

func (a *agent) Search(sq overlay.SubQuery) {
	// In a later round, what the regulars had did not fit.
	if len(a.regulars) == 0 || sq.Round() > 0 || sq.Wanted() == overlay.Everything {
		a.env.Sweep(sq.ID(), a.learn)
		return
	}
	s := &search{sq: sq, awaited: slices.Clone(a.regulars), due: a.env.Now().Mono + patience}
	a.searches = append(a.searches, s)
	a.env.WakeAt(s.due)
	for _, peer := range a.regulars {
		hop := overlay.Hop{Tier: codec.TierAggregate, Event: "Ask", To: peer.Name, Why: "it served before"}
		a.env.Send(peer, overlay.Message{SubQuery: a.env.Hop(sq, hop), Body: []byte(ask)})
	}
}

func (a *agent) Cancel(id overlay.SearchID) {
	a.searches = slices.DeleteFunc(a.searches, func(s *search) bool { return s.sq.ID() == id })
}

func (a *agent) Receive(from overlay.Peer, msg overlay.Message) {
	switch {
	case !msg.SubQuery.Valid():
	case string(msg.Body) == ask:
		reply := overlay.Message{SubQuery: msg.SubQuery, Body: []byte(answer)}
		if offer, ok := a.env.Offer(msg.SubQuery, msg.SubQuery.Wanted()); ok {
			reply.Offers = append(reply.Offers, offer)
		}
		a.env.Send(from, reply)
	case string(msg.Body) == answer:
		a.onAnswer(from, msg)
	}
}

func (a *agent) onAnswer(from overlay.Peer, msg overlay.Message) {
	id := msg.SubQuery.ID()
	var portions int64
	for _, offer := range msg.Offers {
		a.env.Deliver(id, offer) // even if the search is over, so that its hold is given back
		portions += offer.Portions()
	}
	at := slices.IndexFunc(a.searches, func(s *search) bool { return s.sq.ID() == id && slices.Contains(s.awaited, from) })
	if at < 0 {
		return // late, or repeated
	}
	s := a.searches[at]
	s.awaited = slices.DeleteFunc(s.awaited, func(p overlay.Peer) bool { return p == from })
	if s.found += portions; s.found >= s.sq.Wanted() {
		a.Cancel(id)
		a.env.Finish(id, overlay.Enough)
	} else if len(s.awaited) == 0 {
		a.askEveryone(s)
	}
}

// askEveryone hands a search to the overlay, which finishes it truthfully.
func (a *agent) askEveryone(s *search) {
	a.Cancel(s.sq.ID())
	a.env.Sweep(s.sq.ID(), a.learn)
}

func (a *agent) Tick() {
	for len(a.searches) > 0 && a.searches[0].due <= a.env.Now().Mono {
		a.askEveryone(a.searches[0])
	}
	if len(a.searches) > 0 {
		a.env.WakeAt(a.searches[0].due)
	}
}

func (a *agent) Changed(overlay.Change) {}

func (a *agent) learn(offer overlay.Offer) {
	if offer.Portions()+offer.Spare() == 0 || slices.Contains(a.regulars, offer.Owner()) {
		return
	}
	a.regulars = append(a.regulars[max(0, len(a.regulars)+1-maxRegulars):], offer.Owner())
	a.env.Save("regulars", func() []byte {
		value, _ := json.Marshal(a.regulars) // strings always encode
		return value
	})
}
