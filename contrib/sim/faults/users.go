package faults

// This file checks, from outside, what the policy and pre-emption promise to users.

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

// The promises to users.
const (
	Capped    sim.Promise = "U1 capped"     // no grant takes a user or a group past a cap, while the cluster is connected
	Allowed   sim.Promise = "U2 allowed"    // what the policy forbids is refused, and nothing else is refused in its name
	Spreads   sim.Promise = "U3 spreads"    // every member comes to have the latest policy
	Revoked   sim.Promise = "U4 revoked"    // a revoked user's leases end, and no lease ends without a reason
	Preempted sim.Promise = "U5 pre-empted" // only what is pre-emptible yields, to a waiter that outranks it, and has its grace
)

// lag is longer than news takes to cross a connected cluster.
const lag = 3 * time.Second

// A demand is one request.
type demand struct {
	overlay.Ask
	since, until time.Duration
}

// outranks reports whether a request may pre-empt the lease that another was given.
func (d *demand) outranks(victim *demand) bool {
	return d.Wait > 0 && (!d.Preemptible || d.Priority > victim.Priority)
}

// A holding is a lease as the node that asked for it knows it.
type holding struct {
	*demand // nil until the request has its result
	node    *sim.Node
	state   overlay.Lease
	until   time.Duration // it is valid until then, in true time
	toldAt  time.Duration // when any holder first heard that it was pre-empted
	letGo   bool
	latest  int      // the policy that had last been tried when it last gained something
	owners  []string // of all that it has had
}

// An outage is when a node was last out of the cluster.
type outage struct {
	until     time.Duration
	uncounted bool // the policy changed meanwhile or just before, so no keeper could learn what counts there
}

// users has the policies, requests and leases of one world.
type users struct {
	rand   *rand.Rand
	world  *sim.World
	report func(sim.Promise, *sim.Node, string)

	yielding, urgent float64 // the odds that a request is pre-emptible, and has a priority

	// connected says that live members hear each other, that at most one is out at a time, and that
	// each lease has one holder. Alone says that requests are also made one by one.
	connected, alone bool
	outages          map[string]*outage

	policies []*policy // in the order that they were tried
	demands  []*demand
	byCall   map[overlay.Call]*demand
	holdings []*holding
	byLease  map[overlay.LeaseID]*holding
	faults   map[Fault]int
}

func newUsers(r *rand.Rand, w *sim.World, faults map[Fault]int, report func(sim.Promise, *sim.Node, string)) *users {
	u := &users{
		rand: r, world: w, report: report, faults: faults, yielding: oneOf(r, 0, 0.2, 0.5, 0.95), urgent: oneOf(r, 0.03, 0.4), policies: []*policy{{}},
		outages: map[string]*outage{}, byCall: map[overlay.Call]*demand{}, byLease: map[overlay.LeaseID]*holding{},
	}
	w.Observe(sim.Observer{Ask: u.onAsk, Result: u.onResult, Lease: u.onLease})
	return u
}

// sign gives a request a user, and perhaps makes it pre-emptible.
func (u *users) sign(a overlay.Ask) overlay.Ask {
	if h := u.byLease[a.Grow]; h != nil && h.demand != nil {
		a.User, a.Priority, a.Preemptible, a.Grace = h.User, h.Priority, h.Preemptible, h.Grace
		return a
	}
	if a.User = oneOf(u.rand, userNames...); u.rand.Float64() < u.yielding {
		a.Preemptible, a.Grace = true, oneOf(u.rand, 0, time.Second, 5*time.Second)
	}
	return a
}

// setPolicy sets a random policy through a node.
func (u *users) setPolicy(n *sim.Node, done func(*policy, overlay.Result)) {
	p := randomPolicy(u.rand)
	u.policies = append(u.policies, p)
	if u.faults[NewPolicy]++; len(p.Revoked) > 0 {
		u.faults[RevokedUser]++
	}
	n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.SetPolicy(now, &p.Policy) }, func(r overlay.Result) { done(p, r) })
}

// since returns the policies that some member may have followed since some time.
func (u *users) since(t time.Duration) []*policy {
	first := len(u.policies) - 1
	for u.policies[first].sure > max(t, 0) {
		first--
	}
	return u.policies[first:]
}

func every(all []*policy, holds func(*policy) bool) bool {
	return !slices.ContainsFunc(all, func(p *policy) bool { return !holds(p) })
}

func (u *users) holdingOf(id overlay.LeaseID) *holding {
	h := u.byLease[id]
	if h == nil {
		h = &holding{}
		u.byLease[id], u.holdings = h, append(u.holdings, h)
	}
	return h
}

