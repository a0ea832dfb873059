package paper

import (
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/paper/internal/event"
)

func TestASourceNeedsAnAbsoluteMajority(t *testing.T) {
	for _, c := range []struct {
		votes []uint64
		want  uint64
	}{{nil, 0}, {[]uint64{7}, 7}, {[]uint64{7, 8}, 0}, {[]uint64{8, 7, 8}, 8}, {[]uint64{7, 8, 7}, 7}, {[]uint64{7, 8, 9}, 0}, {[]uint64{7, 7, 8, 8}, 0}, {[]uint64{7, 8, 8, 9}, 0}} {
		records := []*event.Record{{}} // one with no source does not vote
		for _, id := range c.votes {
			records = append(records, &event.Record{Source: &event.Source{Id: id}})
		}
		if got := preferredSource(records); got != c.want {
			t.Errorf("%v elected %d, want %d", c.votes, got, c.want)
		}
	}
}

func TestFactorsAreBounded(t *testing.T) {
	r := &event.Record{}
	for id := range uint64(3 * maxFactors) {
		setFactor(r, id, float32(id%2)*1e9)
	}
	const last = 3*maxFactors - 1
	if len(r.Factors) != maxFactors || factor(r, 0) != 1 || factor(r, last) != mostFactor || factor(r, last-1) != leastFactor {
		t.Errorf("got %v", r)
	}
}

func TestRanges(t *testing.T) {
	starts := []codec.Value{codec.GHz(3), codec.GHz(2)}
	for _, c := range []struct {
		ghz   float64
		below bool
		want  int
	}{{1, false, 0}, {2, true, 0}, {2, false, 1}, {2.9, false, 1}, {3, false, 2}} {
		if got, ok := givenRange(starts, codec.GHz(c.ghz), c.below); got != c.want || !ok {
			t.Errorf("%+v: got %d, %v", c, got, ok)
		}
	}
	if _, ok := givenRange(starts, codec.Text("fast"), false); ok {
		t.Error("a text was placed among clock rates")
	}
	seen := map[int]bool{}
	for _, ghz := range []float64{1.2, 1.7, 2.4, 3.4} {
		seen[usualRange(&codec.Attribute{}, codec.GHz(ghz), false)] = true
	}
	if len(seen) != ranges {
		t.Errorf("common clock rates fall in %d ranges, want %d", len(seen), ranges)
	}
}
