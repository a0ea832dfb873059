package units

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Set is some numbered things of any kinds. It is immutable, and the zero Set is empty.
type Set struct {
	runs []run // in order, and no two of them touch
}

// A run is the things of one kind from first up to, but not including, end.
type run struct {
	kind       string
	first, end uint64
}

// setOf takes over runs that may be in any order, and may overlap.
func setOf(runs []run) Set {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Or(strings.Compare(a.kind, b.kind), cmp.Compare(a.first, b.first)) })
	var united []run
	for _, r := range runs {
		if n := len(united) - 1; n >= 0 && united[n].kind == r.kind && r.first <= united[n].end {
			united[n].end = max(united[n].end, r.end)
		} else if r.first < r.end {
			united = append(united, r)
		}
	}
	return Set{united}
}

// Empty reports whether the set has nothing.
func (s Set) Empty() bool { return len(s.runs) == 0 }

// Equal reports whether two sets have the same things.
func (s Set) Equal(other Set) bool { return slices.Equal(s.runs, other.runs) }

// Union returns what is in either set.
func (s Set) Union(other Set) Set {
	switch {
	case other.Empty():
		return s
	case s.Empty():
		return other
	}
	return setOf(slices.Concat(s.runs, other.runs))
}

// Minus returns what is in s and not in other.
func (s Set) Minus(other Set) Set {
	if other.Empty() {
		return s
	}
	var rest []run
	for _, r := range s.runs {
		for _, cut := range other.from(r) {
			if cut.kind != r.kind || cut.first >= r.end {
				break
			}
			if cut.first > r.first {
				rest = append(rest, run{r.kind, r.first, cut.first})
			}
			r.first = cut.end
		}
		if r.first < r.end {
			rest = append(rest, r)
		}
	}
	return Set{rest}
}

// from returns the runs that do not lie wholly before r.
func (s Set) from(r run) []run {
	at, _ := slices.BinarySearchFunc(s.runs, r, func(a, b run) int {
		return cmp.Or(strings.Compare(a.kind, b.kind), cmp.Compare(a.end, b.first+1))
	})
	return s.runs[at:]
}

// Intersect returns what is in both sets.
func (s Set) Intersect(other Set) Set {
	if s.Equal(other) {
		return s
	}
	return s.Minus(s.Minus(other))
}

// Overlaps reports whether two sets have anything in common.
func (s Set) Overlaps(other Set) bool {
	return slices.ContainsFunc(s.runs, func(r run) bool {
		next := other.from(r)
		return len(next) > 0 && next[0].kind == r.kind && next[0].first < r.end
	})
}

// Covers reports whether s has everything that other has.
func (s Set) Covers(other Set) bool { return other.Minus(s).Empty() }

// Wire returns the set as frames and records have it.
func (s Set) Wire() []*wire.UnitRun {
	var all []*wire.UnitRun
	for _, r := range s.runs {
		all = append(all, &wire.UnitRun{Kind: r.kind, First: uint32(r.first), Count: uint32(r.end - r.first)})
	}
	return all
}

// Read undoes Wire.
func Read(all []*wire.UnitRun) Set {
	runs := make([]run, len(all))
	for i, r := range all {
		runs[i] = run{strings.Clone(r.GetKind()), uint64(r.GetFirst()), uint64(r.GetFirst()) + uint64(r.GetCount())}
	}
	return setOf(runs)
}
