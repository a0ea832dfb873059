//go:build mpi

// Mpi has the ranks of an MPI job find and reserve each other's cores. Each rank offers
// one core of its machine, so start no more ranks than there are cores:
//
//	go build -tags mpi -o ranks ./examples/mpi
//	mpirun --bind-to none -n 2 ./ranks
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/gohard/go-hard/adapters/mpi"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func main() {
	world, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	// Close waits for every rank, so one that fails exits at once, which ends the job.
	if err := run(world); err != nil {
		log.Fatalf("rank %d: %v", world.Rank(), err)
	}
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.World) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	core, claim, err := claimCore(ctx)
	if err != nil {
		return err
	}
	defer claim.Close()

	transport, err := world.Listen(0)
	if err != nil {
		return err
	}
	cfg := hard.Config{
		Name:      fmt.Sprint("rank", world.Rank()),
		Inventory: probe.Label(core, codec.Labels{"rank": strconv.Itoa(world.Rank())}),
		Transport: transport,
	}
	if world.Rank() > 0 {
		cfg.Join = []string{string(mpi.Addr(0, 0))}
	}
	node, err := hard.Open(cfg)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := node.WaitJoined(ctx); err != nil {
		return err
	}
	return trade(ctx, world, node)
}

// trade has each rank reserve the core of the next. Barriers keep the ranks in step, so
// that what they print is the same on every run.
func trade(ctx context.Context, world *mpi.World, node *hard.Node) error {
	var lease *hard.Lease
	steps := []func() error{
		func() error {
			found, err := node.Find(ctx, query.MustParse(fmt.Sprint(world.Size(), " core")))
			if err == nil {
				fmt.Printf("%s found %d cores\n", node.Name(), len(found.Resources()))
			}
			return err
		},
		func() (err error) {
			next := query.MustParse(fmt.Sprintf("1 core(rank = %d)", (world.Rank()+1)%world.Size()))
			if lease, err = node.Reserve(ctx, next); err == nil {
				fmt.Printf("%s reserved from %s: %s\n", node.Name(), lease.Resources()[0].Owner, lease.Resources()[0].ID)
			}
			return err
		},
		func() error {
			_, err := node.Reserve(ctx, query.MustParse("1 core"))
			if !errors.Is(err, hard.ErrBusy) {
				return errors.Join(errors.New("every core is leased, but one more was not busy"), err)
			}
			fmt.Printf("%s was refused one more: %v\n", node.Name(), err)
			return nil
		},
		func() error { return lease.Release(ctx) },
	}
	for _, step := range steps {
		if err := world.Barrier(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return world.Barrier() // no owner closes before its core is released
}

// claimCore returns the first core of this machine that no other process offers.
func claimCore(ctx context.Context) (codec.Inventory, io.Closer, error) {
	machine, err := sysfs.Probe(ctx)
	if err != nil {
		return machine, nil, err
	}
	for _, v := range machine.Hosts[0].Vnodes {
		for unit := range slices.Chunk(v.Units, 1) {
			if v.Kind != codec.Core {
				break
			}
			host, one := machine.Hosts[0], v
			one.Units = unit
			host.Vnodes, host.Part = []codec.Vnode{one}, true
			core := codec.Inventory{Hosts: []codec.Host{host}}
			if claim, err := probe.Lock(core); !errors.Is(err, probe.ErrTaken) {
				return core, claim, err
			}
		}
	}
	return machine, nil, errors.New("every core that this rank may use is offered already: start fewer ranks")
}
