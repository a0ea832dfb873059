package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

var requests = func() (all []query.Request) {
	for _, text := range []string{
		"1 core", "1 gpu", "3 gpu", "0.4 gpu", "2.5 core", "7 core", "1..6 core(clock >= 3GHz)", "3GiB memory",
		"2 core + 1 gpu + 2GiB memory", "2 core same die", "2 x [1 core + 1 gpu] spread host", "2 x [all core] same rack",
		"2 x [1 core] spread rack prefer nearest", "3 core + 2 core(clock < 3GHz)", "4 gpu + 1 core", "1 fpga",
		"2 x [1 core] spread host within 50ms",
	} {
		all = append(all, query.MustParse(text))
	}
	return all
}()

// bulk is what keeps a crowd nearly full.
var bulk = query.MustParse("14 core(clock >= 3GHz)")

// A lease is one that some caller has been given.
type lease struct {
	id       overlay.LeaseID
	latest   *overlay.Lease
	holders  map[*sim.Node]overlay.Lease // what each was last told
	began    time.Duration
	heardAt  time.Duration // when it was last granted or renewed
	detached bool          // somebody without a share has been told what it covers, and cannot be told of a shrink
	shrunk   bool
	letGo    bool // somebody has released or shrunk it, so an owner may rightly disown it
}

func (l *lease) from(owner *member) bool {
	return l.latest != nil && slices.ContainsFunc(l.latest.Resources, func(res overlay.Resource) bool { return res.Owner == owner.Name() })
}

func (r *run) leaseOf(id overlay.LeaseID) *lease {
	at := slices.IndexFunc(r.leases, func(l *lease) bool { return l.id == id })
	if at < 0 {
		at, r.leases = len(r.leases), append(r.leases, &lease{id: id, holders: map[*sim.Node]overlay.Lease{}, began: r.world.Now()})
	}
	return r.leases[at]
}

// onLease checks that no owner disowns a lease while its acknowledgement stands.
func (r *run) onLease(n *sim.Node, state overlay.Lease) {
	l := r.leaseOf(state.ID)
	before := l.holders[n]
	if l.holders[n] = state; state.Err == nil {
		l.latest, l.heardAt = &state, r.world.Now()
		return
	}
	r.logf("%s: lease %v: %v", n.Name(), state.ID, state.Err)
	mayEnd := func() bool { return r.users != nil && state.Evicted && r.users.mayEnd(state.ID) }
	if mayEnd() {
		return
	}
	forgetful := func(m *member) bool {
		// A duplicate gives up its leases, and so may one that comes back to find that it was taken for dead.
		yields := m.contends && (m.startedAt > l.began || strings.Contains(state.Err.Error(), overlay.ErrDuplicate.Error()))
		return (m.lostStore > 0 || yields) && strings.Contains(state.Err.Error(), m.Name()+" says")
	}
	if errors.Is(state.Err, overlay.ErrLost) && n.Now().Mono < before.Deadline && !l.letGo && !slices.ContainsFunc(r.members, forgetful) {
		text := fmt.Sprintf("lease %v had %v left, but %v", state.ID, before.Deadline-n.Now().Mono, state.Err)
		r.world.After(0, func() { // the result that tells whose lease it is may come later in the same batch
			if !mayEnd() {
				r.checker.Report(Durable, n, text)
			}
		})
	}
}

// work does one thing that a user might.
func (r *run) work() {
	m := pick(r, r.members, (*member).running)
	if m == nil {
		return
	}
	l := pick(r, r.leases, func(l *lease) bool { return l.latest != nil && r.world.Now()-l.began < 15*time.Second })
	switch roll := r.rand.IntN(20); {
	case roll < 10 || l == nil:
		r.ask(m)
	case roll < 15:
		r.release(m, l)
	case roll < 16:
		r.reshape(l)
	case roll < 19:
		r.share(m, l)
	default:
		r.drain(m)
	}
}

func (r *run) randomRequest() query.Request {
	if len(r.sharers) > 0 && r.chance(0.3) {
		return sharedRequests[r.rand.IntN(len(sharedRequests))]
	}
	if r.crowded && r.chance(0.7) {
		return bulk
	}
	return requests[r.rand.IntN(len(requests))]
}

