package queue

// This file is a head: it takes updates, has its planner make a pass, and sends out what comes of that.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/plan"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// linger is how long members go on reporting after the last waiter has gone.
	linger = 15 * time.Second
	// warmUp is the longest that a new head waits to hear from every member before it calls anyone.
	warmUp = 2 * time.Second
	// A head musters again while members are missing, at times that double between these.
	firstMuster, lastMuster = 250 * time.Millisecond, 30 * time.Second
	// summonsPatience is how long an origin has to answer a call.
	summonsPatience = 2 * time.Second
	maxTurns        = 128
	// horizonPerMember is how many of its first waiters a region may serve, for each of its members,
	// though another region has earlier ones.
	horizonPerMember = 1
	horizonFresh     = 50 * time.Millisecond
)

type head struct {
	Parts
	id      uint64
	planner *plan.Planner
	up      *region // nil at the root
	scope   scope

	senders map[string]*sender
	owners  map[string]*sender   // by the name of each owner that they speak for
	members int                  // that they speak for
	owed    []*sender            // a plan
	doubts  map[*plan.Source]int // the calls to search that have yet to be answered
	edition uint64
	state   wire.Plan_State

	active    bool
	busyAt    time.Duration // when a request last waited
	warming   loop.Timer
	mustering loop.Timer
	musterGap time.Duration
	sweeping  loop.Timer
	resuming  loop.Timer

	horizon   *wire.Horizon
	horizonAt time.Duration
}

// A sender is a member that reports to a head, or a region that reports to the root.
type sender struct {
	rpc.Peer
	plan.Source
	session, serial uint64
	members         int
	heardAt         time.Duration
	owners          []string
	waiters         map[uint64]struct{}

	told  wire.Plan_State
	owed  bool
	asked *rpc.Message // its update, until that is answered
}

func newHead(p Parts, rules *policy.Rules, root bool) *head {
	h := &head{
		Parts: p, id: p.Loop.NewID(), planner: plan.New(p.Loop, p.Catalog, p.Ranker, root),
		senders: map[string]*sender{}, owners: map[string]*sender{}, doubts: map[*plan.Source]int{}, state: wire.Plan_STATE_PENDING,
	}
	if rules != nil {
		h.planner.Govern(rules, p.Count)
	}
	if !root {
		h.up = newRegion(h)
	}
	h.findScope()
	h.sweep()
	return h
}

func (h *head) findScope() {
	if place := h.Roster.Place(); place != nil && h.up == nil {
		h.scope = scopeOf(place, 0)
	} else if place != nil {
		h.scope = regionOf(place)
	}
}

func (h *head) onRosterChanged() {
	old := h.scope
	if h.findScope(); h.scope != old {
		h.planner.Recount()
		h.musterIn(firstMuster)
	}
	if h.up != nil && h.up.link.up() {
		h.up.join()
	}
}

// replaced reports whether members should have another head. Any that are still on its books may have
// said goodbye unheard, and their waiters may have gone since.
func (h *head) replaced() bool {
	return h.scope.head.Name != h.RPC.Self().Name || h.Roster.Departure() != nil
}

// activate notes that some request waits.
func (h *head) activate() {
	if h.busyAt = h.Loop.Now(); !h.active {
		h.active = true
		h.Loop.After(&h.warming, warmUp, func() {})
		h.musterGap = firstMuster / 2
		h.muster()
	}
}

func (h *head) musterIn(d time.Duration) {
	if h.musterGap = d; !h.mustering.Running() || h.mustering.At() > h.Loop.Now()+d {
		h.Loop.After(&h.mustering, d, h.muster)
	}
}

// muster calls for the members that have not reported.
func (h *head) muster() {
	place := h.Roster.Place()
	if !h.active || place == nil || h.members >= h.scope.live || h.scope.head != h.RPC.Self() {
		return
	}
	if waits(h.state) || h.warming.Running() {
		h.RPC.Send(h.RPC.Self().Route(), spans.Scope{}, &wire.Frame{Body: &wire.Frame_Muster{Muster: &wire.Muster{Bits: uint32(h.scope.bits), Head: h.id}}})
	}
	h.musterIn(min(2*h.musterGap, lastMuster))
}

