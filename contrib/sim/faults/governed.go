package faults

// This file gives users and policies to half of the storms, and judges the policy in the calm.

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// A setting is a policy that a member has acknowledged.
type setting struct {
	version int
	by      *member
	at      time.Duration
}

// govern has a storm's requests made by users, under policies that change.
func (r *run) govern() {
	own := sim.Rand(r.Seed, "users")
	if own.IntN(2) == 0 {
		return
	}
	r.users = newUsers(own, r.world, r.Faults, r.checker.Report)
	change := func() {
		m, at := pick(r, r.members, (*member).present), r.world.Now()
		if m == nil {
			return
		}
		r.users.setPolicy(m.Node, func(p *policy, res overlay.Result) {
			if r.logf("%s: set %+v: %v", m.Name(), p.Policy, res.Err); res.Err == nil && m.owner() {
				r.settings = append(r.settings, setting{res.Policy.Version, m, at})
			}
		})
	}
	r.within(time.Second, change)
	r.often(r.between(3*time.Second, 30*time.Second), change)
	r.often(r.between(time.Second, 5*time.Second), func() { // or few leases would be pre-empted
		if m := pick(r, r.members, (*member).running); m != nil {
			r.send(m, overlay.Ask{Mode: overlay.Reserve, Request: r.randomRequest(), Priority: 1, Wait: maxTerm, Term: maxTerm}, r.later)
		}
	})
}

// obey holds the members to one policy, and some requests to that.
func (c *calm) obey(ctx context.Context) error {
	if c.users == nil {
		return nil
	}
	latest := 0
	for _, s := range c.settings {
		if s.by.serving() && s.by.lostStore < s.at {
			latest = max(latest, s.version)
		}
	}
	var nodes []*sim.Node
	for _, m := range c.askers {
		nodes = append(nodes, m.Node)
	}
	if c.Faults[Jump] > 0 && slices.ContainsFunc(c.members, func(m *member) bool { return m.owner() && !m.serving() }) {
		// A booking on a dead host counts until it is over, which by a clock that has jumped may be hours away.
		c.users.agree(nodes, latest)
		return nil
	}
	if !c.users.agree(nodes, latest) {
		return nil
	}
	return c.users.probe(ctx, nodes, c.settle)
}

// agree reports whether some nodes all have one of the policies that were set, and no earlier version than some.
func (u *users) agree(nodes []*sim.Node, version int) bool {
	has := make([]overlay.PolicyVersion, len(nodes))
	for i, n := range nodes {
		n.Call((*overlay.Machine).Policy, func(r overlay.Result) {
			if r.Err == nil {
				has[i] = *r.Policy
			}
		})
	}
	u.world.RunFor(lag)
	at := slices.IndexFunc(u.policies, func(p *policy) bool { return reflect.DeepEqual(p.Policy, has[0].Policy) })
	for i, v := range has {
		if at < 0 || v.Version < version || !reflect.DeepEqual(v, has[0]) {
			u.report(Spreads, nodes[i], fmt.Sprintf("version %d has been set, but it has %+v, and %s has %+v", version, v, nodes[0].Name(), has[0]))
			return false
		}
	}
	u.policies = append(u.policies, &policy{Policy: has[0].Policy, sure: u.world.Now()})
	return true
}

// probe has a few users ask, one by one, in a cluster where nothing else is leased and nothing fails.
func (u *users) probe(ctx context.Context, nodes []*sim.Node, settle func(context.Context) error) error {
	for _, h := range u.holdings {
		h.letGo = true
	}
	u.connected, u.alone, u.outages = true, true, nil
	defer func() { u.connected, u.alone = false, false }()
	first, names := len(u.holdings), []string{oneOf(u.rand, userNames...), "bo"}
	for range 10 {
		a, answered := u.sign(overlay.Ask{Mode: overlay.Reserve, Request: oneOf(u.rand, sizedRequests...).Request, Priority: u.rand.IntN(6) / 5}), false
		if a.User = oneOf(u.rand, names...); u.rand.IntN(4) > 0 {
			a.Preemptible, a.Grace = false, 0
		}
		for slices.ContainsFunc(u.holdings[first:], (*holding).runningOut) {
			u.world.RunFor(lag / 3)
		}
		oneOf(u.rand, nodes...).Ask(a, func(overlay.Result) { answered = true })
		if _, err := u.world.Run(ctx, time.Minute, func() bool { return answered }); err != nil {
			return err
		}
		if err := settle(ctx); err != nil {
			return err
		}
	}
	for _, h := range u.holdings[first:] {
		u.release(h)
	}
	return settle(ctx)
}

// runningOut reports whether a lease's run time ends about now, which is no calm. Its owner frees it a
// little after its holder has stopped, and a strategy that goes by hints hears of that later still.
func (h *holding) runningOut() bool {
	return h.state.Ends != 0 && (h.state.Ends-h.node.Now().Mono).Abs() < lag/3
}

func (u *users) release(h *holding) {
	if state := h.state; !h.letGo && (state.Err == nil || state.Detached) {
		h.letGo = true
		h.node.Release(&state, nil)
	}
}