func (r *run) randomAsk(m *member) overlay.Ask {
	a := overlay.Ask{
		Mode: overlay.Reserve, Request: r.randomRequest(), Priority: r.rand.IntN(2),
		Term: r.between(500*time.Millisecond, maxTerm), Timeout: r.between(time.Second, 5*time.Second), Detached: r.chance(0.1),
	}
	if !a.Detached && r.chance(0.2) {
		a.RunTime = a.Term + r.between(0, maxTerm)
	}
	switch r.rand.IntN(10) {
	case 0:
		a.Mode = overlay.Find
	case 1:
		a.Mode = overlay.Discover
	case 2, 3:
		a.Wait = r.between(0, 10*time.Second)
	case 4:
		a.Start = m.Now().Wall + int64(r.between(0, 10*time.Second))
	}
	return a
}

func (r *run) ask(m *member) { r.send(m, r.randomAsk(m), r.later) }

// grab asks for all that is free on a node whose units may change hands, and keeps it long. So
// those units are mostly leased, and one that is wrongly free is soon granted again.
func (r *run) grab() {
	owner := pick(r, r.members, func(m *member) bool {
		return (m.contends || m.shares() || m.Index() == 0) && m.present() && m.Host() != nil
	})
	if owner == nil {
		return
	}
	kind := owner.Host().Vnodes[r.rand.IntN(len(owner.Host().Vnodes))].Kind
	if kind == codec.Memory {
		kind = codec.Core
	}
	m, a := owner, overlay.Ask{Mode: overlay.Reserve, Term: maxTerm, Timeout: 2 * time.Second, Local: r.chance(0.7)}
	if a.Request = query.MustParse(fmt.Sprintf("1..4 %s(host = %s)", kind, owner.Host().Name)); a.Local {
		a.Detached, a.Wait = r.chance(0.7), r.between(0, 5*time.Second) // a detached lease outlives its owner
	} else {
		m = pick(r, r.members, (*member).present)
	}
	r.send(m, a, func(release func()) { r.within(3*maxTerm, release) })
}

// send makes a request, and has any lease that it is given released when a timer says.
func (r *run) send(m *member, a overlay.Ask, timer func(release func())) {
	if r.Queries++; r.users != nil {
		a = r.users.sign(a)
	}
	asked := r.world.Now()
	var done func(overlay.Result)
	done = func(res overlay.Result) {
		r.logOutcome(m, a, res)
		switch {
		case res.Lease != nil:
			r.Granted++
			if deadline := res.Lease.Deadline; a.Grow == (overlay.LeaseID{}) && deadline > 0 && deadline <= m.Now().Mono {
				r.checker.Report(sim.Sound, m.Node, "it was given a lease that had run out")
			}
			l := r.leaseOf(res.Lease.ID)
			l.latest, l.heardAt, l.detached = res.Lease, r.world.Now(), l.detached || a.Detached
			r.noteGrants(asked, res.Answer.Resources)
			r.checkDrains(m, asked, res.Answer.Resources)
			if timer(func() { r.release(m, l) }); r.restless {
				r.fidget(l)
			}
		case res.Err == nil && a.Mode == overlay.Discover && r.chance(0.7):
			r.world.After(r.between(0, 6*time.Second), func() { m.Accept(res.Call, done) })
		case res.Err == nil && a.Mode == overlay.Discover:
			m.Cancel(res.Call)
		}
	}
	call := m.Ask(a, done)
	if r.chance(0.05) {
		r.world.After(r.between(0, 50*time.Millisecond), func() { m.Cancel(call) })
	}
}

func (r *run) logOutcome(m *member, a overlay.Ask, res overlay.Result) {
	if r.Log != nil {
		r.logf("%s: %v %q (%v): %s", m.Name(), a.Mode, a.Request, res.Call, outcome(res))
	}
}

func outcome(res overlay.Result) string {
	if res.Err != nil {
		return res.Err.Error()
	}
	var ids []string
	if res.Lease != nil {
		ids = append(ids, "lease "+res.Lease.ID.String())
	}
	for _, resource := range res.Answer.Resources {
		ids = append(ids, resource.ID+"@"+resource.Owner)
	}
	return strings.Join(ids, " ")
}

func (r *run) release(m *member, l *lease) {
	r.logf("%s: releasing %v", m.Name(), l.id)
	l.letGo = true
	m.Release(l.latest, func(overlay.Result) {})
}

// vacate releases the leases that an owner has given.
func (r *run) vacate(owner *member) {
	for _, l := range r.leases {
		if l.from(owner) && r.world.Now()-l.heardAt < maxTerm {
			r.release(cmp.Or(r.holder(l), owner), l)
		}
	}
}

