package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

func demandsFixture(t *testing.T, request string) (*query.Query, []query.Stock) {
	t.Helper()
	q, err := query.Compile(query.MustParse(request), nil)
	if err != nil {
		t.Fatal(err)
	}
	h, err := codec.Standard().Normalize(codec.NewHost("a", codec.Cores(4, nil), codec.GPUs(1, codec.Attributes{codec.KeyModel: codec.Text("T4")})))
	if err != nil {
		t.Fatal(err)
	}
	return q, []query.Stock{query.NewStock(nil, &h)}
}

func TestDemandsAreWhatOneHostGives(t *testing.T) {
	for request, want := range map[string]string{
		"0.5 gpu(model = T4) + 2 core":    "1 x gpu:500 core:2000",
		"1 gpu(model = A10) + 1KB memory": "1 x gpu:1000(absent) memory:1000(absent)",
		"3 x [2..4 core + 0..1 gpu]":      "3 x core:2000",
		"2 x [2 x [3 core] same host]":    "2 x core:6000",
		"20.5 core":                       "21 x core:1000",
		"0.25 gpu":                        "1 x gpu:250",
		"all core":                        "1 x core:0",
		"2 core + 1 gpu any host":         "2 x core:1000; 1 x gpu:1000",
	} {
		q, stocks := demandsFixture(t, request)
		var got []string
		for _, sub := range q.SubQueries() {
			piece, pieces := sub.Demands()
			text := fmt.Sprint(pieces, " x")
			for _, d := range piece {
				if text += fmt.Sprintf(" %s:%d", d.Kind, d.Amount); !d.Matches(&stocks[0], 0) && !d.Matches(&stocks[0], 1) {
					text += "(absent)"
				}
			}
			got = append(got, text)
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%s demands %q, want %q", request, got, want)
		}
	}
}

// A diary notes what a fit tells it.
type diary []string

func (d *diary) Rank(query.Candidate) (float64, bool) {
	*d = append(*d, "rank")
	return 0, true
}

func (d *diary) Learn(q *query.Query, outcome query.Outcome) {
	*d = append(*d, q.Request().String()+": "+outcome.String())
}

func TestALearnerHearsOfEachFitAfterItHasRanked(t *testing.T) {
	var d diary
	for _, request := range []string{"1 core", "9 core"} {
		q, stocks := demandsFixture(t, request)
		q.Fit(stocks, query.Options{Ranker: &d})
	}
	if want := (diary{"rank", "1 core: fits", "rank", "9 core: no fit"}); !slices.Equal(d, want) {
		t.Errorf("it heard %q, want %q", d, want)
	}
}
