package faults_test

// These are of units that pass from one node to another while they are leased. The stage's
// checker watches for a second grant.

import (
	"errors"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
)

// partOfBox returns some of the GPUs of one host.
func partOfBox(indexes ...int) *codec.Host {
	h := codec.NewHost("box", codec.GPUs(len(indexes), nil))
	for i, index := range indexes {
		h.Vnodes[0].Units[i].Index = index
	}
	h.Part = true
	return &h
}

func (s *stage) join(name string, h *codec.Host) *sim.Node {
	n, err := s.Add(sim.NodeConfig{Name: name, Host: h, Strategy: guided.New(), CommitTime: time.Millisecond, Join: []overlay.Addr{"n0"}})
	if err != nil {
		s.Fatal(err)
	}
	s.RunFor(10 * time.Second)
	return n
}

func (s *stage) wantNoGPU(n *sim.Node, when string) {
	if s.Helper(); s.ask(n, "1 gpu", overlay.Ask{Mode: overlay.Reserve, Wait: 10 * time.Second}).Err == nil {
		s.Errorf("%s, a GPU was granted", when)
	}
}

func TestANodeThatHasLeftKeepsTheUnitsThatItStillRenews(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(2)...)
	old := s.join("old", partOfBox(0))
	s.reserve(s.Nodes()[0], "1 gpu", time.Minute)
	old.Leave(nil)
	s.RunFor(10 * time.Second)
	s.join("new", partOfBox(0))
	s.RunFor(overlay.DefaultMaxTerm + time.Minute)
	s.wantNoGPU(s.Nodes()[1], "after any quarantine")
}

func TestAUnitPassesToAnotherNodeOnlyOnceItsLeasesHaveEnded(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(2)...)
	a, b := s.Nodes()[0], s.Nodes()[1]
	first := s.join("first", partOfBox(0, 1))
	lease := s.reserve(a, "2 gpu", time.Minute)
	s.restart(first, func(c *sim.NodeConfig) { c.Host = partOfBox(0) })
	s.RunFor(20 * time.Second)
	s.join("early", partOfBox(1))
	s.wantNoGPU(b, "while both are leased")
	a.Release(lease, nil)
	s.RunFor(20 * time.Second)
	s.join("late", partOfBox(1))
	s.reserve(b, "2 gpu", time.Minute)
}

func TestANewUnitIsNotGrantedUntilAClashHasBeenLookedFor(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(6)...)
	s.join("p", partOfBox(0))
	s.reserve(s.Nodes()[0], "1 gpu", time.Minute)
	grower := s.join("q", partOfBox(2))
	s.reserve(s.Nodes()[0], "1 gpu", time.Minute)
	grower.SetHost(*partOfBox(0, 2), nil)
	s.wantNoGPU(grower, "with both leased")
}

func TestNothingIsAdoptedFromAStoreThatHasBeenSucceeded(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(3)...)
	a, b, owner := s.Nodes()[0], s.Nodes()[1], s.join("box", partOfBox(0))
	lease := s.reserve(a, "1 gpu", time.Minute)
	var first sim.NodeConfig
	s.restart(owner, func(c *sim.NodeConfig) { first, c.Store = *c, nil }) // as if its disk were not mounted
	s.RunFor(overlay.DefaultMaxTerm + time.Minute)
	s.wantGPU(b, nil, "after the quarantine")
	s.restart(owner, func(c *sim.NodeConfig) { c.Store = first.Store })
	if err := s.adopt(a, lease); !errors.Is(err, overlay.ErrLost) {
		t.Errorf("the adoption ended with %v", err)
	}
}
