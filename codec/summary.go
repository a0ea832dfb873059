package codec

import (
	"cmp"
	"slices"
)

// Bounds on a summary.
const (
	maxShapes     = 32 // unless there are more kinds than that
	maxSpanValues = 8
	maxShapeKeys  = 64 // label keys of one shape
)

// A Summary is a bounded, static account of any number of hosts. It may say
// that they have more than they do, never less, so it can prune a search. It is
// immutable: callers must not change it or the spans that it returns. A nil
// Summary stands for no hosts.
type Summary struct {
	// Shapes are exact while they fit. Past a few dozen, the most alike are merged.
	Shapes []Shape

	// Part says that some host is shared among nodes.
	Part bool
}

// A Shape stands for any number of like vnodes of one kind. Labels, host names
// and amounts never keep two shapes apart.
type Shape struct {
	Kind    Kind
	Measure Dimension

	// Most is the most of this kind, of whatever shape, that any one of the
	// hosts with this shape has.
	Most Amount

	schema     *Schema
	spans      []*Span     // by schema index
	labels     []labelSpan // in the order of orderKeys
	moreLabels bool        // keys may have been dropped
}

type labelSpan struct {
	key  Key
	span *Span
}

// orderKeys puts KeyHost first, so that it is never dropped.
func orderKeys(a, b Key) int {
	return cmp.Or(orderBools(a != KeyHost, b != KeyHost), cmp.Compare(a, b))
}

// A Supply is a hint of how much of one shape of a summary is free.
type Supply struct {
	Free  Amount // in all
	Block Amount // the most that is free on one host
}

// Attribute returns the span of the attribute with this index. That of a
// dynamic attribute is Open and Unknown.
func (sh *Shape) Attribute(index int) Span { return *sh.span(index) }

func (sh *Shape) span(index int) *Span {
	if index < 0 || index >= len(sh.spans) {
		return anything
	}
	return sh.spans[index]
}

// Label returns the span of a label, whose values are texts. That of KeyHost
// spans the hosts' names.
func (sh *Shape) Label(k Key) Span { return *sh.label(k) }

func (sh *Shape) label(k Key) *Span {
	for i := range sh.labels {
		if sh.labels[i].key == k {
			return sh.labels[i].span
		}
	}
	if sh.moreLabels {
		return anything
	}
	return absent
}

// OfHosts returns what the summary says of whole hosts: their labels, the attributes
// of the super tier, and how much of each kind they have. Any other attribute could
// be anything. It is for matching, not for merging or writing.
func (sm *Summary) OfHosts() *Summary {
	if sm == nil {
		return nil
	}
	hosts := &Summary{Shapes: slices.Clone(sm.Shapes), Part: sm.Part}
	for i := range hosts.Shapes {
		sh := &hosts.Shapes[i]
		sh.spans = slices.Clone(sh.spans)
		for index := range sh.spans {
			if sh.schema.TierOf(index) != TierSuper {
				sh.spans[index] = anything
			}
		}
	}
	return hosts
}