// believe notes what a node has been told of a lease.
func (u *users) believe(h *holding, n *sim.Node, state overlay.Lease) {
	until := u.world.Now() + state.Deadline - n.Now().Mono
	if state.Err != nil {
		until = min(h.until, u.world.Now())
	}
	h.node, h.state, h.until = n, state, until
	for i := range state.Resources {
		if owner := state.Resources[i].Owner; !slices.Contains(h.owners, owner) {
			h.owners = append(h.owners, owner)
		}
	}
}

func (u *users) onAsk(_ *sim.Node, call overlay.Call, a overlay.Ask) {
	d := &demand{a, u.world.Now(), overlay.Never}
	u.byCall[call], u.demands = d, append(u.demands, d)
}

func (u *users) onResult(n *sim.Node, r overlay.Result) {
	d := u.byCall[r.Call]
	if d == nil {
		return
	}
	if d.until = u.world.Now(); r.Lease == nil {
		u.checkRefusal(n, d, r.Err)
		return
	}
	h := u.holdingOf(r.Lease.ID)
	if h.latest = len(u.policies) - 1; h.demand == nil {
		h.demand = d
		u.checkNotice(h)
	}
	if r.Lease.Detached {
		u.believe(h, n, *r.Lease)
	}
	if u.connected {
		u.checkGrant(h, d, r.Answer.Resources, max(d.since, u.world.Now()-lag))
	}
}

func amountsOf(resources []overlay.Resource) amounts {
	total := amounts{}
	for i := range resources {
		total[resources[i].Kind] += resources[i].Amount
	}
	return total
}

// held adds up the valid leases that count against a quota of some policy. Beside the one that is being
// judged, which may be nil, it leaves out any that a later policy may have allowed.
func (u *users) held(p *policy, q quota, judged *holding) amounts {
	total, now, index := amounts{}, u.world.Now(), slices.Index(u.policies, p)
	ended := now
	if judged == nil { // a refusal goes by the owners, who free a lease that runs out a little after its holder has stopped
		ended -= maxTerm / 25
	}
	for _, h := range u.holdings {
		if h.demand == nil || h.until <= ended || h.letGo || h.Preemptible || !slices.Contains(q.users, h.User) || h.latest > index && h != judged {
			continue
		}
		for i := range h.state.Resources {
			r := &h.state.Resources[i]
			if out := u.outages[r.Owner]; out == nil || !out.uncounted || out.until < now-lag {
				total[r.Kind] += r.Amount
			}
		}
	}
	return total
}

// checkGrant judges what a lease has gained, no earlier than some time.
func (u *users) checkGrant(h *holding, d *demand, gained []overlay.Resource, from time.Duration) {
	policies, more := u.since(from), amountsOf(gained)
	if every(policies, func(p *policy) bool { return p.forbids(d.Ask, more) }) {
		u.report(Allowed, h.node, fmt.Sprintf("%v is forbidden, but was granted as lease %v", d, h.state.ID))
	}
	left := h.state.Ends - h.node.Now().Mono
	if h.state.Ends == 0 {
		left = math.MaxInt64
	}
	if h.state.Deadline > 0 && every(policies, func(p *policy) bool { return left > p.maxTime(d.User) }) {
		u.report(Allowed, h.node, fmt.Sprintf("%v may not run for so long, but lease %v has %v", d, h.state.ID, left))
	}
	var how string
	passes := func(p *policy) bool {
		return slices.ContainsFunc(p.quotasOf(d.User), func(q quota) bool {
			held := u.held(p, q, h)
			how = fmt.Sprintf("%v have %v, but their cap is %s", q.users, held, q.text)
			for kind := range held {
				held[kind] -= more[kind]
			}
			return q.passedBy(more, held)
		})
	}
	if !d.Preemptible && h.until > u.world.Now() && every(policies, passes) {
		u.report(Capped, h.node, fmt.Sprintf("with lease %v, %s", h.state.ID, how))
	}
}

func (d *demand) String() string {
	return fmt.Sprintf("%q of %s (priority %d, pre-emptible %v, grace %v, run time %v)", d.Request, d.User, d.Priority, d.Preemptible, d.Grace, d.RunTime)
}

func byCap(err error) bool {
	refusal, ok := errors.AsType[*overlay.Refusal](err)
	return ok && slices.ContainsFunc(refusal.BlockedBy, func(b overlay.Blocker) bool { return b.Obstacle == overlay.ByCap })
}

