package faults_test

// These are of news that comes late to a waiter, or of a waiter.

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

func TestALateCopyOfAClientsRequestPreemptsNothing(t *testing.T) {
	s, _, a, b := oneGPU(t)
	c := s.client("c", a)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == c.Index() && p.Cause != 0 {
			return append(delays, 15*time.Second)
		}
		return delays
	}
	served := s.take(c, "1 gpu", overlay.Ask{})
	s.meddle = nil
	s.release(c, served.Lease)
	s.restart(a, nil)
	e, victim := s.watchEvictions(), s.takeAll(b, yielding(0, 0), "1 gpu")
	s.RunFor(20 * time.Second)
	s.wantVictims(e, victim)
	s.wantGranted(s.submit(c, "1 gpu", overlay.Ask{}, 0), time.Second, "a new request for the member's earlier run")
}

func TestAPlaceThatIsOnlyKeptPreemptsNothing(t *testing.T) {
	s, _, a, b := oneGPU(t)
	c, first := s.client("c", a), s.take(b, "1 gpu", overlay.Ask{})
	w := s.wait(c, "1 gpu", overlay.Ask{})
	s.RunFor(3 * time.Second) // so that it is stored
	a.Crash()
	c.Pause()
	s.RunFor(15 * time.Second)
	s.release(b, first.Lease)
	e, victim := s.watchEvictions(), s.takeAll(b, yielding(0, 0), "1 gpu")
	s.restart(a, nil)
	s.RunFor(3 * time.Second)
	s.wantVictims(e, victim)
	c.Resume()
	s.wantGranted(w, 2*time.Second, "the waiter of a client that has returned")
}

func TestAGrantThatIsPreemptedOnItsWayWaitsAgain(t *testing.T) {
	s, owner, a, b := oneGPU(t)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == owner.Index() && p.To == a.Index() && p.Cause != 0 {
			delays[0] = 400 * time.Millisecond // so that it is confirmed by a renewal, which is the notice
		}
		return delays
	}
	ask := yielding(0, 0)
	ask.Term = 700 * time.Millisecond
	for after := time.Duration(0); after < 2*time.Second; after += 100 * time.Millisecond {
		victim := s.submit(a, "1 gpu", ask, time.Second)
		s.RunFor(after)
		s.submit(b, "1 gpu", overlay.Ask{}, time.Second)
		s.wantGranted(victim, time.Minute, "the victim")
		if left := victim.Lease.Deadline - a.Now().Mono + s.Now() - victim.at; left < 5*time.Millisecond {
			t.Fatalf("with a waiter %v behind it, it was given a lease with %v left", after, left)
		}
		s.RunFor(10 * time.Second)
	}
}

func TestAWaitForWhatNoHostHasIsNotBusyThoughItsHeadHearsOfItLate(t *testing.T) {
	for lost := 1500 * time.Millisecond; lost < 2500*time.Millisecond; lost += 100 * time.Millisecond {
		for nth := range 4 {
			s := newStage(t, 1, oneCoreHosts(3)...)
			root, n := s.rootNode(), s.Nodes()[0]
			if n == root {
				n = s.Nodes()[1]
			}
			s.take(root, "3 core", overlay.Ask{})
			s.wait(root, "1 core", overlay.Ask{})
			s.RunFor(5 * time.Second)
			from, back := s.Now()+lost, 0
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				switch {
				case p.From == n.Index() && (p.Cause != 0 || s.Now() < from): // its searches, and its filing for a time
					return nil
				case p.To == n.Index() && s.Now() >= from:
					if back++; back != nth+1 { // of the head's answers, only one arrives
						return nil
					}
				}
				return delays
			}
			w := s.submit(n, "4 core", overlay.Ask{Wait: 2700 * time.Millisecond}, 0)
			if s.RunFor(10 * time.Second); !w.ended || errors.Is(w.Err, overlay.ErrBusy) {
				t.Fatalf("with its frames lost for %v: ended %v, with %v", lost, w.ended, w.Err)
			}
		}
	}
}

func TestALateCopyDoesNotReviveAWaiterThatItsMemberHasForgotten(t *testing.T) {
	for how, forget := range map[string]func(s *stage, c *sim.Node, w *waiter, free func()){
		"its client died": func(s *stage, c *sim.Node, _ *waiter, free func()) {
			c.Crash()
			s.RunFor(5 * time.Second)
			free()
		},
		"its withdrawal was lost": func(s *stage, c *sim.Node, w *waiter, free func()) {
			s.meddle = dropFrom(c)
			c.Cancel(w.id)
			s.RunFor(time.Millisecond)
			size := 0
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if size == 0 && p.From == c.Index() { // the first repeat of the withdrawal
					size = p.Size
				}
				if p.From == c.Index() && p.Size == size {
					return nil
				}
				return delays
			}
			s.RunFor(5 * time.Second)
			free()
		},
		"it was crowded out": func(s *stage, c *sim.Node, w *waiter, free func()) {
			free()
			s.wantGranted(w, time.Second, "the waiter")
			s.release(c, w.Lease)
			for range 1100 {
				s.ask(c, "1 core", overlay.Ask{Mode: overlay.Find})
			}
		},
	} {
		t.Run(how, func(t *testing.T) {
			s, _, a, b := oneGPU(t)
			c, first, due := s.client("c", a), s.take(b, "1 gpu", overlay.Ask{}), s.Now()+time.Minute
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if p.From == c.Index() && p.Cause != 0 {
					return append(delays, time.Minute)
				}
				return delays
			}
			w := s.wait(c, "1 gpu", overlay.Ask{})
			s.meddle = nil
			forget(s, c, w, func() { s.release(b, first.Lease) })
			e, victim := s.watchEvictions(), s.takeAll(b, yielding(0, 0), "1 gpu")
			if s.Now() >= due {
				t.Fatal("the copy came too soon")
			}
			s.RunFor(time.Minute)
			s.wantVictims(e, victim)
		})
	}
}

