package sord_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func Example() {
	host := codec.NewHost("n01", codec.Cores(8, nil))
	host.Labels = codec.Labels{sord.ServiceLabel: string(sord.Gold)}
	node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{host}}, Strategy: sord.New(sord.Options{})})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	for job := range 2 {
		_, err := node.Reserve(context.Background(), query.MustParse("2 core(service = gold)"))
		fmt.Println("job", job, "busy:", errors.Is(err, hard.ErrBusy))
	}
	// Output:
	// job 0 busy: false
	// job 1 busy: true
}
