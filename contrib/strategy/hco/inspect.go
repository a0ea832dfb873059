package hco

import (
	"github.com/gohard/go-hard/contrib/internal/hcoview"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

var _ hcoview.Agent = (*agent)(nil)

func (a *agent) View() hcoview.View {
	v := hcoview.View{Placed: a.placed, Cluster: a.cluster(a.id), Successor: a.successor().Name, Descriptors: a.stored(), Unanswered: a.unanswered}
	for _, c := range a.neighbours() {
		v.Neighbours = append(v.Neighbours, c.Name)
	}
	return v
}

func (*agent) PurposeOf(msg overlay.Message) hcoview.Purpose {
	var m wire.Message
	if m.UnmarshalVT(msg.Body) != nil {
		return hcoview.Upkeep
	}
	switch {
	case m.GetLookup() != nil, m.GetListing() != nil, len(msg.Riders) > 0:
		return hcoview.Discovery
	case m.GetReport() != nil, len(m.GetToken().GetDescriptors()) > 0:
		return hcoview.Reporting
	case m.GetToken() != nil:
		return hcoview.Circulating
	case m.GetAsk() != nil, m.GetAnswer() != nil:
		return hcoview.Asking
	}
	return hcoview.Upkeep
}
