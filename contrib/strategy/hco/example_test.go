package hco_test

import (
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/hco"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// A real node takes the strategy in hard.Config. These run in virtual time.
func Example() {
	cluster, err := strategytest.NewCluster(hco.New(hco.Options{}), 1, strategytest.Members(
		codec.NewHost("login", codec.Cores(2, nil)),
		codec.NewHost("large", codec.MemoryPool(512<<30)),
		codec.NewHost("medium", codec.MemoryPool(64<<30)),
	))
	if err != nil {
		fmt.Println(err)
		return
	}
	cluster.Wait(5 * time.Second) // for the nodes to find their places, and report

	found := cluster.Ask(0, overlay.Ask{Request: query.MustParse("48GiB memory")})
	fmt.Println(found.Answer.Resources[0].Owner)
	// Output: medium
}
