package paper

// This file is the resource requester, RR.

import (
	"math/bits"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/paper/internal/event"
)

const (
	// A walk of which nothing is heard for patience is tried again, with patience
	// longer each time, so that the last attempt finds a dead node marked as silent.
	patience    = 1200 * time.Millisecond
	maxAttempts = 3

	// auditTTL is more levels than the overlay has.
	auditTTL = 64
)

// A search is a sub-query at its requester. An attempt that was given up for lost may
// still end it.
type search struct {
	sq       overlay.SubQuery
	attempts []attempt
	began    time.Duration
	dueAt    time.Duration
	auditing bool
}

type attempt struct {
	parcels map[uint32]bool
	reply   *event.Event
}

func (a *agent) Search(sq overlay.SubQuery) {
	s := &search{sq: sq, began: a.env.Now().Mono}
	a.searches = append(a.searches, s)
	a.attempt(s)
	a.drain()
}

// Cancel leaves the walk to end by itself: the paper has no event that recalls one.
func (a *agent) Cancel(id overlay.SearchID) {
	a.searches = slices.DeleteFunc(a.searches, func(s *search) bool { return s.sq.ID() == id })
}

func (a *agent) search(id overlay.SearchID) *search {
	for _, s := range a.searches {
		if s.sq.ID() == id {
			return s
		}
	}
	return nil
}

func (a *agent) attempt(s *search) {
	w := &walk{sq: s.sq, Event: &event.Event{Attempt: uint32(len(s.attempts)), Ttl: a.ttl(), To: requester, Reported: a.env.Now().Wall}}
	s.attempts = append(s.attempts, attempt{})
	a.await(s)
	qms, why := a.localQMS(s.sq), "the requester's aggregate-node"
	if w.Attempt > 0 {
		why = "another attempt"
	}
	w.Qms = qms.wire()
	a.pass(w, event.Kind_KIND_MAIN_QUERY, station{qms.Peer, qreg}, why)
}

func (a *agent) await(s *search) {
	s.dueAt = a.env.Now().Mono + patience*time.Duration(len(s.attempts))
	a.env.WakeAt(s.dueAt)
}

// localQMS returns the head of a mini-cell that this node is in, of the kind wanted if
// there is one. A node that offers nothing is in none, and serves itself.
func (a *agent) localQMS(sq overlay.SubQuery) station {
	qms := station{Peer: a.env.Self()}
	if host, cell := a.env.Host(), a.Cell(); host != nil && cell != nil {
		for i := len(host.Vnodes) - 1; i >= 0; i-- {
			if host.Vnodes[i].Kind == sq.Kind() {
				qms.vnode = int32(i)
			}
		}
		if mc := a.seatOf(cell, qms.vnode).miniCell; mc != nil {
			return stationOf(mc.Head)
		}
	}
	return qms
}

func (a *agent) overdue(s *search) {
	switch {
	case s.auditing:
		a.sweep(s)
	case len(s.attempts) < maxAttempts:
		a.attempt(s)
	default:
		a.finish(s, overlay.Partial)
	}
}

func (a *agent) finish(s *search, ending overlay.Ending, silent ...string) {
	a.Cancel(s.sq.ID())
	a.env.Finish(s.sq.ID(), ending, silent...)
}

// deliver hands over a message's offers, and returns the search if it awaits them.
func (a *agent) deliver(w *walk) *search {
	for _, o := range w.offers {
		a.env.Deliver(w.sq.ID(), o)
	}
	if s := a.search(w.sq.ID()); s != nil && !s.auditing && int(w.Attempt) < len(s.attempts) {
		return s
	}
	return nil
}

func (a *agent) onProgress(w *walk) {
	s := a.deliver(w)
	if s == nil {
		return
	}
	at := &s.attempts[w.Attempt]
	if w.Parcels > 0 {
		if at.parcels == nil {
			at.parcels = map[uint32]bool{}
		}
		at.parcels[w.Parcels] = true
	}
	a.await(s)
	a.conclude(s, at)
}

func (a *agent) onMainReply(w *walk) {
	if s := a.deliver(w); s != nil && s.attempts[w.Attempt].reply == nil {
		s.attempts[w.Attempt].reply = w.Event
		a.conclude(s, &s.attempts[w.Attempt])
	}
}

// conclude acts on an attempt's reply, once the offers sent ahead of it are here too.
func (a *agent) conclude(s *search, at *attempt) {
	reply := at.reply
	switch {
	case reply == nil || len(at.parcels) < int(reply.Parcels):
	case reply.Outcome == event.Outcome_OUTCOME_RESOLVED:
		a.finish(s, overlay.Enough)
	case reply.Stale:
		a.sweep(s)
	case reply.Outcome == event.Outcome_OUTCOME_EXPLORED && !reply.Gaps:
		s.auditing = true
		a.await(s)
		a.onAudit(&walk{sq: s.sq, Event: &event.Event{Ttl: auditTTL, To: requester}})
	case len(reply.Silent) == 0 && len(s.attempts) == 1:
		a.attempt(s)
	case len(reply.Silent) > 0 || int(reply.Attempt) == len(s.attempts)-1:
		a.finish(s, overlay.Partial, reply.Silent...)
	}
}

// onAudit climbs to the root. A walk trusts each node's copy of the rosters, so it
// has covered everything only if no change was still on its way to those copies.
func (a *agent) onAudit(w *walk) {
	if parent, ok := a.env.Parent(); ok && w.Ttl > 0 && parent.Name != a.env.Self().Name {
		w.Ttl = min(w.Ttl, auditTTL) - 1
		a.send(w, event.Kind_KIND_AUDIT, station{parent, sqms}, "have the rosters been still?")
		return
	} else if !ok && a.env.Joined() {
		w.Still = int64(a.env.Now().Mono - a.changedAt)
	}
	a.send(w, event.Kind_KIND_AUDIT_REPLY, station{w.sq.Origin(), requester}, "")
}

func (a *agent) onAuditReply(w *walk) {
	switch s := a.search(w.sq.ID()); {
	case s == nil || !s.auditing:
	case time.Duration(w.Still) >= a.spreadTime()+a.env.Now().Mono-s.began:
		a.finish(s, overlay.Explored) // a node that moves may have answered for another place than the walk meant
	default:
		a.sweep(s)
	}
}

// spreadTime is long enough for a change of the rosters to reach every node. Each level
// may hold it back for a second, and a level divides its members by four or more as a rule.
func (a *agent) spreadTime() time.Duration {
	members := 1
	for r := range a.env.Regions(overlay.Prefix{}) {
		members += r.Size
	}
	return time.Duration(3+bits.Len(uint(members))) * time.Second / 2
}

// sweep has the overlay make sure of a search that ran while the rosters changed.
func (a *agent) sweep(s *search) {
	a.Cancel(s.sq.ID())
	a.env.Sweep(s.sq.ID(), nil)
}