func TestAWaiterThatIsCancelledOnItsWayLeavesTheQueueThoughItsWithdrawalIsLost(t *testing.T) {
	s, _, a, b := oneGPU(t)
	c := s.client("c", a)
	s.take(b, "1 gpu", overlay.Ask{})
	s.wait(c, "1 gpu", overlay.Ask{})
	w, size := s.submit(c, "1 gpu", overlay.Ask{}, 0), 0
	s.RunFor(time.Millisecond / 2)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if size == 0 && p.From == c.Index() {
			size = p.Size
		}
		if p.From == c.Index() && (p.Size == size || p.Size == size+2) { // a repeat has its number too
			return nil
		}
		return delays
	}
	c.Cancel(w.id)
	s.RunFor(5 * time.Second)
	if waiters := s.queue(b); len(waiters) != 1 {
		t.Fatalf("%d wait, want only the one that was not cancelled", len(waiters))
	}
}

func TestAHeadThatHasBeenReplacedPreemptsNothing(t *testing.T) {
	s := newStage(t, 1, hostsOf(4, 1, 2)...)
	root := s.rootNode()
	root.Crash()
	s.RunFor(20 * time.Second)
	deputy := s.rootNode()
	others := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *sim.Node) bool { return n == root || n == deputy })
	owner, other := others[0], others[1]
	gpus := func(n int) string { return fmt.Sprintf("%d gpu(host = %s)", n, owner.Name()) }
	s.take(owner, gpus(1), overlay.Ask{})
	e, victim := s.watchEvictions(), s.takeAll(owner, yielding(0, 0), gpus(1))
	s.wait(other, gpus(2), overlay.Ask{})
	behind := s.wait(owner, gpus(1), overlay.Ask{})
	s.restart(root, nil)
	until := s.Now() + 2*time.Second
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		switch {
		case p.To != deputy.Index() || s.Now() >= until:
		case p.From == owner.Index():
			return nil
		case p.From == other.Index():
			delays[0] = 3 * time.Second
		}
		return delays
	}
	s.RunFor(2 * time.Second)
	owner.Cancel(behind.id)
	s.wantVictims(e, victim)
	s.RunFor(15 * time.Second)
	s.wantVictims(e, victim)
}

func TestAWaiterDoesNotInheritABusyFromBeforeItsHardwareWasRemoved(t *testing.T) {
	for _, searched := range []bool{true, false} {
		s := newStage(t, 1, hostsOf(3, 1, 1)...)
		root := s.rootNode()
		others := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *sim.Node) bool { return n == root })
		owner, n := others[0], others[1]
		s.take(root, "3 gpu", overlay.Ask{})
		if !searched { // the line then has only its head's word
			s.wait(root, "1 gpu", overlay.Ask{})
		}
		s.wait(n, "3 gpu", overlay.Ask{})
		s.RunFor(4 * time.Second)
		s.sever(owner.Index(), root.Index())
		owner.SetHost(codec.NewHost(owner.Name(), codec.Cores(1, nil)), nil)
		s.RunFor(50 * time.Millisecond)
		if !searched {
			s.cut(owner)
		}
		w := s.submit(n, "3 gpu", overlay.Ask{Wait: 300 * time.Millisecond}, 0)
		if s.RunFor(4 * time.Second); !w.ended || errors.Is(w.Err, overlay.ErrBusy) {
			t.Errorf("in a line that had searched (%v): ended %v, with %v", searched, w.ended, w.Err)
		}
	}
}

func TestAShortWaitInALineThatMovesEndsOnTime(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(3)...)
	n := s.Nodes()[1]
	for range 1500 {
		s.submit(n, "1 core", overlay.Ask{}, 20*time.Millisecond)
	}
	s.RunFor(4 * time.Second)
	for range 10 {
		w := s.submit(n, "1 core", overlay.Ask{Wait: 200 * time.Millisecond}, 0)
		if s.RunFor(250 * time.Millisecond); !errors.Is(w.Err, overlay.ErrBusy) {
			t.Fatalf("ended %v, with %v", w.ended, w.Err)
		}
	}
}

func TestTheRootOfManyRegionsRepeatsADoubtThatIsLost(t *testing.T) {
	s := newStage(t, 1, oneCoreHosts(110)...)
	root := s.rootNode()
	s.take(root, "110 core", overlay.Ask{})
	s.wait(root, "1 core", overlay.Ask{})
	s.RunFor(5 * time.Second)
	for _, n := range s.Nodes()[100:] { // some are in another region than the root
		until := s.Now() + 2500*time.Millisecond
		s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
			if p.From == root.Index() && p.To == n.Index() && s.Now() < until {
				return nil
			}
			return delays
		}
		w := s.submit(n, "2 core same host", overlay.Ask{}, 0)
		if s.RunFor(5 * time.Second); !errors.Is(w.Err, overlay.ErrUnsatisfiable) {
			t.Fatalf("at %s: ended %v, with %v", n.Name(), w.ended, w.Err)
		}
	}
}
