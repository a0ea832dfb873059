package querytest_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
)

// twoHosts each have two dies of two cores, and a GPU. Half of b's first core is leased.
func twoHosts(t *testing.T) (stocks []query.Stock) {
	for _, name := range []string{"a", "b"} {
		h, err := codec.Standard().Normalize(codec.NewHost(name, codec.Cores(2, nil).At(0, 0, 0), codec.Cores(2, nil).At(1, 1, 1), codec.GPUs(1, nil)))
		if err != nil {
			t.Fatal(err)
		}
		stocks = append(stocks, query.NewStock(nil, &h))
	}
	stocks[1].Free[0][0] = 500
	return stocks
}

func pick(stock, vnode, unit, item int, copies ...int) query.Pick {
	return query.Pick{Stock: stock, Vnode: vnode, Unit: unit, Amount: codec.Whole, Item: item, Copy: copies}
}

func TestVerifyNamesEachSortOfFault(t *testing.T) {
	half := func(p query.Pick) query.Pick { p.Amount = 500; return p }
	first := pick(0, 0, 0, 0)
	for _, c := range []struct {
		request, want string
		picks         []query.Pick
	}{
		{"2 core same die", "", []query.Pick{first, pick(0, 0, 1, 0)}},
		{"1 core", "of no unit", []query.Pick{pick(0, 0, 2, 0)}},
		{"1 core", "no item or copy", []query.Pick{pick(0, 0, 0, 1)}},
		{"1 core", "only 500 is free", []query.Pick{pick(1, 0, 0, 0)}},
		{"1 core + 1 core", "only 1000 is free", []query.Pick{first, pick(0, 0, 0, 1)}},
		{"1 core(host = b)", "does not match", []query.Pick{first}},
		{"2 core", "has 1", []query.Pick{first}},
		{"1 core", "a fraction", []query.Pick{half(first), half(pick(0, 0, 1, 0))}},
		{"all core", "is not all", []query.Pick{first, pick(0, 0, 1, 0)}},
		{"2 x [1 core]", "has 1 copies", []query.Pick{pick(0, 0, 0, 0, 0)}},
		{"1 core + 1 gpu", "must share a host", []query.Pick{first, pick(1, 2, 0, 1)}},
		{"2 core same die", "differ in die", []query.Pick{first, pick(0, 1, 0, 0)}},
		{"1 core same rack", "has no rack", []query.Pick{first}},
		{"2 core spread host", "two members", []query.Pick{first, pick(0, 1, 0, 0)}},
		{"2 core within 60ns", "do not meet it", []query.Pick{first, pick(0, 1, 0, 0)}},
		{"2 core within 1s", "do not meet it", []query.Pick{first, pick(1, 1, 0, 0)}},
		{"1 core + 1 core between (latency > 60ns)", "no representatives", []query.Pick{first, pick(0, 0, 1, 1)}},
	} {
		err := querytest.Oracle{Stocks: twoHosts(t)}.Verify(query.MustParse(c.request), c.picks)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.request, err, c.want)
		}
	}
}

func TestFeasible(t *testing.T) {
	for text, want := range map[string]bool{
		"7.5 core": true, "7.6 core": false, "3 x [2 core same die]": true, "4 x [2 core same die]": false,
		"4 core spread numa": true, "2 x [all core]": false, "2 x [0.6 gpu] same host": false,
	} {
		if got := (querytest.Oracle{Stocks: twoHosts(t)}).Feasible(query.MustParse(text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func Example() {
	g := querytest.NewGenerator(1)
	stocks, request := g.Stocks(g.Inventory()), g.Request()
	q, err := query.Compile(request, nil)
	if err != nil {
		log.Fatal(err)
	}
	fit := q.Fit(stocks, query.Options{})
	fmt.Println((fit.Outcome == query.Fits) == querytest.Oracle{Stocks: stocks}.Feasible(request))
	// Output: true
}
