package faults_test

// These are of units that pass from one node to another while they are leased. The stage's
// checker watches for a second grant.

import (
	"errors"
	"fmt"
	"math/rand/v2"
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

func (s *stage) start(name string, h *codec.Host) *sim.Node {
	n, err := s.Add(sim.NodeConfig{Name: name, Host: h, Strategy: guided.New(), CommitTime: time.Millisecond, Join: []overlay.Addr{"n0"}})
	if err != nil {
		s.Fatal(err)
	}
	return n
}

func (s *stage) join(name string, h *codec.Host) *sim.Node {
	n := s.start(name, h)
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
	for _, c := range []struct {
		name string
		left *codec.Host
	}{{"first", partOfBox(0)}, {"first", nil}, {"box", nil}} {
		s := newStage(t, 1, oneCoreHosts(2)...)
		a, b := s.Nodes()[0], s.Nodes()[1]
		first := s.join(c.name, partOfBox(0, 1))
		lease := s.reserve(a, "2 gpu", time.Minute)
		s.restart(first, func(cfg *sim.NodeConfig) { cfg.Host = c.left })
		s.RunFor(20 * time.Second)
		second := s.join("second", partOfBox(1))
		s.RunFor(2 * overlay.DefaultMaxTerm)
		s.wantNoGPU(b, "while both are leased")
		a.Release(lease, nil)
		s.RunFor(20 * time.Second)
		if r := s.ask(second, "1 gpu", overlay.Ask{Mode: overlay.Reserve, Local: true}); r.Err != nil {
			t.Errorf("%s with %v: after the release: %v", c.name, c.left, r.Err)
		}
	}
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

func TestANodeThatGainsALeasedUnitDoesNotGrantIt(t *testing.T) {
	plain := func(s *stage) *sim.Node { return s.join("newer", partOfBox(1)) }
	for name, c := range map[string]struct {
		join   func(*stage) *sim.Node
		before func(newer *sim.Node)
		after  time.Duration
	}{
		"from a dead node":       {plain, (*sim.Node).Crash, 40 * time.Second},
		"from one that has left": {plain, func(n *sim.Node) { n.Leave(nil) }, overlay.DefaultMaxTerm + time.Minute},
		"from one that it once refused": {func(s *stage) *sim.Node {
			n := s.join("newer", partOfBox(0))
			s.restart(n, func(c *sim.NodeConfig) { c.Host = partOfBox(1) })
			s.RunFor(30 * time.Second)
			return n
		}, func(*sim.Node) {}, 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 1, oneCoreHosts(4)...)
			older, newer := s.join("older", partOfBox(0)), c.join(s)
			s.reserve(s.Nodes()[0], "2 gpu", 5*time.Minute)
			c.before(newer)
			s.RunFor(10 * time.Second)
			older.SetHost(*partOfBox(0, 1), nil)
			s.RunFor(c.after)
			s.wantNoGPU(s.Nodes()[1], "with both leased")
		})
	}
}

func TestADuplicateCostsNothingToANodeThatOnceChanged(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(4)...)
	owner := s.join("owner", partOfBox(0))
	owner.SetHost(*partOfBox(0, 1), nil)
	s.RunFor(10 * time.Second)
	holder := s.Nodes()[0]
	lease := s.follow(holder, s.reserve(holder, "1 gpu", time.Minute))
	duplicate, err := s.Add(sim.NodeConfig{Name: "duplicate", Host: partOfBox(0), Strategy: guided.New(), Join: []overlay.Addr{"n0"}})
	if err != nil {
		t.Fatal(err)
	}
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == owner.Index() && p.To == duplicate.Index() { // so it dies listed, and not yet refused
			return nil
		}
		return delays
	}
	s.RunFor(time.Second)
	duplicate.Crash()
	s.RunFor(2 * time.Minute)
	s.wantValid(holder, lease, "after the duplicate has died")
	s.wantGPU(holder, nil, "then")
}

func TestOfANodeAndItsHeirOnlyOneStaysWhenItComesBack(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(2)...)
	first := s.join("first", partOfBox(0))
	first.Crash()
	s.join("heir", partOfBox(0))
	s.RunFor(time.Minute)
	s.restart(first, nil)
	s.RunFor(overlay.DefaultMaxTerm + 10*time.Minute)
	s.reserve(s.Nodes()[0], "1 gpu", time.Minute)
	s.wantNoGPU(s.Nodes()[1], "while the only GPU is leased")
}

