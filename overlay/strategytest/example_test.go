package strategytest_test

import (
	"fmt"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

func ExampleCluster() {
	members := strategytest.Members(codec.NewHost("plain", codec.Cores(4, nil)), codec.NewHost("fancy", codec.GPUs(1, nil)))
	cluster, err := strategytest.NewCluster(guided.New(), 1, members)
	if err != nil {
		fmt.Println(err)
		return
	}
	r := cluster.Ask(0, overlay.Ask{Request: query.MustParse("1 gpu")})
	fmt.Println(r.Answer.Resources[0].ID, r.Err)
	// Output: fancy/gpu/0 <nil>
}
