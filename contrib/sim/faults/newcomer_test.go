package faults_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
)

// tagged returns a host of one of two sorts, which lie apart in the tree of places.
func tagged(name string, sort int) codec.Host {
	h := sortOfHost(name, 3*(sort%2))
	h.Labels = codec.Labels{"tag": name}
	return h
}

func twoSorts(t *testing.T, size int) *stage {
	hosts := make([]codec.Host, size)
	for i := range hosts {
		hosts[i] = tagged(fmt.Sprint("n", i), i)
	}
	return newStage(t, 1, hosts...)
}

func (s *stage) joinThrough(host codec.Host, door *sim.Node) *sim.Node {
	n, err := s.Add(sim.NodeConfig{Host: &host, Strategy: guided.New(), CommitTime: time.Millisecond, Join: []overlay.Addr{door.Addr()}})
	if err != nil {
		s.Fatal(err)
	}
	return n
}

func (s *stage) await(what string, happened func() bool) {
	s.Helper()
	if ok, err := s.World.Run(s.Context(), time.Minute, happened); !ok {
		s.Fatalf("waited in vain for %s: %v", what, err)
	}
}

func (s *stage) seek(from, sought *sim.Node) error {
	return s.ask(from, fmt.Sprintf("1 core(tag = %s)", sought.Name()), overlay.Ask{Mode: overlay.Find}).Err
}

// Whoever answers in its stead has not heard of the newcomer yet.
func TestANewcomerIsNotDeniedWhileAHeadIsSilent(t *testing.T) {
	const size = 4
	for silent := range size {
		for sort := range 3 {
			s := twoSorts(t, size)
			host := tagged("new", sort)
			if sort == 2 { // a branch of its own
				host.Attributes = codec.Attributes{codec.KeyISA: codec.Text("riscv64")}
			}
			newcomer := s.joinThrough(host, s.Nodes()[silent])
			s.await("the newcomer", newcomer.Joined)
			s.meddle = dropFrom(s.Nodes()[silent])
			if err := s.seek(s.Nodes()[(silent+1)%size], newcomer); errors.Is(err, overlay.ErrUnsatisfiable) {
				t.Errorf("with n%d silent and a newcomer of sort %d: %v", silent, sort, err)
			}
		}
	}
}

// The root's stored rows are older than the newcomer, which the head of its own sort knows.
func TestANewcomerIsFoundThroughARootThatHasJustRestarted(t *testing.T) {
	const size = 6
	for i := range size {
		s := twoSorts(t, size)
		restarted, asker := s.Nodes()[i], s.Nodes()[(i+2)%size]
		newcomer := s.joinThrough(tagged("new", i+1), s.Nodes()[(i+1)%size])
		s.await("the newcomer", newcomer.Joined)
		s.meddle = func(p sim.Packet, usual []time.Duration) []time.Duration {
			if p.To == restarted.Index() && p.From != asker.Index() {
				return []time.Duration{200 * time.Millisecond}
			}
			return usual
		}
		s.restart(restarted, nil)
		if err := s.seek(asker, newcomer); err != nil {
			t.Errorf("after a restart of n%d: %v", i, err)
		}
	}
}

// It is admitted, and then hears from nobody for so long that it starts a tree of places by itself.
func TestANewcomerThatIsCutOffBeforeItHasAPlaceComesBack(t *testing.T) {
	const size = 4
	alone := 0
	for cutAfter := 4 * time.Millisecond; cutAfter < 24*time.Millisecond; cutAfter += time.Millisecond {
		for _, name := range []string{"new", "other", "third"} { // which decides who is whose parent
			s := twoSorts(t, size)
			host := codec.NewHost(name, codec.GPUs(1, nil))
			n := s.joinThrough(host, s.Nodes()[1])
			if s.RunFor(cutAfter); n.Joined() {
				continue
			}
			s.meddle = func(p sim.Packet, usual []time.Duration) []time.Duration {
				if p.From == n.Index() || p.To == n.Index() {
					return nil
				}
				return usual
			}
			if s.RunFor(3 * time.Minute); !n.Joined() {
				continue
			}
			alone++
			lease := s.wantGPU(n, nil, "on its own").Lease
			s.meddle = nil
			s.RunFor(time.Minute)
			for _, member := range s.Nodes()[:size] {
				s.wantGPU(member, overlay.ErrBusy, "after the cut")
				if err := s.seek(n, member); err != nil {
					t.Errorf("%s, cut off after %v: %v", name, cutAfter, err)
				}
			}
			n.Release(lease, func(overlay.Result) {})
			s.RunFor(time.Second)
			s.wantGPU(s.Nodes()[0], nil, "after the release")
		}
	}
	if alone == 0 {
		t.Error("no newcomer was cut off between its admission and its place")
	}
}

// It has lost its store. It is told of a host of its own sort that has just died, and files that only
// once it has given up waiting for it.
func TestANodeThatRestartsHalfwayInDoesNotTakeItsRowsForTheWholeCluster(t *testing.T) {
	for _, seedless := range []bool{false, true} {
		for after := time.Second / 4; after < 4*time.Second; after += time.Second / 2 {
			s := twoSorts(t, 3)
			dead, door, n := s.Nodes()[0], s.Nodes()[1], s.Nodes()[2]
			s.Latency = 100 * time.Millisecond // so its rows fall due to be saved while it waits
			admitted := false                  // as it is when it learns of its old store
			s.Observe(sim.Observer{Notice: func(from *sim.Node, _ overlay.Notice) { admitted = admitted || from == n }})
			s.restart(n, func(cfg *sim.NodeConfig) { cfg.Store, cfg.WriteBehind = nil, time.Millisecond })
			s.await("its admission", func() bool { return admitted })
			dead.Crash()
			s.RunFor(after)
			s.meddle = dropFrom(n)
			s.restart(n, func(cfg *sim.NodeConfig) {
				if cfg.Join = []overlay.Addr{door.Addr()}; seedless {
					cfg.Join = nil
				}
			})
			s.RunFor(10 * time.Second)
			if err := s.seek(n, dead); !errors.Is(err, overlay.ErrIncomplete) {
				t.Errorf("restarted after %v, seedless %v: %v", after, seedless, err)
			}
			s.meddle = nil
			s.await("its joining", n.Joined)
		}
	}
}
