package overlay

// This file brings a request's cost and its steps back to its caller, on frames that
// travel that way in any case.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Bounds on what is carried back to a request's origin.
const (
	maxTallies = 1024
	maxSteps   = 2048
	// ownSteps is room beyond that for the node's own, so that a long search does not
	// crowd out the main query, which ends last.
	ownSteps = 64
)

// A Step is one span of a request's path, as brought back to its caller. A path is a
// tree, in order of Start after its root. It lacks what happened on a branch that had
// not answered by the end, and anything past about 2,000 steps.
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

// A tally is the frames and steps of a request that its origin has not heard of.
// It leaves on the next frame that leads back there.
type tally struct {
	frames uint32
	steps  []*wire.Step
}

// charge counts frames and steps against a request.
func (m *Machine) charge(query Call, frames uint32, steps []*wire.Step) {
	m.chargeUpTo(query, frames, steps, maxSteps)
}

func (m *Machine) chargeUpTo(query Call, frames uint32, steps []*wire.Step, most int) {
	if query == 0 || frames == 0 && len(steps) == 0 {
		return
	}
	add := func(t *tally) {
		t.frames += frames
		t.steps = append(t.steps, steps[:min(len(steps), max(0, most-len(t.steps)))]...)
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

// takeSteps returns the steps of a request that is not in this node's registry.
func (m *Machine) takeSteps(query Call) []*wire.Step {
	t := m.tallies[query]
	delete(m.tallies, query)
	return t.steps
}

func (s *span) addStep(name string) {
	s.step = &wire.Step{
		Id: s.m.spanIDs.Uint64() | 1, Parent: s.inner.step, Name: name, Node: s.m.cfg.Name, Start: uint64(s.began.UnixNano()),
	}
	s.inner.step = s.step.Id
}

func (s *span) endStep(took time.Duration) {
	s.step.Took = int64(took)
	for _, kv := range s.attributes {
		s.step.Details = append(s.step.Details, strings.TrimPrefix(string(kv.Key), attributePrefix), kv.Value.String())
	}
	most := maxSteps
	switch s.step.Name {
	case "main query", "sub-query", "accept":
		most += ownSteps
	}
	if s.step.Parent != 0 {
		s.m.chargeUpTo(s.inner.query, 0, []*wire.Step{s.step}, most)
	}
}

// pathOf makes a tree of steps, some of which may have come twice. One whose parent
// never came hangs from the root.
func pathOf(root *wire.Step, rest []*wire.Step) []Step {
	path, known := []Step{stepOf(root)}, map[uint64]bool{root.Id: true}
	for _, w := range rest {
		if !known[w.GetId()] && w.GetId() != 0 {
			path, known[w.Id] = append(path, stepOf(w)), true
		}
	}
	below := path[1:]
	for i := range below {
		if !known[below[i].Parent] {
			below[i].Parent = root.Id
		}
	}
	slices.SortStableFunc(below, func(a, b Step) int { return cmp.Compare(a.Start.UnixNano(), b.Start.UnixNano()) })
	return path
}

func stepOf(w *wire.Step) Step {
	s := Step{ID: w.Id, Parent: w.Parent, Name: w.Name, Node: w.Node, Start: time.Unix(0, int64(w.Start)), Took: time.Duration(w.Took)}
	for i := 0; i+1 < len(w.Details); i += 2 {
		s.Details = append(s.Details, Detail{w.Details[i], w.Details[i+1]})
	}
	return s
}
