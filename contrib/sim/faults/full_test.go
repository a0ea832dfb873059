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
)

// A fullCluster has enough hosts for ceilings, and a lease on the one GPU of each.
type fullCluster struct {
	*stage
	leases []*overlay.Lease // by host
}

const fullHosts = 120

// newFullCluster has each lease held by the node so many places after its owner.
func newFullCluster(t *testing.T, heldAfter int) *fullCluster {
	c := &fullCluster{stage: newStage(t, 1, hostsOf(fullHosts, 1, 1)...)}
	c.RunFor(10 * time.Second)
	for i, n := range c.Nodes() {
		c.leases = append(c.leases, c.reserve(c.after(i, heldAfter), fmt.Sprintf("1 gpu(host = %s)", n.Name()), time.Minute))
	}
	c.RunFor(2 * time.Second)
	return c
}

func (c *fullCluster) after(host, places int) *sim.Node { return c.Nodes()[(host+places)%fullHosts] }

// wantBusy returns what the refusal cost.
func (c *fullCluster) wantBusy(n *sim.Node) int {
	c.Helper()
	refusal, _ := errors.AsType[*overlay.Refusal](c.wantGPU(n, overlay.ErrBusy, "when all is leased").Err)
	if len(refusal.BlockedBy) == 0 {
		c.Errorf("nothing is in the way: %v", refusal)
	}
	return refusal.Messages
}

func (c *fullCluster) positionOf(n *sim.Node) (p overlay.Position) {
	n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { p = m.Position(); return m.Policy(now) }, nil)
	return p
}

func (c *fullCluster) parentOf(n *sim.Node) *sim.Node {
	p := c.positionOf(n)
	if at := slices.IndexFunc(c.Nodes(), func(n *sim.Node) bool { return n.Name() == p.Parent }); at >= 0 {
		return c.Nodes()[at]
	}
	return nil
}

// slowUp delays all that a node tells its parent, so that no report can win a race with a request.
func (c *fullCluster) slowUp(n *sim.Node, by time.Duration) {
	parent := c.parentOf(n)
	c.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if parent != nil && p.From == n.Index() && p.To == parent.Index() && p.Cause == 0 {
			delays[0] += by
		}
		return delays
	}
}

func TestAFullClusterRefusesWithoutAskingEveryHost(t *testing.T) {
	c := newFullCluster(t, 1)
	for host := 0; host < fullHosts; host += 7 {
		if messages := c.wantBusy(c.Nodes()[host]); messages > fullHosts/2 {
			t.Errorf("a refusal at host %d took %d messages", host, messages)
		}
	}
	for request, want := range map[string]error{
		"120 gpu": overlay.ErrBusy, "121 gpu": overlay.ErrUnsatisfiable, "2 gpu same host": overlay.ErrUnsatisfiable,
		"1 gpu(host = n77)": overlay.ErrBusy, "3 x [1 gpu + 1 core]": overlay.ErrBusy, "120 core": nil,
	} {
		if r := c.ask(c.Nodes()[3], request, overlay.Ask{}); !errors.Is(r.Err, want) {
			t.Errorf("%s: got %v, want %v", request, r.Err, want)
		}
	}
}

func TestWhatIsReleasedInAFullClusterIsFoundAtOnce(t *testing.T) {
	for name, heldAfter := range map[string]int{"by its owner": 0, "by another node": 1} {
		t.Run(name, func(t *testing.T) {
			c := newFullCluster(t, heldAfter)
			for host := 0; host < fullHosts; host += 5 {
				asker, slow := c.after(host, 50), c.Nodes()[host]
				if parent := c.parentOf(slow); parent != nil && host%2 == 0 {
					slow = parent
				}
				c.wantBusy(asker)
				c.slowUp(slow, 40*time.Millisecond)
				c.release(c.after(host, heldAfter), c.leases[host])
				c.wantGPU(asker, nil, fmt.Sprint("just after a release at host ", host))
				c.meddle = nil
				c.RunFor(1500 * time.Millisecond)
			}
			if messages := c.wantBusy(c.Nodes()[0]); messages > fullHosts/2 {
				t.Errorf("once it is full again, a refusal takes %d messages", messages)
			}
		})
	}
}

