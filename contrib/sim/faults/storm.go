package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// A Fault is a sort of thing that befalls a cluster, beside what its network does to frames.
type Fault string

// The faults.
const (
	Partition Fault = "partition"
	OneWay    Fault = "one-way partition"
	Pause     Fault = "pause"
	Drift     Fault = "clock drift"
	Jump      Fault = "clock jump"
	Crash     Fault = "crash"
	LostStore Fault = "lost store"
	Move      Fault = "new address"
	Join      Fault = "join"
	Departure Fault = "departure"
	Refit     Fault = "new hardware"
)

// maxDrift is how far a clock may run fast or slow within the promises.
const maxDrift = 0.01

// storm runs the workload under a random half of the faults.
func (r *run) storm(ctx context.Context) error {
	r.storming, r.restless = true, r.chance(0.25)
	r.net.misbehave()
	r.Loss = r.net.loss
	for _, f := range []struct {
		Fault
		strike func(*member) bool
	}{
		{Partition, r.partition}, {OneWay, r.oneWay}, {Pause, r.pause}, {Drift, r.drift}, {Jump, r.jump}, {Crash, r.crash},
		{LostStore, r.loseStore}, {Move, r.move}, {Join, r.join}, {Departure, r.depart}, {Refit, r.refit},
	} {
		if r.chance(0.5) {
			continue
		}
		r.often(r.between(2*time.Second, 15*time.Second), func() {
			if m := pick(r, r.members, func(m *member) bool { return m.running() && !m.gone }); m != nil && f.strike(m) {
				r.Faults[f.Fault]++
				r.logf("%s: %s", m.Name(), f.Fault)
			}
		})
	}
	r.often(r.between(40*time.Millisecond, 300*time.Millisecond), r.work)
	_, err := r.world.Run(ctx, stormTime, r.flooded)
	r.storming = false
	return err
}

// later does something in a while, unless the storm has ended.
func (r *run) later(do func()) {
	r.world.After(r.between(0, r.between(0, 20*time.Second)), func() {
		if r.storming {
			do()
		}
	})
}

// sides splits the nodes in two, with one of them on the first side.
func (r *run) sides(with *member) (a, b []int) {
	share := r.rand.Float64() / 2
	for _, m := range r.members {
		if m == with || r.chance(share) {
			a = append(a, m.Index())
		} else {
			b = append(b, m.Index())
		}
	}
	r.logf("cutting between %v and %v", a, b)
	return a, b
}

func (r *run) partition(m *member) bool {
	a, b := r.sides(m)
	there, back := r.net.cut(a, b), r.net.cut(b, a)
	r.later(func() {
		r.logf("mending %v", a)
		there()
		back()
	})
	return true
}

func (r *run) oneWay(m *member) bool {
	a, b := r.sides(m)
	if r.chance(0.5) {
		a, b = b, a
	}
	r.later(r.net.cut(a, b))
	return true
}

func (r *run) pause(m *member) bool {
	m.Pause()
	r.later(m.Resume)
	return true
}

func (r *run) drift(m *member) bool {
	m.SetDrift(maxDrift * float64(r.rand.IntN(3)-1))
	return true
}

func (r *run) jump(m *member) bool {
	by := r.between(0, r.between(0, 2*time.Hour))
	if r.chance(0.5) && (m.lostStore == 0 || m.Joined()) { // see loseStore
		by = -by
	}
	m.JumpWall(by)
	m.wallLead = max(0, m.wallLead-by)
	return true
}

// reboot cuts a node's power, and restores it in a while.
func (r *run) reboot(m *member, change func(*sim.NodeConfig)) {
	m.Crash()
	r.later(func() { r.restart(m, change) })
}

func (r *run) restart(m *member, change func(*sim.NodeConfig)) {
	r.logf("%s: restarting", m.Name())
	m.gone = false
	err := m.Restart(func(cfg *sim.NodeConfig) {
		if cfg.Join = r.seeds(m); change != nil {
			change(cfg)
		}
	})
	if err != nil {
		r.checker.Report(Durable, m.Node, "it did not start again: "+err.Error())
	}
}

func (r *run) crash(m *member) bool {
	r.reboot(m, nil)
	return true
}

func (r *run) move(m *member) bool {
	r.reboot(m, func(cfg *sim.NodeConfig) {
		m.moves++
		cfg.Addr = overlay.Addr(fmt.Sprintf("%s.%d", m.Name(), m.moves))
	})
	return true
}

// loseStore keeps to what the promises assume of a lost store: that the members remember
// the node, none of them having just lost its own, and that its wall clock has not gone back.
func (r *run) loseStore(m *member) bool {
	relearning := func(o *member) bool { return o != m && o.lostStore > 0 && (o.amnesiac || !o.Joined()) }
	if m.client || !m.remembered || r.witness(m) == nil || slices.ContainsFunc(r.members, relearning) {
		return false
	}
	m.lostStore, m.drainedAt = r.world.Now(), 0
	r.reboot(m, func(cfg *sim.NodeConfig) {
		m.JumpWall(m.wallLead)
		cfg.Store, m.lostStore, m.wallLead, m.drainedAt = nil, r.world.Now(), 0, 0
		m.amnesiac = true
		m.drains++
	})
	return true
}

func (r *run) join(*member) bool {
	_, err := r.add(false)
	return err == nil
}

func (r *run) depart(m *member) bool {
	if m.client || r.witness(m) == nil {
		return false
	}
	m.gone, m.remembered = true, false
	m.Leave(func(res overlay.Result) {
		if res.Err == nil {
			r.reboot(m, nil)
		}
	})
	return true
}

func (r *run) refit(m *member) bool {
	if m.client {
		return false
	}
	m.refitted = true
	m.SetHost(r.randomHost(m.Name()), func(overlay.Result) { r.checker.Unlist(m.Node) })
	r.checker.Unlist(m.Node)
	return true
}
