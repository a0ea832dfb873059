package strategytest

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"testing"
	"time"

	"github.com/gohard/go-hard/overlay"
)

// Options says what a strategy claims. The zero Options suits one that may give up.
type Options struct {
	// Complete claims that on a sound network the strategy finds whatever fits, and
	// refuses the rest as busy or unsatisfiable, never as incomplete.
	Complete bool

	// Settle is how long the strategy needs to take in a change of members or of
	// hardware. Zero is 5 seconds. Even before then it may say nothing untrue.
	Settle time.Duration

	// MaxIdle is how many messages and ticks an idle agent may have in a second, on
	// average. Zero is 20.
	MaxIdle float64

	// MaxStored is how many bytes an agent may keep in its store. Zero is 64 KiB.
	MaxStored int

	// Systems is how many random systems are compared with brute force. Zero is 25.
	Systems int

	// Seed chooses the systems, the requests and the faults.
	Seed uint64
}

// Run runs every check as a subtest.
func Run(t *testing.T, strategy overlay.Strategy, o Options) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := try(c.run, strategy, o); err != nil {
				t.Errorf("strategy %s, with Seed %d: %v", strategy.Name(), o.Seed, err)
			}
		})
	}
}

var checks = []struct {
	name string
	run  func(*trial) error
}{
	{"Finds", checkFinds}, {"Refuses", checkRefuses}, {"Oracle", checkOracle}, {"SharedHost", checkSharedHost},
	{"Exclusive", checkExclusive}, {"Holds", checkHolds}, {"Cancel", checkCancel}, {"Determinism", checkDeterminism},
	{"Loss", checkLoss}, {"Duplication", checkDuplication}, {"Garbage", checkGarbage},
	{"DeadNodes", checkDeadNodes}, {"Restart", checkRestart}, {"Newcomer", checkNewcomer}, {"Inventory", checkInventory},
	{"IdleTraffic", checkIdleTraffic}, {"Storage", checkStorage},
}

func try(check func(*trial) error, strategy overlay.Strategy, o Options) (err error) {
	o.Settle, o.MaxIdle = cmp.Or(o.Settle, 5*time.Second), cmp.Or(o.MaxIdle, 20)
	o.MaxStored, o.Systems = cmp.Or(o.MaxStored, 64<<10), cmp.Or(o.Systems, 25)
	t := &trial{Options: o, spy: &spy{Strategy: strategy}}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if err = check(t); t.Cluster != nil {
		err = errors.Join(err, t.err)
	}
	return err
}
