//go:build linux

package e2e_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/internal/claim"
)

// takeTurn waits until no other test on this machine has a workstation, since they all
// describe the same CPUs and GPUs. The turn lasts until the test ends.
func takeTurn(t *testing.T) {
	turn := new(claim.Set)
	t.Cleanup(func() { turn.Close() })
	for taken := true; taken; {
		err := turn.Take("hard.test.workstation")
		if taken = errors.Is(err, claim.ErrTaken); taken {
			time.Sleep(50 * time.Millisecond)
		} else {
			check(t, err)
		}
	}
}

func TestRunKeepsApartTheLeasesOfTwoNodes(t *testing.T) {
	t.Parallel()
	w := newWorkstation(t)
	twin := w.start("serve", "--system", "host.des", "--name", "twin", "--listen", "127.0.0.1:0", "--data", "twin").await(`ready: twin at (\S+)\n`)
	hold := func(request string) *runJob {
		j := w.start("run", request, "--", "sh", "-c", "echo started; read x")
		j.await("started")
		return j
	}
	first := hold("2 core + 2 gpu")
	for request, what := range map[string]string{"1 core": "CPU", "0.5 core": "CPU", "1 gpu": "GPU"} {
		w.start("run", request, "--join", twin, "--timeout", "2s", "--", "true").exits(4, what, "in use under another lease")
	}
	second := w.start("run", "2 core + 2 gpu", "--join", twin, "--wait", "1m", "--", "true")
	first.send("\n").exits(0)
	second.exits(0)

	for range 4 { // fractions still share
		hold("0.5 core + 0.5 gpu")
	}
}
