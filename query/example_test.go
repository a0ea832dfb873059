package query_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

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

func ExampleSplit() {
	inventory := codec.Inventory{Hosts: []codec.Host{codec.NewHost("n01",
		codec.Cores(8, codec.Attributes{codec.KeyClass: codec.Text("performance")}),
		codec.Cores(4, codec.Attributes{codec.KeyClass: codec.Text("efficiency")}),
	)}}
	fast, rest, err := query.Split(inventory, codec.Core, query.Is(codec.KeyClass, "performance"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fast.Totals().Cores, rest.Totals().Cores, fast.Hosts[0].Part)
	// Output: 8 4 true
}

// This ranker keeps hosts that have a GPU for last.
func ExampleRankerFunc() {
	ranker := query.RankerFunc(func(c query.Candidate) (score float64, ok bool) {
		return c.Stock.Host.Attributes[codec.KeyHostGPUs].Float(), true
	})

	inventory, err := codec.Inventory{Hosts: []codec.Host{
		codec.NewHost("with-gpu", codec.Cores(4, nil), codec.GPUs(1, nil)),
		codec.NewHost("plain", codec.Cores(64, nil)),
	}}.Normalize()
	if err != nil {
		log.Fatal(err)
	}
	stocks := []query.Stock{query.NewStock(nil, &inventory.Hosts[0]), query.NewStock(nil, &inventory.Hosts[1])}
	q, err := query.Compile(query.MustParse("2 core"), nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, options := range []query.Options{{}, {Ranker: ranker}} {
		fmt.Println(stocks[q.Fit(stocks, options).Picks[0].Stock].Host.Name)
	}
	// Output:
	// with-gpu
	// plain
}

func ExampleBasis() {
	text, _ := json.Marshal(query.Latency{Worst: time.Microsecond, Basis: query.Measured})
	var back query.Latency
	err := json.Unmarshal(text, &back)
	fmt.Println(string(text), back.Basis, err)
	// Output: {"Worst":1000,"Basis":"measured"} measured <nil>
}
