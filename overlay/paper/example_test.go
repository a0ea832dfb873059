package paper_test

import (
	"fmt"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

func ExampleHARD3() {
	members := strategytest.Members(codec.NewHost("plain", codec.Cores(4, nil)), codec.NewHost("fancy", codec.GPUs(1, nil)))
	cluster, err := strategytest.NewCluster(paper.HARD3(paper.Options{}), 1, members)
	if err != nil {
		fmt.Println(err)
		return
	}
	r := cluster.Ask(0, overlay.Ask{Request: query.MustParse("1 gpu"), Path: true})
	for _, event := range events(r.Answer.Path) {
		fmt.Println(event)
	}
	fmt.Println(r.Answer.Resources[0].ID)
	// Output:
	// Main-Query
	// Forward
	// Forward
	// Downward
	// Lookup
	// Update-qms
	// Update-sys
	// Update-sys
	// Update-sys
	// Main-Reply
	// fancy/gpu/0
}
