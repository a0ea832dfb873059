package paper

// This file is what BRW2 has in place of the ring.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/paper/internal/event"
)

const (
	pollPatience = 600 * time.Millisecond
	maxPolls     = 1024
)

// A poll is a walk that waits at an aggregate-node for the members of its mini-cell.
type poll struct {
	*walk
	awaited []string
	dueAt   time.Duration
}

// broadcast asks every node of a mini-cell at once.
func (a *agent) broadcast(w *walk, mc *overlay.MiniCell) {
	if len(a.polls) >= maxPolls {
		a.turnBack(w, event.Outcome_OUTCOME_EXPIRED, "the node is overloaded")
		return
	}
	p := &poll{walk: w, dueAt: a.env.Now().Mono + pollPatience}
	a.polls = append(a.polls, p)
	a.env.WakeAt(p.dueAt)
	for _, v := range slices.Concat(mc.Ring...) {
		if !slices.Contains(p.awaited, v.Node.Name) {
			p.awaited = append(p.awaited, v.Node.Name)
			ask := w.spinOff()
			ask.Found = w.Found
			a.send(ask, event.Kind_KIND_BROADCAST, stationOf(v), "a member of the mini-cell")
		}
	}
	w.Step++ // the broadcast took a step on every member
}

func (a *agent) onBroadcast(w *walk) {
	a.offer(w)
	a.send(w, event.Kind_KIND_BROADCAST_REPLY, w.sender, "")
}

func (a *agent) onBroadcastReply(w *walk) {
	at := slices.IndexFunc(a.polls, func(p *poll) bool {
		return p.sq.ID() == w.sq.ID() && p.Attempt == w.Attempt && p.Step+1 == w.Step && slices.Contains(p.awaited, w.sender.Name)
	})
	if at < 0 {
		if len(w.offers) > 0 { // too late to count, but what it holds must be given back
			w.Parcels = 0
			a.send(w, event.Kind_KIND_PROGRESS, station{w.sq.Origin(), requester}, "a late offer")
		}
		return
	}
	p := a.polls[at]
	if len(w.offers) > 0 {
		p.take(w.offers[0])
	}
	if p.awaited = slices.DeleteFunc(p.awaited, func(name string) bool { return name == w.sender.Name }); len(p.awaited) == 0 {
		a.closePoll(p)
	}
}

func (a *agent) closePoll(p *poll) {
	a.polls = slices.DeleteFunc(a.polls, func(other *poll) bool { return other == p })
	if len(p.awaited) > 0 {
		p.miss(p.awaited...)
	}
	a.onUpdateQMS(p.walk)
}
