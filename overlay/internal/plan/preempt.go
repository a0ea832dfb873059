package plan

// This file has pre-emptible leases make way for a waiter. The waiter is promised their resources as if it
// were called, and is called in fact when they are free. Only the root does this, since a region
// cannot tell that nothing is free elsewhere.

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxEvicting bounds the waiters whose victims are leaving.
	maxEvicting = 1024
	// noticeTerm is how long an owner has to report that it has given notice.
	noticeTerm = 2 * time.Second
)

// A victim is a pre-emptible lease, with its pieces on every host.
type victim struct {
	id       lease.ID
	rank     lease.Rank
	start    time.Duration
	within   time.Duration // it would have left
	leaving  bool
	detached bool
	parts    placement
}

// A Notice is an order that an owner should get.
type Notice struct {
	Owner  rpc.Peer
	Leases [][]byte
}

type preemption struct {
	seen     bool      // some host has had a pre-emptible lease
	victims  []*victim // the youngest first
	stale    bool      // some host has reported since they were listed
	noticed  map[lease.ID]time.Duration
	notices  []Notice
	evicting []*call
	sparing  bool
}

// Notices gives f each order to pre-empt.
func (p *Planner) Notices(f func(Notice)) { loop.Drain(&p.notices, f) }

// Spare says whether the planner is to pre-empt nothing.
func (p *Planner) Spare(sparing bool) { p.sparing, p.due = sparing, p.due || p.sparing && !sparing }

func (p *Planner) listVictims() []*victim {
	if !p.stale || !p.seen || !p.root {
		return p.victims
	}
	now, byID := p.loop.Now(), map[lease.ID]*victim{}
	maps.DeleteFunc(p.noticed, func(_ lease.ID, at time.Duration) bool { return now-at >= noticeTerm })
	p.victims, p.stale = nil, false
	for _, h := range p.order {
		for _, l := range h.reported.leases {
			w := l.victim
			if w == nil {
				continue
			}
			id := lease.ReadID(w.Lease)
			v := byID[id]
			if v == nil {
				v = &victim{id: id, rank: lease.Rank{Preemptible: true, Priority: w.Priority}, start: l.start, leaving: true}
				byID[id], p.victims = v, append(p.victims, v)
			}
			_, noticed := p.noticed[id]
			v.rank.Priority, v.start, v.within = max(v.rank.Priority, w.Priority), min(v.start, l.start), max(v.within, time.Duration(w.Within))
			v.leaving, v.detached = v.leaving && (w.Preempted || noticed), v.detached || w.Detached
			v.parts = append(v.parts, share{h, l.portions})
		}
	}
	p.seen = len(p.victims) > 0
	slices.SortFunc(p.victims, func(a, b *victim) int { return cmp.Or(cmp.Compare(b.start, a.start), bytes.Compare(a.id[:], b.id[:])) })
	return p.victims
}

// yieldsTo reports whether a waiter is not pre-emptible, or has a higher priority.
func (v *victim) yieldsTo(e *Entry) bool { return e.rank.Precedence(v.rank) < 0 }

// without returns a copy of a host, as it would be if some leases had left.
func (h *host) without(gone func(lease.ID) bool) *host {
	after := *h
	after.free = slices.Clone(h.free)
	after.leases = slices.DeleteFunc(slices.Clone(h.leases), func(l use) bool {
		if l.victim == nil || !gone(lease.ReadID(l.victim.Lease)) {
			return false
		}
		units.Credit(after.free, l.portions, 1)
		return true
	})
	after.freeSum = h.sum(after.free)
	return &after
}

// A spared is a search for victims that has failed, so that none is made twice.
type spared struct {
	version uint64
	rank    lease.Rank
	span    time.Duration
}

func (p *Planner) hopeless(e *Entry) bool {
	s := e.class.shape.spared
	return s.version == p.version && s.rank.Precedence(e.rank) <= 0 && s.span <= e.need().span
}

// preempt has some leases leave, if the whole of a waiter then fits, and reports whether it does.
func (p *Planner) preempt(e *Entry) bool {
	if p.sparing || e.spares || len(p.listVictims()) == 0 || len(p.evicting) >= maxEvicting || p.hopeless(e) {
		return false
	}
	victims := slices.DeleteFunc(slices.Clone(p.victims), func(v *victim) bool { return !v.yieldsTo(e) })
	held := slices.DeleteFunc(slices.Clone(victims), func(v *victim) bool { return v.detached })
	chosen, placed := p.chooseVictims(e, held)
	if placed == nil && len(held) < len(victims) { // a detached lease stays for the rest of its term
		chosen, placed = p.chooseVictims(e, victims)
	}
	if placed == nil {
		e.class.shape.spared = spared{p.version, e.rank, e.need().span}
		return false
	}
	for _, v := range chosen {
		p.giveNotice(v)
	}
	c := p.promise(e, placed)
	c.evicting, c.version, p.evicting = true, p.version, append(p.evicting, c)
	for _, on := range placed {
		p.changed = append(p.changed, on.host.owner.Name)
	}
	p.followUp(c)
	return true
}

func (p *Planner) giveNotice(v *victim) {
	v.leaving, p.noticed[v.id] = true, p.loop.Now()
	for _, on := range v.parts {
		at := slices.IndexFunc(p.notices, func(n Notice) bool { return n.Owner == on.host.owner })
		if at < 0 {
			at, p.notices = len(p.notices), append(p.notices, Notice{Owner: on.host.owner})
		}
		p.notices[at].Leases = append(p.notices[at].Leases, v.id[:])
	}
}