// awaitFree returns within a millisecond of when a node has no lease.
func (c *fullCluster) awaitFree(n *sim.Node) {
	for deadline := c.Now() + time.Minute; c.positionOf(n).Leases > 0; c.RunFor(time.Millisecond) {
		if c.Now() > deadline {
			c.Fatalf("%s still has a lease", n.Name())
		}
	}
}

func TestWhatComesFreeUnreleasedInAFullClusterIsFoundAtOnce(t *testing.T) {
	c := newFullCluster(t, 0)
	root, host := c.rootNode(), -1
	retake := func(by *sim.Node, a overlay.Ask) *overlay.Lease {
		c.release(c.Nodes()[host], c.leases[host])
		return c.want(by, "1 gpu", a, nil)
	}
	order := func(n *sim.Node, call func(*overlay.Machine, overlay.Time) overlay.Call) {
		if err := c.do(n, call).Err; err != nil {
			t.Fatal(err)
		}
	}
	// Each way prepares an owner, and returns what frees its GPU.
	for _, way := range []struct {
		name    string
		prepare func(owner *sim.Node) (free func())
	}{
		{"a dead holder's lease has run out", func(owner *sim.Node) func() {
			holder := c.client("mortal", owner)
			retake(holder, overlay.Ask{Term: 6 * time.Second})
			return func() { holder.Crash(); c.awaitFree(owner) }
		}},
		{"a run time has ended", func(owner *sim.Node) func() {
			holder := c.client("paused", owner)
			retake(holder, overlay.Ask{RunTime: 6 * time.Second})
			return func() { holder.Pause(); c.awaitFree(owner) }
		}},
		{"a detached lease has run out", func(owner *sim.Node) func() {
			retake(owner, overlay.Ask{Term: 6 * time.Second, Detached: true})
			return func() { c.awaitFree(owner) }
		}},
		{"a lease is revoked", func(*sim.Node) func() {
			return func() {
				order(root, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.RevokeNow(now, c.leases[host].ID) })
			}
		}},
		{"a host is undrained", func(owner *sim.Node) func() {
			c.reserve(owner, "1 core", time.Minute) // a host with no lease has no ceiling
			order(root, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Drain(now, owner.Name(), "") })
			c.release(owner, c.leases[host])
			return func() {
				order(root, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Undrain(now, owner.Name()) })
			}
		}},
		{"a host has gained a GPU", func(owner *sim.Node) func() {
			more := codec.NewHost(owner.Name(), codec.Cores(1, nil), codec.GPUs(2, nil))
			return func() {
				done := false
				owner.SetHost(more, func(overlay.Result) { done = true })
				_, _ = c.World.Run(t.Context(), time.Minute, func() bool { return done })
			}
		}},
		{"a release has followed a restart", func(owner *sim.Node) func() {
			lease := retake(root, overlay.Ask{Term: time.Minute})
			return func() {
				owner.Crash()
				c.restart(owner, nil)
				c.release(root, lease)
				_, _ = c.World.Run(t.Context(), time.Minute, owner.Joined)
			}
		}},
	} {
		host += 1 + slices.IndexFunc(c.Nodes()[host+1:], func(n *sim.Node) bool { return n != root && c.parentOf(n) != root })
		owner := c.Nodes()[host]
		free := way.prepare(owner)
		c.RunFor(3 * time.Second)
		if messages := c.wantBusy(root); messages > fullHosts/2 {
			t.Errorf("before %s, a refusal takes %d messages", way.name, messages)
		}
		c.slowUp(c.parentOf(owner), 40*time.Millisecond)
		free()
		c.wantGPU(root, nil, "just after "+way.name)
		c.meddle = nil
	}
}