func (u *users) checkRefusal(n *sim.Node, d *demand, err error) {
	forbidden := errors.Is(err, overlay.ErrForbidden)
	if !forbidden && !u.alone {
		return
	}
	policies, least := u.since(d.since), leastOf(d.Request)
	most := least
	if most == nil {
		most = amounts{codec.Core: math.MaxInt64, codec.GPU: math.MaxInt64, codec.Memory: math.MaxInt64}
	}
	hasRoom := func(p *policy) bool {
		return !slices.ContainsFunc(p.quotasOf(d.User), func(q quota) bool { return q.passedBy(least, u.held(p, q, nil)) })
	}
	switch {
	case forbidden && every(policies, func(p *policy) bool { return !p.forbids(d.Ask, most) }):
		u.report(Allowed, n, fmt.Sprintf("%v is allowed, but: %v", d, err))
	case !forbidden && every(policies, func(p *policy) bool { return p.forbids(d.Ask, least) }):
		u.report(Allowed, n, fmt.Sprintf("%v is forbidden, but got: %v", d, err))
	case byCap(err) && (d.Preemptible || every(policies, hasRoom)):
		u.report(Allowed, n, fmt.Sprintf("%v has room under its caps, but: %v", d, err))
	}
}

func (u *users) onLease(n *sim.Node, state overlay.Lease) {
	h := u.holdingOf(state.ID)
	before := h.state
	if u.believe(h, n, state); state.Evicted && state.Err == nil && h.toldAt == 0 {
		h.toldAt = u.world.Now()
		u.faults[Preemption]++
		u.checkNotice(h)
	}
	switch {
	case !u.connected || h.demand == nil:
	case state.Err == nil && before.Deadline == 0 && state.Deadline > 0: // a booking has begun
		u.checkGrant(h, h.demand, state.Resources, h.since)
	case errors.Is(state.Err, overlay.ErrLost) && before.Deadline > 0:
		u.checkLoss(h, before)
	case state.Err == nil && u.world.Now()-h.since > lag && every(u.since(u.world.Now()-lag), func(p *policy) bool { return p.revokes(h.User) }) && !u.ownerWasOut(h):
		u.report(Revoked, n, fmt.Sprintf("%s is revoked, but lease %v has been renewed", h.User, state.ID))
	}
}

// checkNotice judges a lease that has heard that it is pre-empted, as soon as its request is known too.
// A revoked lease is evicted as well, and its holder may show that just before it is lost.
func (u *users) checkNotice(h *holding) {
	if h.demand == nil || h.toldAt == 0 || u.mayBeRevoked(h) {
		return
	}
	from := time.Duration(0)
	if u.connected {
		from = h.toldAt - lag
		for _, out := range u.outages {
			if out.until > from { // the news may have waited for that node, or be of a waiter that died with it
				from = 0
			}
		}
	}
	if !h.Preemptible {
		u.report(Preempted, h.node, fmt.Sprintf("lease %v did not ask to be pre-emptible", h.state.ID))
	} else if !slices.ContainsFunc(u.demands, func(d *demand) bool { return min(d.until, d.since+d.Wait) >= from && d.outranks(h.demand) }) {
		u.report(Preempted, h.node, fmt.Sprintf("nothing that waits outranks lease %v, for %v", h.state.ID, h.demand))
	}
}

func (u *users) ownerWasOut(h *holding) bool {
	return slices.ContainsFunc(h.owners, func(owner string) bool {
		out := u.outages[owner]
		return out != nil && out.until > u.world.Now()-maxTerm
	})
}

// checkLoss looks for the reason that a lease has been lost.
func (u *users) checkLoss(h *holding, before overlay.Lease) {
	now := u.world.Now()
	timed := h.RunTime > 0 || !every(u.since(h.since), func(p *policy) bool { return p.maxTime(h.User) == math.MaxInt64 })
	switch over := before.Ends != 0 && before.Ends-h.node.Now().Mono < lag/3; {
	case h.letGo, u.mayBeRevoked(h), u.ownerWasOut(h), timed && over, h.Start != 0:
	case h.toldAt == 0:
		u.report(Revoked, h.node, fmt.Sprintf("there is no reason for lease %v of %s to end, but %v", h.state.ID, h.User, h.state.Err))
	case now < h.toldAt+h.Grace:
		u.report(Preempted, h.node, fmt.Sprintf("lease %v has had %v of its grace of %v, but %v", h.state.ID, now-h.toldAt, h.Grace, h.state.Err))
	}
}

func (u *users) mayBeRevoked(h *holding) bool {
	return slices.ContainsFunc(u.since(h.since), func(p *policy) bool { return p.revokes(h.User) })
}

// mayEnd reports whether the policy or a pre-emption may have ended a lease before its time.
func (u *users) mayEnd(id overlay.LeaseID) bool {
	h := u.byLease[id]
	return h != nil && (h.toldAt > 0 || h.demand != nil && u.mayBeRevoked(h))
}