func (h *head) onUpdate(m rpc.Message, u *wire.Update) {
	s := h.senders[m.From]
	if u.Serial == 0 {
		if s != nil && s.session == u.Session {
			h.drop(s)
		}
		return
	}
	if s == nil || s.session != u.Session {
		if u.Serial != 1 {
			h.RPC.Reply(m, planFrame(&wire.Plan{Session: u.Session}))
			return
		}
		h.drop(s)
		h.edition++
		s = &sender{Peer: m.Sender(), Source: plan.Source{Serial: h.edition}, session: u.Session, waiters: map[uint64]struct{}{}}
		h.senders[s.Name] = s
	}
	if u.Serial < s.serial {
		return
	}
	if s.heardAt, s.asked = h.Loop.Now(), &m; u.Serial > s.serial {
		h.members, s.members, s.serial = h.members+int(u.Members)-s.members, int(u.Members), u.Serial
		s.Share = horizonPerMember * s.members
		h.take(s, u)
	}
	if len(u.Filings) > 0 || u.Waiting && !h.active {
		h.activate()
	}
	h.owe(s)
}

func (h *head) take(s *sender, u *wire.Update) {
	h.planner.Hear(s.Name)
	for _, supply := range u.Supplies {
		name := supply.GetOwner().GetName()
		if old := h.owners[name]; old != s {
			if old != nil && len(supply.GetFree()) == 0 {
				continue // it has moved to another region, which has said so first
			}
			if old != nil {
				old.owners = slices.DeleteFunc(old.owners, func(o string) bool { return o == name })
			}
			h.owners[name], s.owners = s, append(s.owners, name)
		}
		h.planner.SetSupply(supply)
		h.up.noteOwner(name, supply.GetGranted())
	}
	for _, w := range u.Withdrawals {
		key := plan.Key{ID: w.GetId(), Source: &s.Source}
		delete(s.waiters, key.ID)
		h.planner.Withdraw(key, w.GetOwners())
		h.up.noteWaiter(key, w.GetOwners())
	}
	for _, f := range u.Filings {
		key := plan.Key{ID: f.GetRank().GetId(), Source: &s.Source}
		s.waiters[key.ID] = struct{}{}
		h.planner.File(f, &s.Source)
		h.up.noteWaiter(key, nil)
	}
}

// drop forgets a sender, which may be nil, and all that it has told.
func (h *head) drop(s *sender) {
	if s == nil {
		return
	}
	for _, name := range s.owners {
		delete(h.owners, name)
		h.planner.DropHost(name)
		h.up.noteOwner(name, nil)
	}
	for _, id := range slices.Sorted(maps.Keys(s.waiters)) {
		key := plan.Key{ID: id, Source: &s.Source}
		h.planner.Withdraw(key, nil)
		h.up.noteWaiter(key, nil)
	}
	delete(h.senders, s.Name)
	h.members -= s.members
	h.musterIn(firstMuster)
}

func (h *head) byName() []*sender {
	return slices.SortedFunc(maps.Values(h.senders), func(a, b *sender) int { return cmp.Compare(a.Name, b.Name) })
}

// sweep drops the senders that have fallen silent.
func (h *head) sweep() {
	for _, s := range h.byName() {
		if h.Loop.Now()-s.heardAt >= lapse {
			h.drop(s)
		}
	}
	h.Loop.After(&h.sweeping, beat, h.sweep)
}

func (h *head) owe(s *sender) {
	if s != nil && !s.owed {
		s.owed, h.owed = true, append(h.owed, s)
	}
}

// step plans and answers, and reports whether the head is still needed.
func (h *head) step() bool {
	if h.members >= h.scope.live {
		h.Loop.Stop(&h.warming)
	}
	h.planner.Spare(h.replaced())
	whole := h.active && !h.warming.Running() && h.planner.Pass()
	if h.active && !whole && h.Loop.Spent() {
		h.Loop.After(&h.resuming, 0, func() {})
	}
	h.summon()
	h.planner.Notices(h.preempt)
	h.setState(whole)
	h.planner.Changed(func(owner string) {
		h.owe(h.owners[owner])
		h.up.noteOwner(owner, nil)
	})
	h.planner.Returned(func(key plan.Key) { h.up.noteWaiter(key, nil) })
	loop.Drain(&h.owed, h.answer)
	if h.up != nil {
		h.up.step()
	}
	if len(h.senders) > 0 {
		return true
	}
	h.close()
	return false
}

