package overlay

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Bounds on what is carried back to a request's origin.
const (
	maxTallies = 1024
	maxSteps   = 2048
)

type tracing struct {
	spanIDs *rand.Rand
	tallies map[Call]tally
}

// A tally is the frames and steps of a request that its origin has not heard of.
// It leaves on the next frame that leads back there.
type tally struct {
	frames uint32
	steps  []*wire.Step
}

// A Step is one span of a request's path, as brought back to its origin.
type Step struct {
	ID, Parent uint64 // the first step's parent is zero
	Name       string
	Node       string
	Start      time.Time // by that node's clock
	Took       time.Duration
	Details    []Detail
}

// A Detail is one attribute of a step.
type Detail struct{ Key, Value string }

// A scope says what request some work is for, and what span it is part of.
type scope struct {
	query   Call
	traceID trace.TraceID
	parent  uint64
	step    uint64
	sampled bool // spans go to the tracer
	path    bool // steps go back to the origin
}

func (s scope) followed() bool { return s.sampled || s.path }

func scopeOf(f *wire.Frame) scope {
	s := scope{query: Call(f.Query)}
	if t := f.Trace; t != nil && len(t.TraceId) == len(s.traceID) {
		s.traceID, s.parent, s.step, s.sampled, s.path = trace.TraceID(t.TraceId), t.Parent, t.Step, t.Sampled, t.Path
	}
	return s
}

func (s scope) wire() *wire.Trace {
	if !s.followed() {
		return nil
	}
	id := s.traceID
	return &wire.Trace{TraceId: id[:], Parent: s.parent, Step: s.step, Sampled: s.sampled, Path: s.path}
}

// charge counts frames and steps against a request.
func (m *Machine) charge(query Call, frames uint32, steps []*wire.Step) {
	if query == 0 || frames == 0 && len(steps) == 0 {
		return
	}
	add := func(t *tally) {
		t.frames += frames
		t.steps = append(t.steps, steps[:min(len(steps), max(0, maxSteps-len(t.steps)))]...)
	}
	if r := m.requests[query]; r != nil {
		add(&r.tally)
		return
	}
	if m.tallies == nil || len(m.tallies) >= maxTallies {
		m.tallies = map[Call]tally{}
	}
	t := m.tallies[query]
	add(&t)
	m.tallies[query] = t
}

// pass loads a request's tally on a frame.
func (m *Machine) pass(query Call, f *wire.Frame) {
	if t, ok := m.tallies[query]; ok {
		delete(m.tallies, query)
		if f.Cost = t.frames; f.Trace != nil {
			f.Trace.Steps = t.steps
		}
	}
}

// A span is a piece of work that is being followed. A nil span is one that is not,
// and may be used all the same.
type span struct {
	m        *Machine
	inner    scope
	exported trace.Span
	step     *wire.Step
	began    time.Duration
}

// beginTrace starts a request's first span on the node that its caller is on. The
// tracer decides here, once, whether the request is sampled.
func (m *Machine) beginTrace(query Call, name string, caller trace.SpanContext, path bool) *span {
	in := scope{query: query, path: path}
	var exported trace.Span
	if m.cfg.Tracer != nil {
		_, exported = m.cfg.Tracer.Start(trace.ContextWithSpanContext(context.Background(), caller), name)
		in.traceID, in.sampled = exported.SpanContext().TraceID(), exported.SpanContext().IsSampled()
	}
	if !in.sampled && exported != nil {
		exported.End()
		exported = nil
	}
	if !in.followed() {
		return nil
	}
	return m.newSpan(in, name, exported)
}

// begin starts a span within a scope.
func (m *Machine) begin(in scope, name string) *span {
	if !in.followed() {
		return nil
	}
	var exported trace.Span
	if in.sampled && m.cfg.Tracer != nil {
		parent := trace.SpanContextConfig{TraceID: in.traceID, TraceFlags: trace.FlagsSampled, Remote: true}
		binary.BigEndian.PutUint64(parent.SpanID[:], in.parent)
		_, exported = m.cfg.Tracer.Start(trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(parent)), name)
	}
	return m.newSpan(in, name, exported)
}

func (m *Machine) newSpan(in scope, name string, exported trace.Span) *span {
	s := &span{m: m, inner: in, exported: exported, began: m.now.Mono}
	if exported != nil {
		id := exported.SpanContext().SpanID()
		s.inner.parent = binary.BigEndian.Uint64(id[:])
		exported.SetAttributes(attribute.String("hard.node", m.cfg.Name))
	}
	if in.path {
		s.inner.step = m.spanIDs.Uint64() | 1
		s.step = &wire.Step{Id: s.inner.step, Parent: in.step, Name: name, Node: m.cfg.Name, Start: uint64(m.now.Wall)}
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
		s.set(attribute.String("hard."+key, value), key, value)
	}
}

func (s *span) number(key string, n int64) {
	if s != nil {
		s.set(attribute.Int64("hard."+key, n), key, strconv.FormatInt(n, 10))
	}
}

func (s *span) set(kv attribute.KeyValue, key, value string) {
	if s.exported != nil {
		s.exported.SetAttributes(kv)
	}
	if s.step != nil {
		s.step.Details = append(s.step.Details, key, value)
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
	if s == nil {
		return
	}
	if s.exported != nil {
		s.exported.End()
	}
	if s.step != nil {
		s.step.Took = int64(s.m.now.Mono - s.began)
		s.m.charge(s.inner.query, 0, []*wire.Step{s.step})
	}
	s.exported, s.step = nil, nil
}

func stepsOf(path []*wire.Step) []Step {
	var steps []Step
	for _, w := range path {
		s := Step{ID: w.Id, Parent: w.Parent, Name: w.Name, Node: w.Node, Start: time.Unix(0, int64(w.Start)), Took: time.Duration(w.Took)}
		for i := 0; i+1 < len(w.Details); i += 2 {
			s.Details = append(s.Details, Detail{w.Details[i], w.Details[i+1]})
		}
		steps = append(steps, s)
	}
	return steps
}
