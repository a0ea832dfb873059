package faults_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// eachMember runs a test with each member of some new clusters as the one that goes out.
func eachMember(t *testing.T, name string, sizes []int, test func(s *stage, out *sim.Node)) {
	for _, size := range sizes {
		for i := range size {
			t.Run(fmt.Sprintf("%s/n%d of %d", name, i, size), func(t *testing.T) {
				s := newStage(t, 1, oneCoreHosts(size)...)
				test(s, s.Nodes()[i])
			})
		}
	}
}

// bringBack restarts a member, and has the members look for it from the moment that it has joined.
func (s *stage) bringBack(out *sim.Node) {
	if err := out.Restart(nil); err != nil {
		s.Fatal(err)
	}
	if _, err := s.World.Run(s.Context(), time.Minute, out.Joined); err != nil {
		s.Fatal(err)
	}
	for joined := s.Now(); s.Now() < joined+3*time.Second; s.RunFor(50 * time.Millisecond) {
		for _, n := range s.Nodes() {
			if r := s.ask(n, fmt.Sprint(len(s.Nodes()), " core"), overlay.Ask{Mode: overlay.Find}); r.Err != nil {
				s.Fatalf("at %s, %v after %s joined: %v", n.Name(), s.Now()-joined, out.Name(), r.Err)
			}
		}
	}
}

func TestALateFarewellDoesNotRemoveAMemberThatIsBack(t *testing.T) {
	for _, late := range []time.Duration{2 * time.Millisecond, 10 * time.Millisecond, time.Second} {
		eachMember(t, late.String(), []int{2, 4}, func(s *stage, out *sim.Node) {
			back := s.Now() + 400*time.Millisecond
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if p.From == out.Index() && p.At < back {
					return append(delays, back+late-p.At)
				}
				return delays
			}
			out.Leave(nil)
			s.RunFor(back - s.Now())
			out.Crash()
			s.bringBack(out)
		})
	}
}

func TestAMemberThatIsBackWithAnEarlierClockIsOnTheRosterWhenItJoins(t *testing.T) {
	eachMember(t, "leaves", []int{2, 4}, func(s *stage, out *sim.Node) {
		out.Leave(nil)
		s.RunFor(time.Second)
		out.Crash()
		out.JumpWall(-2 * time.Second)
		s.bringBack(out)
	})
}

// The other's calls on it have gone unanswered, and it returns just before they are given up.
func TestAMemberThatIsBackIsNotSilentForCallsThatItMissed(t *testing.T) {
	for away := 2 * time.Second; away < 5*time.Second; away += 200 * time.Millisecond {
		eachMember(t, away.String(), []int{2}, func(s *stage, out *sim.Node) {
			out.Crash()
			s.RunFor(away)
			s.bringBack(out)
		})
	}
}