func (h *head) setState(whole bool) {
	waiting, state := h.planner.Waiting() > 0 || h.up != nil && waits(h.up.state), wire.Plan_STATE_EMPTY
	switch now := h.Loop.Now(); {
	case waiting && h.active && whole:
		h.busyAt, state = now, wire.Plan_STATE_DONE
	case waiting || h.active && !whole:
		h.activate()
		state = wire.Plan_STATE_PENDING
	case !h.active || now-h.busyAt >= linger && (h.up == nil || !h.up.link.up()):
		h.active, state = false, wire.Plan_STATE_RESTING
	}
	if state == h.state {
		return
	}
	was := h.state
	if h.state = state; was == wire.Plan_STATE_DONE {
		return // members hear of that with their next update
	}
	if !waits(was) && waits(state) {
		h.musterIn(firstMuster)
	}
	for _, s := range h.byName() {
		if s.told == wire.Plan_STATE_PENDING && state != s.told || !waits(s.told) && waits(state) {
			h.owe(s)
		}
	}
}

func planFrame(p *wire.Plan) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Plan{Plan: p}} }

// answer sends a sender the plan for its owners.
func (h *head) answer(s *sender) {
	if s.owed = false; h.senders[s.Name] != s {
		return
	}
	h.edition++
	p := &wire.Plan{Session: s.session, Serial: s.serial, Edition: h.edition, State: h.state, Doubts: h.doubts[&s.Source] > 0}
	for _, name := range s.owners {
		p.Keeps = h.planner.AppendKeeps(p.Keeps, name)
	}
	if now := h.Loop.Now(); h.up == nil && h.scope.size > MaxRegion {
		if now-h.horizonAt >= horizonFresh {
			h.horizon, h.horizonAt = h.planner.Horizon(), now
		}
		p.Horizon = h.horizon
	} else if h.up != nil {
		p.RootLag = int64(now - h.up.doneAt)
	}
	if s.asked != nil {
		h.RPC.Reply(*s.asked, planFrame(p))
	} else {
		h.RPC.Send(s.Route(), spans.Scope{}, planFrame(p))
	}
	if s.told, s.asked = h.state, nil; h.state == wire.Plan_STATE_RESTING {
		h.drop(s)
	}
}

// summon sends the calls that a pass has made, those for one origin together.
func (h *head) summon() {
	var origins []rpc.Peer
	var turns map[rpc.Peer][]plan.Turn
	h.planner.Turns(func(t plan.Turn) {
		if turns == nil {
			turns = map[rpc.Peer][]plan.Turn{}
		}
		if turns[t.Origin] == nil {
			origins = append(origins, t.Origin)
		}
		turns[t.Origin] = append(turns[t.Origin], t)
		h.up.noteCalled(t)
	})
	for _, origin := range origins {
		for some := range slices.Chunk(turns[origin], maxTurns) {
			h.call(origin, some)
		}
	}
}

func (h *head) call(origin rpc.Peer, turns []plan.Turn) {
	asked, s := h.senders[origin.Name], &wire.Summons{Root: h.up == nil}
	for _, t := range turns {
		s.Turns = append(s.Turns, t.Summons_Turn)
	}
	h.countDoubts(turns, 1)
	h.RPC.Start(&rpc.Call{
		To: origin, Patience: summonsPatience,
		Frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Summons{Summons: s}} },
		Answered: func(m rpc.Message) bool {
			h.countDoubts(turns, -1)
			for _, t := range turns {
				if slices.Contains(m.GetDeclined().GetIds(), t.Id) {
					h.planner.Decline(t.Key)
				}
			}
			return true
		},
		Failed: func() {
			h.countDoubts(turns, -1)
			if h.senders[origin.Name] == asked { // if it is alive, it will tell everything again
				h.drop(asked)
			}
			for _, t := range turns { // what a region has filed is still here
				h.planner.Unheard(t.Key)
			}
		},
	})
}

// countDoubts notes that the calls to search among some are on their way, or with -1 no longer are.
func (h *head) countDoubts(turns []plan.Turn, change int) {
	for _, t := range turns {
		if len(t.Offers) > 0 {
			continue
		}
		if h.doubts[t.Key.Source] += change; h.doubts[t.Key.Source] == 0 {
			delete(h.doubts, t.Key.Source)
		}
	}
}

// preempt orders an owner to give notice. The planner finds out if that has failed.
func (h *head) preempt(n plan.Notice) {
	frame := func() *wire.Frame {
		return &wire.Frame{Body: &wire.Frame_Preempt{Preempt: &wire.Preempt{Leases: n.Leases}}}
	}
	h.RPC.Order(n.Owner, spans.Scope{}, summonsPatience, frame, func(error) {})
}

func (h *head) close() {
	h.active = false
	h.planner.Close()
	for _, t := range []*loop.Timer{&h.warming, &h.mustering, &h.sweeping, &h.resuming} {
		h.Loop.Stop(t)
	}
	if h.up != nil {
		h.up.stop()
	}
}
