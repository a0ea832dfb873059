package faults_test

// These are of the policy: how it spreads, what it forbids, and its caps.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store/memory"
)

func (s *stage) trySetPolicy(n *sim.Node, p overlay.Policy) overlay.Result {
	s.Helper()
	return s.do(n, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.SetPolicy(now, &p) })
}

func (s *stage) setPolicy(n *sim.Node, p overlay.Policy) *overlay.PolicyVersion {
	s.Helper()
	r := s.trySetPolicy(n, p)
	if r.Err != nil {
		s.Fatal(r.Err)
	}
	return r.Policy
}

func (s *stage) policyVersion(n *sim.Node) int {
	return s.do(n, (*overlay.Machine).Policy).Policy.Version
}

func capOf(most string) overlay.Policy { return overlay.Policy{Default: overlay.Limits{Max: most}} }

// want reserves without waiting, and returns the lease if there should be one.
func (s *stage) want(n *sim.Node, request string, a overlay.Ask, want error, words ...string) *overlay.Lease {
	s.Helper()
	a.Mode = overlay.Reserve
	r := s.ask(n, request, a)
	if !errors.Is(r.Err, want) {
		s.Fatalf("%s for %q through %s: got %v, want %v", request, a.User, n.Name(), r.Err, want)
	}
	for _, w := range words {
		if !strings.Contains(r.Err.Error(), w) {
			s.Fatalf("%s: %q lacks %q", request, r.Err, w)
		}
	}
	return r.Lease
}

func (s *stage) release(n *sim.Node, l *overlay.Lease) {
	s.do(n, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, l) })
}

func (s *stage) rootNode() *sim.Node {
	for _, n := range s.Nodes() {
		var p overlay.Position
		if n.State() == sim.Running {
			n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { p = m.Position(); return m.Policy(now) }, nil)
		}
		if p.Joined && p.Parent == "" && p.Members > 0 {
			return n
		}
	}
	s.Fatal("there is no root")
	return nil
}

func cutOff(nodes ...*sim.Node) func(sim.Packet, []time.Duration) []time.Duration {
	inside := func(index int) bool {
		return slices.ContainsFunc(nodes, func(n *sim.Node) bool { return n.Index() == index })
	}
	return func(p sim.Packet, delays []time.Duration) []time.Duration {
		if inside(p.From) != inside(p.To) {
			return nil
		}
		return delays
	}
}

var ada, bo = overlay.Ask{User: "ada"}, overlay.Ask{User: "bo"}

func TestAPolicyReachesEveryMemberAndOutlastsRestarts(t *testing.T) {
	s := newStage(t, 1, hostsOf(8, 4, 0)...)
	nodes := s.Nodes()
	down, cut := nodes[3], nodes[5]
	down.Crash()
	s.meddle = cutOff(cut)
	if v := s.setPolicy(nodes[1], capOf("2 core")); v.Version != 1 || !slices.Equal(v.Silent, []string{"n3", "n5"}) {
		t.Fatalf("got %+v", v)
	}
	if r := s.trySetPolicy(nodes[2], capOf("2 cores + 1 gpuu")); !errors.As(r.Err, new(*codec.InputError)) || !strings.Contains(r.Err.Error(), "default.max: no host offers any gpuu") {
		t.Fatalf("a slip in a kind gave %v", r.Err)
	}
	s.setPolicy(nodes[2], capOf("3 core"))
	s.meddle = nil
	s.restart(down, nil)
	s.RunFor(15 * time.Second)
	for _, n := range nodes {
		if v := s.policyVersion(n); v != 2 {
			t.Errorf("%s has version %d", n.Name(), v)
		}
		n.Crash()
	}
	s.restart(cut, nil)
	s.RunFor(20 * time.Second)
	s.want(cut, "4 core", ada, overlay.ErrForbidden, "default.max")
	s.restart(down, func(c *sim.NodeConfig) { c.Store, c.Join = memory.New(), []overlay.Addr{cut.Addr()} })
	s.RunFor(20 * time.Second)
	if v := s.setPolicy(down, overlay.Policy{}); v.Version != 3 {
		t.Errorf("a node with an empty store set version %d", v.Version)
	}
	s.want(cut, "4 core", ada, nil)
}

