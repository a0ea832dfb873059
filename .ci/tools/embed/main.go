// Embed is the program that .ci/install builds as a user would, in a module of its own.
// Of this module it imports only hard and adapters/tcp, and the two that their API uses.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	desk := start(ctx, codec.NewHost("desk", codec.Cores(4, nil)))
	defer desk.Close()
	gemini := start(ctx, codec.NewHost("gemini", codec.Cores(8, nil), codec.GPUs(2, nil)), desk.Addr())
	defer gemini.Close()

	lease, err := desk.Reserve(ctx, query.MustParse("2 gpu + 2 core"))
	check(err)
	gpu := query.MustParse("1 gpu")
	if _, err := gemini.Reserve(ctx, gpu); !errors.Is(err, hard.ErrBusy) {
		log.Fatalf("the rival should be told that the GPUs are busy, and got: %v", err)
	}
	check(lease.Release(ctx))
	_, err = gemini.Reserve(ctx, gpu, hard.Wait(30*time.Second))
	check(err)
	fmt.Println("reserved, refused a rival and released")
}

func start(ctx context.Context, host codec.Host, join ...string) *hard.Node {
	transport, err := tcp.Listen("127.0.0.1:0", tcp.Config{})
	check(err)
	node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{host}}, Transport: transport, Join: join, Dir: host.Name})
	check(err)
	check(node.WaitJoined(ctx))
	return node
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