func TestALongDeadLeaseCostsAnHeirNothing(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(2)...)
	a, b := s.Nodes()[0], s.Nodes()[1]
	first := s.join("first", partOfBox(0, 1))
	dead := s.reserve(a, "2 gpu", time.Minute)
	first.Crash()
	heir := s.join("heir", partOfBox(1))
	s.RunFor(overlay.DefaultMaxTerm + time.Minute)
	s.restart(heir, nil)
	s.RunFor(time.Minute)
	live := s.follow(b, s.reserve(b, "1 gpu", time.Minute))
	s.restart(first, func(c *sim.NodeConfig) { c.Host = partOfBox(0) })
	if err := s.adopt(a, dead); !errors.Is(err, overlay.ErrLost) {
		t.Errorf("the adoption of the dead lease ended with %v", err)
	}
	s.RunFor(2 * time.Minute)
	s.wantValid(b, live, "after the first node came back without that GPU")
	s.wantGPU(a, nil, "then")
}

func TestAHostsFormerNameIsFreeOnceItsLeasesHaveEnded(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(4)...)
	holder, first := s.Nodes()[0], s.join("first", partOfBox(0))
	lease := s.reserve(holder, "1 gpu", time.Minute)
	renamed := partOfBox(0)
	renamed.Name = "crate"
	for range 2 { // the second start has only its store to tell it of the former name
		s.restart(first, func(c *sim.NodeConfig) { c.Host = renamed })
		s.RunFor(2 * time.Minute)
	}
	s.join("early", partOfBox(0))
	s.wantNoGPU(holder, "while box/gpu/0 is leased")
	holder.Release(lease, nil)
	s.RunFor(2 * time.Minute)
	s.join("second", partOfBox(0))
	if r := s.ask(holder, "2 gpu", overlay.Ask{Mode: overlay.Reserve}); r.Err != nil {
		t.Errorf("after the release: %v", r.Err)
	}
}

func TestWhatAnHeirDoesNotTakeIsWaitedOutToo(t *testing.T) {
	lose := func(left *codec.Host) func(*stage, *sim.Node) *sim.Node {
		return func(s *stage, first *sim.Node) *sim.Node {
			s.restart(first, func(c *sim.NodeConfig) { c.Host, c.Store = left, nil })
			return first
		}
	}
	for name, succeed := range map[string]func(s *stage, first *sim.Node) (heir *sim.Node){
		"with another name": func(s *stage, first *sim.Node) *sim.Node {
			first.Crash()
			return s.join("heir", partOfBox(0))
		},
		"that lost its store":          lose(partOfBox(0)),
		"that lost its store and host": lose(nil),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 1, oneCoreHosts(4)...)
			first := s.join("first", partOfBox(0, 1))
			s.reserve(s.Nodes()[0], "2 gpu", overlay.DefaultMaxTerm)
			heir := succeed(s, first)
			s.RunFor(time.Minute)
			s.restart(heir, nil)
			s.RunFor(time.Minute)
			second := s.join("second", partOfBox(1))
			s.wantNoGPU(s.Nodes()[1], "while the dead node's lease runs")
			s.RunFor(overlay.DefaultMaxTerm)
			if r := s.ask(second, "1 gpu", overlay.Ask{Mode: overlay.Reserve, Local: true}); r.Err != nil {
				t.Errorf("after the longest term: %v", r.Err)
			}
		})
	}
}

func TestAUnitThatIsDroppedInAQuarantineIsWaitedOut(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(4)...)
	first := s.join("first", partOfBox(0, 1))
	s.reserve(s.Nodes()[0], "2 gpu", overlay.DefaultMaxTerm)
	s.restart(first, func(c *sim.NodeConfig) { c.Store = nil })
	s.RunFor(time.Minute)
	first.SetHost(*partOfBox(0), nil)
	s.RunFor(time.Minute)
	s.join("second", partOfBox(1))
	s.wantNoGPU(s.Nodes()[1], "while the lost lease runs")
}

func TestADeadNodesUnitsAreNeverUnclaimedAsAnHeirTakesOver(t *testing.T) {
	for seed := range uint64(12) {
		s, random := newStage(t, seed, oneCoreHosts(4)...), rand.New(rand.NewPCG(seed, 0))
		s.join(fmt.Sprint("neighbour", seed), partOfBox(2))
		first := s.join("first", partOfBox(0, 1))
		s.reserve(s.Nodes()[0], "3 gpu", overlay.DefaultMaxTerm)
		first.Crash()
		heir := s.start("heir", partOfBox(0))
		s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
			if p.From == heir.Index() && random.IntN(2) == 0 {
				return nil
			}
			return delays
		}
		s.RunFor(2*time.Second + time.Duration(random.Int64N(int64(4*time.Second))))
		s.wantNoGPU(s.start("second", partOfBox(1)), fmt.Sprint("with seed ", seed))
	}
}
