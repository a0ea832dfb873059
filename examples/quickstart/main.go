// Quickstart starts three unlike hosts in one process. One of them reserves GPUs, cores
// and memory across the others, a rival is told why it must wait, and the lease is released.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/gohard/go-hard/adapters/inmem"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// A real node probes its machine, and listens on TCP.
var hosts = []codec.Host{
	codec.NewHost("desk", codec.Cores(4, codec.Attributes{"isa": codec.Text("x86_64")})),
	codec.NewHost("ampere", codec.Cores(8, codec.Attributes{"isa": codec.Text("arm64")})),
	codec.NewHost("gemini", codec.Cores(16, codec.Attributes{"isa": codec.Text("x86_64")}),
		codec.GPUs(2, codec.Attributes{"model": codec.Text("Tesla V100")}), codec.MemoryPool(64<<30)),
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	network := inmem.NewNetwork()
	var nodes []*hard.Node
	var join []string
	for _, host := range hosts {
		transport, err := network.Listen("")
		if err != nil {
			return err
		}
		node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{host}}, Transport: transport, Join: join})
		if err != nil {
			return err
		}
		defer node.Close()
		if err := node.WaitJoined(ctx); err != nil {
			return err
		}
		nodes, join = append(nodes, node), []string{node.Addr()} // any one member will do
	}
	return compete(ctx, out, nodes[0], nodes[1])
}

func compete(ctx context.Context, out io.Writer, first, rival *hard.Node) error {
	job := query.MustParse("[2 gpu(model has V100) + 2 core + 16GiB memory] + 2 core(isa = arm64)")
	lease, err := first.Reserve(ctx, job, hard.User("ada"), hard.Note("training"))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s reserves %s\n", first.Name(), job)
	list(out, lease)

	gpu := query.MustParse("1 gpu")
	_, err = rival.Reserve(ctx, gpu)
	if !errors.Is(err, hard.ErrBusy) {
		return errors.Join(errors.New("the rival was not told that the GPUs are busy"), err)
	}
	fmt.Fprintf(out, "%s asks for %s, and is refused\n  %v\n", rival.Name(), gpu, err)

	if err := lease.Release(ctx); err != nil {
		return err
	}
	if lease, err = rival.Reserve(ctx, gpu); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s releases, and %s asks again\n", first.Name(), rival.Name())
	list(out, lease)
	return lease.Release(ctx)
}

func list(out io.Writer, lease *hard.Lease) {
	for _, r := range lease.Resources() {
		if r.Measure == codec.Bytes {
			fmt.Fprintf(out, "  %s (%g GiB)\n", r.ID, r.Quantity()/(1<<30))
		} else {
			fmt.Fprintf(out, "  %s\n", r.ID)
		}
	}
}
