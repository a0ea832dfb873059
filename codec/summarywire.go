package codec

import (
	"errors"
	"fmt"
	"slices"
)

// maxDecodedShapes bounds a decoded summary, which has a shape for every kind
// that any host below it has.
const maxDecodedShapes = 4 * maxKinds

// A span is written as one of these, or as firstReference plus how many shapes
// lie between this one and an earlier one that has the same span for the key.
const (
	spanAbsent = iota
	spanSingle
	spanFull
	firstReference
)

// AppendSummary writes a summary. Equal summaries give equal bytes, and what
// shapes share is written once.
func (s *Schema) AppendSummary(b []byte, sm *Summary) []byte {
	w := writer{b: b}
	w.count(wireFormat)
	w.flags(sm != nil && sm.Part)
	w.count(len(sm.shapes()))
	for n := range sm.shapes() {
		sh, earlier := &sm.Shapes[n], sm.Shapes[max(n-maxShapes, 0):n]
		w.text(string(sh.Kind))
		w.count(int(sh.Measure))
		w.uint(uint64(sh.Most))
		w.flags(sh.moreLabels)
		for _, r := range s.orStandard().ranked {
			w.span(sh, earlier, func(sh *Shape) *Span { return sh.span(r.index) })
		}
		w.count(len(sh.labels))
		for _, l := range sh.labels {
			w.text(string(l.key))
			w.span(sh, earlier, func(sh *Shape) *Span { return sh.label(l.key) })
		}
	}
	w.extension()
	return w.b
}

func (w *writer) span(sh *Shape, earlier []Shape, of func(*Shape) *Span) {
	span := of(sh)
	if orderSpans(span, absent) == 0 {
		w.count(spanAbsent)
		return
	}
	for between := range earlier {
		if orderSpans(span, of(&earlier[len(earlier)-1-between])) == 0 {
			w.count(firstReference + between)
			return
		}
	}
	if span.single() && len(span.Values) == 1 {
		w.count(spanSingle)
		w.value(span.Values[0])
		return
	}
	w.count(spanFull)
	w.flags(span.Unknown, span.Open)
	if span.Open {
		w.value(span.Min)
		w.value(span.Max)
		return
	}
	w.count(len(span.Values))
	for _, v := range span.Values {
		w.value(v)
	}
}

// DecodeSummary reads what AppendSummary wrote under the same schema. It is
// safe on any bytes, and keeps none of them.
func (s *Schema) DecodeSummary(b []byte) (*Summary, error) {
	r := reader{b: b}
	r.format()
	sm := &Summary{Part: r.uint()&1 != 0}
	sm.Shapes = listOf[Shape](r.count(maxDecodedShapes))
	for n := 0; n < len(sm.Shapes) && r.err == nil; n++ {
		sm.Shapes[n] = r.shape(s.orStandard(), sm.Shapes[:n])
	}
	if err := r.finish(); err != nil {
		return nil, fmt.Errorf("damaged summary: %w", err)
	}
	return sm, nil
}

func (r *reader) shape(s *Schema, earlier []Shape) Shape {
	sh := Shape{Kind: Kind(r.text()), Measure: Dimension(r.upTo(int(Bytes))), Most: Amount(r.int64()), schema: s}
	sh.moreLabels = r.uint()&1 != 0
	sh.spans = make([]*Span, len(s.attributes))
	for i, a := range s.attributes {
		if sh.spans[i] = absent; a.Dynamic {
			sh.spans[i] = anything
		}
	}
	for _, a := range s.ranked {
		sh.spans[a.index] = r.span(earlier, func(sh *Shape) *Span { return sh.span(a.index) })
	}
	sh.labels = listOf[labelSpan](r.count(maxShapeKeys))
	for i := range sh.labels {
		key := Key(r.text())
		sh.labels[i] = labelSpan{key, r.span(earlier, func(sh *Shape) *Span { return sh.label(key) })}
		if i > 0 && orderKeys(sh.labels[i-1].key, key) >= 0 {
			r.fail(errors.New("its labels are out of order"))
		}
	}
	return sh
}

func (r *reader) span(earlier []Shape, of func(*Shape) *Span) *Span {
	switch tag := r.upTo(firstReference + len(earlier) - 1); tag {
	case spanAbsent:
		return absent
	case spanSingle:
		return spanOf(r.value())
	case spanFull:
		return r.fullSpan()
	default:
		return of(&earlier[len(earlier)-1-(tag-firstReference)])
	}
}

func (r *reader) fullSpan() *Span {
	flags := r.uint()
	span := &Span{Unknown: flags&1 != 0, Open: flags&2 != 0}
	if span.Open {
		span.Min, span.Max = r.value(), r.value()
		if (span.Min.Known() || span.Max.Known()) && (span.Min.form != FormNumber || !atMost(span.Min, span.Max)) {
			r.fail(errors.New("a span's bounds are not a range of numbers"))
		}
		return span
	}
	span.Values = listOf[Value](r.count(maxSpanValues))
	for i := range span.Values {
		span.Values[i] = r.value()
	}
	if !slices.IsSortedFunc(span.Values, orderValues) || slices.Contains(span.Values, Value{}) ||
		len(slices.Compact(span.Values)) != len(span.Values) {
		r.fail(errors.New("a span's values are unknown, repeated or out of order"))
	}
	span.bound()
	return span
}
