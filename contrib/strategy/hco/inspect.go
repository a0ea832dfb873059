package hco

import (
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// A View is what an experiment can see of one node.
type View struct {
	Placed      bool     // it has a place on the ring
	Cluster     uint64   // its cubical index; always 0 under Sword
	Successor   string   // the next node on the ring, or itself
	Neighbours  []string // the nodes that it routes through
	Descriptors int      // in its directories
	Unanswered  int      // lookups of its own that it has given up on, in all
}

// Inspect describes an agent that one of this package's strategies started, and returns
// the zero View for any other. It must not be called while the agent's machine runs.
func Inspect(of overlay.Agent) View {
	a, ok := of.(*agent)
	if !ok {
		return View{}
	}
	v := View{Placed: a.placed, Cluster: a.cluster(a.id), Successor: a.successor().Name, Descriptors: a.stored(), Unanswered: a.unanswered}
	for _, c := range a.neighbours() {
		v.Neighbours = append(v.Neighbours, c.Name)
	}
	return v
}

// A Purpose is what a message is for.
type Purpose uint8

// The purposes.
const (
	Upkeep      Purpose = iota // of the overlay, or unreadable
	Reporting                  // descriptors on their way, alone or on a token without requests
	Discovery                  // a lookup, its answer, or a token with requests
	Asking                     // between an origin and an owner
	Circulating                // a token that carries nothing
)

// PurposeOf says what a message between this package's agents is for.
func PurposeOf(msg overlay.Message) Purpose {
	var m wire.Message
	if m.UnmarshalVT(msg.Body) != nil {
		return Upkeep
	}
	switch {
	case m.GetLookup() != nil, m.GetListing() != nil, len(msg.Riders) > 0:
		return Discovery
	case m.GetReport() != nil, len(m.GetToken().GetDescriptors()) > 0:
		return Reporting
	case m.GetToken() != nil:
		return Circulating
	case m.GetAsk() != nil, m.GetAnswer() != nil:
		return Asking
	}
	return Upkeep
}
