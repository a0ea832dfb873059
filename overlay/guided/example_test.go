package guided_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// The summaries lead a search straight to the one host that has a GPU, which grants it at once.
func ExampleNew() {
	members := strategytest.Members(
		codec.NewHost("plain", codec.Cores(4, nil)),
		codec.NewHost("large", codec.Cores(64, nil)),
		codec.NewHost("fancy", codec.GPUs(1, nil)),
	)
	cluster, err := strategytest.NewCluster(guided.New(), 1, members)
	if err != nil {
		log.Fatal(err)
	}
	r := cluster.Ask(0, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("1 gpu")})
	fmt.Println(r.Lease.Resources[0].ID, "in", r.Answer.Messages, "messages")
	// Output: fancy/gpu/0 in 2 messages
}
