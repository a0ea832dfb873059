package leastwaste_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/leastwaste"
	"github.com/gohard/go-hard/query"
)

// Given to a node as hard.Config.Ranker, it learns from the node's requests by itself.
func Example() {
	compile := func(request string) *query.Query {
		q, err := query.Compile(query.MustParse(request), nil)
		if err != nil {
			log.Fatal(err)
		}
		return q
	}
	idle := func(name string, cores int) query.Stock {
		host, err := codec.Standard().Normalize(codec.NewHost(name, codec.Cores(cores, nil), codec.GPUs(1, nil)))
		if err != nil {
			log.Fatal(err)
		}
		return query.NewStock(nil, &host)
	}
	hosts := []query.Stock{idle("small", 6), idle("large", 8)}
	ranker := &leastwaste.Ranker{}
	place := func() string {
		fit := compile("4 core").Fit(hosts, query.Options{Ranker: ranker})
		return hosts[fit.Picks[0].Stock].Host.Name
	}

	fmt.Println("at first:", place())
	ranker.Learn(compile("1 gpu + 4 core"), query.Fits)
	fmt.Println("once a GPU is known to need four cores:", place())
	// Output:
	// at first: small
	// once a GPU is known to need four cores: large
}
