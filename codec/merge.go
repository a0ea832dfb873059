package codec

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// MergeSummaries returns a summary that covers all of its arguments, which are
// of one schema and may be nil. The result does not depend on their order. If
// one of them covers the rest, it is that one itself.
func MergeSummaries(parts ...*Summary) *Summary {
	// Whichever covers the rest takes the lead when its turn comes, and keeps it.
	var widest *Summary
	count, part := 0, false
	for _, p := range parts {
		if p == nil {
			continue
		}
		if widest == nil || p.covers(widest) && !widest.covers(p) {
			widest = p
		}
		count, part = count+len(p.Shapes), part || p.Part
	}
	if widest != nil && !slices.ContainsFunc(parts, func(p *Summary) bool { return !widest.covers(p) }) {
		return widest
	}
	shapes := make([]*Shape, 0, count)
	for _, p := range parts {
		for i := range p.shapes() {
			shapes = append(shapes, &p.Shapes[i])
		}
	}
	return &Summary{Shapes: reduce(shapes), Part: part}
}

// reduce returns shapes that cover the given ones, in order, at most maxShapes
// if the kinds allow, and none with attributes that another's cover. That last
// rule makes two summaries equal if each covers the other.
func reduce(shapes []*Shape) []Shape {
	slices.SortFunc(shapes, orderShapes)
	distinct := shapes[:0]
	for _, sh := range shapes {
		if last := len(distinct) - 1; last >= 0 && orderAttributes(distinct[last], sh) == 0 {
			distinct[last] = distinct[last].join(sh)
		} else {
			distinct = append(distinct, sh)
		}
	}
	// Absorbing compares all pairs, so it waits until there are few.
	shapes = absorb(mergeNeighbours(distinct, 2*maxShapes))
	if len(shapes) > maxShapes {
		shapes = absorb(mergeNeighbours(shapes, maxShapes))
	}
	slices.SortFunc(shapes, orderShapes)
	out := listOf[Shape](len(shapes))
	for i, sh := range shapes {
		out[i] = *sh
	}
	return out
}

// absorb joins each shape into any other whose attributes cover its own.
func absorb(shapes []*Shape) []*Shape {
	for i := range shapes {
		if shapes[i] == nil || !slices.ContainsFunc(shapes[i].spans, func(s *Span) bool { return s != anything && !s.single() }) {
			continue // an exact shape covers only its equals, which are joined already
		}
		for j, other := range shapes {
			if j != i && other != nil && shapes[i].coversAttributes(other) {
				shapes[i], shapes[j] = shapes[i].join(other), nil
			}
		}
	}
	return slices.DeleteFunc(shapes, func(sh *Shape) bool { return sh == nil })
}

// A rankedAttribute says how much it matters that shapes differ in an attribute.
type rankedAttribute struct {
	index  int
	weight float64 // of differing at all; 0 for a quantity, which costs by how far it differs
}

// rankAttributes orders the static attributes for sorting shapes. Names and
// choices come first, from the host down, since requests mostly test them for
// equality and a range says nothing of them. Quantities follow from the core up.
func (s *Schema) rankAttributes() []rankedAttribute {
	var ranked []rankedAttribute
	for i, a := range s.attributes {
		switch {
		case a.Dynamic || a.Layer == Independent:
		case a.Form == FormNumber && len(a.Choices) == 0:
			ranked = append(ranked, rankedAttribute{index: i})
		default:
			ranked = append(ranked, rankedAttribute{index: i, weight: float64(int(8) << (2 * tierOfLayer(a.Layer, len(s.layers))))})
		}
	}
	slices.SortStableFunc(ranked, func(a, b rankedAttribute) int { return cmp.Compare(b.weight, a.weight) })
	return ranked
}

func orderAttributes(a, b *Shape) int {
	if !a.sameKind(b) {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Measure, b.Measure))
	}
	for _, r := range a.schema.orStandard().ranked {
		if order := orderSpans(a.span(r.index), b.span(r.index)); order != 0 {
			return order
		}
	}
	return 0
}

// orderShapes is a total order in which like shapes are near each other.
func orderShapes(a, b *Shape) int {
	if order := orderAttributes(a, b); order != 0 {
		return order
	}
	if order := cmp.Or(cmp.Compare(a.Most, b.Most), orderBools(a.moreLabels, b.moreLabels)); order != 0 {
		return order
	}
	return slices.CompareFunc(a.labels, b.labels, func(k, l labelSpan) int {
		return cmp.Or(cmp.Compare(k.key, l.key), orderSpans(k.span, l.span))
	})
}

// mergeCost measures what joining two shapes would blur. A quantity costs the
// doublings that its joined range spans, so ranges stay evenly wide and do not
// grow by chaining.
func mergeCost(a, b *Shape) float64 {
	cost := 0.0
	for _, r := range a.schema.orStandard().ranked {
		s, t := a.span(r.index), b.span(r.index)
		switch {
		case orderSpans(s, t) == 0:
		case r.weight > 0 && (s.covers(t) || t.covers(s)):
			cost += r.weight / 4
		case r.weight > 0:
			cost += r.weight * float64(min(len(s.Values)+len(t.Values)+2, maxSpanValues)) / 4
		default:
			least, most := s.boundsWith(t)
			cost += math.Log2((math.Abs(most.Float()) + 1) / (math.Abs(least.Float()) + 1))
			if s.Unknown != t.Unknown {
				cost++
			}
		}
	}
	return cost
}

// A pairing proposes to join the shapes at two positions, as they were then.
type pairing struct {
	cost        float64
	left, right int
	a, b        *Shape
}

type pairings []pairing

func (p pairings) Len() int      { return len(p) }
func (p pairings) Swap(i, j int) { p[i], p[j] = p[j], p[i] }
func (p pairings) Less(i, j int) bool {
	return p[i].cost < p[j].cost || p[i].cost == p[j].cost && p[i].left < p[j].left
}
func (p *pairings) Push(x any) { *p = append(*p, x.(pairing)) }
func (p *pairings) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}

// mergeNeighbours joins sorted shapes, the most alike neighbours first, until
// there are at most limit or only one of each kind.
func mergeNeighbours(shapes []*Shape, limit int) []*Shape {
	if len(shapes) <= limit {
		return shapes
	}
	before, after := make([]int, len(shapes)+1), make([]int, len(shapes))
	queue := make(pairings, 0, len(shapes))
	propose := func(left, right int) {
		if left >= 0 && right < len(shapes) && shapes[left].sameKind(shapes[right]) {
			a, b := shapes[left], shapes[right]
			heap.Push(&queue, pairing{mergeCost(a, b), left, right, a, b})
		}
	}
	for i := range shapes {
		before[i], after[i] = i-1, i+1
		propose(i, i+1)
	}
	for count := len(shapes); count > limit && len(queue) > 0; {
		p := heap.Pop(&queue).(pairing)
		if shapes[p.left] != p.a || shapes[p.right] != p.b {
			continue
		}
		shapes[p.left], shapes[p.right] = p.a.join(p.b), nil
		after[p.left], before[after[p.right]] = after[p.right], p.left
		propose(before[p.left], p.left)
		propose(p.left, after[p.left])
		count--
	}
	return slices.DeleteFunc(shapes, func(sh *Shape) bool { return sh == nil })
}
