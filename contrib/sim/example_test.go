package sim_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/query"
)

// A lease outlives a crash of its owner.
func ExampleWorld() {
	w, err := sim.NewWorld(sim.Config{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	checker := sim.NewChecker(w)

	host := codec.NewHost("owner", codec.GPUs(2, nil))
	owner, _ := w.Add(sim.NodeConfig{Host: &host, Strategy: guided.New(), CommitTime: time.Millisecond})
	client, _ := w.Add(sim.NodeConfig{Name: "client", Client: true, Join: []overlay.Addr{owner.Addr()}})

	ask := func() {
		client.Ask(overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("2 gpu")}, func(r overlay.Result) {
			fmt.Println("granted:", r.Err == nil, "busy:", errors.Is(r.Err, overlay.ErrBusy))
		})
	}
	w.At(1*time.Second, ask)
	w.At(2*time.Second, func() { _ = owner.Restart(nil) })
	w.At(3*time.Second, ask)
	w.RunFor(time.Minute)
	fmt.Println("broken promises:", checker.Err())
	// Output:
	// granted: true busy: false
	// granted: false busy: true
	// broken promises: <nil>
}
