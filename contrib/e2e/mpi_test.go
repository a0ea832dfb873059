//go:build linux && mpi

package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/mpi"
)

var world *mpi.World

// MPI is started only under .ci/mpi, which gives its launcher a network of its own.
func init() {
	underMPI = func(m *testing.M) (code int, ran bool) {
		if os.Getenv("HARD_TEST_MPI") == "" {
			return 0, false
		}
		if err := runRank(m); err != nil {
			fmt.Println(err)
			return 1, true
		}
		return 0, true
	}
}

// runRank has rank 1 own the GPUs while rank 0 runs the tests.
func runRank(m *testing.M) (err error) {
	if world, err = mpi.Init(); err != nil {
		return err
	}
	if world.Rank() == 1 {
		owners, err := openMembers(channels(), "", 2, "g0", "g1")
		err = errors.Join(err, world.Barrier(), world.Barrier())
		closeAll(owners)
		return errors.Join(err, world.Close())
	}
	if err = world.Barrier(); err == nil && m.Run() != 0 {
		err = errors.New("the tests failed")
	}
	return errors.Join(err, world.Barrier(), world.Close())
}

// channels puts each node on the rank's next channel.
func channels() listener {
	channel := -1
	return func(string) (adapters.Transport, error) {
		channel++
		return world.Listen(channel)
	}
}

func TestScenarioOverMPI(t *testing.T) {
	if world == nil {
		t.Skip("this needs two ranks: run .ci/mpi")
	}
	play(t, channels(), "1")
}
