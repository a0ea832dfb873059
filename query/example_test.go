package query_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

func Example() {
	host, err := codec.Standard().Normalize(codec.NewHost("n01", codec.Cores(8, nil), codec.GPUs(2, nil)))
	if err != nil {
		log.Fatal(err)
	}
	stocks := []query.Stock{query.NewStock(nil, &host)}

	for _, text := range []string{"2 core + 0.5 gpu", "3 x [2 core + 1 gpu]"} {
		q, err := query.Compile(query.MustParse(text), nil)
		if err != nil {
			log.Fatal(err)
		}
		fit := q.Fit(stocks, query.Options{})
		for _, p := range fit.Picks {
			fmt.Println(host.UnitID(p.Vnode, p.Unit), p.Amount)
		}
		if fit.Outcome == query.NoFit {
			fmt.Println("nearest:", q.Explain(stocks, nil, query.Options{}).Nearest)
		}
	}
	// Output:
	// n01/core/0 1000
	// n01/core/1 1000
	// n01/gpu/0 500
	// nearest: 2 x [2 core + 1 gpu]
}

func ExampleNew() {
	request, err := query.New(
		query.Copies(4,
			query.Cores(8).Where(query.Ge(codec.KeyClock, codec.GHz(2))),
			query.GPUs(1),
			query.Memory(32*codec.GiB),
		),
		query.SpreadOver(codec.KeyHost),
		query.PreferSame("rack"),
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(request)
	// Output: 4 x [8 core(clock >= 2GHz) + 1 gpu + 32GiB memory] spread host prefer same rack
}
