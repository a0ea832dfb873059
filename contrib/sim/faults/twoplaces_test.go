package faults_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/paper"
)

// A host that becomes of another sort has two places until its store has its new units. A walk that is
// sent to it as the head of its old region goes on from its new place, and passes that region by.
func TestAWalkDeniesNoHostWhileAHeadHasTwoPlaces(t *testing.T) {
	const size = 4
	for _, strategy := range []func(paper.Options) overlay.Strategy{paper.HARD3, paper.HARD2, paper.BRW2} {
		for moving := range size {
			s := newStage(t, 1)
			name := strategy(paper.Options{}).Name()
			for i := range size {
				cfg := sim.NodeConfig{Host: new(tagged(fmt.Sprint("n", i), i)), Strategy: strategy(paper.Options{}), CommitTime: time.Millisecond}
				if i > 0 {
					cfg.Join = []overlay.Addr{"n0"}
				}
				if i == moving {
					cfg.CommitTime = 8 * time.Second
				}
				if _, err := s.Add(cfg); err != nil {
					t.Fatal(err)
				}
			}
			s.RunFor(time.Minute)
			mover, behind := s.Nodes()[moving], s.Nodes()[(moving+2)%size]
			host := tagged(mover.Name(), moving+1)
			host.Vnodes = append(host.Vnodes, codec.GPUs(1, nil))
			mover.SetHost(host, func(overlay.Result) {})
			for range 10 {
				s.RunFor(time.Second)
				if err := s.seek(s.Nodes()[(moving+1)%size], behind); errors.Is(err, overlay.ErrUnsatisfiable) {
					t.Errorf("%s, while %s moves: %v", name, mover.Name(), err)
					break
				}
			}
		}
	}
}