// followUp has a waiter wait again unless its owners report that what it is promised is coming free.
// A notice may have been lost, or a more urgent request may have taken a part.
func (p *Planner) followUp(c *call) {
	hosts := len(c.keeps)
	p.loop.After(&c.timer, noticeTerm, func() {
		onCourse := len(c.keeps) == hosts && !slices.ContainsFunc(c.keeps, func(k *keep) bool {
			free := slices.Clone(k.host.free)
			for _, l := range k.host.reported.leases {
				if l.victim.GetPreempted() {
					units.Credit(free, l.portions, 1)
				}
			}
			for _, l := range k.host.ended {
				units.Credit(free, l.portions, 1)
			}
			return k.host.silent || slices.ContainsFunc(k.portions, func(portion units.Portion) bool { return free[portion.Unit] < 0 })
		})
		if p.stale = true; onCourse && !p.closed {
			p.followUp(c)
		} else {
			p.endCall(c)
		}
	})
}

func (p *Planner) stopEvicting(c *call) {
	if c.evicting {
		c.evicting, p.evicting = false, slices.DeleteFunc(p.evicting, func(other *call) bool { return other == c })
	}
}

// callEvicting calls each waiter whose victims have left, or that now fits elsewhere. It reports whether it has got to the end.
func (p *Planner) callEvicting() bool {
	var free *vacancy
	for _, c := range slices.Clone(p.evicting) {
		if c.version == p.version {
			continue
		}
		if !p.mayGoOn() {
			return false
		}
		if free == nil {
			free = p.vacancy(p.order)
		}
		e, need := c.entry, c.entry.need()
		if slices.ContainsFunc(c.keeps, func(k *keep) bool { return k.host.version > c.version }) || free.mayHold(&need) {
			if placed := p.fitPromised(c); placed != nil {
				p.endCall(c)
				p.summon(e, placed)
			}
		}
		c.version = p.version
	}
	return true
}

// fitPromised is fitNow, with as much of a waiter's promise as has come free.
func (p *Planner) fitPromised(c *call) placement {
	e, now := c.entry, p.loop.Now()
	own := func(h *host) int { return slices.IndexFunc(c.keeps, func(k *keep) bool { return k.host == h }) }
	hosts := slices.DeleteFunc(slices.Clone(p.order), func(h *host) bool { return own(h) < 0 && !e.class.shape.mayUse(h, h.freeSum) })
	return p.fit(e.class.shape, hosts, func(_ int, h *host) []codec.Amount {
		free, at := h.available(now, e.class.span, e.rank.ID), own(h)
		if at < 0 {
			return free
		}
		free, promised, unleased := slices.Clone(free), make([]codec.Amount, len(free)), slices.Clone(h.free)
		units.Credit(promised, c.keeps[at].portions, 1)
		for _, k := range h.promises {
			if k.call.evicting { // so that it need not wait for the victims of others on the same pool
				units.Credit(unleased, k.portions, 1)
			}
		}
		for u := range free {
			free[u] = max(free[u]+promised[u], min(promised[u], unleased[u]))
		}
		return free
	}, e)
}

// preemptBehind pre-empts for the waiters behind blocked ones, where that delays none of those. It
// reports whether it has got to the end.
func (p *Planner) preemptBehind() bool {
	if len(p.listVictims()) == 0 {
		return true
	}
	weakest := slices.MaxFunc(p.victims, func(a, b *victim) int { return a.rank.Precedence(b.rank) })
	if !slices.ContainsFunc(p.accounts, func(a *account) bool { return a.inOrder.Len() > 0 && weakest.yieldsTo(a.inOrder.At(0)) }) {
		return true
	}
	var room *vacancy
	for p.rewind(); len(p.evicting) < maxEvicting; {
		if !p.mayGoOn() {
			return false
		}
		if room == nil {
			room = p.vacancy(p.withoutVictims())
		}
		next := p.next(inOrder, room.mayHold, func(e *Entry) bool {
			need := e.need()
			return !weakest.yieldsTo(e) || room.mayHold(&need) && !p.hopeless(e) && p.reservationOf(e) == nil
		})
		if next == nil || !weakest.yieldsTo(next) {
			break
		}
		if placed := p.fitNow(next, false); placed != nil {
			p.summon(next, placed)
			room = nil
		} else if p.preempt(next) {
			room = nil
		} else {
			next.passOver()
		}
	}
	return true
}

func (p *Planner) withoutVictims() []*host {
	hosts := slices.Clone(p.order)
	for i, h := range hosts {
		if slices.ContainsFunc(h.leases, func(l use) bool { return l.victim != nil }) {
			hosts[i] = h.without(func(lease.ID) bool { return true })
		}
	}
	p.loop.Spend(int64(len(hosts) + len(p.victims)))
	return hosts
}

// freeWithin returns how long the leases that are leaving what a waiter is promised may take.
func (c *call) freeWithin(now time.Duration) (within time.Duration) {
	for _, k := range c.keeps {
		for _, l := range k.host.reported.leases {
			if l.victim.GetPreempted() && l.end != never && overlap(l.portions, k.portions) {
				within = max(within, l.end-now)
			}
		}
	}
	return within
}

func overlap(a, b []units.Portion) bool {
	return slices.ContainsFunc(a, func(x units.Portion) bool {
		return slices.ContainsFunc(b, func(y units.Portion) bool { return x.Unit == y.Unit })
	})
}

func copyVictim(w *wire.Victim) *wire.Victim {
	if w == nil {
		return nil
	}
	return &wire.Victim{Lease: bytes.Clone(w.Lease), Priority: w.Priority, Preempted: w.Preempted, Detached: w.Detached, Within: w.Within}
}