func TestWhatThePolicyCouldNeverAllowIsForbiddenByName(t *testing.T) {
	s := newStage(t, 1, hostsOf(2, 16, 8)...)
	n := s.Nodes()[0]
	s.setPolicy(n, overlay.Policy{
		Default: overlay.Limits{Max: "2 gpu + 16 core", MaxPriority: new(0), MaxTime: time.Hour},
		Users:   map[string]overlay.Limits{"ada": {Max: "4 gpu", MaxPriority: new(10)}, "guest": {Max: "0 gpu"}},
		Groups:  map[string]overlay.Group{"vision": {Members: []string{"ada"}, Limits: overlay.Limits{Max: "3 gpu", MaxTime: 2 * time.Hour}}},
		Revoked: []string{"eve"},
	})
	for _, c := range []struct {
		request string
		ask     overlay.Ask
		rule    string
	}{
		{"3 gpu", bo, "default.max"}, {"4 gpu", ada, "groups.vision.max"}, {"all gpu", bo, "default.max"},
		{"0.5 gpu", overlay.Ask{User: "guest"}, "users.guest.max"}, {"1 core", overlay.Ask{User: "eve"}, "revoked"},
		{"1 core", overlay.Ask{User: "bo", Priority: 1}, "default.max_priority"}, {"1 core", overlay.Ask{User: "ada", Priority: 11}, "users.ada.max_priority"},
		{"1 core", overlay.Ask{User: "bo", RunTime: 2 * time.Hour}, "default.max_time"}, {"1 core", overlay.Ask{User: "ada", RunTime: 3 * time.Hour}, "groups.vision.max_time"},
		{"1 core", overlay.Ask{User: "bo", Preemptible: true, Grace: time.Hour}, "max_grace"},
	} {
		s.want(n, c.request, c.ask, overlay.ErrForbidden, c.rule)
		c.ask.Wait = time.Hour
		s.want(n, c.request, c.ask, overlay.ErrForbidden, c.rule)
	}
	l := s.want(n, "3 gpu + 20 core any host", overlay.Ask{User: "ada", Priority: 10}, nil)
	if left := l.Ends - n.Now().Mono; left > 2*time.Hour || left < 2*time.Hour-time.Second {
		t.Errorf("a request with no run time has %v", left)
	}
	s.want(n, "5 gpu", overlay.Ask{User: "bo", Preemptible: true}, nil)
	s.want(n, "2 gpu", bo, nil)
}

func TestANewPolicyEndsOnlyWhatItMust(t *testing.T) {
	s := newStage(t, 1, hostsOf(3, 2, 0)...)
	a, b := s.Nodes()[0], s.Nodes()[1]
	eve, err := s.Add(sim.NodeConfig{Name: "c", Client: true, Access: overlay.ClientAccess, User: "eve", Join: []overlay.Addr{b.Addr()}})
	if err != nil {
		t.Fatal(err)
	}
	ended := map[overlay.LeaseID]overlay.Lease{}
	s.Observe(sim.Observer{Lease: func(_ *sim.Node, l overlay.Lease) {
		if l.Err != nil {
			ended[l.ID] = l
		}
	}})
	s.RunFor(time.Second)
	hers, his := s.take(eve, "2 core", ada), s.take(a, "4 core", bo)
	herWaiter, large, small := s.wait(eve, "1 core", ada), s.wait(b, "3 core", ada), s.wait(b, "2 core", ada)
	s.setPolicy(a, overlay.Policy{Default: overlay.Limits{Max: "2 core"}, Revoked: []string{"eve"}})
	s.RunFor(100 * time.Millisecond)
	if l := ended[hers.Lease.ID]; !l.Evicted || !errors.Is(herWaiter.Err, overlay.ErrForbidden) || !errors.Is(large.Err, overlay.ErrForbidden) {
		t.Fatalf("her lease has %v, her waiter %v, and the large one %v", l.Err, herWaiter.Err, large.Err)
	}
	s.want(eve, "1 core", ada, overlay.ErrForbidden, `"eve" is revoked`)
	if r := s.do(eve, (*overlay.Machine).Status); !errors.Is(r.Err, overlay.ErrForbidden) {
		t.Errorf("her status gave %v", r.Err)
	}
	s.wantGranted(small, 35*time.Second, "the waiter that is still allowed")
	if l, over := ended[his.Lease.ID]; over {
		t.Errorf("another user's lease has ended: %v", l.Err)
	}
}

