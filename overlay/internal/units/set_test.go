package units

import (
	"math"
	"testing"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// The sets under test are all those of three cores and four GPUs, each with a bit.
const cores, things = 3, 7

func setFrom(bits uint) (s Set) {
	for i := uint32(things); i > 0; i-- {
		switch bit := i - 1; {
		case bits&(1<<bit) == 0:
		case bit < cores:
			s = s.Union(rangeOf("core", bit, 1))
		default:
			s = s.Union(rangeOf("gpu", bit-cores+2, 1)) // so that runs of two kinds overlap and touch
		}
	}
	return s
}

func TestSetsAgreeWithBits(t *testing.T) {
	var sets [1 << things]Set
	for bits := range sets {
		sets[bits] = setFrom(uint(bits))
	}
	for x, a := range sets {
		if a.Empty() != (x == 0) || !Read(a.Wire()).Equal(a) {
			t.Errorf("%07b is %v, and %v when read back", x, a, Read(a.Wire()))
		}
		for y, b := range sets {
			for op, right := range map[string]bool{
				"Union":     a.Union(b).Equal(sets[x|y]),
				"Minus":     a.Minus(b).Equal(sets[x&^y]),
				"Intersect": a.Intersect(b).Equal(sets[x&y]),
				"Overlaps":  a.Overlaps(b) == (x&y != 0),
				"Covers":    a.Covers(b) == (y&^x == 0),
				"Equal":     a.Equal(b) == (x == y),
			} {
				if !right {
					t.Fatalf("%s is wrong for %v and %v", op, a, b)
				}
			}
		}
	}
	for bits, s := range sets {
		if !s.Equal(setFrom(uint(bits))) {
			t.Errorf("%07b has been changed to %v", bits, s)
		}
	}
}

func TestReadTakesRunsInAnyState(t *testing.T) {
	got := Read([]*wire.UnitRun{
		{Kind: "gpu", First: 4, Count: 2}, nil, {Kind: "core", First: 9}, {Kind: "gpu", Count: 5}, {Kind: "gpu", First: 1, Count: 1},
	})
	if want := rangeOf("gpu", 0, 6); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheHighestIndexesSurviveTheWire(t *testing.T) {
	last := rangeOf("core", math.MaxUint32, 1)
	for _, s := range []Set{last, rangeOf("core", 0, math.MaxUint32), Of(&wire.Claim{Kind: "gpu", Index: math.MaxUint32})} {
		if got := Read(s.Wire()); !got.Equal(s) {
			t.Errorf("%v is read back as %v", s, got)
		}
	}
}

func rangeOf(kind string, first, count uint32) Set {
	return setOf([]run{{kind, uint64(first), uint64(first) + uint64(count)}})
}
