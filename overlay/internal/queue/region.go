package queue

// This file is what the head of a region tells the root: its owners, and the waiters that it has not
// called itself. The root serves those with other regions' resources, keeps the order among regions
// within bounds, and plans for requests that are too large for one.

import (
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/plan"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// lullPerMember sets the time between a region's updates by the size of the cluster, so that the
// root has about as many in a second whatever that is. Up to maxLull, that is.
const lullPerMember, maxLull = 300 * time.Microsecond, time.Second

// A region is a head's link to the root. The root's own head has none, and a nil region ignores news.
type region struct {
	head  *head
	link  link
	state wire.Plan_State
	lull  time.Duration
	timer loop.Timer

	doneAt time.Duration // the root has judged the waiters that were filed here by then

	owners  changes[string, uint64]   // with the requests that each has granted
	waiters changes[plan.Key, string] // with the owners that have granted each
	hosts   map[string]hardware
	filed   map[uint64]plan.Key
	members int
	greeted bool
}

// changes is the keys that have changed, in order, each with some details.
type changes[K comparable, D any] struct {
	order   []K
	details map[K][]D
}

func (c *changes[K, D]) note(key K, details []D) {
	old, noted := c.details[key]
	if !noted {
		c.order = append(c.order, key)
	}
	if c.details == nil {
		c.details = map[K][]D{}
	}
	c.details[key] = append(old, details...)
}

// take yields up to so many of the changes, and forgets them.
func (c *changes[K, D]) take(most int, f func(K, []D)) {
	n := min(most, len(c.order))
	for _, key := range c.order[:n] {
		f(key, c.details[key])
		delete(c.details, key)
	}
	c.order = c.order[n:]
}

func newRegion(h *head) *region {
	r := &region{head: h, doneAt: -loop.Never / 2}
	r.link = link{loop: h.Loop, rpc: h.RPC, source: r}
	return r
}

func (r *region) noteOwner(name string, granted []uint64) {
	if r != nil && r.link.up() {
		r.owners.note(name, granted)
	}
}

func (r *region) noteWaiter(key plan.Key, owners []string) {
	if r != nil && r.link.up() {
		r.waiters.note(key, owners)
	}
}

func (r *region) noteCalled(t plan.Turn) {
	r.noteWaiter(t.Key, nil)
	for _, offer := range t.Offers {
		r.noteOwner(offer.Owner.Name, nil)
	}
}

func (r *region) join() {
	if place := r.head.Roster.Place(); place != nil {
		all := scopeOf(place, 0)
		r.lull = min(time.Duration(all.size)*lullPerMember, maxLull)
		r.link.point(all.head, true)
	}
}

func (r *region) step() {
	h := r.head
	if !r.link.up() && h.active && (!r.greeted || h.planner.Waiting() > 0 || r.members < h.members) {
		r.greeted = true
		r.join()
	}
	news := len(r.owners.order)+len(r.waiters.order) > 0 || r.members != h.members
	if wait := r.link.sentAt + r.lull - h.Loop.Now(); news && wait > 0 && len(r.waiters.order) < maxFilings*8 {
		if news = false; !r.timer.Running() {
			h.Loop.After(&r.timer, wait, func() {})
		}
	}
	r.link.step(news)
}

func (r *region) beginAgain() {
	r.owners, r.waiters = changes[string, uint64]{}, changes[plan.Key, string]{}
	r.hosts, r.filed = map[string]hardware{}, map[uint64]plan.Key{}
	for _, s := range r.head.byName() {
		for _, name := range s.owners {
			r.owners.note(name, nil)
		}
	}
	for key := range r.head.planner.Keys {
		r.waiters.note(key, nil)
	}
}

func (r *region) tell(u *wire.Update) {
	planner := r.head.planner
	r.members = r.head.members
	u.Members, u.Waiting = uint32(r.members), waits(r.state)
	r.owners.take(len(r.owners.order), func(name string, granted []uint64) {
		s := planner.Supply(name)
		if s == nil {
			delete(r.hosts, name)
			s = &wire.Supply{Owner: &wire.Peer{Name: name}}
		} else {
			r.hosts[name] = r.hosts[name].abridge(s, r.head.Loop.Now())
		}
		s.Granted, u.Supplies = granted, append(u.Supplies, s)
	})
	r.waiters.take(maxFilings*8, func(key plan.Key, owners []string) {
		if f := planner.Filing(key); f != nil {
			r.filed[key.ID], u.Filings = key, append(u.Filings, f)
		} else if r.filed[key.ID] == key {
			delete(r.filed, key.ID)
			u.Withdrawals = append(u.Withdrawals, &wire.Withdrawal{Id: key.ID, Owners: owners})
		}
	})
}

func (r *region) heed(p *wire.Plan, latest bool) {
	if p.State == wire.Plan_STATE_DONE && latest && !p.Doubts {
		r.doneAt = r.link.sentAt
	}
	switch r.state = p.State; p.State {
	case wire.Plan_STATE_PENDING:
		if p.Horizon != nil {
			r.head.planner.SetHorizon(p.Horizon)
		}
	case wire.Plan_STATE_RESTING:
		r.stop()
	default:
		r.head.planner.Impose(p.Keeps)
		r.head.planner.SetHorizon(p.Horizon)
	}
}

// unheard has the region go on alone.
func (r *region) unheard() {
	r.head.planner.Impose(nil)
	r.head.planner.SetHorizon(nil)
}

func (r *region) stop() {
	r.unheard()
	r.link.stop()
	r.head.Loop.Stop(&r.timer)
	r.owners, r.waiters, r.hosts, r.filed = changes[string, uint64]{}, changes[plan.Key, string]{}, nil, nil
}
