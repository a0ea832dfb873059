//go:build linux

package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// A tenure is one lease's time on one whole unit, as its holder saw it.
type tenure struct {
	unit, lease string
	fence       uint64

	asked, granted time.Time

	// until is when the holder began to release it, or else the last expiry that it was
	// promised. So an owner that forgets a lease is caught even if the holder hears of it.
	until time.Time
}

type history struct {
	mu      sync.Mutex
	tenures []tenure
}

func (h *history) add(t tenure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tenures = append(h.tenures, t)
}

// addReply adds a lease that the command printed, and that is being given up now.
func (h *history) addReply(t *testing.T, r reply, asked, granted time.Time) {
	for _, resource := range r.Resources {
		fence, err := strconv.ParseUint(resource.Fence, 10, 64)
		if err != nil {
			t.Error(err)
		}
		h.add(tenure{resource.ID, r.LeaseID, fence, asked, granted, earlier(time.Now(), r.Expires)})
	}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// An event is the start or the end of a tenure.
type event struct {
	tenure
	ends bool
}

type unitState struct {
	holder string
	fence  uint64
}

// fencedLock is what each unit must behave as: it has one holder at a time, and each has a
// higher fence than the one before.
var fencedLock = porcupine.Model{
	Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
		byUnit := map[string][]porcupine.Operation{}
		for _, op := range all {
			unit := op.Input.(event).unit
			byUnit[unit] = append(byUnit[unit], op)
		}
		return slices.Collect(maps.Values(byUnit))
	},
	Init: func() any { return unitState{} },
	Step: func(state, input, _ any) (bool, any) {
		s, e := state.(unitState), input.(event)
		if e.ends {
			return s.holder == e.lease, unitState{fence: s.fence}
		}
		return s.holder == "" && e.fence > s.fence, unitState{e.lease, e.fence}
	},
	DescribeOperation: func(input, _ any) string {
		e := input.(event)
		return fmt.Sprintf("%s: lease %s, fence %d, ends %t", e.unit, e.lease, e.fence, e.ends)
	},
}

func (h *history) operations() (all []porcupine.Operation) {
	for _, t := range h.tenures {
		asked, granted, until := t.asked.UnixNano(), t.granted.UnixNano(), t.until.UnixNano()
		all = append(all,
			porcupine.Operation{Input: event{t, false}, Call: asked, Return: granted},
			porcupine.Operation{Input: event{t, true}, Call: until, Return: max(until, granted)})
	}
	return all
}

func (h *history) verdict() porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(fencedLock, h.operations(), patience)
}

// verify fails the test unless the history is linearizable, and then leaves a picture of it.
func (h *history) verify(t *testing.T) {
	t.Helper()
	verdict, info := porcupine.CheckOperationsVerbose(fencedLock, h.operations(), patience)
	if verdict == porcupine.Ok {
		return
	}
	picture, err := os.CreateTemp("", "hard-history-*.html")
	check(t, err)
	defer picture.Close()
	check(t, porcupine.Visualize(fencedLock, info, picture))
	t.Fatalf("the verdict on the history is %s; see %s", verdict, picture.Name())
}

func TestTheCheckerJudgesHistories(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	first := tenure{"n0/gpu/0", "a", 5, at(1), at(2), at(10)}
	for name, c := range map[string]struct {
		second tenure
		want   porcupine.CheckResult
	}{
		"one after the other":     {tenure{"n0/gpu/0", "b", 6, at(3), at(11), at(20)}, porcupine.Ok},
		"another unit":            {tenure{"n0/gpu/1", "b", 1, at(3), at(4), at(20)}, porcupine.Ok},
		"over before it was seen": {tenure{"n0/gpu/0", "b", 4, at(0), at(30), at(1)}, porcupine.Ok},
		"two holders":             {tenure{"n0/gpu/0", "b", 6, at(3), at(9), at(20)}, porcupine.Illegal},
		"the same fence":          {tenure{"n0/gpu/0", "b", 5, at(11), at(12), at(20)}, porcupine.Illegal},
	} {
		h := history{tenures: []tenure{first, c.second}}
		if got := h.verdict(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// A node that is alone and loses its folder is the one case in which a unit can be granted
// twice, since nobody remembers it.
func TestTheCheckerCatchesARealDoubleGrant(t *testing.T) {
	t.Parallel()
	for folder, want := range map[string]porcupine.CheckResult{"kept": porcupine.Ok, "lost": porcupine.Illegal} {
		sh := newShell(t, 1)
		var h history
		var ends []func()
		for _, data := range []string{"kept", folder} {
			node := sh.serve("n0", "--data", data)
			addr, asked := node.ready(), time.Now()
			lease, _ := sh.try("reserve", "1 gpu", "--join", addr)
			granted := time.Now()
			ends = append(ends, func() { h.addReply(t, lease, asked, granted) })
			node.kill()
		}
		for _, end := range ends {
			end()
		}
		if got := h.verdict(); got != want || len(h.tenures) == 0 {
			t.Errorf("with the folder %s, %d grants are %s, and should be %s", folder, len(h.tenures), got, want)
		}
	}
}
