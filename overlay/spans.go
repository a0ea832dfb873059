package overlay

// This file is what spans say. Their names and keys are a promise, listed in
// docs/tracing.md, and none may ever hold a lease's secret.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	attributePrefix = "hard."
	usualAttributes = 8
	// maxTransit is the longest that a frame is believed to have been on its way.
	maxTransit = time.Minute
)

// traceMainQuery starts the span of a request that has just been registered.
func (m *Machine) traceMainQuery(r *request, in scope) {
	if !in.followed() {
		r.in = scope{query: in.query} // other nodes need not hear of a trace that is not sampled
		return
	}
	r.steps = m.takeSteps(in.query)
	r.span = m.begin(in, "main query")
	r.span.text("request", r.query.Request().String())
	r.in = r.span.inner
}

// traceWait starts the span of a request's waiting, unless it is waiting already.
func (m *Machine) traceWait(r *request, why string) {
	if r.pause == nil || r.pause.ended {
		r.pause = m.begin(r.in, "wait")
		r.pause.text("why", why)
	}
}

// traceHop records a step of a search, and returns the scope of what follows from it.
func (m *Machine) traceHop(sq SubQuery, h Hop) scope {
	name := "ring"
	switch h.Tier {
	case codec.TierSuper:
		name = "anycast"
	case codec.TierAggregate:
		name = "table"
	}
	s := m.resume(sq.in, name)
	s.text("layer", h.Tier.String())
	s.text("event", h.Event)
	s.text("vnode", h.Vnode)
	s.text("role", m.role().String())
	s.text("to", h.To)
	s.text("why", h.Why)
	if h.Found > 0 {
		s.found(sq, h.Found)
	}
	s.end()
	return s.inner
}

// InWords writes portions for a Hop's reader, as "2.5 core" or "3 copies".
func (sq SubQuery) InWords(portions int64) string {
	switch {
	case sq.Items() == 1 && sq.Portion() == 1 && sq.Kind() != codec.Memory:
		return strconv.FormatFloat(float64(portions)/float64(codec.Whole), 'f', -1, 64) + " " + string(sq.Kind())
	case portions == 1:
		return "1 copy"
	}
	return strconv.FormatInt(portions, 10) + " copies"
}

func (s *span) found(sq SubQuery, portions int64) {
	if s != nil {
		s.text("found", sq.InWords(portions))
	}
}

// endSearch ends the span of a sub-query.
func (s *span) endSearch(of *search) {
	if of.request.winner.Name != "" { // an owner granted it all, and made no offer
		s.found(of.sub, of.sub.Wanted())
		s.text("ending", "granted")
	} else {
		s.found(of.sub, of.request.found(int(of.sub.msg.Part)))
		s.text("ending", [...]string{"enough", "covered", "partial"}[min(of.ending, Partial)])
	}
	s.end()
}

// traceArrival records a frame's way here: from its sending, by the sender's clock, to
// now. It has no children, so that a search is only as deep as it has hops.
func (m *Machine) traceArrival(f *wire.Frame) {
	in := scopeOf(f)
	if !in.followed() {
		return
	}
	if q := f.GetMainQuery(); q != nil {
		if s := m.served.byID[Call(q.Id)]; s != nil && !s.awaits(q) {
			return // a client that waits repeats itself every second
		}
	}
	now := m.traceTime()
	s := m.beginAt(in, "network", now.Add(-min(max(0, now.Sub(time.Unix(0, int64(f.Trace.Sent)))), maxTransit)))
	_, message, _ := strings.Cut(fmt.Sprintf("%T", f.Body), "_")
	s.text("message", message)
	s.text("from", f.From)
	if f.Attempt > 0 && f.Answers == 0 {
		s.number("repeat", int64(f.Attempt))
	}
	s.end()
}

// traceSilence records an errand that is being dropped, if it was repeated in vain.
func (m *Machine) traceSilence(e *errand) {
	if e.heard || e.attempts < 2 || m.errands[e.id] == nil {
		return
	}
	to := cmp.Or(e.to.Name, string(e.to.Addr))
	s := m.beginAt(e.in, "silence", m.traceTime().Add(e.firstAt-m.now.Mono))
	s.text("to", to)
	s.number("attempts", int64(e.attempts))
	s.fail("no answer from " + to)
	s.end()
}

// outcome says how a request ended.
func (s *span) outcome(reply *wire.MainReply) {
	if s == nil {
		return
	}
	s.text("status", outcomeOf(reply.Status).String())
	if reply.Status != wire.Status_STATUS_OK {
		s.fail(cmp.Or(reply.Why, outcomeOf(reply.Status).String()))
		s.text("clause", reply.Clause)
		s.text("nearest", reply.Nearest)
		return
	}
	s.number("owners", int64(len(reply.Owners)))
}

// traceOutcome ends a request's first span, and returns what its caller may know of
// the trace. It is called again if what was discovered is accepted.
func (m *Machine) traceOutcome(p *pending, reply *wire.MainReply) (id trace.TraceID, path []Step) {
	if p.in.sampled {
		id = p.in.traceID
	}
	s := p.span
	if s == nil {
		return id, nil
	}
	p.pause.end()
	s.outcome(reply)
	s.number("messages", int64(reply.Messages))
	if reply.Status == wire.Status_STATUS_OK && p.ask.Mode == Reserve {
		lease := ledger.IDOf(p.secret)
		s.text("lease", leaseIDOf(lease[:]).String())
	}
	s.end()
	if s.step != nil {
		path = pathOf(s.step, slices.Concat(reply.Path, m.takeSteps(p.call)))
	}
	return id, path
}