func TestAReleaseUnderADeadHeadIsSoonDoneAndFoundAtOnce(t *testing.T) {
	c := newFullCluster(t, 0)
	host, root := c.deepHost(), c.rootNode()
	c.parentOf(c.Nodes()[host]).Crash()
	began := c.Now()
	if c.release(c.Nodes()[host], c.leases[host]); c.Now()-began > 200*time.Millisecond {
		t.Errorf("the release took %v", c.Now()-began)
	}
	c.wantGPU(root, nil, "just after the release")
}

func TestAGrantThatFillsItsHostAndIsNotHeardOfIsFound(t *testing.T) {
	c := newFullCluster(t, 0)
	owner, asker := c.Nodes()[17], c.Nodes()[60]
	c.release(owner, c.leases[17])
	c.RunFor(2 * time.Second)
	lost := false
	c.meddle = func(p sim.Packet, delays []time.Duration) []time.Duration {
		if p.From == owner.Index() && p.To == asker.Index() && p.Cause != 0 && !lost {
			lost = true
			return nil
		}
		return delays
	}
	if c.wantGPU(asker, nil, "after a lost answer"); !lost {
		t.Error("no answer was lost")
	}
}

func TestALeaseThatIsSoonReleasedWaitsForNoHead(t *testing.T) {
	var hosts []codec.Host
	for i := range 60 {
		hosts = append(hosts, codec.NewHost(fmt.Sprint("n", i), codec.Cores(2, nil)))
	}
	s := newStage(t, 1, hosts...)
	s.RunFor(5 * time.Second)
	for _, held := range []time.Duration{0, 500 * time.Millisecond, 500 * time.Millisecond} {
		for _, n := range s.Nodes()[:4] {
			lease := s.reserve(n, "1 core", time.Minute)
			s.RunFor(held / 4)
			began := s.Now()
			if s.release(n, lease); s.Now() != began {
				t.Errorf("a release on %s after %v took %v", n.Name(), held/4, s.Now()-began)
			}
		}
	}
}

// deepHost returns a host whose parent is not the root.
func (c *fullCluster) deepHost() int {
	root := c.rootNode()
	return slices.IndexFunc(c.Nodes(), func(n *sim.Node) bool { return n != root && c.parentOf(n) != root })
}

// awaitOwnGPU returns within a millisecond of when a node offers its GPU to itself.
func (c *fullCluster) awaitOwnGPU(n *sim.Node) {
	c.Helper()
	for deadline := c.Now() + 15*time.Second; ; c.RunFor(time.Millisecond) {
		if r := c.ask(n, "1 gpu", overlay.Ask{Mode: overlay.Find, Local: true}); r.Err == nil {
			return
		} else if c.Now() > deadline {
			c.Fatalf("%s still offers no GPU: %v", n.Name(), r.Err)
		}
	}
}

func TestWhatAHostReleasesWhileBrieflyCutOffIsFoundOnceThatIsAcknowledged(t *testing.T) {
	c := newFullCluster(t, 0)
	host, root := c.deepHost(), c.rootNode()
	c.cut(c.Nodes()[host])
	c.After(1200*time.Millisecond, func() { c.meddle = nil })
	c.release(c.Nodes()[host], c.leases[host])
	c.meddle = nil
	c.wantGPU(root, nil, "just after the release")
}

func TestAHostThatStaysCutOffReleasesAndServesItself(t *testing.T) {
	c := newFullCluster(t, 0)
	host := c.deepHost()
	owner := c.Nodes()[host]
	c.cut(owner)
	if r := c.do(owner, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, c.leases[host]) }); r.Err != nil {
		t.Fatal(r.Err)
	}
	c.awaitOwnGPU(owner)
}

