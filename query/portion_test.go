package query_test

import (
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

func TestPortionIsWhatOnePortionTakesOfTheLeadingKind(t *testing.T) {
	for text, want := range map[string]codec.Amount{
		"10 core":                            1,
		"12GiB memory":                       12 << 30,
		"3 x [2 gpu + 4 core]":               2 * codec.Whole,
		"0.5 gpu":                            codec.Whole / 2,
		"1 gpu + 2 gpu(vram > 1GB) + 1 core": 3 * codec.Whole,
	} {
		q, err := query.Compile(query.MustParse(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := q.SubQueries()[0].Portion(); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}
