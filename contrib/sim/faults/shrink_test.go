package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// A holder adopts its own lease again by the first handle, and gives back all that one owner has, in either
// order, while the frames to one of the owners are slow. The stage's checker watches for a second grant.
func TestAnAdoptionDoesNotBringBackWhatWasShrunk(t *testing.T) {
	for name, c := range map[string]struct {
		adoptAt, shrinkAt time.Duration
		slow              int
	}{
		"the adoption is slow": {0, 100 * time.Millisecond, 1},
		"the shrinking is":     {6 * time.Second, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 1, codec.NewHost("a", codec.GPUs(1, nil)), codec.NewHost("b", codec.GPUs(1, nil)), codec.NewHost("holder", codec.Cores(1, nil)))
			holder := s.Nodes()[2]
			lease := s.ask(holder, "2 gpu", overlay.Ask{Mode: overlay.Reserve, Term: 5 * time.Minute}).Lease
			given := lease.Resources[:1]
			delay, until := []time.Duration{7 * time.Second, time.Second}[c.slow], s.Now()+5500*time.Millisecond
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if p.From == holder.Index() && p.To == c.slow && p.At < until {
					return []time.Duration{delay}
				}
				return delays
			}
			s.After(c.shrinkAt, func() {
				holder.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Shrink(now, lease.ID, given) }, nil)
			})
			var adopted overlay.Result
			s.After(c.adoptAt, func() {
				holder.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Adopt(now, lease.Handle()) }, func(r overlay.Result) { adopted = r })
			})
			s.RunFor(15 * time.Second)
			if adopted.Lease == nil || slices.ContainsFunc(adopted.Lease.Resources, func(r overlay.Resource) bool { return r.ID == given[0].ID }) {
				t.Errorf("the adoption gave %+v", adopted)
			}
			s.wantGPU(s.Nodes()[1], nil, "after the shrinking")
		})
	}
}

// The owner's GPUs change places while they are leased, so each id comes to name another device.
func TestShrinkingGivesBackTheDeviceThatWasMeant(t *testing.T) {
	numbered := func(devices ...string) codec.Host {
		h := codec.NewHost("owner", codec.GPUs(len(devices), nil))
		for i, device := range devices {
			h.Vnodes[0].Units[i].Device = device
		}
		return h
	}
	for name, gap := range map[string]time.Duration{"before the first is acknowledged": time.Microsecond, "after it": time.Second} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 1, numbered("x", "y", "z"), codec.NewHost("holder", codec.Cores(1, nil)))
			owner, holder := s.Nodes()[0], s.Nodes()[1]
			lease := s.ask(holder, "3 gpu", overlay.Ask{Mode: overlay.Reserve, Term: 5 * time.Minute}).Lease
			owner.SetHost(numbered("x", "z", "y"), nil)
			s.RunFor(5 * time.Second)

			var given []string
			s.Observe(sim.Observer{Lease: func(_ *sim.Node, l overlay.Lease) {
				if slices.ContainsFunc(l.Resources, func(r overlay.Resource) bool { return slices.Contains(given, r.Device) }) {
					t.Errorf("having given back %v, the holder has %v", given, l.Resources)
				}
			}})
			for _, r := range lease.Resources[:2] {
				given = append(given, r.Device)
				holder.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call {
					return m.Shrink(now, lease.ID, []overlay.Resource{r})
				}, nil)
				s.RunFor(gap)
			}
			s.RunFor(time.Second)
			free := s.ask(holder, "2 gpu", overlay.Ask{Mode: overlay.Find})
			if free.Err != nil || slices.ContainsFunc(free.Answer.Resources, func(r overlay.Resource) bool { return !slices.Contains(given, r.Device) }) {
				t.Errorf("%v were given back, and what is free is %+v, %v", given, free.Answer, free.Err)
			}
		})
	}
}
