package strategytest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// A flawed strategy sweeps every search, which is sound, but for the calls replaced.
type flawed struct {
	search  func(*overlay.Env, overlay.SubQuery)
	receive func(*overlay.Env, overlay.Peer, overlay.Message)
	tick    func(*overlay.Env)
	start   func(*overlay.Env)
}

func (flawed) Name() string { return "flawed" }

func (f flawed) Start(env *overlay.Env) overlay.Agent {
	if f.start != nil {
		f.start(env)
	}
	return flawedAgent{f, env}
}

type flawedAgent struct {
	flawed
	env *overlay.Env
}

func (flawedAgent) Cancel(overlay.SearchID) {}
func (flawedAgent) Changed(overlay.Change)  {}
func (a flawedAgent) Tick()                 { a.tick(a.env) }

func (a flawedAgent) Receive(from overlay.Peer, msg overlay.Message) {
	if a.receive != nil {
		a.receive(a.env, from, msg)
	}
}

func (a flawedAgent) Search(sq overlay.SubQuery) {
	if a.search != nil {
		a.search(a.env, sq)
	}
	a.env.Sweep(sq.ID(), nil) // does nothing to a search that has finished
}

func ending(e overlay.Ending) flawed {
	return flawed{search: func(env *overlay.Env, sq overlay.SubQuery) { env.Finish(sq.ID(), e) }}
}

func tellHeads(body string) func(*overlay.Env, overlay.SubQuery) {
	return func(env *overlay.Env, sq overlay.SubQuery) {
		for r := range env.Regions(overlay.Prefix{}) {
			if head, ok := r.Head(); ok {
				env.Send(head, overlay.Message{SubQuery: sq, Body: []byte(body)})
			}
		}
	}
}

func every(d time.Duration, tick func(*overlay.Env)) flawed {
	wake := func(env *overlay.Env) { env.WakeAt(env.Now().Mono + d) }
	return flawed{start: wake, tick: func(env *overlay.Env) { tick(env); wake(env) }}
}

// trustsItsMap calls a search covered if no region that it knows to be answering may match.
var trustsItsMap = flawed{search: func(env *overlay.Env, sq overlay.SubQuery) {
	for r := range env.Regions(overlay.Prefix{}) {
		if _, live := r.Head(); live && sq.MayMatch(r.Summary) {
			return
		}
	}
	if !sq.MayMatch(env.Summary()) {
		env.Finish(sq.ID(), overlay.Covered)
	}
}}

var hoards = flawed{search: tellHeads("hold"), receive: func(env *overlay.Env, _ overlay.Peer, msg overlay.Message) {
	env.Offer(msg.SubQuery, msg.SubQuery.Wanted())
}}

func TestBrokenStrategiesAreCaught(t *testing.T) {
	calls := 0
	everyone := map[overlay.Peer]bool{}
	for _, c := range []struct {
		fault, check, says string
		complete           bool
		strategy           flawed
	}{
		{"gives up", "Finds", "was refused 8 times", false, ending(overlay.Partial)},
		{"gives up on small systems", "Oracle", "were met", false, ending(overlay.Partial)},
		{"is not as complete as it claims", "Oracle", "refused as incomplete", true, ending(overlay.Partial)},
		{"says covered without looking", "Oracle", "refused as unsatisfiable", false, ending(overlay.Covered)},
		{"says covered of a shared host", "SharedHost", "refused as unsatisfiable", false, ending(overlay.Covered)},
		{"never looks further", "Refuses", "refused as incomplete", true, ending(overlay.Enough)},
		{"forgets the dead", "DeadNodes", "refused as unsatisfiable", false, trustsItsMap},
		{"misses a newcomer", "Newcomer", "just after it was first offered", false, trustsItsMap},
		{"misses new hardware", "Inventory", "just after it was first offered", false, trustsItsMap},
		{"drops offers that hold", "Holds", "never delivered", false, hoards},
		{"drops them when cancelled", "Cancel", "never delivered", false, hoards},
		{"trusts a body", "Garbage", "panic", false, flawed{search: tellHeads("abc"), receive: func(_ *overlay.Env, _ overlay.Peer, msg overlay.Message) {
			calls += int(msg.Body[2])
		}}},
		{"has state outside the node", "Determinism", "different frames", false, flawed{search: func(env *overlay.Env, sq overlay.SubQuery) {
			calls++
			tellHeads(fmt.Sprint(calls))(env, sq)
		}}},
		{"echoes for ever", "Cancel", "storm", false, flawed{search: tellHeads(""), receive: func(env *overlay.Env, from overlay.Peer, msg overlay.Message) {
			env.Send(from, overlay.Message{})
			env.Send(from, msg)
		}}},
		{"never rests", "IdleTraffic", "MaxIdle", false, every(10*time.Millisecond, func(*overlay.Env) {})},
		{"talks to everyone", "IdleTraffic", "among 48", false, every(4*time.Second, func(env *overlay.Env) {
			everyone[env.Self()] = true
			for peer := range everyone {
				env.Send(peer, overlay.Message{})
			}
		})},
		{"remembers every request", "Storage", "MaxStored", false, flawed{search: func(env *overlay.Env, sq overlay.SubQuery) {
			env.Save(sq.String(), func() []byte { return make([]byte, 100) })
		}}},
		{"cannot read what it saved", "Restart", "panic", false, flawed{start: func(env *overlay.Env) {
			for key := range env.Stored() {
				panic(key)
			}
			env.Save("key", func() []byte { return []byte{1} })
		}}},
	} {
		t.Run(c.fault, func(t *testing.T) {
			err := try(checkNamed(t, c.check), c.strategy, Options{Complete: c.complete, Systems: 5})
			if err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s said %v, want %q", c.check, err, c.says)
			}
		})
	}
}

func checkNamed(t *testing.T, name string) func(*trial) error {
	for _, c := range checks {
		if c.name == name {
			return c.run
		}
	}
	t.Fatalf("there is no check %s", name)
	return nil
}

// No strategy can cause a wrong grant, so the account is shown one directly.
func TestWrongGrantsAreCaught(t *testing.T) {
	err := try(func(tr *trial) error {
		if err := tr.form(0, fleet(4)); err != nil {
			return err
		}
		r, err := tr.request(0, overlay.Reserve, "1 fpga", exact)
		if err != nil || r.Err != nil {
			t.Fatal(err, r.Err)
		}
		for text, says := range map[string]string{"1 fpga": "only 0 is free", "1 gpu": "does not match"} {
			if err := tr.judge(query.MustParse(text), r, sound); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("the same grant again, for %q: got %v, want %q", text, err, says)
			}
		}
		return nil
	}, flawed{}, Options{})
	if err != nil {
		t.Error(err)
	}
}
