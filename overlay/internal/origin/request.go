package origin

// This file is a request's life, from its start to its end.

import (
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/queue"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// A Phase is what a request is doing. Stored records list them by these numbers.
type Phase uint8

// The phases, which package overlay explains.
const (
	Joining Phase = iota
	Searching
	Measuring
	Holding
	Offered
	Granting
	Waiting
	phases
)

// A request is a main query in the registry.
type request struct {
	*wire.MainQuery
	query  *query.Query
	ranker query.Ranker
	packed bool // it was given none, and is to have the origin's own
	done   queue.Done

	in    spans.Scope
	span  *spans.Span
	pause *spans.Span // while it waits
	tally spans.Tally

	began     time.Duration
	born      int64
	waitUntil time.Duration
	phase     Phase
	phaseAt   time.Duration
	spent     [phases]time.Duration
	over      bool
	resumed   bool        // its client has waited for it before, here or elsewhere
	timer     loop.Timer  // of the phase
	calls     []*rpc.Call // likewise
	deadline  loop.Timer  // of the search

	pieces *pieces
	pass
	attempts
	waiting
	capping
}

// choosy reports whether hosts must be compared before any is chosen.
func (r *request) choosy() bool { return r.ranker != nil || r.query.Choosy() }

// settles reports whether the first owner that can serve the whole request may grant it.
func (r *request) settles() bool { return r.Mode == wire.Mode_MODE_RESERVE && !r.choosy() && !r.capped }

// start tries the node's own resources, and then searches.
func (o *Origin) start(r *request) {
	if r.over || r.phase != Joining {
		return
	}
	if err := o.Roster.Departure(); err != nil {
		o.end(r, departed(err))
		return
	}
	if o.forbids(r) {
		return
	}
	self, joins := o.RPC.Self(), !r.trying && o.joinsQueue(r)
	if r.Wait > 0 && !joins && !r.trying {
		r.trying = true
		o.trying++
	}
	switch {
	case joins && (o.Queue.Len() > 0 || o.trying >= maxTrying || o.Loop.Spent()):
		o.enqueueAll(r)
	case o.putOff((*Origin).start, r):
	case r.settles() && o.settleOwn(r):
	case r.AtOnce:
		o.end(r, incomplete("node %s cannot serve it alone, so its client asks another", self.Name))
	case joins:
		o.enqueueAll(r)
	case o.ready && o.repeat(r):
	case o.ready:
		o.beginPass(r)
	default:
		o.traceWait(r, "the node has not joined the cluster yet")
	}
	if !r.over {
		o.limitTime(r)
	}
}

// traceWait starts the span of a request's waiting, unless it is waiting already.
func (o *Origin) traceWait(r *request, why string) {
	if !r.pause.Running() {
		r.pause = o.Tracer.Begin(r.in, "wait")
		r.pause.Text("why", why)
	}
}

// shift moves a request to a phase, and drops whatever the last one had under way.
func (o *Origin) shift(r *request, to Phase) {
	now := o.Loop.Now()
	r.spent[r.phase] += now - r.phaseAt
	r.phase, r.phaseAt = to, now
	if to != Waiting {
		r.pause.End()
	}
	o.Loop.Stop(&r.timer)
	for _, c := range r.calls {
		o.RPC.Abandon(c)
	}
	r.calls = r.calls[:0]
}

// call makes a call that lasts no longer than the request's present phase.
func (o *Origin) call(r *request, c *rpc.Call) { r.calls = append(r.calls, o.RPC.Start(c)) }

// limitTime starts a request's time-out, unless that is running.
func (o *Origin) limitTime(r *request) {
	if !r.deadline.Running() {
		o.Loop.After(&r.deadline, time.Duration(r.Timeout), func() { o.timeOut(r) })
	}
}

// timeOut makes do with what the request has found so far.
func (o *Origin) timeOut(r *request) {
	r.timedOut = true
	switch name := o.RPC.Self().Name; {
	case r.phase == Joining && !o.ready:
		o.giveUp(r, incomplete("node %s has not joined the cluster yet", name))
	case r.phase == Joining, r.phase == Searching && len(o.backlog) > 0 && o.Loop.Now() >= r.waitUntil:
		o.giveUp(r, o.overloaded())
	case r.phase == Granting && r.plan == nil:
		o.giveUp(r, incomplete("the store of node %s is not answering", name))
	case r.phase == Searching || r.phase == Measuring:
		o.shift(r, Searching)
		o.stopSearches(r, Partial)
		o.evaluate(r)
	}
}

// stop ends a run of a request, and gives back what it does not keep.
func (o *Origin) stop(r *request) {
	o.shift(r, r.phase)
	o.Loop.Stop(&r.deadline)
	o.Loop.Stop(&r.pledgeTimer)
	o.stopSearches(r, Partial)
	r.pieces.close()
	o.declineBut(r, func(string) bool { return false })
	o.stopTrying(r)
	r.over = true
	delete(o.requests, r.Id)
	o.Tracer.Close(r.Id)
}

// end takes a request out of the registry, and reports its outcome.
func (o *Origin) end(r *request, reply *wire.MainReply) {
	answered := r.phase == Offered // its caller has had an outcome, and has not asked for another
	if r.phase == Waiting {
		r.pause.Text("ended", strings.ToLower(strings.TrimPrefix(reply.Status.String(), "STATUS_")))
	}
	again := o.again(r)
	o.stop(r)
	o.leaveQueue(r, reply)
	r.pause.End()
	r.span.Outcome(reply)
	r.span.End()
	reply.Messages, reply.Path = r.tally.Frames, r.tally.Steps
	if reply.Status == wire.Status_STATUS_OK && r.Mode == wire.Mode_MODE_RESERVE {
		reply.Lease = r.Terms.Lease
	}
	// The client of a request that one other owner settled could as well have asked that owner.
	reply.Shortcut = r.settler.Name != "" && r.settler != o.RPC.Self() && r.Terms.Start == 0
	if !r.AtOnce || reply.Status == wire.Status_STATUS_OK { // otherwise it goes on at another node
		o.record(r, reply)
		o.count(r, reply)
	}
	if !answered {
		r.done(reply, r.sentAt, again)
	}
}
