package faults_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

const gpuAndFPGA = "1 gpu + 1 fpga"

// twoOwners returns a stage with a GPU on its first node, an FPGA on its second, and two that ask.
func twoOwners(t *testing.T, seed uint64) (s *stage, a, b *sim.Node) {
	s = newStage(t, seed, codec.NewHost("g", codec.GPUs(1, nil)), codec.NewHost("f", codec.Units("fpga", 1, nil)),
		codec.NewHost("a", codec.Cores(1, nil)), codec.NewHost("b", codec.Cores(1, nil)))
	return s, s.Nodes()[2], s.Nodes()[3]
}

func TestSeveralOwnersGrantInOneRound(t *testing.T) {
	s, a, _ := twoOwners(t, 1)
	began := s.Now()
	r := s.ask(a, gpuAndFPGA, overlay.Ask{Mode: overlay.Reserve})
	// There and back, and one commit.
	if took := s.Now() - began; r.Err != nil || r.Answer.Messages != 4 || took != 3*time.Millisecond {
		t.Errorf("got %+v, %v after %v; want 4 messages in 3ms", r.Answer, r.Err, took)
	}
}

func TestAPledgeIsNotHeardOfBeforeItIsDurable(t *testing.T) {
	s, a, _ := twoOwners(t, 1)
	if err := s.Nodes()[0].Restart(func(cfg *sim.NodeConfig) { cfg.CommitTime = 50 * time.Millisecond }); err != nil {
		t.Fatal(err)
	}
	s.RunFor(10 * time.Second)
	began := s.Now()
	if r := s.ask(a, gpuAndFPGA, overlay.Ask{Mode: overlay.Reserve}); r.Err != nil || s.Now()-began < 50*time.Millisecond {
		t.Errorf("got %v after %v, but a commit takes 50ms", r.Err, s.Now()-began)
	}
}

func TestARefusedRequestKeepsNoPledge(t *testing.T) {
	s, a, b := twoOwners(t, 1)
	s.ask(b, "1 fpga", overlay.Ask{Mode: overlay.Reserve})
	var refusal *overlay.Refusal
	if r := s.ask(a, gpuAndFPGA, overlay.Ask{Mode: overlay.Reserve}); !errors.Is(r.Err, overlay.ErrBusy) || !errors.As(r.Err, &refusal) {
		t.Fatalf("got %v, want busy", r.Err)
	}
	if slices.ContainsFunc(refusal.BlockedBy, func(b overlay.Blocker) bool { return b.Host == "g" }) {
		t.Errorf("it is said to be in its own way: %v", refusal)
	}
	s.wantGPU(b, nil, "after the refusal")
}

func TestAPledgeThatArrivesLateOrTwiceIsUndoneUnlessItIsInTheLease(t *testing.T) {
	s, a, b := twoOwners(t, 1)
	s.meddle = func(_ sim.Packet, delays []time.Duration) []time.Duration { return append(delays, time.Second) }
	lease := s.ask(a, gpuAndFPGA, overlay.Ask{Mode: overlay.Reserve}).Lease
	s.RunFor(3 * time.Second)
	s.meddle = nil
	s.wantGPU(b, overlay.ErrBusy, "after the copies")
	a.Release(lease, func(overlay.Result) {})
	s.RunFor(5 * time.Second)

	a.Cancel(a.Ask(overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(gpuAndFPGA)}, nil))
	s.RunFor(10 * time.Millisecond)
	if s.Nodes()[0].Crash(); s.ask(b, "1 fpga", overlay.Ask{Mode: overlay.Reserve}).Err != nil {
		t.Error("a cancelled request kept its pledge")
	}
}

var forAMinute = overlay.Ask{Mode: overlay.Reserve, Term: time.Minute}