// aboutToRunOut returns an owner whose GPU has a lease with 1.2 s left, and whose core stays leased.
func (c *fullCluster) aboutToRunOut() *sim.Node {
	host := c.deepHost()
	owner := c.Nodes()[host]
	c.release(owner, c.leases[host])
	c.want(owner, "1 core", overlay.Ask{Term: time.Minute, Local: true}, nil)
	c.want(owner, "1 gpu", overlay.Ask{Term: 6 * time.Second, Detached: true}, nil)
	c.RunFor(4800 * time.Millisecond)
	if messages := c.wantBusy(c.rootNode()); messages > fullHosts/2 {
		c.Fatalf("there are no ceilings: a refusal takes %d messages", messages)
	}
	return owner
}

// A lapse keeps a node from the others, until it is ended.
type lapse func(*fullCluster, *sim.Node) (end func())

var lapses = map[string]lapse{
	"paused":  func(_ *fullCluster, n *sim.Node) func() { n.Pause(); return n.Resume },
	"cut off": func(c *fullCluster, n *sim.Node) func() { c.cut(n); return func() { c.meddle = nil } },
}

func TestWhatRunsOutUnreportedIsOfferedToNobodyUntilAllCanFindIt(t *testing.T) {
	for name, begin := range lapses {
		for _, lasts := range []time.Duration{1500 * time.Millisecond, 4500 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " for ", lasts), func(t *testing.T) {
				c := newFullCluster(t, 0)
				root, owner := c.rootNode(), c.aboutToRunOut()
				end := begin(c, owner)
				c.RunFor(lasts)
				end()
				c.slowUp(owner, 40*time.Millisecond)
				if c.awaitOwnGPU(owner); lasts > 2*time.Second {
					c.RunFor(5 * time.Second) // it may have been found silent
				}
				c.wantGPU(root, nil, "once its owner offers it")
			})
		}
	}
}

func TestNewHardwareDoesNotOfferWhatIsUnreported(t *testing.T) {
	c := newFullCluster(t, 0)
	owner := c.aboutToRunOut()
	c.cut(owner)
	c.RunFor(1300 * time.Millisecond)
	owner.SetHost(codec.NewHost(owner.Name(), codec.Cores(2, nil), codec.GPUs(1, nil)), func(overlay.Result) {})
	c.want(owner, "1 gpu", overlay.Ask{Local: true}, overlay.ErrBusy, "its heads have yet to hear")
}

func TestARootThatWasAwayDoesNotGoByOldCeilings(t *testing.T) {
	for name, begin := range lapses {
		t.Run(name, func(t *testing.T) {
			c := newFullCluster(t, 0)
			root := c.rootNode()
			host := slices.IndexFunc(c.Nodes(), func(n *sim.Node) bool { return c.parentOf(n) == root })
			end := begin(c, root)
			c.release(c.Nodes()[host], c.leases[host])
			c.awaitOwnGPU(c.Nodes()[host])
			end()
			r := c.ask(root, "1 gpu", overlay.Ask{Mode: overlay.Find})
			if refusal, ok := errors.AsType[*overlay.Refusal](r.Err); ok && len(refusal.SilentHosts) == 0 {
				t.Errorf("it misses no host, and says: %v", refusal)
			}
		})
	}
}

func TestAHeadThatWasPausedForLongDoesNotGoByOldCeilings(t *testing.T) {
	c := newFullCluster(t, 0)
	host := c.deepHost()
	head := c.parentOf(c.Nodes()[host])
	head.Pause()
	c.cut(head)
	c.release(c.Nodes()[host], c.leases[host])
	c.RunFor(12 * time.Second)
	c.meddle = nil
	head.Resume()
	for range 20 {
		if r := c.ask(c.rootNode(), "1 gpu", overlay.Ask{Mode: overlay.Find}); r.Err != nil {
			t.Fatal(r.Err)
		}
		c.RunFor(100 * time.Millisecond)
	}
}
