package faults_test

import (
	"errors"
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
