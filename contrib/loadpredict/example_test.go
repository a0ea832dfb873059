package loadpredict_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/loadpredict"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func Example() {
	predictor, err := loadpredict.Open(loadpredict.Config{Threshold: 0.9})
	if err != nil {
		log.Fatal(err)
	}
	halfBusy := codec.NewHost("n01", codec.Cores(4, codec.Attributes{codec.KeyLoad: codec.Real(0.5, codec.Plain)}))
	node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{halfBusy}}, Ranker: predictor})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	fmt.Println(predictor.Model())
	for _, request := range []string{"1 core", "2 core"} {
		_, err := node.Find(context.Background(), query.MustParse(request))
		fmt.Println(request, "->", err)
	}
	// Output:
	// falling back to current + required load: too few samples: 0, where a fit needs 20
	// 1 core -> <nil>
	// 2 core -> busy: the ranker refused hosts that it needs: n01
}