// race asks through every node at once, and returns those that were granted.
func (s *stage) race(nodes []*sim.Node, requests int, request string, a overlay.Ask) (granted []*waiter) {
	s.Helper()
	var all []*waiter
	a.Wait = 1
	for i := range requests {
		all = append(all, s.submit(nodes[i%len(nodes)], request, a, 0))
	}
	s.RunFor(12 * time.Second)
	for _, w := range all {
		if w.Lease != nil {
			granted = append(granted, w)
		} else if !errors.Is(w.Err, overlay.ErrBusy) || !strings.Contains(w.Err.Error(), "its cap is") {
			s.Fatalf("through %s: %v", w.node.Name(), w.Err)
		}
	}
	return granted
}

func TestARaceDoesNotPassACap(t *testing.T) {
	for seed := range uint64(5) {
		s := newStage(t, seed, hostsOf(12, 4, 2)...)
		s.setPolicy(s.Nodes()[3], capOf("2 gpu"))
		granted := s.race(s.Nodes(), 24, "1 gpu + 1 core", ada)
		if len(granted) != 2 {
			t.Fatalf("seed %d: %d were granted", seed, len(granted))
		}
		s.want(s.Nodes()[0], "2 gpu", bo, nil)
		s.want(s.Nodes()[0], "4 core", ada, nil)
		w := granted[0]
		for i := range 20 { // each takes the room that the last has only just left
			s.release(w.node, w.Lease)
			w.node = s.Nodes()[i%12]
			w.Lease = s.want(w.node, "1 gpu", ada, nil)
		}
	}
}

func TestACapHoldsWhenItsKeeperDies(t *testing.T) {
	for _, returns := range []bool{false, true} {
		s := newStage(t, 1, hostsOf(6, 4, 2)...)
		s.setPolicy(s.Nodes()[0], capOf("2 gpu"))
		root := s.rootNode()
		others := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *sim.Node) bool { return n == root })
		long := overlay.Ask{User: "ada", Term: time.Minute}
		s.want(others[0], fmt.Sprintf("1 gpu(host = %s)", root.Name()), long, nil)
		s.want(others[0], fmt.Sprintf("1 gpu(host = %s)", others[1].Name()), long, nil)
		if root.Crash(); returns {
			s.After(time.Second, func() { s.restart(root, nil) })
		}
		for range 3 {
			if granted := s.race(others, 5, "1 gpu", ada); len(granted) > 0 {
				t.Fatalf("%d more were granted", len(granted))
			}
		}
		if w := s.wait(others[2], "1 gpu", ada); returns {
			s.RunFor(2 * time.Minute)
			if w.ended {
				t.Fatalf("a third ended with %v", w.Err)
			}
		} else {
			s.wantGranted(w, time.Minute, "a request after the dead host's lease has run out")
		}
	}
}

func TestACapOutlastsALapseInTheKeepersHearing(t *testing.T) {
	s := newStage(t, 1, hostsOf(4, 4, 1)...)
	s.setPolicy(s.Nodes()[0], capOf("1 gpu"))
	root := s.rootNode()
	others := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *sim.Node) bool { return n == root })
	s.want(others[0], "1 gpu", overlay.Ask{User: "ada", Term: 200 * time.Millisecond, Local: true}, nil)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == others[0].Index() && p.To == root.Index() {
			return nil
		}
		return delays
	}
	s.After(time.Second, func() { s.meddle = nil })
	for range 20 {
		s.want(others[1], "1 gpu", overlay.Ask{User: "ada", Local: true}, overlay.ErrBusy, "its cap is")
		s.RunFor(300 * time.Millisecond)
	}
}

func TestEachSideOfAPartitionMayReachACap(t *testing.T) {
	s := newStage(t, 1, hostsOf(6, 4, 4)...)
	nodes := s.Nodes()
	s.setPolicy(nodes[0], capOf("2 gpu"))
	s.meddle = cutOff(nodes[:3]...)
	s.RunFor(20 * time.Second)
	left, right := s.race(nodes[:3], 6, "1 gpu", ada), s.race(nodes[3:], 6, "1 gpu", ada)
	if len(left) != 2 || len(right) != 2 {
		t.Fatalf("the sides have %d and %d", len(left), len(right))
	}
	s.meddle = nil
	s.RunFor(20 * time.Second)
	for _, w := range slices.Concat(left, right[:1]) {
		s.want(nodes[1], "1 gpu", ada, overlay.ErrBusy, "its cap is 2 gpu")
		s.release(w.node, w.Lease)
	}
	s.want(nodes[1], "1 gpu", ada, nil)
}