// LabelKeys returns the label keys that the summary knows of, in order, without KeyHost.
func (sm *Summary) LabelKeys() []Key {
	var keys []Key
	for _, sh := range sm.shapes() {
		for _, l := range sh.labels {
			if l.key != KeyHost {
				keys = append(keys, l.key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (sm *Summary) shapes() []Shape {
	if sm == nil {
		return nil
	}
	return sm.Shapes
}

// Summarize returns the summary of one normalized host, and for each of its
// vnodes the index of the shape that stands for it.
func (s *Schema) Summarize(h *Host) (sm *Summary, shapeOf []int) {
	labels := make([]labelSpan, 1, 1+len(h.Labels))
	labels[0] = labelSpan{KeyHost, spanOf(Text(h.Name))}
	for _, k := range sortedKeys(h.Labels) {
		if k != KeyHost && len(labels) <= maxShapeKeys {
			labels = append(labels, labelSpan{k, spanOf(Text(h.Labels[k]))})
		}
	}
	totals := make(map[Kind]Amount)
	for i := range h.Vnodes {
		totals[h.Vnodes[i].Kind] += h.Vnodes[i].Capacity() * Amount(len(h.Vnodes[i].Units))
	}
	own, shapes := make([]Shape, len(h.Vnodes)), make([]*Shape, len(h.Vnodes))
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		own[i] = Shape{
			Kind: v.Kind, Measure: v.Measure, Most: totals[v.Kind],
			schema: s.orStandard(), spans: s.spansOf(h, v, &own[max(i-1, 0)]),
			labels: labels[:min(len(labels), maxShapeKeys)], moreLabels: len(labels) > maxShapeKeys,
		}
		shapes[i] = &own[i]
	}
	sm = &Summary{Shapes: reduce(shapes), Part: h.Part}
	return sm, sm.Covering(&Summary{Shapes: own})
}

// spansOf describes one vnode, sharing what it can with the shape of the one before.
func (s *Schema) spansOf(h *Host, v *Vnode, before *Shape) []*Span {
	spans := make([]*Span, len(s.Attributes()))
	for i := range spans {
		value, old := s.valueOf(i, h, v), before.span(i)
		switch {
		case s.Attributes()[i].Dynamic:
			spans[i] = anything
		case len(old.Values) == 1 && old.Values[0] == value:
			spans[i] = old
		default:
			spans[i] = spanOf(value)
		}
	}
	return spans
}

// Covering returns, for each of part's shapes, the index of a shape of sm that
// covers it, or -1. A merged summary covers every shape of its parts.
func (sm *Summary) Covering(part *Summary) []int {
	indexes := make([]int, len(part.shapes()))
	for i := range indexes {
		indexes[i] = sm.find(&part.Shapes[i])
	}
	return indexes
}

func (sm *Summary) find(sh *Shape) int {
	for i := range sm.shapes() {
		if c := &sm.Shapes[i]; c.Most >= sh.Most && c.coversAttributes(sh) && c.coversLabels(sh) {
			return i
		}
	}
	return -1
}

// covers reports whether sm allows everything that part does.
func (sm *Summary) covers(part *Summary) bool {
	if sm == part || part == nil {
		return true
	}
	if part.Part && (sm == nil || !sm.Part) {
		return false
	}
	for i := range part.Shapes {
		if sm.find(&part.Shapes[i]) < 0 {
			return false
		}
	}
	return true
}

func (sh *Shape) sameKind(other *Shape) bool {
	return sh.Kind == other.Kind && sh.Measure == other.Measure
}

func (sh *Shape) coversAttributes(other *Shape) bool {
	if !sh.sameKind(other) {
		return false
	}
	for i := len(sh.spans) - 1; i >= 0; i-- { // hosts' totals come last, and differ most often
		if !sh.spans[i].covers(other.span(i)) {
			return false
		}
	}
	return true
}

func (sh *Shape) coversLabels(other *Shape) bool {
	if other.moreLabels && !sh.moreLabels {
		return false
	}
	for _, l := range sh.labels {
		if !l.span.covers(other.label(l.key)) {
			return false
		}
	}
	for _, l := range other.labels {
		if !sh.label(l.key).covers(l.span) {
			return false
		}
	}
	return true
}

// join returns the least shape that covers both, which are of one kind.
func (sh *Shape) join(other *Shape) *Shape {
	spans, labels := sh.coversAttributes(other), sh.coversLabels(other)
	if spans && labels && sh.Most >= other.Most {
		return sh
	}
	both := *sh
	both.Most = max(sh.Most, other.Most)
	if !spans {
		both.spans = make([]*Span, len(sh.spans))
		for i, span := range sh.spans {
			both.spans[i] = span.join(other.span(i))
		}
	}
	if !labels {
		both.labels = slices.Concat(sh.labels, other.labels)
		slices.SortFunc(both.labels, func(a, b labelSpan) int { return orderKeys(a.key, b.key) })
		both.labels = slices.CompactFunc(both.labels, func(a, b labelSpan) bool { return a.key == b.key })
		both.moreLabels = sh.moreLabels || other.moreLabels || len(both.labels) > maxShapeKeys
		both.labels = both.labels[:min(len(both.labels), maxShapeKeys)]
		for i, l := range both.labels {
			both.labels[i].span = sh.label(l.key).join(other.label(l.key))
		}
	}
	return &both
}
