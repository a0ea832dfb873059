package faults_test

// These are of news that comes late to a waiter, or of a waiter.

import (
	"errors"
	"testing"
	"time"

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