func TestABookingCountsAgainstACapOnlyForItsTime(t *testing.T) {
	s := newStage(t, 1, hostsOf(3, 4, 4)...)
	n := s.Nodes()[0]
	s.setPolicy(n, capOf("2 gpu"))
	began := n.Now().Wall
	during := func(from, length time.Duration) overlay.Ask {
		a := overlay.Ask{User: "ada", RunTime: length}
		if from > 0 {
			a.Start = began + int64(from)
		}
		return a
	}
	s.want(n, "2 gpu", during(10*time.Minute, 5*time.Minute), nil)
	s.want(n, "1 gpu", during(14*time.Minute, time.Hour), overlay.ErrBusy, "would hold 2 gpu")
	s.want(n, "1 gpu", during(15*time.Minute, time.Hour), nil)
	s.want(n, "1 gpu", ada, overlay.ErrBusy, "no run time")
	s.want(n, "1 gpu", during(0, 11*time.Minute), overlay.ErrBusy)
	s.want(n, "2 gpu", during(0, 5*time.Minute), nil)
	s.want(n, "1 gpu", during(4*time.Minute, time.Minute), overlay.ErrBusy)
	s.want(n, "2 gpu", during(6*time.Minute, time.Minute), nil)
	w := s.wait(n, "1 gpu", during(0, 2*time.Minute))
	if s.wantGranted(w, 8*time.Minute, "a waiter"); n.Now().Wall < began+int64(7*time.Minute) {
		t.Errorf("it began after %v, and runs into a booking", time.Duration(n.Now().Wall-began))
	}
}

func TestARangeGrowsOnlyAsFarAsItsCap(t *testing.T) {
	s := newStage(t, 1, hostsOf(2, 4, 8)...)
	n := s.Nodes()[0]
	s.setPolicy(n, capOf("5 gpu"))
	first := s.want(n, "2 gpu", ada, nil)
	if l := s.want(n, "1..8 gpu", ada, nil); len(l.Resources) != 3 {
		t.Fatalf("it has %d", len(l.Resources))
	}
	w := s.wait(n, "1..8 gpu", ada)
	s.release(n, first)
	if s.wantGranted(w, 100*time.Millisecond, "the waiter"); len(w.Lease.Resources) != 2 {
		t.Fatalf("the waiter has %d", len(w.Lease.Resources))
	}
}

func TestAWaiterAtItsCapHoldsUpNobodyElse(t *testing.T) {
	s := newStage(t, 1, hostsOf(3, 4, 2)...)
	a, b := s.Nodes()[0], s.Nodes()[1]
	s.setPolicy(a, overlay.Policy{
		Default: overlay.Limits{Max: "2 gpu"}, Groups: map[string]overlay.Group{"lab": {Members: []string{"ada", "bo"}, Limits: overlay.Limits{Max: "3 gpu"}}},
	})
	first, second := s.take(a, "1 gpu", ada), s.take(a, "1 gpu", ada)
	large, small := s.wait(a, "2 gpu", ada), s.wait(b, "1 gpu", ada)
	his := s.take(b, "1 gpu", bo)
	hisNext := s.wait(b, "1 gpu", bo)
	s.take(b, "2 gpu", overlay.Ask{User: "cy"})
	for i, words := range []string{`user "ada" holds 2 gpu and its cap is 2 gpu (default.max)`, `user "ada" holds 2 gpu`, `group "lab" holds 3 gpu`} {
		if why := s.queue(b)[i].Why; !strings.Contains(why, words) {
			t.Errorf("waiter %d: %q lacks %q", i, why, words)
		}
	}
	s.release(b, his.Lease)
	s.wantGranted(hisNext, 100*time.Millisecond, "another of the group")
	s.release(a, first.Lease)
	if s.RunFor(5 * time.Second); small.ended {
		t.Fatal("a small request has passed a large one of its user")
	}
	s.wantInOrder(second, 100*time.Millisecond, large, small)
}

