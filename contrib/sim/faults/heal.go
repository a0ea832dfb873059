package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// heal mends most of the cluster and leaves the rest dead. The part that is mended must
// settle unaided, keep nothing for anybody, and grant all that it has.
func (r *run) heal(ctx context.Context) error {
	part := r.mend()
	// Some requests are still under way, so let go more than once.
	for range 3 {
		for _, l := range r.leases {
			for _, m := range part {
				if state, ok := l.holders[m.Node]; ok && state.Err == nil {
					r.release(m, l)
				}
			}
		}
		if _, err := r.world.Run(ctx, calmTime/3, r.flooded); err != nil || r.flooded() {
			return err
		}
	}
	if err := r.checker.CheckLeaks(ctx); err != nil || r.Result.Strategy != "guided" {
		return err
	}
	return r.demandAll(ctx, part)
}

// mend returns the nodes that are to be healthy from now on.
func (r *run) mend() (part []*member) {
	r.net.behave()
	keeper := r.witness(nil)
	for _, m := range r.members {
		if m != keeper && r.chance(0.25) {
			r.logf("%s: dead for good", m.Name())
			m.Crash()
		} else {
			part = append(part, m)
		}
	}
	for _, m := range part {
		// Bookings go by the wall clock, so put every clock past them all.
		m.JumpWall(time.Duration(r.latestWall()-m.Now().Wall) + time.Minute)
		switch {
		case m.State() == sim.Paused && m.Joined():
			m.Resume()
		case m.State() != sim.Running || m.gone || !m.Joined():
			// As an operator would, give it an address that works.
			r.restart(m, func(cfg *sim.NodeConfig) {
				if keeper != m {
					cfg.Join = append(cfg.Join, keeper.Addr())
				}
			})
		}
		if m != keeper && (m.moves > 0 || !m.remembered) && keeper.moves > 0 { // neither need know where the other is
			r.world.After(time.Second, func() { m.Call(joinCall(keeper.Addr()), nil) })
		}
		if m.owner() {
			m.drains++
			m.drainedAt = 0
			m.Call(func(machine *overlay.Machine, now overlay.Time) overlay.Call { return machine.Undrain(now, "") }, func(overlay.Result) {})
		}
	}
	return part
}

func joinCall(addr overlay.Addr) func(*overlay.Machine, overlay.Time) overlay.Call {
	return func(machine *overlay.Machine, now overlay.Time) overlay.Call {
		machine.Join(now, []overlay.Addr{addr})
		return 0
	}
}

// latestWall returns the latest that any clock would read, had none been put back.
func (r *run) latestWall() (latest int64) {
	for _, m := range r.members {
		latest = max(latest, m.Now().Wall+int64(m.wallLead))
	}
	return latest
}

// demandAll has a few members in turn reserve every core of the part.
func (r *run) demandAll(ctx context.Context, part []*member) error {
	cores := 0
	for _, m := range part {
		if m.owner() {
			cores += codec.Inventory{Hosts: []codec.Host{*m.Host()}}.Totals().Cores
		}
	}
	request, err := query.New(query.Cores(float64(max(cores, 1))))
	for i := 0; i < 3 && cores > 0 && err == nil; i++ {
		m, answered := pick(r, part, (*member).owner), false
		m.Ask(overlay.Ask{Mode: overlay.Reserve, Request: request}, func(res overlay.Result) {
			if answered = true; res.Err != nil {
				r.checker.Report(Heals, m.Node, fmt.Sprintf("%v after the faults ended, its part has %d cores free, but: %v", calmTime, cores, res.Err))
			} else {
				r.release(m, r.leaseOf(res.Lease.ID))
			}
		})
		if _, err = r.world.Run(ctx, time.Minute, func() bool { return answered }); err == nil && !answered {
			r.checker.Report(Heals, m.Node, "a request never ended")
		}
		r.world.RunFor(time.Second)
	}
	return err
}
