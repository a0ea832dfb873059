package hard_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func openAlone() *hard.Node {
	host := codec.NewHost("n01", codec.Cores(4, nil), codec.GPUs(1, nil))
	node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{host}}})
	if err != nil {
		log.Fatal(err)
	}
	return node
}

func ExampleNode_Reserve() {
	ctx, node := context.Background(), openAlone()
	defer node.Close()

	lease, err := node.Reserve(ctx, query.MustParse("2 core + 1 gpu"), hard.Note("training"))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, r := range lease.Resources() {
		fmt.Println(r.ID)
	}
	fmt.Println(lease.Valid(), lease.Release(ctx), lease.Valid())
	// Output:
	// n01/core/0
	// n01/core/1
	// n01/gpu/0
	// true <nil> false
}

func ExampleRefusal() {
	ctx, node := context.Background(), openAlone()
	defer node.Close()

	for _, request := range []string{"1 gpu", "1 gpu", "2 gpu"} {
		_, err := node.Reserve(ctx, query.MustParse(request), hard.Note("training"))
		var refusal *hard.Refusal
		switch {
		case !errors.As(err, &refusal):
			fmt.Println("granted:", err == nil)
		case errors.Is(err, hard.ErrBusy):
			fmt.Println("busy with", refusal.BlockedBy[0].Note)
		default:
			fmt.Println(refusal.Reason)
		}
	}
	// Output:
	// granted: true
	// busy with training
	// unsatisfiable
}

func ExampleNode_Discover() {
	ctx, node := context.Background(), openAlone()
	defer node.Close()

	offer, err := node.Discover(ctx, query.MustParse("2..8 core"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer offer.Decline()
	if len(offer.Resources()) >= 4 {
		lease, err := offer.Accept(ctx)
		fmt.Println(len(lease.Resources()), "cores", err)
	}
	// Output: 4 cores <nil>
}