func TestARequestThatIsRunTwiceCannotUndoItsOwnLease(t *testing.T) {
	s, member, b := twoOwners(t, 1)
	client, err := s.Add(sim.NodeConfig{Name: "c", Client: true, Join: []overlay.Addr{member.Addr()}})
	if err != nil {
		t.Fatal(err)
	}
	s.RunFor(2 * time.Second)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == client.Index() && p.Cause != 0 {
			return append(delays, 5*time.Second)
		}
		return delays
	}
	if err := errors.Join(s.ask(client, gpuAndFPGA, forAMinute).Err, member.Restart(nil)); err != nil {
		t.Fatal(err)
	}
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == 1 && p.Cause != 0 { // so the second run is refused
			return nil
		}
		return delays
	}
	s.RunFor(8 * time.Second)
	s.wantGPU(b, overlay.ErrBusy, "after the second run")
}

func TestARequestIsNotInItsOwnWayWhileADiskIsSlow(t *testing.T) {
	for _, request := range []string{gpuAndFPGA, "1 gpu"} {
		for _, commit := range []time.Duration{120 * time.Millisecond, 600 * time.Millisecond} {
			s, a, _ := twoOwners(t, 1)
			if err := s.Nodes()[0].Restart(func(cfg *sim.NodeConfig) { cfg.CommitTime = commit }); err != nil {
				t.Fatal(err)
			}
			s.RunFor(10 * time.Second)
			for range 12 { // it learns that searches are quick
				s.ask(a, "1 fpga", overlay.Ask{})
			}
			if r := s.ask(a, request, forAMinute); r.Err != nil {
				t.Errorf("%s, with commits of %v: %v", request, commit, r.Err)
			}
		}
	}
}

func TestAnyOneFrameMayBeLost(t *testing.T) {
	hosts := []codec.Host{codec.NewHost("a", codec.Units("fpga", 1, nil))}
	for i := range 20 {
		hosts = append(hosts, codec.NewHost(fmt.Sprint("g", i), codec.GPUs(1, nil)))
	}
	for _, request := range []string{"1 gpu", "4 gpu", "2 gpu + 1 gpu + 1 fpga"} {
		s := newStage(t, 1, hosts...)
		for lose := 1; lose < 14; lose++ {
			a, sent := s.Nodes()[0], 0
			s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
				if p.Cause != 0 {
					if sent++; sent == lose {
						return nil
					}
				}
				return delays
			}
			for _, request := range []string{request, "20 gpu"} { // the second shows that nothing was left behind
				r := s.ask(a, request, overlay.Ask{Mode: overlay.Reserve, Term: time.Hour})
				if r.Err != nil {
					t.Fatalf("%s, after losing frame %d: %v", request, lose, r.Err)
				}
				s.meddle = nil
				a.Release(r.Lease, func(overlay.Result) {})
				s.RunFor(5 * time.Second)
			}
		}
	}
}

func TestAPledgeWhoseUndoingIsLostIsWaitedFor(t *testing.T) {
	s, a, _ := twoOwners(t, 1)
	lapse, lost := s.Now()+time.Second, false
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		switch {
		case p.Cause == 0:
		case p.From == 1 && s.Now() < lapse:
			delays[0] = lapse + 5*time.Millisecond - s.Now()
		case p.From == a.Index() && p.To == 0 && s.Now() >= lapse && !lost:
			lost = true
			return nil
		}
		return delays
	}
	s.Latency = 100 * time.Microsecond
	if r := s.ask(a, gpuAndFPGA, forAMinute); r.Err != nil || !lost {
		t.Errorf("got %v; a frame was lost: %v", r.Err, lost)
	}
}

// Each rival is near one owner, so each is pledged half. At the greater distances, owners have
// stopped doubting the pledges by the time that anybody asks.
func TestOfTwoRivalsWithHalfThePledgesEachOneWinsWhole(t *testing.T) {
	for _, far := range []time.Duration{2, 20, 70, 150, 300} {
		s, a, b := twoOwners(t, uint64(far))
		s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
			if p.From%2 != p.To%2 {
				delays[0] = far * time.Millisecond
			}
			return delays
		}
		s.RunFor(10 * time.Second)
		var won int
		for _, n := range []*sim.Node{a, b} {
			n.Ask(overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(gpuAndFPGA)}, func(r overlay.Result) {
				if r.Err == nil {
					won++
				}
			})
		}
		if s.RunFor(15 * time.Second); won != 1 {
			t.Errorf("%d ms apart: %d won", far, won)
		}
	}
}
