package faults_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// A stale strategy sends every search to one node, as a table that is out of date would.
type stale struct{ owner overlay.Peer }

func (stale) Name() string { return "stale" }

func (s stale) Start(env *overlay.Env) overlay.Agent { return staleAgent{env: env, owner: s.owner} }

type staleAgent struct {
	env   *overlay.Env
	owner overlay.Peer
}

func (a staleAgent) Search(sq overlay.SubQuery) { a.env.Send(a.owner, overlay.Message{SubQuery: sq}) }

func (a staleAgent) Receive(from overlay.Peer, msg overlay.Message) {
	if a.env.Self() == a.owner {
		offer, _ := a.env.Offer(msg.SubQuery, 1)
		a.env.Send(from, overlay.Message{SubQuery: msg.SubQuery, Offers: []overlay.Offer{offer}})
		return
	}
	for _, offer := range msg.Offers {
		a.env.Deliver(msg.SubQuery.ID(), offer)
	}
	a.env.Finish(msg.SubQuery.ID(), overlay.Covered)
}

func (staleAgent) Cancel(overlay.SearchID) {}
func (staleAgent) Changed(overlay.Change)  {}
func (staleAgent) Tick()                   {}

func TestAFarewellThatIsLateDoesNotRemoveANodeThatIsBack(t *testing.T) {
	const size = 3
	for leaving := range size {
		for _, late := range []time.Duration{4 * time.Second, 10 * time.Second} {
			s := twoSorts(t, size)
			n, left := s.Nodes()[leaving], false
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if p.From == n.Index() {
					return []time.Duration{late}
				}
				return delays
			}
			n.Leave(func(overlay.Result) { left = true })
			s.await("its leaving", func() bool { return left })
			s.meddle = nil
			n.Crash()
			s.restart(n, func(cfg *sim.NodeConfig) { cfg.Join = []overlay.Addr{s.Nodes()[(leaving+1)%size].Addr()} })
			s.await("its return", n.Joined)
			for end := s.Now() + late + time.Second; s.Now() < end; s.RunFor(100 * time.Millisecond) {
				for _, asker := range s.Nodes() {
					if got := s.do(asker, (*overlay.Machine).Status).Status.Nodes; len(got) != size {
						t.Fatalf("with the farewell of %s late by %v, %s finds %d members", n.Name(), late, asker.Name(), len(got))
					}
				}
			}
		}
	}
}

func TestWhatANodeThatHasLeftStillHasIsNotBusy(t *testing.T) {
	s, owner, a, _ := oneGPU(t)
	for _, n := range s.Nodes() {
		n.Crash()
	}
	for _, n := range s.Nodes() {
		if err := n.Restart(func(cfg *sim.NodeConfig) { cfg.Strategy = stale{overlay.Peer{Name: owner.Name(), Addr: owner.Addr()}} }); err != nil {
			t.Fatal(err)
		}
	}
	s.RunFor(10 * time.Second)
	if r := s.ask(a, "1 gpu", overlay.Ask{}); r.Err != nil {
		t.Fatal(r.Err)
	}
	owner.Leave(func(overlay.Result) {})
	s.RunFor(10 * time.Second)
	if r := s.ask(a, "1 gpu", overlay.Ask{}); !errors.Is(r.Err, overlay.ErrUnsatisfiable) {
		t.Errorf("got %v", r.Err)
	}
}