func TestACappedUsersTasksKeepItsCapFull(t *testing.T) {
	s := newStage(t, 1, hostsOf(8, 4, 0)...)
	s.setPolicy(s.Nodes()[0], capOf("4 core"))
	start, frames := s.Now(), 0
	s.Observe(sim.Observer{Frame: func(sim.Packet, []time.Duration) { frames++ }})
	var tasks []*waiter
	for i := range 400 {
		tasks = append(tasks, s.submit(s.Nodes()[i%8], "1 core", ada, 500*time.Millisecond))
	}
	s.wantGranted(tasks[399], time.Minute, "the last")
	s.RunFor(time.Second)
	slices.SortFunc(tasks, func(a, b *waiter) int { return int(a.at - b.at) })
	for i, w := range tasks {
		if w.Lease == nil || i >= 4 && w.at < tasks[i-4].at+500*time.Millisecond {
			t.Fatalf("task %d began at %v with %v", i, w.at-start, w.Err)
		}
	}
	if took := tasks[399].at - start; took > 53*time.Second || frames > 30*400 {
		t.Errorf("50 s of work took %v and %d frames", took, frames)
	}
}

func TestARequestThatIsSearchingFollowsANewPolicy(t *testing.T) {
	s := newStage(t, 1, hostsOf(3, 4, 0)...)
	origin := s.Nodes()[0]
	var (
		long, open overlay.Result
		slow       []overlay.Call
	)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if len(slow) < 2 || slices.Contains(slow, p.Cause) {
			return nil
		}
		return delays
	}
	ask := overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("1 core(host = n2)"), User: "ada"}
	slow = append(slow, origin.Ask(ask, func(r overlay.Result) { open = r }))
	ask.RunTime = time.Hour
	slow = append(slow, origin.Ask(ask, func(r overlay.Result) { long = r }))
	s.setPolicy(origin, overlay.Policy{Default: overlay.Limits{MaxTime: time.Minute}})
	s.meddle = nil
	s.RunFor(10 * time.Second)
	if !errors.Is(long.Err, overlay.ErrForbidden) {
		t.Errorf("a run time of an hour gave %v", long.Err)
	}
	if open.Err != nil || open.Lease.Ends == 0 {
		t.Errorf("with no run time it has no end, or an error: %v", open.Err)
	}
}

func TestANewPolicyEndsASearchThatAnOwnerCouldStillSettle(t *testing.T) {
	s := newStage(t, 1, hostsOf(3, 4, 0)...)
	origin := s.Nodes()[0]
	s.RunFor(5 * time.Second)
	s.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.Cause != 0 && p.From != origin.Index() {
			return []time.Duration{200 * time.Millisecond}
		}
		return delays
	}
	var result overlay.Result
	ask := overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("1 core(host = n2)"), User: "ada", Priority: 1}
	origin.Ask(ask, func(r overlay.Result) { result = r })
	s.RunFor(20 * time.Millisecond)
	s.meddle = nil
	s.setPolicy(origin, overlay.Policy{Default: overlay.Limits{MaxPriority: new(0)}})
	if s.RunFor(time.Second); !errors.Is(result.Err, overlay.ErrForbidden) {
		t.Errorf("it gave %v", result.Err)
	}
	s.want(origin, "4 core(host = n2)", bo, nil)
}

func TestOfTwoPoliciesThatAreSetAtTheSameInstantOneWins(t *testing.T) {
	s := newStage(t, 1, hostsOf(2, 4, 0)...)
	s.meddle = cutOff(s.Nodes()[0])
	s.RunFor(20 * time.Second)
	var set []*overlay.PolicyVersion
	for i, n := range s.Nodes() {
		n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call {
			return m.SetPolicy(now, new(capOf(fmt.Sprint(i+1, " core"))))
		}, func(r overlay.Result) { set = append(set, r.Policy) })
	}
	if s.RunFor(5 * time.Second); len(set) != 2 || set[0].Version != set[1].Version || !set[0].Set.Equal(set[1].Set) {
		t.Fatalf("there is no tie: %+v", set)
	}
	s.meddle = nil
	s.RunFor(20 * time.Second)
	a, b := s.do(s.Nodes()[0], (*overlay.Machine).Policy).Policy, s.do(s.Nodes()[1], (*overlay.Machine).Policy).Policy
	if a.Default.Max != b.Default.Max {
		t.Errorf("the members have caps of %s and %s", a.Default.Max, b.Default.Max)
	}
}