// fidget does several things to a lease at nearly one time, so that their frames cross.
func (r *run) fidget(l *lease) {
	at := r.between(0, 2*time.Second)
	for range r.rand.IntN(5) {
		r.world.After(at+r.between(0, r.between(0, 400*time.Millisecond)), func() {
			switch m := r.holder(l); {
			case m == nil || !r.storming:
			case r.chance(0.5):
				r.reshape(l)
			default:
				r.share(m, l)
			}
		})
	}
}

// holder returns a running node that holds a lease, or nil.
func (r *run) holder(l *lease) *member {
	return pick(r, r.members, func(m *member) bool {
		state, ok := l.holders[m.Node]
		return ok && state.Err == nil && m.running()
	})
}

func (r *run) reshape(l *lease) {
	m := r.holder(l)
	if m == nil {
		return
	}
	if resources := l.holders[m.Node].Resources; len(resources) > 1 && !l.detached && r.chance(0.5) {
		given := resources[r.rand.IntN(len(resources)):][:1]
		r.logf("%s: shrinking %v by %s", m.Name(), l.id, given[0].ID)
		l.letGo, l.shrunk = true, true
		m.Call(func(machine *overlay.Machine, now overlay.Time) overlay.Call {
			return machine.Shrink(now, l.id, given)
		}, func(overlay.Result) {})
		return
	}
	r.send(m, overlay.Ask{Mode: overlay.Reserve, Request: requests[r.rand.IntN(len(requests))], Grow: l.id}, r.later)
}

// share has a node adopt or renew a lease, or a holder detach it.
func (r *run) share(m *member, l *lease) {
	handle, how := l.latest.Handle(), r.rand.IntN(4)
	if how == 1 && l.shrunk {
		return
	}
	if how == 0 {
		if m = r.holder(l); m == nil {
			return
		}
	}
	l.detached = l.detached || how == 1
	r.logf("%s: %s %v", m.Name(), []string{"detaching", "renewing", "adopting", "adopting"}[how], l.id)
	m.Call(func(machine *overlay.Machine, now overlay.Time) overlay.Call {
		switch how {
		case 0:
			return machine.Detach(now, l.latest)
		case 1:
			return machine.Renew(now, handle, r.between(overlay.MinTerm, 2*maxTerm))
		}
		return machine.Adopt(now, handle)
	}, func(overlay.Result) {})
}

// adoptOld has callers try the handles of the last leases that a node gave before it restarted,
// whether or not they have ended.
func (r *run) adoptOld(owner *member) {
	tried := 0
	for _, l := range slices.Backward(r.leases) {
		if tried < 4 && l.from(owner) {
			tried++
			r.within(maxTerm/2, func() {
				if m := pick(r, r.members, (*member).running); m != nil {
					r.share(m, l)
				}
			})
		}
	}
}

// drain has a member drain or undrain itself.
func (r *run) drain(m *member) {
	if m.client {
		return
	}
	m.drains++
	order, draining := m.drains, m.drainedAt == 0 && r.chance(0.3)
	m.drainedAt = 0
	asked, failing := r.world.Now(), m.disk.failedAt
	m.Call(func(machine *overlay.Machine, now overlay.Time) overlay.Call {
		if draining {
			return machine.Drain(now, "", "for a test")
		}
		return machine.Undrain(now, "")
	}, func(res overlay.Result) {
		if res.Err == nil && draining && order == m.drains {
			m.drainedAt = r.world.Now()
		}
		if failing > 0 && failing == m.disk.failedAt && m.pausedAt < failing && errors.Is(res.Err, overlay.ErrSilent) {
			r.checker.Report(sim.Truthful, m.Node, fmt.Sprintf("its disk is full, but after %v a drain failed with: %v", r.world.Now()-asked, res.Err))
		}
	})
}

// checkDrains checks that nothing was granted on a host whose drain had been
// acknowledged before it was asked for.
func (r *run) checkDrains(asker *member, asked time.Duration, resources []overlay.Resource) {
	for _, m := range r.members {
		on := func(res overlay.Resource) bool { return res.Owner == m.Name() }
		if m.drainedAt > 0 && m.drainedAt < asked && slices.ContainsFunc(resources, on) {
			r.checker.Report(Durable, asker.Node, m.Name()+" granted a lease while it was drained")
		}
	}
}
