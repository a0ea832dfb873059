package codec

import (
	"slices"
)

// Bounds on a summary.
const (
	MaxShapes     = 32 // unless there are more kinds than that
	MaxSpanValues = 8
	maxShapeKeys  = 64 // label keys of one shape
)

// HostKey is the label key that stands for a host's name.
const HostKey Key = "host"

// A Summary is a bounded, static account of any number of hosts. It may say
// that they have more than they do, never less, so it can prune a search. It is
// immutable: callers must not change it or the spans that it returns.
type Summary struct {
	// Shapes are exact while they fit. Past MaxShapes, the most alike are merged.
	Shapes []Shape

	// Part says that some host is shared among nodes.
	Part bool
}

// A Shape stands for any number of like vnodes of one kind.
type Shape struct {
	Kind    Kind
	Measure Dimension

	// Most is the most of this kind, of whatever shape, that any one of the
	// hosts with this shape has.
	Most Amount

	spans      []Span      // by schema index
	labels     []labelSpan // by key
	moreLabels bool        // keys may have been dropped
}

type labelSpan struct {
	key  Key
	span Span
}

// A Span bounds the values that some resources have for one key.
type Span struct {
	Unknown bool    // some resource has no value
	Values  []Value // every known value in order, unless Open
	Open    bool    // there may be values that are not listed

	// Min and Max bound an attribute's known numbers. Where they are unknown,
	// as for texts, labels and dynamic attributes, there is no bound.
	Min, Max Value
}

// anything is the span that rules nothing out.
var anything = Span{Unknown: true, Open: true}

// A Supply is a dynamic hint for one shape.
type Supply struct {
	Free  Amount // in all
	Block Amount // the most that is free on one host
}

// Attribute returns the span of the attribute with this index.
func (sh *Shape) Attribute(index int) Span {
	if index < 0 || index >= len(sh.spans) {
		return anything
	}
	return sh.spans[index]
}

// Label returns the span of a label, whose values are texts. That of HostKey
// spans the hosts' names.
func (sh *Shape) Label(k Key) Span {
	for i := range sh.labels {
		if sh.labels[i].key == k {
			return sh.labels[i].span
		}
	}
	return Span{Unknown: true, Open: sh.moreLabels}
}

// Keys returns the label keys that the summary knows of, in order, without HostKey.
func (sm *Summary) Keys() []Key {
	if sm == nil {
		return nil
	}
	var keys []Key
	for i := range sm.Shapes {
		for _, l := range sm.Shapes[i].labels {
			if l.key != HostKey {
				keys = append(keys, l.key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
