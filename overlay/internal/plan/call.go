package plan

// This file is the waiters that have been called, and what has been promised to them.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxPromised bounds the waiters that have been called and have not had their grants.
	maxPromised = 512
	// promiseTerm is how long a waiter has to reserve, before it is called anew.
	promiseTerm = 5 * time.Second
	// reportTerm is how long an owner has to report a grant that its origin has told of.
	reportTerm = 4 * time.Second
	// refillTerm is how long a pass waits for an origin to file the next of a line.
	refillTerm = time.Second
	// A waiter whose attempt has failed keeps its promise while the picture catches up.
	firstBackOff, lastBackOff = 2 * time.Millisecond, 3 * time.Second
)

type calls struct {
	called   int
	promised int    // of those, the ones that have yet to be granted
	spent    *Entry // the last that was filed of its line, if it has just been called
	refill   loop.Timer
	turns    []Turn
	changed  []string // owners
	returned []Key    // waiters that were called, and wait again
	scratch  []*host
	closed   bool
}

type call struct {
	entry *Entry // nil once it has been withdrawn
	user  string
	keeps []*keep
	timer loop.Timer

	promised bool // it counts towards maxPromised

	evicting bool   // its origin has not been told, since its victims have yet to leave
	version  uint64 // of the planner, when it was last looked at so
}

// A Turn is a call that an origin should get.
type Turn struct {
	Key    Key
	Origin rpc.Peer
	*wire.Summons_Turn
}

// Turns gives f each call that has been made.
func (p *Planner) Turns(f func(Turn)) { loop.Drain(&p.turns, f) }

// Returned gives f each waiter that was called in vain.
func (p *Planner) Returned(f func(Key)) { loop.Drain(&p.returned, f) }

// mayGoOn reports whether a pass may call another waiter now.
func (p *Planner) mayGoOn() bool {
	if e := p.spent; e != nil && e.more && p.entries[e.Key()] == e && p.refill.Running() {
		return false // the next of that line may come before anything that is filed
	}
	p.spent = nil
	return p.promised < maxPromised && !p.loop.Spent()
}

// promise sets a placement aside for a waiter.
func (p *Planner) promise(e *Entry, placed placement) *call {
	now, c := p.loop.Now(), &call{entry: e, user: e.user}
	for _, on := range placed {
		h := on.host
		k := &keep{use: use{portions: on.portions, start: now, end: after(now, e.class.span)}, host: h, rank: e.rank, call: c}
		if len(placed) > 1 {
			k.request = e.rank.ID
		}
		c.keeps, h.promises = append(c.keeps, k), append(h.promises, k)
		p.revise(h)
	}
	e.class.waiting.Remove(e)
	p.list(e.class)
	e.call = c
	p.called++
	p.setAside(e, placed)
	p.weighCall(c)
	return c
}

// summon calls a waiter to reserve a placement.
func (p *Planner) summon(e *Entry, placed placement) {
	c, turn := p.promise(e, placed), &wire.Summons_Turn{Id: e.rank.ID, Attempts: e.attempts, Servable: true}
	for _, on := range placed {
		h := on.host
		free := make([]codec.Amount, h.Units())
		units.Credit(free, on.portions, 1)
		turn.Offers = append(turn.Offers, &wire.Offer{Owner: h.owner.Wire(), Query: e.rank.ID, Ticket: h.ticket, Host: h.Bytes, Free: catalog.Runs(free)})
	}
	c.promised, p.turns = true, append(p.turns, Turn{e.Key(), e.origin, turn})
	p.promised++
	p.loop.After(&c.timer, promiseTerm, func() { p.endCall(c) })
	if e.more {
		p.spent = e
		p.loop.After(&p.refill, refillTerm, func() {})
	}
}

// sendSearching has a waiter's origin find out whether the cluster could ever serve it.
func (p *Planner) sendSearching(e *Entry) {
	if p.root {
		p.turns = append(p.turns, Turn{e.Key(), e.origin, &wire.Summons_Turn{Id: e.rank.ID, Attempts: e.attempts, Servable: e.class.shape.servable}})
	}
}

// Unheard notes that a waiter's origin did not answer a call. If no hosts could serve it, it is told so again.
func (p *Planner) Unheard(key Key) {
	if e := p.entries[key]; e != nil && e.call == nil && e.class.shape.standing == parked {
		p.sendSearching(e)
	}
	p.Decline(key)
}

// granted notes that a host's report shows a grant to a waiter.
func (p *Planner) granted(h *host, id uint64) {
	h.imposed = slices.DeleteFunc(h.imposed, func(k *keep) bool { return k.rank.ID == id })
	at := slices.IndexFunc(h.promises, func(k *keep) bool { return k.rank.ID == id })
	if at < 0 {
		return
	}
	k := h.promises[at]
	c := k.call
	h.promises, c.keeps = slices.Delete(h.promises, at, at+1), slices.DeleteFunc(c.keeps, func(other *keep) bool { return other == k })
	p.notePromised(c)
}

// notePromised stops counting a call once it has no promise left. Its waiter stays until its origin
// withdraws it, and otherwise waits again, since the grant may have come to nothing.
func (p *Planner) notePromised(c *call) {
	if len(c.keeps) == 0 && c.promised {
		c.promised, p.due = false, p.due || p.promised == maxPromised
		p.promised--
	}
}

// backOff has a waiter whose attempt has failed wait again in a while.
func (p *Planner) backOff(e *Entry) {
	c := e.call
	if c.evicting { // that was a search of its own
		return
	}
	p.loop.After(&c.timer, min(firstBackOff<<min(e.attempts, 16), lastBackOff), func() { p.endCall(c) })
}

// Decline notes that a waiter will not take what it was promised. It has gone or is being served
// already, so its origin should soon withdraw it.
func (p *Planner) Decline(key Key) {
	if e := p.entries[key]; e != nil && e.call != nil && !e.call.evicting {
		p.forgo(e)
		p.release(e.call, nil)
	}
}

// takeBack ends the call of a waiter that has been withdrawn.
func (p *Planner) takeBack(c *call, owners []string) {
	p.called--
	p.stopEvicting(c)
	if p.release(c, owners); len(c.keeps) > 0 {
		p.loop.After(&c.timer, reportTerm, func() { p.endCall(c) })
	} else {
		p.loop.Stop(&c.timer)
	}
}

// release takes back what was promised, except by some owners.
func (p *Planner) release(c *call, except []string) {
	c.keeps = slices.DeleteFunc(c.keeps, func(k *keep) bool {
		h := k.host
		if slices.Contains(except, h.owner.Name) {
			return false
		}
		h.promises, p.changed = slices.DeleteFunc(h.promises, func(other *keep) bool { return other == k }), append(p.changed, h.owner.Name)
		p.revise(h)
		return true
	})
	p.notePromised(c)
}

func (p *Planner) endCall(c *call) {
	if p.closed {
		return
	}
	p.loop.Stop(&c.timer)
	p.stopEvicting(c)
	if p.release(c, nil); c.entry != nil {
		p.forgo(c.entry)
		p.called--
		c.entry.call, p.returned, p.due = nil, append(p.returned, c.entry.Key()), true
		p.wait(c.entry)
	}
}

// Close ends the planner's work.
func (p *Planner) Close() {
	p.closed = true
	p.count.ForgoAll()
	p.loop.Stop(&p.review)
	p.loop.Stop(&p.refill)
}
