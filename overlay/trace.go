package overlay

// This file is spans, and the scopes that carry them from node to node. What the
// spans say is in spans.go, and how they come back without a collector in path.go.

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

type tracing struct {
	spanIDs *rand.Rand
	tallies map[Call]tally
	mark    mark
}

// A mark is when a span last began or ended, and in which call to the machine.
type mark struct {
	query Call
	call  Time
	at    time.Time
}

// A scope says what request some work is for, and what span it is part of. One that
// has a trace id and is not sampled says that a tracer chose so, and no other may.
type scope struct {
	query   Call
	traceID trace.TraceID
	parent  uint64
	step    uint64
	sampled bool // spans go to the tracer
	path    bool // steps go back to the origin
}

func (s scope) followed() bool { return s.sampled || s.path }

// under returns the scope of a span's children.
func (s scope) under(parent trace.SpanContext) scope {
	id := parent.SpanID()
	s.traceID, s.parent, s.sampled = parent.TraceID(), binary.BigEndian.Uint64(id[:]), parent.IsSampled()
	return s
}

func scopeOf(f *wire.Frame) scope {
	s := scope{query: Call(f.Query)}
	if t := f.Trace; t != nil && len(t.TraceId) == len(s.traceID) {
		s.traceID, s.parent, s.step, s.path = trace.TraceID(t.TraceId), t.Parent, t.Step, t.Path
		s.sampled = t.Sampled && s.traceID.IsValid()
	}
	return s
}

// carry returns what a frame that leaves now must say of its scope.
func (m *Machine) carry(in scope) *wire.Trace {
	if !in.path && in.traceID == (trace.TraceID{}) {
		return nil
	}
	id := in.traceID
	return &wire.Trace{
		TraceId: id[:], Parent: in.parent, Step: in.step, Sampled: in.sampled, Path: in.path,
		Sent: uint64(m.traceTime().UnixNano()),
	}
}

func (m *Machine) traceTime() time.Time {
	if m.cfg.TraceClock != nil {
		return m.cfg.TraceClock()
	}
	return time.Unix(0, m.now.Wall)
}

// A span is a piece of work that is being followed. A nil span is one that is not,
// and may be used all the same.
type span struct {
	m          *Machine
	inner      scope
	began      time.Time
	exported   trace.Span
	step       *wire.Step
	attributes []attribute.KeyValue
	ended      bool
}

// beginTrace starts a request's first span, and returns it with its children's scope.
// The tracer decides here, once, whether the request is sampled. A node without one
// passes on its caller's decision.
func (m *Machine) beginTrace(in scope, name string, caller trace.SpanContext) (*span, scope) {
	var s *span
	if caller.IsValid() {
		in = in.under(caller)
	}
	if m.cfg.Tracer != nil {
		now := m.traceTime()
		_, exported := m.cfg.Tracer.Start(trace.ContextWithSpanContext(context.Background(), caller), name, trace.WithTimestamp(now))
		if in = in.under(exported.SpanContext()); in.sampled {
			s = &span{m: m, inner: in, began: now, exported: exported}
		} else {
			exported.End()
		}
	}
	// A path starts with the caller, so a member adds no first step of its own.
	if in.path && in.step == 0 {
		if s == nil {
			s = &span{m: m, inner: in, began: m.traceTime()}
		}
		s.addStep(name)
	}
	return s, s.within(in)
}

// begin starts a span within a scope.
func (m *Machine) begin(in scope, name string) *span {
	if !in.followed() {
		return nil
	}
	return m.beginAt(in, name, m.traceTime())
}

// resume is begin for work that is known only once it is done. The span reaches back
// to the last that was heard of the request, if the machine has been at work since.
func (m *Machine) resume(in scope, name string) *span {
	if in.followed() && m.mark.query == in.query && m.mark.call == m.now {
		return m.beginAt(in, name, m.mark.at)
	}
	return m.begin(in, name)
}

func (m *Machine) beginAt(in scope, name string, at time.Time) *span {
	s := &span{m: m, inner: in, began: at}
	m.mark = mark{in.query, m.now, at}
	if in.sampled && m.cfg.Tracer != nil {
		parent := trace.SpanContextConfig{TraceID: in.traceID, TraceFlags: trace.FlagsSampled, Remote: true}
		binary.BigEndian.PutUint64(parent.SpanID[:], in.parent)
		ctx := trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(parent))
		// A span that this node's sampler drops must not become anybody's parent.
		if _, s.exported = m.cfg.Tracer.Start(ctx, name, trace.WithTimestamp(at)); s.exported.SpanContext().IsSampled() {
			s.inner = in.under(s.exported.SpanContext())
		}
	}
	if in.path {
		s.addStep(name)
	}
	return s
}

// within returns the scope of the span's children, or outer if there is no span.
func (s *span) within(outer scope) scope {
	if s == nil {
		return outer
	}
	return s.inner
}

func (s *span) text(key, value string) {
	if s != nil && value != "" {
		s.set(attribute.String(attributePrefix+key, value))
	}
}

func (s *span) number(key string, n int64) {
	if s != nil {
		s.set(attribute.Int64(attributePrefix+key, n))
	}
}

func (s *span) set(kv attribute.KeyValue) {
	if s.attributes == nil {
		s.attributes = make([]attribute.KeyValue, 0, usualAttributes)
	}
	if !s.ended {
		s.attributes = append(s.attributes, kv)
	}
}

func (s *span) fail(why string) {
	if s != nil && s.exported != nil {
		s.exported.SetStatus(codes.Error, why)
	}
	s.text("why", why)
}

// end ends a span, unless it has ended already.
func (s *span) end() {
	if s != nil && !s.ended {
		s.finish()
	}
}

func (s *span) finish() {
	m := s.m
	now := m.traceTime()
	took := max(0, now.Sub(s.began)) // by the monotonic clock, where there is one
	s.ended, m.mark = true, mark{s.inner.query, m.now, now}
	if s.step != nil {
		s.endStep(took)
	}
	if s.exported != nil {
		s.exported.SetAttributes(append(s.attributes, attribute.String(attributePrefix+"node", m.cfg.Name))...)
		s.exported.End(trace.WithTimestamp(s.began.Add(took)))
	}
}
